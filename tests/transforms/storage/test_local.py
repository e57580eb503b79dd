import errno
import os

import pytest

from transforms import storage


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="this system has no /dev/full")
@pytest.mark.parametrize("size", [1, 1 << 20], ids=["on close", "on write"])
def test_a_full_disk_names_the_file(size):
    with pytest.raises(OSError, match="No space left on device: '/dev/full'"):
        storage.write("/dev/full", bytes(size))


def test_a_full_disk_that_shows_only_on_fsync_names_the_file(tmp_path, monkeypatch):
    def fsync(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match=f"No space left on device: '{tmp_path}'"):
        storage.make_durable(str(tmp_path))
