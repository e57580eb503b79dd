"""Settings for a process of our own. A program that imports us keeps its own."""

import ctypes
import gc
import os
import platform
import sys

# Beam imports every connector whose library is installed: a second and 150 MB.
CONNECTORS = ("google.cloud", "google.auth", "google.api_core", "apitools", "boto3", "pymongo", "bson", "pandas")
_BIGQUERY = "apache_beam.io.gcp.bigquery"
_NUMBA_EXTRAS = ("scipy", "cffi")  # likewise Numba, for a quarter of a second
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_KEPT_BYTES = 256 << 20


def tune(arguments: list[str]) -> None:
    collect_less_often()
    _reuse_freed_memory()
    sys.setswitchinterval(0.0002)  # else a thread that returns from a kernel waits 5 ms for one that runs Python
    if _is_all_local(arguments):
        hide(*CONNECTORS, _BIGQUERY, *_NUMBA_EXTRAS)


class _Hider:
    def __init__(self, libraries: tuple[str, ...]) -> None:
        self._libraries = libraries

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in self._libraries:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def hide(*libraries: str) -> None:
    sys.meta_path.insert(0, _Hider(libraries))


def _is_all_local(arguments: list[str]) -> bool:
    """Whether the command line surely names no other runner and no remote path."""
    others = [argument for argument in arguments if argument != "--runner=DirectRunner"]
    return not any("://" in argument or argument.startswith(("--runner", "--config")) for argument in others)


def collect_less_often() -> None:
    """Importing Beam makes half a million objects, and the collector would walk them again and again."""
    gc.set_threshold(700_000, 20, 100)


def _reuse_freed_memory() -> None:
    """glibc hands large buffers back at once, and the system must then clear fresh pages for every block."""
    if platform.libc_ver()[0] == "glibc":
        set_option = ctypes.CDLL(None).mallopt
        set_option(_M_MMAP_THRESHOLD, _KEPT_BYTES)
        set_option(_M_TRIM_THRESHOLD, _KEPT_BYTES)
        set_option(_M_ARENA_MAX, max(1, usable_cores() // 4))


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
