"""Comparing a run's rows with what the dataset already holds.

No run stores hashes of train, so new held-out rows are searched for in its shards. That needs none of the old input.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from transforms import storage
from transforms.cleaning.exchanges import Exchanges
from transforms.cleaning.normalization import TextNormalizer
from transforms.cleaning.overlap import LONG_WORDS, Keys, Matching, RowHashes, is_among
from transforms.cleaning.stored_rows import StoredRows
from transforms.cleaning.word_runs import WordRuns
from transforms.core.batching import batches
from transforms.core.block import Block
from transforms.core.ragged import numbered_repeats
from transforms.writers.base import ShardFile

_TEXT_BYTES_AT_A_TIME = 1 << 22
# A row that records have cut apart is found by its runs of words, of which each cut destroys a few.
_SHARE_OF_RUNS = 2 / 3
_WORDS_OF_A_DOCUMENT = 13  # A shorter one may stand inside another by chance.


class Clues(NamedTuple):
    """Groups of keys. A held-out row stands in train if the shards have the `needed` keys of one of its groups."""

    keys: np.ndarray
    groups: np.ndarray  # each key's
    rows: np.ndarray  # each group's row, by its number in the split
    needed: np.ndarray  # for each group
    are_word_runs: bool = False

    def matched_rows(self, found: np.ndarray) -> np.ndarray:
        hits = np.bincount(self.groups[is_among(self.keys, found)], minlength=len(self.rows))
        return self.rows[hits >= self.needed.clip(min=1)]


@dataclass(frozen=True, kw_only=True)
class EarlierRuns:
    stored: StoredRows
    matching: Matching
    train_shards: Sequence[ShardFile]
    key_files: Sequence[str]
    # An earlier release stored no keys. Its held-out rows are in these, or else only in shards.
    text_files: Sequence[str] = ()
    held_out_shards: Sequence[ShardFile] = ()

    def held_out_keys(self, normalizer: TextNormalizer) -> Iterator[np.ndarray]:
        for path in self.key_files:
            yield np.frombuffer(storage.read(path), "<u8")
        for path in self.text_files:
            for lines in batches(_lines(path), len, _TEXT_BYTES_AT_A_TIME):
                rows = list(map(json.loads, lines))
                block = Block.of(split="test", **{side: [row[side] for row in rows] for side in normalizer.sides})
                yield self.matching.held_out_keys(self.matching.hashes(normalizer.normalized(block))).keys
        for shard in self.held_out_shards:
            for examples in self.stored.read(shard):
                yield self.matching.held_out_keys(self.matching.hashes_of(examples)).keys

    def matches_as_stored(self, block: Block, held_out: np.ndarray) -> np.ndarray:
        """Return which rows of train match as records, which is all that is left of the rows of `held_out_shards`."""
        matches = np.zeros(len(block), bool)
        for rows, examples in self.stored.of_block(block) if self.held_out_shards else ():
            matched = rows[self.matching.matches(self.matching.hashes_of(examples), held_out)]
            matches[block.rows.searchsorted(matched)] = True
        return matches

    def clues(self, block: Block, hashes: RowHashes) -> Iterator[Clues]:
        """Yield what to search for, given a block of held-out rows. Unless they are embeddings, it is tokenized."""
        if self.matching.by_embedding:
            yield _any_of(self.matching.held_out_keys(hashes), block.rows)
            return
        if not (parts := list(self.stored.of_block(block))):
            return
        rows = np.concatenate([numbers for numbers, _ in parts])
        places = block.rows.searchsorted(rows)
        pieces = np.bincount(places, minlength=len(block))
        is_searched_by_runs = pieces > 1
        if self.stored.has_running_text:
            is_searched_by_runs = hashes.source_words >= (_WORDS_OF_A_DOCUMENT if self.matching.whole_rows else 0)
        whole_keys, runs = [], []
        for numbers, examples in parts:
            own = block.rows.searchsorted(numbers)
            stored = self.matching.hashes_of(examples)
            # What a chat template writes, or a system prompt, must not make a side long.
            stored.source_words = np.minimum(stored.source_words, hashes.source_words[own])
            stored.target_words = np.minimum(stored.target_words, hashes.target_words[own])
            owners, keys = self.matching.held_out_keys(stored)
            is_whole = pieces[own[owners]] == 1
            yield _any_of(Keys(owners[is_whole], keys[is_whole]), numbers)
            whole_keys.append((own[pieces[own] > 1], stored.starts[stored.last][pieces[own] > 1]))
            owners, keys = _word_runs(examples, is_searched_by_runs[own])
            runs.append((own[owners], keys))
        if is_searched_by_runs.any():
            yield _share_of(Keys.of(*whole_keys), block.rows, 1)
            yield _share_of(Keys.of(*runs), block.rows, _SHARE_OF_RUNS)._replace(are_word_runs=True)

    def search(self, shard: ShardFile, wanted: np.ndarray, *, word_runs: bool) -> np.ndarray:
        """Return those of the sorted keys that a shard of train has."""
        is_found = np.zeros(len(wanted), bool)
        for examples in self.stored.read(shard):
            keys = self.keys_of(examples, word_runs=word_runs).keys
            is_found[wanted.searchsorted(keys[is_among(keys, wanted)])] = True
        return wanted[is_found]

    def keys_of(self, examples: Exchanges, *, word_runs: bool | np.ndarray) -> Keys:
        """Return the keys that some stored examples of train are found by. `word_runs` may say it for each."""
        keys = self.matching.train_keys(self.matching.hashes_of(examples))
        return (
            Keys.of(keys, _word_runs(examples, np.full(len(examples.counts), word_runs))) if np.any(word_runs) else keys
        )


LEAK = np.dtype([("key", "<u8"), ("group", "<i8"), ("needed", "<f8"), ("is_word_run", "?")])


def leaks_of(clues: Sequence[Clues], found: np.ndarray) -> np.ndarray:
    """Return the found keys of the groups that match, as `LEAK`. Each group is named by a number of its own."""
    parts, first = [np.zeros(0, LEAK)], 0
    for each in clues:
        is_leak = is_among(each.keys, found) & np.isin(each.rows[each.groups], each.matched_rows(found))
        groups = each.groups[is_leak]
        columns = (
            each.keys[is_leak],
            first + groups,
            each.needed[groups].clip(min=1),
            [each.are_word_runs] * len(groups),
        )
        parts.append(np.rec.fromarrays(columns, dtype=LEAK))
        first += len(each.rows)
    return np.concatenate(parts)


def leaking_origins(leaks: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Return the origins that have enough keys of one group, given each distinct pair of an origin and a key."""
    leaks = leaks[np.argsort(leaks["key"], kind="stable")]
    keys = np.ascontiguousarray(pairs[:, 1]).view(np.uint64)
    firsts = leaks["key"].searchsorted(keys)
    hits, places = numbered_repeats(leaks["key"].searchsorted(keys, "right") - firsts)
    matched = leaks[firsts[hits] + places]
    by_group = np.stack([pairs[hits, 0], matched["group"]], axis=1)
    distinct, at, counts = np.unique(by_group, axis=0, return_index=True, return_counts=True)
    return np.unique(distinct[counts >= matched["needed"][at], 0])


def _lines(path: str) -> Iterator[bytes]:
    with storage.open_stream(path) as stream:
        yield from stream


def _word_runs(examples: Exchanges, is_wanted: np.ndarray) -> Keys:
    """Return the runs of words in some examples of a single text."""
    wanted = np.flatnonzero(is_wanted)
    text = examples.prompts[wanted]
    hashes, words = WordRuns((), LONG_WORDS).hashes_of(text)
    owners = np.repeat(np.arange(len(text)), np.where(words > 0, np.maximum(words - LONG_WORDS + 1, 1), 0))
    is_run = words[owners] >= LONG_WORDS
    return Keys(wanted[owners[is_run]], hashes[is_run])


def _any_of(keys: Keys, rows: np.ndarray) -> Clues:
    return Clues(keys.keys, keys.rows, rows, np.ones(len(rows)))


def _share_of(keys: Keys, rows: np.ndarray, share: float) -> Clues:
    return Clues(keys.keys, keys.rows, rows, share * np.bincount(keys.rows, minlength=len(rows)))
