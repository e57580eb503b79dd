"""Making the task that the settings and the input describe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from beam_pipeline.inputs.sources import tokenized_sides
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.settings.build import Settings
from transforms.core.errors import InputError
from transforms.readers.fields import VECTOR
from transforms.readers.source import BLOCK_BYTES, Source
from transforms.shuffle.mixing import Mixing
from transforms.tasks.base import Task
from transforms.tasks.labels import Labels
from transforms.tasks.registry import TASKS
from transforms.tokenizers.base import Tokenizer


@dataclass(frozen=True)
class TaskInputs:
    """What a task is made from beside the settings."""

    sources: Mapping[str, list[Source]]
    tokenizers: Mapping[str, Tokenizer]
    labels: Labels | None
    base: Manifest | None  # the dataset that is appended to, with whose records the new ones must agree

    @cached_property
    def width(self) -> int:
        """Return the width of the embeddings."""
        return self.base.features[VECTOR].shape[0] if self.base else _embedding_width(self.sources["train"][0])


def make_task(settings: Settings, inputs: TaskInputs) -> Task:
    sides = tokenized_sides(inputs.sources)
    if inputs.base and sides != list(inputs.base.tokenizers):
        raise InputError(f"The new files give {', '.join(sides)}, and the dataset has other fields. Build them apart.")
    kind: Any = TASKS.load(settings.task)
    values = settings.values()
    names = ("sequence_length", "overlong", *kind.options, *kind.flags)
    options = {name: values[name] if name in values else getattr(inputs, name) for name in names}
    return kind(inputs.tokenizers, special_tokens=settings.special_tokens(), **options)


def _embedding_width(source: Source) -> int:
    """Return the most common width among the file's first rows."""
    parts = source.preview(BLOCK_BYTES // 8).parts
    sizes = parts[0].text[VECTOR].lengths if parts else np.zeros(0, np.int64)
    if not sizes.any():
        raise InputError(
            f"{source.paths[VECTOR]} does not start with embeddings of shape [D] or [1, D]. Check the file."
        )
    return int(np.bincount(sizes[sizes > 0] // 4).argmax())


def make_mixing(settings: Settings, tokenizer: Tokenizer) -> Mixing | None:
    if not settings.corpora:
        return None
    if missing := [tag for tag in settings.tags() if tokenizer.token_to_id(tag) is None]:
        raise InputError(f"{tokenizer.name} has no token {missing[0]}, which is a corpus's tag. Add it as a last line.")
    tags = tuple(tokenizer.token_to_id(corpus.tag) if corpus.tag else None for corpus in settings.corpora)
    weights = tuple(corpus.weight for corpus in settings.corpora)
    return Mixing(weights, tags, settings.temperature, settings.seed)


def checks_alignment(task: Task, sources: Sequence[Source]) -> bool:
    """Return whether to look for shifted lines. Only translations in separate files can slip in a way that shows."""
    return task.sides_are_translations and any(source.description.is_aligned for source in sources)
