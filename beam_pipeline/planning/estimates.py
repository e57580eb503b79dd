"""What a sample of tokenized blocks would become, at the chosen sequence length and at others."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from transforms.core.block import Block
from transforms.core.errors import InputError
from transforms.core.table import Table
from transforms.tasks.base import Task
from transforms.writers import tfrecord

PERCENTILES = (50, 90, 95, 99, 100)
_CANDIDATES = 6


@dataclass(frozen=True)
class Outcome:
    records: int
    nbytes: int
    fill: float


@dataclass(frozen=True)
class Candidate:
    sequence_length: int
    overlong: float  # the share of rows that do not fit
    unpacked: Outcome
    packed: Outcome | None


def needs_of(blocks: Sequence[Block], task: Task) -> dict[str, np.ndarray]:
    by_block = [task.needs(block.tokenized()) for block in blocks]
    return {name: np.concatenate([needs[name] for needs in by_block]) for name in by_block[0]}


def percentiles(lengths: np.ndarray) -> dict[int, int]:
    return dict(zip(PERCENTILES, np.percentile(lengths, PERCENTILES, method="inverted_cdf").tolist(), strict=True))


def candidates(
    blocks: Sequence[Block], task_at: Callable[..., Task], *, scale: float, gzip: bool
) -> Iterator[Candidate]:
    """`task_at(**changes)` makes the task with other settings. Each row of the sample stands for `scale`."""
    chosen = task_at()
    needs = np.maximum.reduce(list(needs_of(blocks, chosen).values()))
    least = min(max(3, int(np.median(needs) - 1).bit_length() - 1), 13)
    powers = (1 << power for power in range(least, least + _CANDIDATES) if 1 << power < 4 * needs.max())
    for length in sorted({*powers, chosen.length}):
        with suppress(InputError):  # no room beside the special tokens
            forms = (False, True) if "pack" in chosen.options else (False,)
            outcomes = [_outcome(blocks, task_at(sequence_length=length, pack=pack), scale, gzip) for pack in forms]
            yield Candidate(length, float((needs > length).mean()), outcomes[0], outcomes[1] if forms[-1] else None)


def _outcome(blocks: Sequence[Block], task: Task, scale: float, gzip: bool) -> Outcome:
    examples = Table.concatenate([task.examples(task.admit(block)).compact() for block in blocks])
    if not len(examples):
        return Outcome(0, 0, 0)
    features = task.lay_out(examples, seed="plan")
    count, tally = len(next(iter(features.values()))), task.tally(examples, features)
    measured = np.arange(0, count, -(-count * task.window_cost() // (1 << 18)))
    encoded = tfrecord.encode({name: replace(each, rows=each.rows[measured]) for name, each in features.items()})
    nbytes = sum(len(tfrecord.gzipped(data) if gzip else data) for data in encoded) * count / len(measured)
    return Outcome(round(count * scale), round(nbytes * scale), _fill(tally) / count / task.length)


def _fill(tally: Counter[str]) -> float:
    return float(np.mean([places for name, places in tally.items() if name.startswith("filled/")]))
