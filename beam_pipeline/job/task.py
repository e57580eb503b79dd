"""From settings and what the input holds to the task that they describe."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from beam_pipeline.inputs.sources import text_sources, tokenized_sides
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.settings.build import Settings
from transforms.core.block import CAPTIONS
from transforms.core.errors import InputError
from transforms.readers.fields import VECTOR
from transforms.readers.source import BLOCK_BYTES, Source
from transforms.shuffle.mixing import Mixing
from transforms.tasks.base import Task
from transforms.tasks.labels import Labels
from transforms.tasks.registry import TASKS
from transforms.tokenizers.base import Tokenizer


def make_task(settings: Settings, tokenizers: Mapping[str, Tokenizer], found: Mapping[str, Any]) -> Task:
    """`found` is what `found_in` gave."""
    kind: Any = TASKS.load(settings.task)
    options = {
        name: (vars(settings) | dict(found)).get(name) for name in (*kind.options, "sequence_length", "overlong")
    }
    return kind(tokenizers, special_tokens=settings.special_tokens(), **options)


def found_in(
    sources: Mapping[str, list[Source]], base: Manifest | None, find_labels: Callable[[], Labels]
) -> dict[str, Any]:
    """The labels and the embeddings' width. They come from the input once, and are then frozen in `base`."""
    sides, features = text_sources(sources)[0].paths, base["features"] if base else {}
    if base and (
        ("label" in sides) != ("label_ids" in features) or tokenized_sides(sources) != list(base["tokenizers"])
    ):
        raise InputError(f"The new files give {', '.join(sides)}, and the dataset has other fields. Build them apart.")
    if "label" in sides:
        frozen = Labels(features["label_ids"]["dtype"], base["labels"] and tuple(base["labels"])) if base else None
        return {"labels": frozen or find_labels()}
    if CAPTIONS in sources:
        return {"width": features["embedding"]["shape"][0] if base else _embedding_width(sources["train"][0])}
    return {}


def make_mixing(settings: Settings, tokenizer: Tokenizer) -> Mixing | None:
    if missing := [tag for tag in settings.tags() if tokenizer.token_to_id(tag) is None]:
        raise InputError(f"{tokenizer.name} has no token {missing[0]}, which is a corpus's tag. Add it as a last line.")
    tags = tuple(tokenizer.token_to_id(corpus.tag) if corpus.tag else None for corpus in settings.corpora)
    return (
        Mixing(tuple(c.weight for c in settings.corpora), tags, settings.temperature, settings.seed) if tags else None
    )


def _embedding_width(source: Source) -> int:
    """The commonest width among the file's first rows."""
    parts = source.preview(BLOCK_BYTES // 8).parts
    sizes = parts[0].text[VECTOR].lengths if parts else np.zeros(0, np.int64)
    if not sizes.any():
        raise InputError(
            f"{source.paths[VECTOR]} does not start with embeddings of shape [D] or [1, D]. Check the file."
        )
    return int(np.bincount(sizes[sizes > 0] // 4).argmax())
