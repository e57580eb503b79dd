"""Encoding rows by the kernels where their ids are certain, and by the tokenizer's library elsewhere."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np

from transforms.core.ragged import Ragged
from transforms.kernels.memory import zeros_on_huge_pages
from transforms.kernels.subwords import cache, pairs
from transforms.kernels.subwords.spans import CUT_BETWEEN, DECLINED, NO_LIMIT
from transforms.kernels.subwords.unknown import fuse_unknowns
from transforms.kernels.windows import WINDOW
from transforms.tokenizers.base import in_batches
from transforms.tokenizers.fast.cuts import at_spaces
from transforms.tokenizers.fast.normalizers import Nfc, Unchanged, decode
from transforms.tokenizers.fast.steps import Steps, UnsupportedError
from transforms.tokenizers.fast.tables import trie_of
from transforms.tokenizers.id_buffer import IdBuffer

# Each thread has so many entries of 64 bytes, and a ring of so many ids. Both are powers of two.
CACHE_ENTRIES, RING_IDS = 1 << 18, 1 << 20
# Documents have many more distinct words than sentences do, and get this many times the entries.
_DOCUMENT_BYTES, _DOCUMENT_FACTOR = 1000, 4
BATCH_BYTES = 1 << 20  # The working memory is a multiple of a batch.

Library = Callable[[list[str]], Sequence[Sequence[int]]]


class Encoder:
    """Encodes rows with the ids of `library`, a function from strings to their ids.

    `describe` returns the tokenizer's steps, or raises UnsupportedError. It is called once, when they are first needed.
    """

    def __init__(self, describe: Callable[[], Steps], library: Library) -> None:
        self._describe: Callable[[], Steps] | None = describe
        self._library = library
        self._kernels: _Kernels | None = None
        self._slow_path_reason: str | None = None
        self._preparing = threading.Lock()

    @property
    def slow_path_reason(self) -> str | None:
        self.prepare()
        return self._slow_path_reason

    def steps(self) -> Steps | None:
        self.prepare()
        return self._kernels.steps if self._kernels else None

    def prepare(self) -> None:
        """Build the kernels' tables, unless that is done."""
        with self._preparing:
            if self._describe is None:
                return
            try:
                self._kernels = _Kernels(self._describe(), self._library)
            except UnsupportedError as reason:
                self._slow_path_reason = str(reason)
            self._describe = None  # It may hold a large parsed file.

    def encode(self, text: Ragged) -> Ragged:
        """Turn rows of valid UTF-8 into rows of int32 ids."""
        self.prepare()
        if self._kernels is None or not len(text):
            return in_batches(text, self._library)
        ids, uncertain = self._kernels.encode(text)
        if not uncertain.any():
            return ids.compact()
        from_library = in_batches(text[uncertain], self._library)
        certain_before = np.cumsum(~uncertain) - 1
        order = np.where(uncertain, certain_before[-1] + np.cumsum(uncertain), certain_before)
        return Ragged.gather([ids[~uncertain], from_library], order)


def _divide_long_rows(text: Ragged, table: np.ndarray) -> tuple[Ragged, np.ndarray]:
    """Divide each row that is longer than a batch, where the kernel would cut it too.

    Return the parts, and for each whether it continues the row of the part before.
    """
    rows, cuts = [], []
    for row in np.flatnonzero(text.lengths > BATCH_BYTES):
        for start in range(text.starts[row] + BATCH_BYTES, text.stops[row], BATCH_BYTES):
            window = text.values[start - 1 : min(start + BATCH_BYTES, text.stops[row])]
            is_cut = table[window[:-1], window[1:]] & CUT_BETWEEN
            if is_cut.any():
                rows.append(row)
                cuts.append(start + is_cut.argmax())
    continues = np.zeros(len(text), np.bool_)
    if not rows:
        return text, continues
    after = np.add(rows, 1)
    parts = Ragged(text.values, np.insert(text.starts, after, cuts), np.insert(text.stops, rows, cuts))
    return parts, np.insert(continues, after, True)


def _batches(text: Ragged) -> Iterator[slice]:
    """Group the rows into batches of about BATCH_BYTES."""
    ends = np.cumsum(text.lengths + 1)
    cuts = np.searchsorted(ends, np.arange(BATCH_BYTES, ends[-1], BATCH_BYTES))
    for first, stop in pairwise(sorted({0, *cuts.tolist(), len(text)})):
        yield slice(first, stop)


