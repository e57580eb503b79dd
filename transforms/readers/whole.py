"""The base for formats whose files are read into memory whole, under a limit."""

from transforms.core.errors import InputError
from transforms.readers import lines, streams
from transforms.readers.source import Preview, Rows
from transforms.readers.staged import StagedSource


def read_whole(path: str, encoding: str | None, noun: str) -> bytes:
    """Return all of a file's UTF-8. `noun` says what the file is, for the error if it is over the limit."""
    text = bytearray()
    for chunk in streams.read_utf8(path, encoding):
        text += chunk
        if len(text) > lines.MAX_LINE_BYTES:
            raise InputError(f"{path} is over the limit of {lines.MAX_LINE_BYTES >> 20} MiB for {noun}. Split it.")
    return bytes(text)


class WholeFileSource(StagedSource):
    """A format that cannot parse part of a file, so that its preview holds every row."""

    def preview(self, nbytes: int) -> Preview:
        parts: list[Rows] = list(self.parse(None))
        size = sum(int(column.lengths.sum()) for rows in parts for column in rows.text.texts().columns.values())
        return Preview(parts, {self.file.path: sum(len(rows.lines) for rows in parts)}, size)
