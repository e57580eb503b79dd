"""Making the task that the settings and the input describe."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from beam_pipeline.inputs.corpora import earlier_rows
from beam_pipeline.inputs.sources import tokenized_sides
from beam_pipeline.job.tags import set_tags
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.publishing.task_class import task_of
from beam_pipeline.settings.build import RecordSettings, Settings
from beam_pipeline.settings.inputs import HELD_OUT_SPLITS, SPLITS
from transforms.core.errors import InputError
from transforms.readers.fields import VECTOR
from transforms.readers.source import BLOCK_BYTES, Source
from transforms.shuffle.mixing import Mixing
from transforms.shuffle.order import Order, RowNumbering
from transforms.shuffle.spill import SpillArea
from transforms.stages.pack import Sharding, order_for
from transforms.tasks.base import Task
from transforms.tasks.labels import Labels
from transforms.tokenizers.base import Tokenizer


@dataclass(frozen=True)
class TaskInputs:
    """What a task is made from beside the settings."""

    sides: list[str]
    tokenizers: Mapping[str, Tokenizer]
    labels: Labels | None
    base: Manifest | None  # the dataset that is appended to, with whose records the new ones must agree
    width: int = 1  # of the embeddings, if there are any

    @classmethod
    def of(
        cls,
        sources: Mapping[str, list[Source]],
        tokenizers: Mapping[str, Tokenizer],
        labels: Labels | None,
        base: Manifest | None,
    ) -> "TaskInputs":
        width = cls.width
        if base and VECTOR in base.features:
            width = base.features[VECTOR].shape[0]
        elif "train" in sources and VECTOR in sources["train"][0].paths:
            width = _embedding_width(sources["train"][0])
        return cls(tokenized_sides(sources), tokenizers, labels, base, width)


def make_task(settings: Settings, inputs: TaskInputs) -> Task:
    sides = inputs.sides
    if inputs.base and sides != inputs.base.sides:
        raise InputError(f"The new files give {', '.join(sides)}, and the dataset has other fields. Build them apart.")
    task = task_of(settings.values(), inputs.tokenizers, labels=lambda: inputs.labels, width=lambda: inputs.width)
    set_tags(task, settings, inputs.tokenizers, inputs.base)
    return task


def _embedding_width(source: Source) -> int:
    """Return the most common width among the file's first rows."""
    parts = source.preview(BLOCK_BYTES // 8).parts
    sizes = parts[0].text[VECTOR].lengths if parts else np.zeros(0, np.int64)
    if not sizes.any():
        raise InputError(
            f"{source.paths[VECTOR]} does not start with embeddings of shape [D] or [1, D]. Check the file."
        )
    return int(np.bincount(sizes[sizes > 0]).argmax())


def make_sharding(settings: Settings, task: Task, base: Manifest | None, spill: SpillArea) -> Sharding:
    numbering = _numbering(base) if settings.row_ids else None
    return Sharding(task, _order(settings, task, _mixing(settings, base)), spill, numbering=numbering)


def _order(records: RecordSettings, task: Task, mixing: Mixing | None) -> Order:
    return order_for(
        task,
        shuffle=not records.no_shuffle,
        seed=records.seed,
        num_shards=records.num_shards,
        mixing=mixing,
        keeps_rows=records.row_ids,
    )


def _mixing(settings: Settings, base: Manifest | None) -> Mixing | None:
    """Return how the corpora are mixed and sharded, or None if there are none."""
    if not settings.corpora:
        return None
    separate = {split for split in HELD_OUT_SPLITS if any(corpus.has_files(split) for corpus in settings.corpora)}
    # Datasets that carve by "row" put all corpora of a carved split into the same shards, and keep doing so.
    if settings.row_ids or (settings.carves and settings.carve_by != "row"):
        separate.update(HELD_OUT_SPLITS)
    if settings.mix_on_read:
        return Mixing((1,) * len(settings.corpora), separate_splits=frozenset(SPLITS))
    return Mixing(
        tuple(corpus.weight for corpus in settings.corpora),
        settings.temperature,
        settings.seed,
        earlier_rows=tuple(earlier_rows(base, corpus.name) for corpus in settings.corpora) if base else (),
        separate_splits=frozenset(separate),
    )


def _numbering(base: Manifest | None) -> RowNumbering:
    """Return how rows get their ids. An append counts on from the earlier rows."""
    return RowNumbering({split: sum(rows for _, rows in base.row_ranges(split)) for split in SPLITS} if base else {})
