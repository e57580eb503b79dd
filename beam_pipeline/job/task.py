"""Making the task that the settings and the input describe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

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
from transforms.tasks.tags import Tags
from transforms.tokenizers.base import Tokenizer

_TAG_FLAGS = ("source_tag", "target_tag")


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
    values = settings.values() | {"special_tokens": settings.special_tokens()}
    task = TASKS.load(settings.task).from_values(
        inputs.tokenizers, lambda name: values[name] if name in values else getattr(inputs, name)
    )
    task.set_tags(_tags(settings, inputs.tokenizers))
    _check_language_codes(task, settings, inputs)
    return task


def _tags(settings: Settings, tokenizers: Mapping[str, Tokenizer]) -> Tags:
    """Look the tags up. The source's tag and those of the corpora are for the first side, whatever its name."""
    sides = list(tokenizers)
    if settings.target_tag and len(sides) < 2:
        raise InputError("--target_tag is given, but the rows have only one text. Use --source_tag for it.")
    by_side = {
        side: _tag_id(tokenizers[side], tag, f"--{flag} names")
        for side, flag in zip(sides, _TAG_FLAGS, strict=False)
        if (tag := getattr(settings, flag))
    }
    by_corpus = tuple(
        _tag_id(tokenizers[sides[0]], corpus.tag, "is a corpus's tag") if corpus.tag else None
        for corpus in settings.corpora
    )
    return Tags(by_side, by_corpus)


def _tag_id(tokenizer: Tokenizer, tag: str, origin: str) -> int:
    if (found := tokenizer.token_to_id(tag)) is None:
        raise InputError(
            f"{tokenizer.name} has no token {tag}, which {origin}. Name one that it has, or add this one at its end."
        )
    return found


def _check_language_codes(task: Task, settings: Settings, inputs: TaskInputs) -> None:
    """Raise unless every row has a tag for each language code in the templates."""
    flags = dict(zip(inputs.tokenizers, _TAG_FLAGS, strict=False))
    corpora_tag_all_rows = settings.corpora and None not in task.tags.by_corpus and list(inputs.sources) == ["train"]
    untagged = [
        side
        for side in task.sides_that_need_tags()
        if side not in task.tags.by_side and not (flags[side] == "source_tag" and corpora_tag_all_rows)
    ]
    if untagged:
        raise InputError(
            f"The template of {inputs.tokenizers[untagged[0]].name} has a language code, and the model needs the right "
            f"one. Give {' and '.join(f'--{flags[side]}' for side in untagged)}, with a code such as en_XX for mBART "
            "or eng_Latn for NLLB."
        )


def _embedding_width(source: Source) -> int:
    """Return the most common width among the file's first rows."""
    parts = source.preview(BLOCK_BYTES // 8).parts
    sizes = parts[0].text[VECTOR].lengths if parts else np.zeros(0, np.int64)
    if not sizes.any():
        raise InputError(
            f"{source.paths[VECTOR]} does not start with embeddings of shape [D] or [1, D]. Check the file."
        )
    return int(np.bincount(sizes[sizes > 0] // 4).argmax())


def make_mixing(settings: Settings) -> Mixing | None:
    if not settings.corpora:
        return None
    weights = tuple(corpus.weight for corpus in settings.corpora)
    return Mixing(weights, settings.temperature, settings.seed)


def checks_alignment(task: Task, sources: Sequence[Source]) -> bool:
    """Return whether to look for shifted lines. Only translations in separate files can slip in a way that shows."""
    return task.sides_are_translations and any(source.description.is_aligned for source in sources)
