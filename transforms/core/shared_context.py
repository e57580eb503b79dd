"""A context manager that several threads are inside of together."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager


class SharedContext:
    """Enters a context with the first thread that comes, and leaves it with the last one that goes.

    Threads that each saved and restored a setting of the process would restore one another's changes.
    """

    def __init__(self, make_context: Callable[[], AbstractContextManager[object]]) -> None:
        self._make_context = make_context
        self._forget_users()
        os.register_at_fork(after_in_child=self._forget_users)  # The threads that were inside do not survive a fork.

    def _forget_users(self) -> None:
        self._changed = threading.Condition()
        self._users = 0
        self._key: object = None
        self._entered = ExitStack()

    @contextmanager
    def __call__(self, key: object = None) -> Iterator[None]:
        """Join the threads that are inside. If they came with another `key`, first wait until they have left."""
        with self._changed:
            self._changed.wait_for(lambda: not self._users or self._key == key)
            if not self._users:
                self._entered.enter_context(self._make_context())
                self._key = key
            self._users += 1
        try:
            yield
        finally:
            with self._changed:
                self._users -= 1
                if not self._users:
                    self._changed.notify_all()
                    self._entered.close()
