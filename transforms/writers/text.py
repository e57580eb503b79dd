"""Line-aligned text in UTF-8: a file for each side, plain or with GZIP."""

import gzip
import zlib
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from transforms import storage
from transforms.core.features import Arrays, Columns, Schema
from transforms.writers.base import OutputFormat, ShardFile, Sink, damaged
from transforms.writers.tfrecord import gzip_member


@dataclass(frozen=True)
class _Writer:
    sinks: Mapping[str, Sink]  # by side
    gzip: bool

    def write(self, records: Columns) -> None:
        for side, sink in self.sinks.items():
            feature: Any = records.get(side)
            data = feature.rows.wrap(end=ord("\n")).values.data if records else memoryview(b"")
            sink.write(gzip_member(data) if self.gzip else data)

    def close(self) -> None:
        """Do nothing, since a text file has no footer."""


@dataclass(frozen=True)
class _Lines:
    sides: tuple[list[str], ...]  # in the order of the shard's files

    def __len__(self) -> int:
        return len(self.sides[0])

    def parse(self, rows: np.ndarray | slice, schema: Schema) -> Arrays:
        return {name: np.array(lines, object)[rows] for name, lines in zip(schema, self.sides, strict=True)}


class Text(OutputFormat):
    name = "text"
    compressions = ("none", "gzip")
    has_own_layout = True

    def _extension_of(self, side: str) -> str:
        return f".{side}.gz" if self.compression == "gzip" else f".{side}"

    def extension_for(self, schema: Schema) -> str:
        return self._extension_of(next(iter(schema)))

    def open_writer(self, sink: Sink, schema: Schema) -> _Writer:
        first, *others = schema
        sinks = {first: sink} | {side: sink.companion(self._extension_of(side)) for side in others}
        return _Writer(sinks, self.compression == "gzip")

    def read(self, shard: ShardFile, *, at_a_time: int) -> Iterator[_Lines]:
        with ExitStack() as stack:
            paths = (shard.path, *shard.companions)
            files = [stack.enter_context(closing(self._lines(path, shard.records, at_a_time))) for path in paths]
            yield from map(_Lines, zip(*files, strict=True))

    def _lines(self, path: str, count: int, at_a_time: int) -> Generator[list[str], None, None]:
        """Yield lists of a file's lines, and raise unless it has exactly `count`."""
        try:
            with ExitStack() as stack:
                stream: Any = stack.enter_context(storage.open_stream(path))
                if self.compression == "gzip":
                    stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
                for first in range(0, count, at_a_time):
                    wanted = min(at_a_time, count - first)
                    text = b"".join(islice(stream, wanted)).decode()
                    lines = text.splitlines()
                    if len(lines) != wanted or text.count("\n") != wanted:
                        raise damaged(path, f"it does not have {count:,} lines")
                    yield lines
                if stream.read(1):
                    raise damaged(path, f"it goes on after its {count:,} lines")
        except FileNotFoundError:
            raise damaged(path, "it is missing") from None
        except (EOFError, zlib.error, gzip.BadGzipFile, UnicodeDecodeError) as error:
            raise damaged(path, str(error)) from None
