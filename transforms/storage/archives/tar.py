"""Tar archives, plain or compressed."""

import io
import tarfile
from functools import partial
from typing import BinaryIO

from transforms.core.errors import InputError
from transforms.storage.archives.base import Archive, link_target
from transforms.storage.archives.cache import LocalCopy
from transforms.storage.base import FileInfo, RangeReader, ReadAt, Store, open_section
from transforms.storage.decompression import compression_of, decompressed


class TarArchive(Archive[tarfile.TarInfo]):
    """A compressed archive is decompressed once into a local copy, from which all members are read.

    It is a single stream without an index, so reaching each member anew would take quadratic time.
    """

    kind = "tar"

    @staticmethod
    def recognizes(head: bytes) -> bool:
        """Return whether decompressed bytes start with a tar header whose checksum is right."""
        try:
            tarfile.TarInfo.frombuf(head[: tarfile.BLOCKSIZE], "utf-8", "surrogateescape")
        except tarfile.HeaderError:
            return False
        return True

    def __init__(self, store: Store, file: FileInfo) -> None:
        super().__init__(file)
        self._read_at: ReadAt = partial(store.read_into, file.path)
        self._is_compressed = compression_of(open_section(self._read_at, 0, 16).read()) is not None
        size = file.size
        if self._is_compressed:
            with store.open(file.path) as stored, decompressed(stored, file.path) as stream:
                copy = LocalCopy(stream)
            self._read_at = copy.read_at
            size = copy.size
        links = {}
        for entry in self._read_entries(io.BufferedReader(RangeReader(self._read_at, size))):
            if entry.issym():
                links[entry.name] = link_target(entry.name, entry.linkname)
            elif entry.islnk():
                links[entry.name] = entry.linkname
            elif entry.isfile():
                self.add_member(entry.name, entry.size, entry)
        self.add_links(links)

    def _read_entries(self, stream: BinaryIO) -> list[tarfile.TarInfo]:
        try:
            with tarfile.open(fileobj=stream, mode="r:", encoding="utf-8") as archive:
                entries = archive.getmembers()
                stream.seek(archive.offset)
        except tarfile.TarError as error:
            raise self.damaged(error) from None
        # Python stops without an error at a header that is cut or damaged. A whole archive ends in zeros alone.
        zeros = 0
        while chunk := stream.read(1 << 20):
            if chunk.strip(b"\0"):
                raise self.damaged(f"the data after its member {entries[-1].name} cannot be read")
            zeros += len(chunk)
        if zeros < tarfile.BLOCKSIZE:
            raise self.damaged("its end is missing")
        return entries

    def is_seekable(self, path: str) -> bool:
        """Return False for a compressed archive, so that not every worker has to make a copy of it."""
        return not self._is_compressed

    def open(self, path: str) -> BinaryIO:
        entry = self._contiguous_entry(path)
        return open_section(self._read_at, entry.offset_data, entry.size)

    def read_into(self, path: str, start: int, buffer: memoryview) -> int:
        entry = self._contiguous_entry(path)
        wanted = buffer[: max(0, entry.size - start)]
        return self._read_at(entry.offset_data + start, wanted) if wanted else 0

    def _contiguous_entry(self, path: str) -> tarfile.TarInfo:
        entry = self.entry_of(path)
        if entry.issparse():
            raise InputError(f"{path} is stored as a sparse file, which cannot be read in place. Unpack it first.")
        return entry
