"""Finding the origins of the stored rows that hold a text, or that match held-out rows."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from transforms.cleaning.earlier_runs import EarlierRuns
from transforms.cleaning.overlap import is_among
from transforms.cleaning.removed import holds_marked_text, search_form, searchable
from transforms.cleaning.stored_rows import RowDecoder
from transforms.core.features import Arrays
from transforms.core.origins import OFFSET, ORIGIN, RECORD, SIZE, Ranges
from transforms.core.ragged import Ragged, numbered_repeats
from transforms.core.rejects import PLACE_FIELDS
from transforms.core.table import Table
from transforms.core.text_marks import TextMark
from transforms.kernels.text_marks import ANCHOR_BYTES
from transforms.removal.examples import StoredShard, begins_row, owners_of, sequences_in, whole_documents
from transforms.removal.lists import line_batches, origin_of_row
from transforms.tasks.layouts.view import View
from transforms.tokenizers.specials import SpecialIds
from transforms.tokenizers.stored import StoredTokenizer

_NOT_QUOTED = (*PLACE_FIELDS, "kept_file")


class _Piece(NamedTuple):
    """A part of a row that records have cut apart. Of a long one, only the ids at its edges are kept."""

    offset: int
    size: int
    edges: tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class SideSearch:
    """Searches one side's ids for a text as it is, and as the tokenizer gives it back."""

    text: str
    tokenizer: StoredTokenizer
    special: SpecialIds

    @cached_property
    def _decoder(self) -> RowDecoder:
        skipped = (self.special.pad, self.special.start, self.special.end)
        return RowDecoder(self.tokenizer.load(), {token for token in skipped if token is not None}, None)

    @cached_property
    def spelled(self) -> bytes | None:
        """It is None if the text is mostly unknown tokens, since any other such text would match it."""
        ids, unknown = self.tokenizer.load().encode(Ragged.of_text([self.text])), self.special.unknown
        spelled = search_form(self._decoder.decode(ids).strings()[0])
        is_legible = unknown is None or 2 * ids.count(unknown)[0] <= ids.lengths[0]
        return spelled if is_legible and len(spelled) >= ANCHOR_BYTES else None

    def decoded(self, ids: Ragged) -> Ragged:
        return self._decoder.decode(ids)

    def finds(self, decoded: Ragged) -> np.ndarray:
        forms = {search_form(self.text), self.spelled or search_form(self.text)}
        return holds_marked_text(decoded, list(map(TextMark.of, forms)))

    def finds_across(self, pieces: Iterable[_Piece]) -> bool:
        """Put those of a row's pieces together again that follow each other, and search where they meet."""
        stretches: list[list[int]] = []
        ends: tuple[int, ...] = ()
        for offset, size, (first, *others) in sorted(pieces):
            if offset in ends:
                stretches[-1] += first
            stretches += map(list, others if offset in ends else (first, *others))
            ends = (offset + size, offset + max(size - 1, 1))  # A removal may have closed it with an end token.
        return bool(self.finds(self.decoded(Ragged.of(stretches))).any())


@dataclass
class Hits:
    """The rows that hold all of a text, and the pieces of rows at whose edges a part of it may stand."""

    origins: list[np.ndarray] = field(default_factory=list)
    pieces: dict[int, set[_Piece]] = field(default_factory=dict)  # by origin
    search: SideSearch | None = None  # that of the pieces


def rows_of(all_hits: Iterable[Hits]) -> Ranges:
    """Return the rows that hold the text within a piece, or across pieces."""
    whole, search = [np.zeros(0, np.int64)], None
    pieces: dict[int, set[_Piece]] = defaultdict(set)
    for hits in all_hits:
        whole, search = whole + hits.origins, search or hits.search
        for origin, own in hits.pieces.items():
            pieces[origin] |= own
    across = [origin for origin, own in pieces.items() if search and len(own) > 1 and search.finds_across(own)]
    return Ranges.of(np.concatenate([*whole, np.array(across, np.int64)]))


def search_shard(shard: StoredShard, text: str, sides: Mapping[str, SideSearch], *, has_pieces: bool) -> Hits:
    hits, view = Hits(), shard.view
    searches = {side: replace(search) for side, search in sides.items()}  # Threads must not share a decoder.
    for records, entries in shard.parsed_chunks():
        owners = owners_of(entries, view)
        if view is None:
            hits.origins += [entries[ORIGIN][holds_text(rows, text)] for rows in records.values()]
            continue
        for side, (ids, _, _) in sequences_in(records, entries, view).items():
            search, inputs = searches[side], view.sides[side].inputs
            # A shard's first id is only among the inputs.
            decoded = search.decoded(
                _behind_first_inputs(ids, records[inputs]) if inputs and view.has_running_text else ids
            )
            hits.origins.append(entries[ORIGIN][search.finds(decoded)[owners]])
            if has_pieces and search.spelled:
                hits.search = sides[side]
                for origin, piece in _pieces(ids[owners], entries, search, view, side):
                    hits.pieces.setdefault(origin, set()).add(piece)
    return hits


def _behind_first_inputs(pieces: Ragged, inputs: np.ndarray) -> Ragged:
    length = inputs.shape[1]
    values = np.insert(pieces.values, np.arange(len(inputs)) * length, inputs[:, 0])
    stops = pieces.stops + pieces.starts // length + 1
    return Ragged(values, np.append(0, stops[:-1]), stops)


