"""Two hosts that mount one folder each have a kernel's lock of their own, so the lease must keep them apart."""

import fcntl
import os
from contextlib import contextmanager

import pytest

from beam_pipeline.errors import JobError
from beam_pipeline.publishing import lock
from tests.helpers import tree_of


@contextmanager
def held_from_another_host(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fcntl, "flock", lambda *_: None)  # Its lock succeeds, and means nothing to our kernel.
        patch.setattr(lock, "_boot_id", lambda: "another kernel")
        patch.setattr("socket.gethostname", lambda: "far-away")
        with lock.locked(str(folder)) as check:
            patch.undo()
            yield check


def test_a_run_on_another_host_keeps_this_one_out(build, flags, tmp_path):
    with held_from_another_host(tmp_path / "shared") as check:
        before = tree_of(tmp_path / "shared")
        assert "on far-away" in build(*flags, output=tmp_path / "shared", status=3).err
        assert tree_of(tmp_path / "shared") == before
        check()
    build(*flags, output=tmp_path / "shared")


def test_a_host_that_fell_silent_loses_its_hold_and_cannot_publish(build, flags, tmp_path):
    with held_from_another_host(tmp_path / "shared") as check:
        (lease,) = tmp_path.glob("shared/.lock/*")
        os.utime(lease, (0, lease.stat().st_mtime - lock.EXPIRE_SECONDS - 1))
        build(*flags, output=tmp_path / "shared")
        with pytest.raises(JobError, match="another took"):
            check()


def test_a_lease_that_is_being_renewed_is_never_seen_empty(tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "RENEW_SECONDS", 0)
    with lock.locked(str(tmp_path)):
        (lease,) = tmp_path.glob(".lock/*")
        os.utime(lease, (0, 0))
        while not lease.stat().st_mtime:
            pass
        assert all(lease.read_bytes() for _ in range(3000))
