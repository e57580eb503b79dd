"""Encoding rows by the kernels where their ids are certain, and by the tokenizer's library elsewhere."""

import threading
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from transforms.core.ragged import Ragged
from transforms.kernels.memory import zeros_on_huge_pages
from transforms.kernels.subwords import cache, pairs
from transforms.kernels.subwords.spans import NO_LIMIT, SPACE
from transforms.kernels.subwords.unknown import fuse_unknowns
from transforms.tokenizers.base import in_batches
from transforms.tokenizers.fast.normalizers import decode
from transforms.tokenizers.fast.steps import Steps, UnsupportedError
from transforms.tokenizers.fast.tables import trie_of
from transforms.tokenizers.id_buffer import IdBuffer

CACHE_ENTRIES = 1 << 18  # a power of two; each thread has this many, of 128 bytes each
# The cache learns between batches, and the working memory is a multiple of a batch.
BATCH_BYTES = 1 << 19


class Encoder:
    """Encodes rows with the ids of `library`, a function from strings to their ids.

    `describe` returns the tokenizer's steps, or raises UnsupportedError. It is called once, when they are first needed.
    """

    def __init__(self, describe: Callable[[], Steps], library: Callable[[list[str]], Sequence[Sequence[int]]]) -> None:
        self._describe: Callable[[], Steps] | None = describe
        self._library = library
        self._kernels: _Kernels | None = None
        self._slow_path_reason: str | None = None
        self._preparing = threading.Lock()

    @property
    def slow_path_reason(self) -> str | None:
        self.prepare()
        return self._slow_path_reason

    def prepare(self) -> None:
        """Build the kernels' tables, unless that is done."""
        with self._preparing:
            if self._describe is None:
                return
            try:
                self._kernels = _Kernels(self._describe())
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


def _divide_long_rows(text: Ragged) -> tuple[Ragged, np.ndarray]:
    """Divide each row that is longer than a batch, where the kernel would cut it too.

    Return the parts, and for each whether it continues the row of the part before.
    """
    rows, cuts = [], []
    for row in np.flatnonzero(text.lengths > BATCH_BYTES):
        for start in range(text.starts[row] + BATCH_BYTES, text.stops[row], BATCH_BYTES):
            window = text.values[start - 1 : min(start + BATCH_BYTES, text.stops[row])]
            is_cut = (window[:-1] > SPACE) & (window[1:] == SPACE)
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


class _Kernels:
    """Runs a tokenizer's steps behind a cache for each thread."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        tokens = steps.library_tokens
        self._library_tokens = trie_of(tokens, [0] * len(tokens)) if tokens else None
        self._local = threading.local()

    def encode(self, text: Ragged) -> tuple[Ragged, np.ndarray]:
        """Return the rows' ids, and for each row whether they are uncertain."""
        parts, continues = _divide_long_rows(text)
        ids = IdBuffer(int(parts.lengths.sum()))
        results = [self._encode_batch(parts[batch], continues[batch], ids) for batch in _batches(parts)]
        lengths, limits = map(np.concatenate, zip(*results, strict=True))
        values = ids.finish()
        if len(parts) > len(text):
            first_parts = np.flatnonzero(~continues)
            lengths = np.add.reduceat(lengths, first_parts)
            limits = np.minimum.reduceat(limits, first_parts)

        # A limit counts each unknown character, so it is checked before they are fused.
        rows = Ragged.from_lengths(values, lengths)
        uncertain = self._reach_limits(rows, limits)
        if self._steps.fused_id is not None:
            fuse_unknowns(rows.values, rows.starts, rows.stops, self._steps.fused_id)
        return rows, uncertain

    def _reach_limits(self, ids: Ragged, limits: np.ndarray) -> np.ndarray:
        """Return for each row whether it reaches its limit. Ids are weighed only where their number does."""
        reached = (limits < NO_LIMIT) & (ids.lengths >= limits)
        if self._steps.id_weights is not None and reached.any():
            rows = ids[reached].compact()
            totals = np.append(0, np.cumsum(self._steps.id_weights[rows.values]))
            reached[reached] = totals[rows.stops] - totals[rows.starts] + 1 >= limits[reached]  # The 1 covers rounding.
        return reached

    def _encode_batch(self, text: Ragged, continues: np.ndarray, out: IdBuffer) -> tuple[np.ndarray, np.ndarray]:
        """Add the rows' ids to `out`. Return how many each row has, and each row's limit."""
        if not hasattr(self._local, "cache"):
            self._local.cache = [zeros_on_huge_pages(CACHE_ENTRIES * cache.ENTRY_INTS, np.int32) for _ in range(2)]
        entries, overflow = self._local.cache

        size = int(text.lengths.sum())
        most_spans = size // 2 + len(text)
        cached_ids = np.empty(size + most_spans + cache.SPARE_IDS, np.int32)
        misses = np.empty((most_spans, cache.MISS_COLUMNS), np.int64)
        ends, limits, missed = cache.look_up_spans(
            text.values, text.starts, text.stops, continues, entries, overflow, cached_ids, misses
        )
        misses, cached_ids = misses[:missed], cached_ids[: ends[-1]]

        spans = Ragged(text.values, misses[:, cache.START].copy(), misses[:, cache.STOP].copy())
        miss_limits = np.full(missed, NO_LIMIT, np.int32)
        miss_ids, miss_borders = self._encode_spans(spans, misses[:, cache.FLAGS].copy(), miss_limits)
        ids = out.take_room(len(cached_ids) + int(miss_borders[-1]))
        cache.insert_misses(
            text.values, misses, miss_ids, miss_borders, miss_limits, entries, overflow, cached_ids, ends, limits, ids
        )
        return np.diff(ends, prepend=0), limits

    def _encode_spans(self, spans: Ragged, flags: np.ndarray, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        normalized = self._steps.normalizer.normalize(spans, limits)
        words = self._steps.pre_tokenizer.split(normalized, flags, limits)
        if self._library_tokens is not None:
            for strings in (decode(spans), normalized, words.by_span()):
                pairs.decline_tokens(self._library_tokens, *strings, limits)
        return self._steps.model.encode(words, limits)
