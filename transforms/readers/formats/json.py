"""JSON files that hold a list of rows."""

import io
from collections.abc import Iterator
from itertools import islice
from typing import Any

import ijson
import numpy as np

from transforms.core.errors import InputError
from transforms.kernels.nesting import deepest
from transforms.readers import streams
from transforms.readers.cells import Record
from transforms.readers.fields import Fields
from transforms.readers.json_fields import SAMPLED_ROWS, cells_at, choose_paths
from transforms.readers.records import Feed, RecordSource
from transforms.readers.source import BLOCK_BYTES
from transforms.readers.streams import head_text

MAX_NESTING = 200


class Json(RecordSource):
    """The list is the whole file, or stands under "data". A row's line is its number in the list."""

    endings = ("json",)

    def find_sides(self, fields: Fields) -> list[str]:
        self._prefix = "item" if head_text(self.file, self.encoding).lstrip().startswith("[") else "data.item"
        sample, self._characters = self._first_rows(), {}
        if not sample:
            raise InputError(f'{self.file.path} has no rows. It must be a list of rows, or have one under "data".')
        if isinstance(sample[0], list) and all(type(cell) is int for cell in sample[0]) and (stoi := self.vocabulary()):
            self._characters = {number: token if len(token) == 1 else "" for token, number in stoi.items()}
            sample = [""]
        chosen = choose_paths(sample, fields, self.file.path)
        self._paths = [path for path, _ in chosen.values()]
        return list(chosen)

    def vocabulary(self) -> dict[str, int] | None:
        whole = streams.read_utf8(self.file.path, self.encoding)
        return next(self._items(whole, "stoi"), None) if self._prefix != "item" else None

    def _first_rows(self) -> list[Any]:
        rows, feed = [], self.feed()
        for _, row in islice(self._rows(feed), SAMPLED_ROWS):
            rows.append(row)
            if feed.bytes_read > BLOCK_BYTES:
                break
        return rows

    def _rows(self, feed: Feed) -> Iterator[tuple[int, Any]]:
        for number, row in enumerate(self._items(feed.chunks(), self._prefix), 1):
            feed.note_row(number)
            yield number, row

    def _shallow(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """The parser's time and memory grow with the square of the depth."""
        state = np.zeros(3, np.int64)
        for chunk in chunks:
            if deepest(np.frombuffer(chunk, np.uint8), state) > MAX_NESTING:
                raise InputError(f"{self.file.path} nests deeper than the limit of {MAX_NESTING} levels. Flatten it.")
            yield chunk

    def _items(self, chunks: Iterator[bytes], prefix: str) -> Iterator[Any]:
        stream = io.BufferedReader(streams.ChunkReader(self._shallow(chunks)))
        try:
            yield from ijson.items(stream, prefix, use_float=True)
        except (ijson.JSONError, UnicodeDecodeError) as error:
            raise InputError(
                f"{self.file.path} is not JSON in UTF-8: {' '.join(str(error).split())[:200]}. "
                "Mend it, or pass --encoding, or --format=jsonl if it has an object a line."
            ) from None

    def records(self, feed: Feed) -> Iterator[Record]:
        return ((number, self._cells(row)) for number, row in self._rows(feed))

    def _cells(self, row: Any) -> list[Any] | None:
        if not self._characters:
            return cells_at(row, self._paths)
        try:
            return ["".join(self._characters[number] for number in row)]
        except (KeyError, TypeError):
            return None
