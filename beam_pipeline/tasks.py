"""From settings and what the input holds to the task that they describe."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from beam_pipeline.settings import Settings
from transforms.errors import InputError
from transforms.labels import Labels
from transforms.mixing import Mixing
from transforms.readers.fields import VECTOR
from transforms.readers.source import Source
from transforms.readers.staged import StagedSource
from transforms.tasks.base import Task
from transforms.tasks.bert import Bert
from transforms.tasks.distill import Distill
from transforms.tasks.lm import LanguageModel
from transforms.tasks.translation import Translation
from transforms.tokenizers.base import Tokenizer


def make_task(
    settings: Settings, tokenizers: Mapping[str, Tokenizer], *, labels: Labels | None = None, width: int = 0
) -> Task:
    common: dict[str, Any] = {
        "sequence_length": settings.sequence_length,
        "overlong": settings.overlong,
        "special_tokens": settings.special_tokens(),
    }
    if settings.task == "bert":
        return Bert(tokenizers, labels=labels, **common)
    if settings.task == "distill":
        return Distill(tokenizers, width=width, **common)
    if settings.task == "lm":
        return LanguageModel(tokenizers, pack=settings.pack, layout=settings.layout, **common)
    return Translation(tokenizers, pack=settings.pack, layout=settings.layout, end_source=settings.end_source, **common)


def make_mixing(settings: Settings, tokenizer: Tokenizer) -> Mixing | None:
    if missing := [tag for tag in settings.tags() if tokenizer.token_to_id(tag) is None]:
        raise InputError(f"{tokenizer.name} has no token {missing[0]}, which is a corpus's tag. Add it as a last line.")
    tags = tuple(tokenizer.token_to_id(corpus.tag) if corpus.tag else None for corpus in settings.corpora)
    return (
        Mixing(tuple(c.weight for c in settings.corpora), tags, settings.temperature, settings.seed) if tags else None
    )


def embedding_width(source: Source) -> int:
    """The commonest width among the file's first rows."""
    if isinstance(source, StagedSource):
        rows = next(source.parse(None), None)
    else:
        extents = source.extents([survey.run("") for survey in source.surveys()])
        rows = next(extents[0].read(), None) if extents else None
    sizes = np.zeros(0, np.int64) if rows is None else rows.text[VECTOR].lengths
    if not sizes.any():
        raise InputError(
            f"{source.paths[VECTOR]} does not start with embeddings of shape [D] or [1, D]. Check the file."
        )
    return int(np.bincount(sizes[sizes > 0] // 4).argmax())
