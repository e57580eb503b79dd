"""Finding the origins of the stored rows that hold a text, or that match held-out rows."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from transforms.cleaning.earlier_runs import EarlierRuns
from transforms.cleaning.overlap import is_among
from transforms.cleaning.removed import search_form, searchable
from transforms.cleaning.stored_rows import RowDecoder
from transforms.core.features import Arrays
from transforms.core.origins import ORIGIN, RECORD, Ranges
from transforms.core.ragged import Ragged, numbered_repeats
from transforms.core.rejects import PLACE_FIELDS
from transforms.core.table import Table
from transforms.core.text_marks import TextMark, has_marked_text
from transforms.kernels.text_marks import ANCHOR_BYTES
from transforms.removal.examples import StoredShard, begins_row, owners_of, sequences_in, whole_documents
from transforms.removal.lists import line_batches, origin_of_row
from transforms.tasks.layouts.view import View
from transforms.tokenizers.stored import StoredTokenizer

_HALF_CHARACTER = "\ufffd".encode()
_NOT_QUOTED = (*PLACE_FIELDS, "kept_file")


@dataclass
class Hits:
    """The rows that hold all of a text, and the parts of it that stand at the edges of a row's pieces."""

    origins: list[np.ndarray] = field(default_factory=list)
    parts: dict[tuple[int, int], set[tuple[int, int]]] = field(default_factory=dict)  # by origin and the text's size


def rows_of(all_hits: Iterable[Hits]) -> Ranges:
    """Return the rows that hold the text whole, or whose pieces together do."""
    whole = [np.zeros(0, np.int64)]
    parts: dict[tuple[int, int], set[tuple[int, int]]] = defaultdict(set)
    for hits in all_hits:
        whole += hits.origins
        for key, spans in hits.parts.items():
            parts[key] |= spans
    for (origin, size), spans in parts.items():
        reach = 0
        for start, stop in sorted(spans):
            reach = max(reach, stop) if start <= reach else reach
        if reach >= size:
            whole.append(np.array([origin]))
    return Ranges.of(np.concatenate(whole))


def decoders_for(view: View, tokenizers: Mapping[str, StoredTokenizer]) -> dict[str, RowDecoder]:
    decoders = {}
    for side in view.sides:
        special = view.special_ids[side]
        skipped = {token for token in (special.pad, special.start, special.end) if token is not None}
        decoders[side] = RowDecoder(tokenizers[side].load(), skipped, None)
    return decoders


def search_shard(shard: StoredShard, text: str, tokenizers: Mapping[str, StoredTokenizer], *, has_pieces: bool) -> Hits:
    """Search the decoded examples for the text as it is, and as each side's tokenizer gives it back."""
    hits, view = Hits(), shard.view
    decoders = decoders_for(view, tokenizers) if view else {}
    forms = {side: _forms(text, decoders[side], tokenizers[side]) for side in decoders}
    for records, entries in shard.parsed_chunks():
        owners = owners_of(entries, view)
        for side, column, is_cut in _texts(records, entries, view, decoders):
            own, column = forms.get(side, [search_form(text)]), searchable(column)
            hits.origins.append(entries[ORIGIN][has_marked_text(column, list(map(TextMark.of, own)))[owners]])
            is_piece = is_cut[owners] | ~begins_row(entries) | (np.bincount(owners)[owners] > 1)
            for entry in np.flatnonzero(is_piece).tolist() if has_pieces else ():
                piece = column.values[column.starts[owners[entry]] : column.stops[owners[entry]]]
                wanted = own[-1].replace(b" ", b"")
                if spans := set(_spans_at_edges(piece, wanted)):
                    hits.parts.setdefault((int(entries[ORIGIN][entry]), len(wanted)), set()).update(spans)
    return hits


def _forms(text: str, decoder: RowDecoder, tokenizer: StoredTokenizer) -> list[bytes]:
    """Leave out a spelling that is mostly unknown tokens, since any other such text would match it."""
    loaded = tokenizer.load()
    ids, unknown = loaded.encode(Ragged.of_text([text])), loaded.special_id("unknown")
    spelled = search_form(decoder.decode(ids).strings()[0])
    is_legible = len(spelled) >= ANCHOR_BYTES and (unknown is None or 2 * ids.count(unknown)[0] <= ids.lengths[0])
    return list(dict.fromkeys([search_form(text), *[spelled] * bool(is_legible)]))


def _texts(
    records: Arrays, entries: Table, view: View | None, decoders: Mapping[str, RowDecoder]
) -> Iterator[tuple[str, Ragged, np.ndarray]]:
    """Yield each side's text for each example, and whether that stops before its row does."""
    if view is None:
        yield from ((side, Ragged.of_text(rows), np.zeros(len(rows), bool)) for side, rows in records.items())
        return
    for side, (ids, _, _) in sequences_in(records, entries, view).items():
        if view.has_running_text and (inputs := view.sides[side].inputs):  # A shard's first id is only there.
            ids = _behind_first_inputs(ids, records[inputs])
        is_cut = np.append(ids.values, -1)[ids.stops - 1] != view.special_ids[side].end
        yield side, decoders[side].decode(ids), is_cut


def _behind_first_inputs(pieces: Ragged, inputs: np.ndarray) -> Ragged:
    length = inputs.shape[1]
    values = np.insert(pieces.values, np.arange(len(inputs)) * length, inputs[:, 0])
    stops = pieces.stops + pieces.starts // length + 1
    return Ragged(values, np.append(0, stops[:-1]), stops)


def _spans_at_edges(piece: np.ndarray, wanted: bytes) -> Iterator[tuple[int, int]]:
    """Yield the spans of a text with which a piece ends or starts, or that it is. A cut may part a character."""
    edges = piece if len(piece) < 8 * len(wanted) else np.append(piece[: 4 * len(wanted)], piece[-4 * len(wanted) :])
    text = edges.tobytes().replace(b" ", b"")
    bare = text.replace(_HALF_CHARACTER, b"")
    before, after = (4 * each for each in (text.startswith(_HALF_CHARACTER), text.endswith(_HALF_CHARACTER)))
    if bare and (start := wanted.find(bare)) >= 0:
        yield start - before, start + len(bare) + after
    if ends := [size for size in range(len(wanted)) if bare.endswith(wanted[:size]) and size + after]:
        yield 0, ends[-1] + after
    if (start := next(n for n in range(1, len(wanted) + 1) if bare.startswith(wanted[n:])) - before) < len(wanted):
        yield start, len(wanted)


def strings_in(value: Any) -> Iterator[str]:
    """Yield every text in some JSON."""
    if isinstance(value, str):
        yield value
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from strings_in(part)


def holds_text(strings: Iterable[str], text: str) -> np.ndarray:
    column = Ragged.of_text(each.encode(errors="replace") for each in strings)
    return has_marked_text(searchable(column), [TextMark.of(search_form(text))])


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