def _pieces(ids: Ragged, entries: Table, search: SideSearch, view: View, side: str) -> Iterator[tuple[int, _Piece]]:
    """Yield the origin and the piece of each entry that has only a part of its row, and maybe of the text."""
    special, wanted = view.special_ids[side], (search.spelled or b"").replace(b" ", b"")
    has_end = ids.values[ids.stops - 1] == special.end
    owners = owners_of(entries, view)
    is_whole = has_end & begins_row(entries) & (np.bincount(owners)[owners] == 1)
    if view.has_running_text:  # An end token that a removal added is not among the row's own.
        is_whole &= entries.columns.get(f"tokens/{side}", 0) == entries[SIZE] - 1
    chosen = np.flatnonzero(~is_whole)
    repeats_id = (entries[OFFSET] > 0) & bool(view.layout.shift(side) and not view.has_running_text)
    starts = ids.starts + (repeats_id | (ids.values[ids.starts] == special.start))
    ids, edge = Ragged(ids.values, starts, np.maximum(ids.stops - has_end, starts))[chosen], 2 * len(wanted) + 8
    heads, tails = ids.cut(edge), replace(ids, starts=np.maximum(ids.starts, ids.stops - edge))
    texts = (searchable(search.decoded(each)).strings() for each in (heads, tails)) if len(chosen) else ((), ())
    for number, (head, tail) in enumerate(zip(*texts, strict=True)):
        if _may_hold_a_part(head.replace(" ", ""), tail.replace(" ", ""), wanted.decode()):
            own, entry = tuple(ids.values[ids.starts[number] : ids.stops[number]].tolist()), chosen[number]
            edges = (own,) if len(own) <= 2 * edge else (own[:edge], own[-edge:])
            yield int(entries[ORIGIN][entry]), _Piece(int(entries[OFFSET][entry]), int(entries[SIZE][entry]), edges)


def _may_hold_a_part(head: str, tail: str, wanted: str) -> bool:
    """A cut may part a character, which then shows as U+FFFD."""
    if not wanted.isascii() and "\ufffd" in head[:1] + tail[-1:]:
        return True
    cuts = range(1, len(wanted))
    return head in wanted or any(tail.endswith(wanted[:cut]) or head.startswith(wanted[cut:]) for cut in cuts)


def strings_in(value: Any) -> Iterator[str]:
    """Yield every text in some JSON."""
    if isinstance(value, str):
        yield value
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from strings_in(part)


def holds_text(strings: Iterable[str], text: str) -> np.ndarray:
    column = Ragged.of_text(each.encode(errors="replace") for each in strings)
    return holds_marked_text(column, [TextMark.of(search_form(text))])


def search_lines(path: str, text: str) -> Hits:
    """Search a file of rejects or of held-out text."""
    hits = Hits()
    for lines in line_batches(path):
        rows = list(map(json.loads, lines))
        quoted = ("\ufffd".join(strings_in([row[key] for key in row if key not in _NOT_QUOTED])) for row in rows)
        found = np.flatnonzero(holds_text(quoted, text)).tolist()
        hits.origins.append(np.array([origin_of_row(rows[place]) for place in found], np.int64))
    return hits


def keys_by_origin(shard: StoredShard, earlier: EarlierRuns, wanted: np.ndarray, *, word_runs: bool) -> np.ndarray:
    """Return each pair of an origin and one of the sorted keys that its row has."""
    pairs, view, stored = [np.zeros((0, 2), np.int64)], shard.view, earlier.stored
    for records, entries in shard.parsed_chunks():
        by_runs: Any = word_runs
        if view and view.has_running_text:
            ((pieces, _, _),) = sequences_in(records, entries, view).values()
            if inputs := next(iter(view.sides.values())).inputs:
                pieces = _with_first_id(pieces, records[inputs])
            documents, owners = whole_documents(pieces, entries[ORIGIN])
            examples, (special,) = stored.of_documents(documents), view.special_ids.values()
            has_start = np.bincount(owners, begins_row(entries)) > 0
            by_runs &= ~has_start | (documents.values[documents.stops - 1] != special.end)  # A whole one has its key.
        else:
            examples, owners = stored.examples_in(records), owners_of(entries, view)
            if view and view.layout.is_packed:  # A record of unknown origin has one entry for all of its examples.
                entries, owners = _for_each_example(entries, records, view), np.arange(len(examples.counts))
        rows, keys = earlier.keys_of(examples, word_runs=by_runs)
        rows, keys = rows[is_among(keys, wanted)], keys[is_among(keys, wanted)]
        firsts = owners.searchsorted(rows)
        hits, places = numbered_repeats(owners.searchsorted(rows, "right") - firsts)
        pairs.append(np.stack([entries[ORIGIN][firsts[hits] + places], keys[hits].view(np.int64)], axis=1))
    return np.unique(np.concatenate(pairs), axis=0)


def _for_each_example(entries: Table, records: Arrays, view: View) -> Table:
    examples = np.max([view.segments(records, side).max(axis=1, initial=1) for side in view.sides], axis=0)
    repeats = (examples // np.bincount(entries[RECORD])).clip(min=1)
    return entries.take(np.repeat(np.arange(len(entries)), repeats[entries[RECORD]]))


def _with_first_id(pieces: Ragged, inputs: np.ndarray) -> Ragged:
    """Give a chunk's first piece the id before it, which at the start of a shard is that document's own."""
    return Ragged(
        np.append(np.int32(inputs[0, 0]), pieces.values), np.append(0, pieces.starts[1:] + 1), pieces.stops + 1
    )
