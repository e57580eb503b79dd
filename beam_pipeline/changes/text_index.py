"""Finding the files whose whole text another file begins with, without comparing each with each."""

import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cached_property, partial
from typing import BinaryIO

import numpy as np

from beam_pipeline.inputs.files import Input
from beam_pipeline.publishing.manifest import InputEntry, InputFile
from transforms import storage
from transforms.readers.checking import FILE_ERRORS
from transforms.readers.text import prefixes
from transforms.storage.fingerprints import Content, RunningFingerprint, prefix_fingerprints

START_BYTES = 1024  # Memory holds this much of each arriving file.
_READ_BYTES = 1 << 20  # An arriving file has no fingerprint yet, and may be huge. This much of it stands for it.

Part = Input | InputEntry
Opener = Callable[[], AbstractContextManager[BinaryIO]]


class Alike:
    """Parts that have the same head, as files do that share a licence. One reading of a text tells them apart."""

    def __init__(self) -> None:
        self.parts: list[Part] = []

    @cached_property
    def _index(self) -> tuple[np.ndarray, dict[str, list[int]]]:
        """Return the sizes of the texts, and the numbers of the parts by fingerprint."""
        sizes, numbers = {1}, defaultdict(list)
        for number, part in enumerate(self.parts):
            with suppress(*FILE_ERRORS):  # The build reports what is wrong with the file.
                content = _content_of(part)
                sizes.add(max(content.size, 1))
                numbers[content.fingerprint].append(number)
        return np.array(sorted(sizes), np.int64), dict(numbers)

    def candidates(self, open_text: Opener) -> list[Part]:
        if len(self.parts) == 1:
            return self.parts
        sizes, numbers = self._index
        with open_text() as stream:
            found = numbers.keys() & prefix_fingerprints(stream, sizes)
        return [self.parts[number] for number in sorted(number for each in found for number in numbers[each])]


class TextIndex:
    """An index of a dataset's entries and of arriving inputs, each known by the text of its first file."""

    def __init__(self, entries: Sequence[InputEntry] = (), arriving: Sequence[Input] = ()) -> None:
        self._entries = [entry for entry in entries if not entry.is_empty]
        starts = storage.for_each(_start_of, [item.paths[0] for item in arriving])
        self.starts = {item.key: start for item, start in zip(arriving, starts, strict=True)}
        self._by_start: dict[bytes, Alike] = defaultdict(Alike)
        for item, start in zip(arriving, starts, strict=True):
            if start.strip():
                self._by_start[start].parts.append(item)
        self._sorted_starts = sorted(self._by_start)

    @cached_property
    def _by_head(self) -> dict[int, dict[str, Alike]]:
        """Index the entries by the size and the hash of their head. The longest and the latest come first."""
        by_head: dict[int, dict[str, Alike]] = defaultdict(lambda: defaultdict(Alike))
        for entry in reversed(self._entries):
            if entry.first_file.bytes:
                size, head = _head_of(entry.first_file)
                by_head[size][head].parts.append(entry)
        return dict(sorted(by_head.items(), reverse=True))

    def with_head(self, head: bytes) -> Iterator[Alike]:
        """Yield the groups of parts whose own head starts this one."""
        for size, by_hash in self._by_head.items():
            if size <= len(head) and (alike := by_hash.get(prefixes.hash_of_head(head[:size]))):
                yield alike
        # Of the starts that the head begins with, the longest sorts just before it, unless one in between differs.
        while head and (place := bisect_right(self._sorted_starts, head)):
            start = self._sorted_starts[place - 1]
            shared = os.path.commonprefix([start, head]) or b""  # noqa: RUF071
            if shared == start:
                yield self._by_start[start]
            head = shared[:-1] if shared == start else shared

    def starting(self, item: Input, head: bytes, open_text: Opener) -> list[Part]:
        """Return the other parts of an input's role that a text with this head may start with."""
        found = [part for alike in self.with_head(head) for part in alike.candidates(open_text)]
        return [part for part in found if part.role == item.role and part.key != item.key]

    def at(self, item: Input, offset: int = 0, before: bytes = b"") -> list[Part]:
        """Return the parts that may stand at an offset of the input, if `before` stood in front of that."""
        open_text = partial(prefixes.open_text_at, item.paths[0], offset, before)
        if not offset and not self._entries and item.key in self.starts:
            return self.starting(item, self.starts[item.key], open_text)
        with open_text() as stream:
            head = stream.read(prefixes.HEAD_BYTES)
        return self.starting(item, head, open_text)


def _start_of(path: str) -> bytes:
    with suppress(*FILE_ERRORS):
        return prefixes.head_of(path)[:START_BYTES]
    return b""


def _head_of(known: InputFile) -> tuple[int, str]:
    """Return the size and the hash of a file's head. One that is not known counts as empty, and so starts any text."""
    if known.head:
        return min(known.text().size, prefixes.HEAD_BYTES), known.head
    head = b""
    with suppress(*FILE_ERRORS):
        if known.is_untouched(storage.info(known.path)):
            head = prefixes.head_of(known.path)
    return len(head), prefixes.hash_of_head(head)


def _content_of(part: Part) -> Content:
    if isinstance(part, InputEntry):
        return part.first_file.text()
    running = RunningFingerprint()
    with prefixes.open_text_at(part.paths[0], 0) as stream:
        running.update(stream.read(_READ_BYTES))
    return running.content()
