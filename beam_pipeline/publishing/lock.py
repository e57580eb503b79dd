"""Letting one run at a time hold an output folder.

Every run keeps a lease: a file that names it, and that it renews while it lives. A run writes its own lease and then
lists all, so of two runs at least one sees the other and gives way. A local folder also gets the kernel's lock, which
ends with its process. That lock does not reach other hosts that mount the folder, so it never replaces the lease.
"""

import fcntl
import json
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from beam_pipeline.errors import BusyError, JobError
from beam_pipeline.publishing.ownership import run_files
from transforms import storage
from transforms.core.dataset_files import LEASES

RENEW_SECONDS, EXPIRE_SECONDS = 20.0, 120.0
Holder = dict[str, str]


@contextmanager
def locked(folder: str) -> Iterator[Callable[[], None]]:
    """Hold `folder`, and give a function that raises if the hold has been lost."""
    with ExitStack() as stack:
        kernel_lock = stack.enter_context(_kernel_lock(folder)) if storage.is_local(folder) else ""
        yield stack.enter_context(_Lease(folder, kernel_lock)).check


@contextmanager
def _kernel_lock(folder: str) -> Iterator[str]:
    """Lock the folder, and give a name that only runs which share this lock have. It is empty if there is no lock."""
    os.makedirs(folder, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            status = os.fstat(descriptor)
            name = f"{_boot_id() or socket.gethostname()} {status.st_dev} {status.st_ino}"
        except BlockingIOError:
            time.sleep(0.1)  # The holder may be about to write its lease.
            raise _busy(folder, next(map(_holder, _leases(folder)), {})) from None
        except OSError:  # The file system has no such lock.
            name = ""
        yield name
    finally:
        os.close(descriptor)


def _leases(folder: str) -> dict[str, float]:
    """Return when each lease was last renewed, by the store's clock."""
    found = (storage.info(storage.join(folder, path)) for path in run_files(folder, LEASES))
    return {lease.path: lease.modified for lease in found if lease}


def _holder(lease: str) -> Holder:
    with suppress(FileNotFoundError, ValueError):
        return json.loads(storage.read(lease))
    return {}


def _busy(folder: str, holder: Holder) -> BusyError:
    who = "one that has just started"
    if holder:
        who = f"process {holder['pid']} on {holder['host']}, started {holder['started']}"
    return BusyError(
        f"Another run holds {folder}: {who}. Wait for it to end, or stop it. "
        f"If it has died, its hold ends within {EXPIRE_SECONDS:.0f} seconds."
    )


def _boot_id() -> str:
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id") as file:
        return file.read().strip()
    return ""


def _process_space() -> str:
    """Name the space in which process ids mean the same. A host name cannot, since containers may share one."""
    with suppress(OSError):
        return f"{_boot_id()} {os.readlink('/proc/self/ns/pid')}"
    return ""


class _Lease:
    def __init__(self, folder: str, kernel_lock: str) -> None:
        self._folder = folder
        self._path = storage.unique_path(storage.join(folder, LEASES))
        self._holder = {
            "pid": str(os.getpid()),
            "host": socket.gethostname(),
            "started": time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime()),
            "space": _process_space(),
            "kernel_lock": kernel_lock,
        }
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._renew, daemon=True)

    def __enter__(self) -> "_Lease":
        try:
            self._write()
            others = _leases(self._folder)
            if self._path not in others:  # A run that started at the same moment has taken the folder.
                raise _busy(self._folder, {})
            now = others.pop(self._path)
            for path, renewed in others.items():
                holder = _holder(path)
                # A lease that is still empty can be ignored: its run will see ours when it lists them.
                if holder and now - renewed < EXPIRE_SECONDS and not self._has_died(holder):
                    raise _busy(self._folder, holder)
            storage.require_replacing(self._path)  # Renewing and publishing need it, so ask before any work.
            storage.delete(list(others))
        except BaseException:
            self.__exit__()
            raise
        self._renewer.start()
        return self

    def _write(self) -> None:
        storage.write(self._path, json.dumps(self._holder).encode())

    def _has_died(self, other: Holder) -> bool:
        """Return whether another run has surely ended: we got the lock that it held, or its process is gone."""

        def shares(name: str) -> bool:
            return bool(other.get(name)) and other[name] == self._holder[name]

        return shares("kernel_lock") or (shares("space") and not os.path.exists(f"/proc/{other['pid']}"))

    def _renew(self) -> None:
        while not self._released.wait(RENEW_SECONDS):
            with suppress(Exception):  # The next try may work, and the check before publishing has the last word.
                self.check()
                if storage.is_local(self._path):
                    os.utime(self._path)  # Writing it again would leave it empty for a moment.
                else:
                    self._write()

    def check(self) -> None:
        if storage.info(self._path) is None:
            raise JobError(f"This run was silent for so long that another took {self._folder} over.")

    def __exit__(self, *_: object) -> None:
        self._released.set()
        if self._renewer.is_alive():
            self._renewer.join()
        with suppress(OSError):
            storage.delete([self._path])
        storage.remove_if_empty(storage.join(self._folder, LEASES))
