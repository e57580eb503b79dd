"""Settings of the whole process. A program that imports us keeps its own, and gets back any that a call changes."""

import ctypes
import gc
import os
import platform
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from transforms.compat.optional_imports import hide_connectors, hide_numba_extras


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


_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_KEPT_BYTES = 256 << 20
# The last form is that of a function, whichever flag it belongs to.
_MAY_NEED_MORE = re.compile(r"^--(runner|config)|://|(?<!\bhf):[\w.]+$")


def tune(arguments: list[str]) -> None:
    """Set this process up for a command with these arguments. Call it before Beam or Numba is imported."""
    collect_less_often()
    _reuse_freed_memory()
    sys.setswitchinterval(0.0002)  # Otherwise a thread that returns from a kernel waits 5 ms for one that runs Python.
    if _is_all_local(arguments):
        hide_connectors(also_bigquery=True)
        hide_numba_extras()


def reserve_standard_output() -> None:
    """Leave standard output to `sys.stdout` alone, so that it holds nothing but the command's result.

    A user's function may load a native library or start a program. Those write to descriptor 1, which now leads to
    standard error.
    """
    if sys.stdout is None or sys.stderr is None:  # The command was started with one of them closed.
        return
    shared = sys.stdout
    sys.stdout = os.fdopen(os.dup(shared.fileno()), "w", encoding=shared.encoding, errors=shared.errors)
    os.dup2(sys.stderr.fileno(), shared.fileno())


def _is_all_local(arguments: list[str]) -> bool:
    """Return whether the command line surely names no other runner, no remote path and none of the user's code."""
    others = [argument for argument in arguments if argument != "--runner=DirectRunner"]
    return not any(_MAY_NEED_MORE.search(argument) for argument in others)


def collect_less_often() -> None:
    """Slow the garbage collector down. Importing Beam makes half a million objects, which it would walk many times."""
    gc.set_threshold(700_000, 20, 100)


def _reuse_freed_memory() -> None:
    """Make glibc keep large buffers. It would hand them back at once, and every block would need fresh pages."""
    if platform.libc_ver()[0] == "glibc":
        set_option = ctypes.CDLL(None).mallopt
        set_option(_M_MMAP_THRESHOLD, _KEPT_BYTES)
        set_option(_M_TRIM_THRESHOLD, _KEPT_BYTES)
        set_option(_M_ARENA_MAX, max(1, usable_cores() // 4))


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
