"""Writing the rejects, the held-out text and the hashes of --dedup again without some rows."""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from transforms import storage
from transforms.cleaning.duplicates import STATE
from transforms.core.origins import ORIGIN, UNKNOWN, Ranges, origin_of
from transforms.core.rejects import PLACE_FIELDS, REMOVED, as_json
from transforms.writers.joining import require_intact
from transforms.writers.staging import StagedFile, WrittenFile

_COPIES = ("duplicate", "near_duplicate")
_READ_BYTES = STATE.itemsize << 17


@dataclass(frozen=True, kw_only=True)
class OldFile:
    path: str  # whole
    sha256: str
    new_path: str
    staging_folder: str

    def rewritten(self, parts: Iterable[bytes | memoryview]) -> WrittenFile:
        require_intact({self.path: self.sha256})
        file = StagedFile(self.staging_folder, path=self.new_path)
        try:
            for part in parts:
                file.write(part)
        except BaseException:
            file.abandon()
            raise
        return file.finish()


def line_batches(path: str) -> Iterator[list[bytes]]:
    with storage.open_stream(path) as stream:
        yield from iter(partial(stream.readlines, _READ_BYTES), [])


def origin_of_row(row: Mapping[str, Any], prefix: str = "") -> int:
    """Return the origin of a reject or of a row of held-out text. With "kept_", that of the row that it repeats."""
    if f"{prefix}input" in row:
        return origin_of(row[f"{prefix}input"], row[f"{prefix}line"])
    return origin_of(*row[ORIGIN]) if ORIGIN in row and not prefix else UNKNOWN


def mentioning(numbers: Collection[int]) -> Callable[[bytes], Any]:
    """Return a quick test for whether some lines of rejects may be about these inputs."""
    return re.compile(rb'input": (?:%s)[,}]' % b"|".join(b"%d" % number for number in numbers)).search


def reject_line(fields: Mapping[str, Any]) -> bytes:
    return as_json(fields).encode() + b"\n"


@dataclass
class RewrittenRejects:
    file: WrittenFile | None = None
    removed: Counter[tuple[int, str]] = field(default_factory=Counter)  # the rows, by their input and old reason
    chosen: list[int] = field(default_factory=list)  # their origins, unless whole inputs go
    copies: list[int] = field(default_factory=list)  # the origins of the duplicates of removed rows
    returning: Counter[tuple[int, str]] = field(default_factory=Counter)  # those of them that are no longer listed


def remove_from_rejects(old: OldFile, gone: Ranges, *, whole: bool, readable: Collection[int]) -> RewrittenRejects:
    """Take the text out of the rejects of removed rows, and deal with the duplicates of those rows.

    Where `whole` inputs go, their rejects go too, and the duplicates in `readable` inputs are to be read again.
    Otherwise a row was chosen for what it says, so its copies are removed with it.
    """
    result, may_concern = RewrittenRejects(), mentioning(gone.by_input())

    def changed(line: bytes) -> bytes:
        reject = json.loads(line)
        key, origin = (reject.get("input"), reject["reason"]), origin_of_row(reject)
        if not gone.has(origin):
            if not gone.has(origin_of_row(reject, "kept_")) or not (whole or reject["reason"] in _COPIES):
                return line
            result.copies.append(origin)
            if whole:
                result.returning[key] += key[0] in readable
                return b"" if key[0] in readable else line
        elif not whole and ("rows" in reject or reject["reason"] == REMOVED):
            return line
        result.removed[key] += reject.get("rows", 1)
        result.chosen += [] if whole else [origin]
        place = {name: reject[name] for name in PLACE_FIELDS if name in reject}
        return b"" if whole else reject_line(place | {"reason": REMOVED})

    if any(may_concern(b"".join(lines)) for lines in line_batches(old.path)):
        parts = (
            b"".join(changed(each) if may_concern(each) else each for each in lines) for lines in line_batches(old.path)
        )
        if (file := old.rewritten(parts)).sha256 != old.sha256:
            result.file = file
    return result


def remove_from_text(old: OldFile, gone: Ranges, *, blanks: bool) -> tuple[WrittenFile, list[int]] | None:
    """Return the new file and the rows that it lacks. With `blanks` they stay as empty ones, which `row_ids` count."""
    places: list[int] = []

    def parts() -> Iterator[bytes]:
        first = 0
        for lines in line_batches(old.path):
            rows = list(map(json.loads, lines))
            for place in np.flatnonzero(gone.has(np.array(list(map(origin_of_row, rows))))).tolist():
                blank = dict.fromkeys(rows[place], "") | {ORIGIN: rows[place][ORIGIN]}
                lines[place] = reject_line(blank) if blanks else b""
                places.append(first + place)
            first += len(lines)
            yield b"".join(lines)

    file = old.rewritten(parts())
    return None if file.sha256 == old.sha256 else (file, [] if blanks else places)


def remove_from_hashes(old: OldFile, locations: Ranges) -> WrittenFile | None:
    """Forget the hashes that were first seen at these locations, so that their text can be taken in again."""

    def parts() -> Iterator[np.ndarray]:
        with storage.open_stream(old.path) as stream:
            yield from (np.frombuffer(data, STATE) for data in iter(partial(stream.read, _READ_BYTES), b""))

    if not any(locations.has(part["location"]).any() for part in parts()):
        return None
    return old.rewritten(part[~locations.has(part["location"])].tobytes() for part in parts())
