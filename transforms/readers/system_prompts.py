"""Putting a table's system prompt before the user's turn, where that turn is a plain field or comes from a template."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.readers import decoding
from transforms.readers.description import Description
from transforms.readers.source import Preview, Rows, Source
from transforms.readers.transcripts import SYSTEM, USER, sides_of
from transforms.readers.wrapping import WrappedRange, WrappedSource


def _source_of(system: str, request: str) -> bytes:
    """Return the transcript of both messages. An empty request stays empty, so that its row is dropped."""
    if system.strip() and request.strip():
        request, _ = sides_of([{"role": SYSTEM, "content": system}, {"role": USER, "content": request}])
    return decoding.to_bytes(request)


def _joined(text: Table) -> Table:
    columns = dict(text.columns)
    if SYSTEM in columns:
        systems, requests = (columns[side].strings(decoding.MARK_BAD_BYTES) for side in (SYSTEM, "source"))
        columns["source"] = Ragged.of_text(map(_source_of, systems, requests))
        del columns[SYSTEM]
    return Table(columns)


def _with_system_prompts(rows: Rows) -> Rows:
    original = None if rows.original is None else _joined(rows.original)
    return replace(rows, text=_joined(rows.text), original=original)


@dataclass(frozen=True)
class SystemPromptRange(WrappedRange):
    def read(self, sides: Sequence[str] | None = None) -> Iterator[Rows]:
        return map(_with_system_prompts, self.inner.read())


class SystemPromptSource(WrappedSource):
    """Wraps a source that has the side `system`, and makes that a part of the side `source`."""

    def __init__(self, inner: Source) -> None:
        super().__init__(inner)
        self.paths = {side: path for side, path in inner.paths.items() if side != SYSTEM}

    @property
    def description(self) -> Description:
        return replace(self._inner.description, sides=list(self.paths))

    def row_ranges(self, scan_results: Sequence[Any]) -> list[SystemPromptRange]:
        return [SystemPromptRange(each) for each in self._inner.row_ranges(scan_results)]

    def preview(self, nbytes: int) -> Preview:
        preview = self._inner.preview(nbytes)
        return replace(preview, parts=[_with_system_prompts(rows) for rows in preview.parts])