class _Cache:
    """Holds what a thread keeps from one batch to the next."""

    def __init__(self, entries: int) -> None:
        self.entries = zeros_on_huge_pages(entries * cache.ENTRY_INTS, np.int32)
        self.ring = zeros_on_huge_pages(RING_IDS + cache.SPARE_IDS, np.int32)
        self.written = 0  # how many ids the ring has been given
        self._room = self._room_for(0)

    def room(self, spans: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return arrays for the cached ids, the misses and the gaps. Only what is written takes memory."""
        if spans > 4 * BATCH_BYTES:  # A row without a cut is rare.
            return self._room_for(spans)
        if spans > len(self._room[1]):
            self._room = self._room_for(2 * spans)
        return self._room

    @staticmethod
    def _room_for(spans: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        misses, gaps = (np.empty((spans, width), np.int64) for width in (cache.MISS_COLUMNS, cache.GAP_COLUMNS))
        return np.empty(2 * spans + cache.SPARE_IDS, np.int32), misses, gaps


class _Kernels:
    """Runs a tokenizer's steps behind a cache for each thread."""

    def __init__(self, steps: Steps, library: Library) -> None:
        self.steps, self._library = steps, library
        self._typed, self._normalized = (
            trie_of(tokens, [0] * len(tokens)) if tokens else None
            for tokens in (steps.typed_tokens, steps.normalized_tokens)
        )
        self._cuts = at_spaces() if steps.cuts is None else steps.cuts
        self._cuts_by_word = self._cuts.T.flatten()  # The kernel reads two bytes as one little-endian number.
        self._idle_caches: list[_Cache] = []

    def encode(self, text: Ragged) -> tuple[Ragged, np.ndarray]:
        """Return the rows' ids, and for each row whether they are uncertain."""
        parts, continues = _divide_long_rows(text, self._cuts)
        ids = IdBuffer(int(parts.lengths.sum()))
        with self._borrowed_cache(text) as own:
            results = [self._encode_batch(parts[batch], continues[batch], own, ids) for batch in _batches(parts)]
        lengths, limits = map(np.concatenate, zip(*results, strict=True))
        values = ids.finish()
        if len(parts) > len(text):
            first_parts = np.flatnonzero(~continues)
            lengths = np.add.reduceat(lengths, first_parts)
            limits = np.minimum.reduceat(limits, first_parts)

        # A limit counts each unknown character, so it is checked before they are fused.
        rows = Ragged.from_lengths(values, lengths)
        uncertain = self._reach_limits(rows, limits)
        if self.steps.fused_id is not None:
            fuse_unknowns(rows.values, rows.starts, rows.stops, self.steps.fused_id)
        return rows, uncertain

    def _reach_limits(self, ids: Ragged, limits: np.ndarray) -> np.ndarray:
        """Return for each row whether it reaches its limit. Ids are weighed only where their number does."""
        reached = (limits < NO_LIMIT) & (ids.lengths >= limits)
        if self.steps.id_weights is not None and reached.any():
            rows = ids[reached].compact()
            totals = np.append(0, np.cumsum(self.steps.id_weights[rows.values]))
            reached[reached] = totals[rows.stops] - totals[rows.starts] + 1 >= limits[reached]  # The 1 covers rounding.
        return reached

    def _encode_batch(
        self, text: Ragged, continues: np.ndarray, own: _Cache, out: IdBuffer
    ) -> tuple[np.ndarray, np.ndarray]:
        """Add the rows' ids to `out`. Return how many each row has, and each row's limit."""
        if text.stops.max() + WINDOW > len(text.values):
            text = text.compact()
            text = replace(text, values=np.append(text.values, np.zeros(WINDOW, np.uint8)))
        cached_ids, misses, gaps = own.room(int(text.lengths.sum()) + len(text))
        ends, limits, missed, gap_count = cache.look_up_spans(
            text.values, text.starts, text.stops, continues, self._cuts_by_word,
            own.entries, own.ring, own.written, cached_ids, misses, gaps,
        )  # fmt: skip
        cached_ids, misses, gaps = cached_ids[: ends[-1]], misses[:missed], gaps[:gap_count]

        starts, stops, flags = misses[:, [cache.START, cache.STOP, cache.FLAGS]].T.copy()
        miss_limits = np.full(missed, NO_LIMIT, np.int32)
        found = self._encode_spans(Ragged(text.values, starts, stops), flags, miss_limits)
        results = np.append(found.values, np.zeros(cache.SPARE_IDS, np.int32)), found.starts, found.stops, miss_limits
        own.written = cache.insert_misses(misses, *results, own.entries, own.ring, own.written)
        ids = out.take_room(len(cached_ids) + cache.count_ids(gaps, found.starts, found.stops))
        cache.fill_gaps(gaps, *results, cached_ids, ends, limits, ids)
        return np.diff(ends, prepend=0), limits

    @contextmanager
    def _borrowed_cache(self, text: Ragged) -> Iterator[_Cache]:
        """Lend a cache that no other thread uses. After an error it has pending entries, and is not lent again."""
        entries = CACHE_ENTRIES * (_DOCUMENT_FACTOR if text.lengths.mean() > _DOCUMENT_BYTES else 1)
        borrowed = None
        with suppress(IndexError):
            borrowed = self._idle_caches.pop()
        if borrowed is None or len(borrowed.entries) < entries * cache.ENTRY_INTS:
            borrowed = _Cache(entries)
        yield borrowed
        self._idle_caches.append(borrowed)

    def _encode_spans(self, spans: Ragged, flags: np.ndarray, limits: np.ndarray) -> Ragged:
        normalized = self.steps.normalizer.normalize(spans, limits)
        words = self.steps.pre_tokenizer.split(normalized, flags, limits)
        if self._typed is not None:
            is_as_typed = isinstance(self.steps.normalizer, Unchanged | Nfc)
            pairs.decline_tokens(self._typed, *(normalized if is_as_typed else decode(spans)), limits)
        if self._normalized is not None:
            for strings in (normalized, words.by_span()):
                pairs.decline_tokens(self._normalized, *strings, limits)
        values, borders = self.steps.model.encode(words, limits)
        ids = Ragged(values[: borders[-1]], borders[:-1], borders[1:])
        declined = limits == DECLINED
        if not (self.steps.spans_stand_alone and declined.any()):
            return ids
        limits[declined] = NO_LIMIT
        places = np.where(declined, len(ids) + np.cumsum(declined) - 1, np.arange(len(ids)))
        return Ragged.concatenate([ids, in_batches(spans[declined], self._library)])[places]
