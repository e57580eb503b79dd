"""Warnings of likely mistakes that show in the names of the files, or in a sample."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from beam_pipeline.inputs.files import Input
from beam_pipeline.inputs.unreadable_rows import UNREADABLE_ADVICE, unreadable_advice
from beam_pipeline.job.cleaning import normalizer_of
from beam_pipeline.job.task import checks_alignment
from beam_pipeline.job.warnings import misalignment_warnings
from beam_pipeline.planning.sampling import Sample
from beam_pipeline.publishing.task_class import task_class
from beam_pipeline.settings.build import Settings
from transforms.core.block import Block
from transforms.core.hashing import hashes_of
from transforms.diagnostics.misalignment import find_misalignments
from transforms.diagnostics.vocabulary_fit import vocabulary_warnings
from transforms.readers.plan import drop_unreadable
from transforms.tasks.base import Task
from transforms.tokenizers.base import Tokenizer

_MANY_OVERLONG, _MANY_UNKNOWN, _MANY_REPEATS, _MANY_DROPPED = 0.05, 0.01, 0.05, 0.2
_WOULD_STOP = "A build would likely stop."


def about_names(inputs: Sequence[Input]) -> Iterator[str]:
    """Warn of paired files whose names have different numbers, which suggests that a file is missing."""
    paired = [item for item in inputs if len(item.files) > 1 and item.split == "train"]
    if len(paired) < 2:
        return
    for item in paired:
        if len({tuple(re.findall(r"\d+", file.path.rpartition("/")[2])) for file in item.files.values()}) > 1:
            yield f"{' and '.join(item.paths)} pair up, but their names differ. Is a file missing?"
            return


def about_drops(dropped: Counter[str], rows: int, settings: Settings) -> Iterator[str]:
    for reason, count in dropped.items():
        if reason in UNREADABLE_ADVICE and count > settings.max_unreadable * rows:
            yield f"{count / rows:.0%} of the rows {unreadable_advice(reason, settings)}. A build would stop."
        elif count > _MANY_DROPPED * rows and reason not in task_class(settings.values()).expected_drops:
            yield f"{count / rows:.0%} of the rows would be dropped as {reason}."


def about_gates(dropped_share: float, rows: int, settings: Settings) -> Iterator[str]:
    """Warn of a limit that train would break. The rows that are carved out count as neither kept nor dropped."""
    dropped = rows * dropped_share
    kept = (rows - dropped) * (1 - settings.valid_fraction - settings.test_fraction)
    if round(kept) < settings.min_rows:
        yield f"train would get about {kept:,.0f} new rows, fewer than --min_rows={settings.min_rows}. {_WOULD_STOP}"
    if dropped > settings.max_dropped * (kept + dropped):
        share = dropped / (kept + dropped)
        yield f"About {share:.2%} of train would be dropped, over --max_dropped={settings.max_dropped}. {_WOULD_STOP}"


def about_starts(sample: Sample, task: Task, tokenizers: Mapping[str, Tokenizer], settings: Settings) -> Iterator[str]:
    """Yield the warnings that a build would give on these rows."""
    normalizer = normalizer_of(settings, list(task.special_ids))
    starts = [block for raw in sample.starts if len(block := normalizer.normalized(drop_unreadable(raw)))]
    if starts:
        yield from vocabulary_warnings(starts[0], tokenizers)
    if checks_alignment(task, sample.sources):
        yield from misalignment_warnings([shift for block in starts for shift in find_misalignments(block)])


def about_tokens(
    blocks: Sequence[Block], task: Task, lengths_by_side: Mapping[str, np.ndarray], settings: Settings
) -> Iterator[str]:
    overlong = np.mean(np.maximum.reduce(list(lengths_by_side.values())) > task.length)
    if overlong > _MANY_OVERLONG and task.overlong == "truncate" and not task.spans_rows:
        yield f"{overlong:.0%} of the rows would be cut. Raise --sequence_length."
    for side, special in task.special_ids.items():
        if special.unknown is None:
            continue
        ids = [block.tokenized()[side] for block in blocks]
        unknowns = sum(each.count(special.unknown).sum() for each in ids)
        rate = unknowns / max(sum(each.lengths.sum() for each in ids), 1)
        if rate > settings.max_unknown_rate:
            yield (
                f"{rate:.2%} of the {side}'s tokens are unknown, over "
                f"--max_unknown_rate={settings.max_unknown_rate}. {_WOULD_STOP}"
            )
        elif rate > _MANY_UNKNOWN:
            yield f"{rate:.1%} of the {side}'s tokens are unknown. Is the vocabulary the right one?"


def about_repeats(blocks: Sequence[Block], task: Task, settings: Settings) -> Iterator[str]:
    if settings.dedup == "none" and not task.joins_captions and not task.spans_rows:
        normalizer = normalizer_of(settings, list(task.special_ids))
        hashes = np.concatenate([hashes_of(*normalizer.columns(block))[:, 0] for block in blocks])
        if (share := 1 - len(np.unique(hashes)) / len(hashes)) > _MANY_REPEATS:
            yield f"{share:.0%} of the sampled rows repeat another. --dedup=exact drops copies."
