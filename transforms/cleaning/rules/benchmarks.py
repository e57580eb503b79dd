"""Keeping the text of benchmarks out of train. They come in any form, so each of their strings counts by itself."""

import hashlib
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import ClassVar

import numpy as np

from transforms import storage
from transforms.cleaning.overlap import LONG_WORDS
from transforms.cleaning.rules.base import Rule, RuleContext
from transforms.cleaning.word_runs import MAX_HELD_OUT_RUNS, KnownRuns, WordRuns
from transforms.core.block import Block
from transforms.core.errors import InputError
from transforms.core.flags import Flag
from transforms.core.messages import INSTRUCTING_ROLES, Messages
from transforms.core.ragged import Ragged, numbered_repeats
from transforms.core.rejects import quoted_field
from transforms.readers.detection import texts_in
from transforms.readers.files import find_files

_RUN_WORDS = 13
_CONTAINED_WORDS = 8  # A shorter text may stand inside another by chance, so it matches only a whole side.
_DIGEST = re.compile(r"@[0-9a-f]{16}$")


def with_digest(given: str) -> str:
    """Return a benchmark as PATH@HASH, which a manifest records, so that a change to its text shows."""
    text = _texts(given)
    digest = hashlib.sha256(text.lengths.astype("<i8").tobytes() + text.compact().values.tobytes()).hexdigest()
    return f"{storage.absolute(_DIGEST.sub('', given))}@{digest[:16]}"


def _texts(given: str) -> Ragged:
    return _texts_of_files(tuple(find_files(_DIGEST.sub("", given), role="--benchmark")))


@lru_cache(maxsize=64)
def _texts_of_files(files: tuple[storage.FileInfo, ...]) -> Ragged:
    parts, size = [Ragged.of_text([])], 0
    for file in files:
        for text in texts_in(file):
            parts.append(text)
            size += int(text.lengths.sum())
            if size > 4 * MAX_HELD_OUT_RUNS:
                raise InputError(
                    f"With {file.path}, a --benchmark has over {4 * MAX_HELD_OUT_RUNS >> 20} MiB of text, which every "
                    "worker would have to hold. Name only its test files."
                )
    return Ragged.concatenate(parts)


class _Benchmark:
    """Finds the texts that hold one of its own, or a run of `longest` words of one."""

    def __init__(self, given: str, context: RuleContext) -> None:
        path, text = _DIGEST.sub("", given), context.normalizer.normalization.rewrite(_texts(given))
        self.name = path.rstrip("/").rpartition("/")[2]
        longest = context.run_words or _RUN_WORDS
        shortest = min(_CONTAINED_WORDS, longest)
        words = WordRuns((), longest).hashes_of(text)[1]
        is_long = words >= min(LONG_WORDS, shortest)
        if not is_long.any():
            raise InputError(
                f"The --benchmark {path} has no text of {LONG_WORDS} words or more, so it would keep nothing out of "
                "train. Check the file, or give it as --test_input with --decontaminate."
            )
        text = text[is_long]
        self._lengths = np.unique(words[is_long].clip(shortest, longest)).tolist()[::-1]
        self._runs = KnownRuns(np.unique(WordRuns((), longest).hashes_of(text)[0]))
        # Each length takes a pass, so one pass first finds the few texts that could match.
        self._shortest = WordRuns((), shortest)
        self._hints = KnownRuns(np.unique(self._shortest.hashes_of(text)[0]))

    def search(self, text: Ragged) -> tuple[np.ndarray, Ragged]:
        """Return the places of the matching texts, some of them twice, and the words that each shares."""
        hinted = np.flatnonzero(self._shortest.search(text, self._hints)[0])
        found = [WordRuns((), length).search(text[hinted], self._runs) for length in self._lengths]
        return np.concatenate([hinted[mask] for mask, _ in found]), Ragged.concatenate([runs for _, runs in found])


class BenchmarkRule(Rule):
    flags: ClassVar = {
        "benchmark": Flag(
            (),
            "Drop training rows that hold text of this test set, in any format and with any fields. It is no split.",
            metavar="PATH",
        )
    }

    def __init__(self, context: RuleContext, *, benchmark: Sequence[str]) -> None:
        self._sides, self._benchmarks = context.sides, [_Benchmark(given, context) for given in benchmark]

    def __call__(self, block: Block) -> Block:
        for benchmark in self._benchmarks:
            for side in self._sides:
                text, owners = _own_texts(block.columns[side])
                places, runs = benchmark.search(text)
                rows, firsts = np.unique(owners[places], return_index=True)
                if len(rows):
                    mask = np.isin(np.arange(len(block)), rows)
                    details = {"benchmark": benchmark.name, "shared_words": quoted_field(runs[firsts])}
                    block = block.drop_with(mask, "contaminated", details | block.quotes(mask), side=side)
        return block


def _own_texts(column: Ragged | Messages) -> tuple[Ragged, np.ndarray]:
    """Return a side's texts, and the row of each. Many rows rightly share a system prompt with a benchmark."""
    if isinstance(column, Ragged):
        return column, np.arange(len(column))
    column = column.in_order()
    is_own = ~np.isin(column.roles, INSTRUCTING_ROLES)
    return column.contents[is_own], numbered_repeats(column.counts)[0][is_own]
