"""Making the task that the settings and the input describe."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from beam_pipeline.inputs.sources import text_sources, tokenized_sides
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.settings.build import Settings
from transforms.core.block import CAPTIONS
from transforms.core.errors import InputError
from transforms.readers.aligned import AlignedFiles
from transforms.readers.fields import VECTOR
from transforms.readers.source import BLOCK_BYTES, Source
from transforms.shuffle.mixing import Mixing
from transforms.tasks.base import Task
from transforms.tasks.labels import LABEL_FEATURE, Labels
from transforms.tasks.registry import TASKS
from transforms.tokenizers.base import Tokenizer


def make_task(settings: Settings, tokenizers: Mapping[str, Tokenizer], found: Mapping[str, Any]) -> Task:
    """Make the task, given what `found_in` returned."""
    kind: Any = TASKS.load(settings.task)
    values = settings.values() | dict(found)
    options = {name: values.get(name) for name in ("sequence_length", "overlong", *kind.options, *kind.flags)}
    return kind(tokenizers, special_tokens=settings.special_tokens(), **options)


def found_in(
    sources: Mapping[str, list[Source]], settings: Settings, base: Manifest | None, find_labels: Callable[[], Labels]
) -> dict[str, Any]:
    """Return the task's options that come from the input: its labels, or the width of its embeddings.

    They are found once. An append takes them from `base`, so that old and new records agree.
    """
    sides = text_sources(sources)[0].paths
    if base:
        has_same_labels = ("label" in sides) == (LABEL_FEATURE in base.features)
        if not has_same_labels or tokenized_sides(sources) != list(base.tokenizers):
            raise InputError(
                f"The new files give {', '.join(sides)}, and the dataset has other fields. Build them apart."
            )
    if "label" in sides:
        return {"labels": _labels(settings, base) or find_labels()}
    if CAPTIONS in sources:
        return {"width": base.features[VECTOR].shape[0] if base else _embedding_width(sources["train"][0])}
    return {}


def _labels(settings: Settings, base: Manifest | None) -> Labels | None:
    if base:
        return Labels(base.features[LABEL_FEATURE].dtype, tuple(base.labels) if base.labels else None)
    names = settings.values().get("label_names")
    return Labels("int64", tuple(names)) if names else None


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
    return task.sides_are_translations and any(isinstance(source, AlignedFiles) for source in sources)
