"""Zip archives."""

import io
import stat
import struct
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import BinaryIO

from transforms.core.errors import InputError
from transforms.storage.archives.base import Archive, link_target
from transforms.storage.archives.cache import LocalCopy, SharedCache
from transforms.storage.base import FileInfo, RangeReader, Store, fill, open_section
from transforms.storage.decompression import is_damage

HEAD_BYTES = 1 << 20  # A range that ends within these is read without a copy of the member.

_LOCAL_HEADER = struct.Struct("<4s22xHH")  # It holds a signature, and the lengths of two fields that follow it.
_END_RECORD = struct.Struct("<4s6xH10x")  # It holds a signature, and the number of entries.
_SIGNATURE = b"PK\x03\x04"
_END_SIGNATURE = b"PK\x05\x06"
_ENCRYPTED_FLAG = 0x1
_UTF8_FLAG = 0x800
_MADE_ON_UNIX = 3
_MAX_LINK_BYTES = 4096
_COPIES = SharedCache(capacity=64)


class ZipArchive(Archive[zipfile.ZipInfo]):
    """Members are read in order even if they are not compressed, because only then is their checksum verified."""

    kind = "zip"

    @staticmethod
    def recognizes(head: bytes) -> bool:
        return head.startswith((_SIGNATURE, _END_SIGNATURE))

    def __init__(self, store: Store, file: FileInfo) -> None:
        super().__init__(file)
        self._read_at = partial(store.read_into, file.path)
        with self.reporting_damage(), zipfile.ZipFile(RangeReader(self._read_at, file.size)) as directory:
            entries = directory.infolist()
            self._check_count(len(entries), len(directory.comment))
        links = {}
        for entry in entries:
            name = _name_of(entry)
            if stat.S_ISLNK(entry.external_attr >> 16):
                with self._open_entry(entry) as stream:
                    target = stream.read(_MAX_LINK_BYTES).decode(errors="replace")
                links[name] = link_target(name, target)
            elif not name.endswith("/"):
                self.add_member(name, entry.file_size, entry)
        self.add_links(links)

    def _check_count(self, count: int, comment_bytes: int) -> None:
        """Compare the number of entries with the one that the archive states. Python would miss a lost entry."""
        start = self.file.size - comment_bytes - _END_RECORD.size
        signature, stated = _END_RECORD.unpack(open_section(self._read_at, start, _END_RECORD.size).read())
        if signature == _END_SIGNATURE and stated not in (count & 0xFFFF, 0xFFFF):  # The field has only 16 bits.
            raise zipfile.BadZipFile(f"it lists {count:,} of its {stated:,} entries")

    @contextmanager
    def reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except NotImplementedError as error:
            raise InputError(
                f"{self.file.path} uses a feature of zip that Python cannot read ({error}). Unpack it first."
            ) from None
        except Exception as error:
            if is_damage(error) or isinstance(error, zipfile.BadZipFile | UnicodeDecodeError | struct.error):
                raise self.damaged(error) from None
            raise

    def is_seekable(self, path: str) -> bool:
        return False

    def open(self, path: str) -> BinaryIO:
        return self._open_entry(self.entry_of(path))

    def _open_entry(self, entry: zipfile.ZipInfo) -> BinaryIO:
        """Open a member on a stream of its own.

        With `ZipFile.open`, all threads would share one position and one lock, and wait for each other's requests.
        """
        if entry.flag_bits & _ENCRYPTED_FLAG:
            raise InputError(f"{self.file.path}/{entry.filename} is protected by a password. Unpack it first.")
        with self.reporting_damage():
            if not 0 <= entry.header_offset < self.file.size:
                raise zipfile.BadZipFile(f"{entry.filename} lies outside the archive")
            header = open_section(self._read_at, entry.header_offset, _LOCAL_HEADER.size).read()
            signature, name_bytes, extra_bytes = _LOCAL_HEADER.unpack(header)
            if signature != _SIGNATURE:
                raise zipfile.BadZipFile(f"{entry.filename} has no header")
            start = entry.header_offset + _LOCAL_HEADER.size + name_bytes + extra_bytes
            stored = open_section(self._read_at, start, entry.compress_size)
            return io.BufferedReader(_MemberReader(self, entry, stored))

    def read_into(self, path: str, start: int, buffer: memoryview) -> int:
        """Read a range. Beyond a member's head this takes a copy, or each range would decompress all before it."""
        if start + len(buffer) > HEAD_BYTES and self.entry_of(path).file_size > HEAD_BYTES:
            return self._copy_of(path).read_at(start, buffer)
        with self.open(path) as stream:
            stream.read(min(start, HEAD_BYTES))
            return fill(buffer, stream)

    def _copy_of(self, path: str) -> LocalCopy:
        def copy() -> LocalCopy:
            with self.open(path) as stream:
                return LocalCopy(stream)

        return _COPIES.get((self.file, path), copy)


def _name_of(entry: zipfile.ZipInfo) -> str:
    """Return a member's name. On Unix, `zip` stores UTF-8 without saying so, and Python then reads it as cp437."""
    if entry.create_system == _MADE_ON_UNIX and not entry.flag_bits & _UTF8_FLAG:
        return entry.orig_filename.encode("cp437").decode(errors="backslashreplace")
    return entry.filename


class _MemberReader(io.RawIOBase):
    """Decompresses a member, verifies its size and checksum, and reports damage as an `InputError`."""

    def __init__(self, archive: ZipArchive, entry: zipfile.ZipInfo, stored: BinaryIO) -> None:
        self._archive = archive
        self._entry = entry
        self._stream = zipfile.ZipExtFile(stored, "r", entry)
        # For bzip2 and LZMA, Python decompresses all that it has read at once, so it may read only a little.
        is_bounded = entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        self._max_read_bytes = 1 << 22 if is_bounded else 1 << 12

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with self._archive.reporting_damage():
            return self._stream.seek(offset, whence)

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        with self._archive.reporting_damage():
            data = self._stream.read1(min(len(buffer), self._max_read_bytes))
            if not data and self._stream.tell() != self._entry.file_size:
                raise EOFError(f"{self._entry.filename} ends early")
        buffer[: len(data)] = data
        return len(data)
