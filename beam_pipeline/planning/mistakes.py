"""Likely mistakes that show in the names of the files, or in a sample."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from beam_pipeline.inputs.files import Input
from beam_pipeline.job.cleaning import normalizer_of
from beam_pipeline.job.gates import WAYS_OUT
from beam_pipeline.planning.sampling import Sample
from beam_pipeline.report.warnings import remarks_on_input
from beam_pipeline.settings.build import Settings
from transforms.core.block import Block
from transforms.core.hashing import hashes_of
from transforms.diagnostics.misalignment import shifts_in
from transforms.diagnostics.vocabulary_fit import advice_on
from transforms.readers.aligned import AlignedFiles
from transforms.readers.plan import drop_unreadable
from transforms.tasks.base import Task
from transforms.tokenizers.base import Tokenizer

_MANY_OVERLONG, _MANY_UNKNOWN, _MANY_REPEATS, _MANY_DROPPED = 0.05, 0.01, 0.05, 0.2


def in_names(inputs: Sequence[Input]) -> Iterator[str]:
    """Partners' names have the same numbers, as a rule."""
    paired = [item for item in inputs if len(item.files) > 1 and item.split == "train"]
    for item in paired if len(paired) > 1 else ():
        if len({tuple(re.findall(r"\d+", file.path.rpartition("/")[2])) for file in item.files.values()}) > 1:
            yield f"{' and '.join(item.identity[1:])} pair up, but their names differ. Is a file missing?"
            return


def in_drops(dropped: Counter[str], rows: int, settings: Settings) -> Iterator[str]:
    for reason, count in dropped.items():
        if reason in WAYS_OUT and count > settings.max_unreadable * rows:
            yield f"{count / rows:.0%} of the rows {WAYS_OUT[reason]}. A build would stop."
        elif count > _MANY_DROPPED * rows:
            yield f"{count / rows:.0%} of the rows would be dropped as {reason}."


def in_starts(sample: Sample, tokenizers: Mapping[str, Tokenizer], settings: Settings) -> Iterator[str]:
    """The warnings that a build would give on these rows."""
    spelling = normalizer_of(settings, list(tokenizers))
    starts = [block for raw in sample.starts if len(block := spelling.normalized(drop_unreadable(raw)))]
    yield from advice_on(starts[0], tokenizers) if starts else ()
    if settings.task == "translation" and any(isinstance(source, AlignedFiles) for source in sample.sources):
        yield from remarks_on_input([shift for block in starts for shift in shifts_in(block)])


def in_tokens(blocks: Sequence[Block], task: Task, needs: Mapping[str, np.ndarray]) -> Iterator[str]:
    overlong = np.mean(np.maximum.reduce(list(needs.values())) > task.length)
    if overlong > _MANY_OVERLONG and task.overlong == "truncate":
        yield f"{overlong:.0%} of the rows would be cut. Raise --sequence_length."
    for side, specials in task.specials.items():
        ids = np.concatenate([block.tokenized()[side].compact().values for block in blocks])
        if (rate := np.count_nonzero(ids == specials.unknown) / max(len(ids), 1)) > _MANY_UNKNOWN:
            yield f"{rate:.1%} of the {side}'s tokens are unknown. Is the vocabulary the right one?"


def in_repeats(blocks: Sequence[Block], task: Task, settings: Settings) -> Iterator[str]:
    if settings.dedup == "none" and settings.task != "distill":
        spelling = normalizer_of(settings, list(task.specials))
        hashes = np.concatenate([hashes_of(*spelling.columns(block))[:, 0] for block in blocks])
        if (share := 1 - len(np.unique(hashes)) / len(hashes)) > _MANY_REPEATS:
            yield f"{share:.0%} of the sampled rows repeat another. --dedup=exact drops copies."
