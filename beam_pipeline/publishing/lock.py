"""One run at a time for an output folder. Neither kind of lock outlives its run for long."""

import fcntl
import json
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from beam_pipeline.errors import BusyError, JobError
from transforms import storage

LEASES = ".lock"
RENEW_SECONDS, EXPIRE_SECONDS = 20.0, 120.0


@contextmanager
def locked(folder: str) -> Iterator[Callable[[], None]]:
    """Hold `folder`. Gives a function that raises if the hold has been lost."""
    with _Lease(folder, exclusive=_flock(folder) if storage.is_local(folder) else None) as lease:
        yield lease.check


def _flock(folder: str) -> int | None:
    """A descriptor that holds the kernel's lock on the folder, or None where the file system has no such lock."""
    os.makedirs(folder, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        os.close(descriptor)
        if not isinstance(error, BlockingIOError):
            return None
        time.sleep(0.1)  # the holder may be about to write its name
        raise _busy(folder, next(iter(_leases(folder)), None)) from None
    return descriptor


def _leases(folder: str) -> dict[str, float]:
    return {file.path: file.modified for file in storage.list_tree(storage.join(folder, LEASES)).values()}


def _holder(lease: str | None) -> dict[str, str]:
    with suppress(OSError, ValueError):
        return json.loads(storage.read(lease)) if lease else {}
    return {}


def _busy(folder: str, lease: str | None) -> BusyError:
    holder = _holder(lease)
    who = (
        f"process {holder['pid']} on {holder['host']}, started {holder['started']}"
        if holder
        else "one that has just started"
    )
    return BusyError(f"Another run holds {folder}: {who}. Wait for it to end, or stop it.")


def _process_space() -> str:
    """Process ids mean the same in two runs only if this does: containers may share a host name."""
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id") as boot:
        return f"{boot.read().strip()} {os.readlink('/proc/self/ns/pid')}"
    return ""


def _is_known_dead(holder: dict[str, str]) -> bool:
    return (
        bool(holder.get("space"))
        and holder["space"] == _process_space()
        and not os.path.exists(f"/proc/{holder['pid']}")
    )


class _Lease:
    """A file that names the holder, renewed while it lives.

    A run writes its own and then lists all. Of two runs at least one sees the other, and gives way.
    """

    def __init__(self, folder: str, *, exclusive: int | None) -> None:
        self._folder, self._exclusive = folder, exclusive
        self._path = storage.unique_path(storage.join(folder, LEASES))
        started = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime())
        holder = {"pid": str(os.getpid()), "host": socket.gethostname(), "started": started, "space": _process_space()}
        self._content = json.dumps(holder).encode()
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._renew, daemon=True)

    def __enter__(self) -> "_Lease":
        try:
            storage.write(self._path, self._content)
            others = _leases(self._folder)
            now = others.pop(self._path)  # by the store's clock, not this machine's
            for path, renewed in others.items():
                if self._exclusive is None and now - renewed < EXPIRE_SECONDS and not _is_known_dead(_holder(path)):
                    raise _busy(self._folder, path)
            storage.delete(list(others))
        except BaseException:
            self.__exit__()
            raise
        self._renewer.start()
        return self

    def _renew(self) -> None:
        while not self._released.wait(RENEW_SECONDS):
            with suppress(Exception):  # the next try may work, and `check` has the last word
                self.check()
                storage.write(self._path, self._content)

    def check(self) -> None:
        if self._exclusive is None and storage.info(self._path) is None:
            raise JobError(f"This run was silent for so long that another took {self._folder} over.")

    def __exit__(self, *_: object) -> None:
        self._released.set()
        if self._renewer.is_alive():
            self._renewer.join()
        with suppress(OSError):
            storage.delete([self._path])
        storage.remove_if_empty(storage.join(self._folder, LEASES))
        if self._exclusive is not None:
            os.close(self._exclusive)
