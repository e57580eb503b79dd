"""Letting the threads of a process take turns with work that needs much memory."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from transforms.core.activity import current_activity


class TimedLock:
    """Lets one thread in at a time.

    A turn may span a generator's `yield`, and a failed task may never finish its generator. So a thread waits for at
    most `timeout` seconds, and never for itself.
    """

    def __init__(self, *, timeout: float) -> None:
        self._timeout = timeout
        self._holder: int | None = None
        self._changed = threading.Condition()

    @contextmanager
    def take(self) -> Iterator[None]:
        thread, deadline = threading.get_ident(), time.monotonic() + self._timeout
        with self._changed:
            while self._holder not in (None, thread) and (left := deadline - time.monotonic()) > 0:
                current_activity().check()
                self._changed.wait(min(left, 0.5))
            self._holder = thread
        try:
            yield
        finally:
            with self._changed:
                if self._holder == thread:
                    self._holder = None
                    self._changed.notify()
