"""A caption's ids beside a teacher's embedding."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from transforms.core.block import Block
from transforms.core.features import Arrays, Feature
from transforms.core.row_type import Kind, RowType
from transforms.core.table import Table
from transforms.tasks.base import Task
from transforms.tasks.framing import model_template, with_named_tokens
from transforms.tasks.layouts.layout import Layout, Names
from transforms.tasks.layouts.view import View
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.specials import find_special_ids
from transforms.tokenizers.templates import Template


def _batch(view: View, records: Arrays) -> Any:
    ids, mask = records["input_ids"].astype(np.int32), records["attention_mask"].astype(np.float32)
    return (ids, mask), records["embedding"]


class Distill(Task):
    name = "distill"
    fields = RowType(text=Kind.TEXT, id=Kind.ID, embedding=Kind.VECTOR)
    optional_fields = ("id",)
    layouts: ClassVar = {
        "keras": Layout(
            sequences={"text": Names(ids="input_ids", mask="attention_mask")},
            values={"embedding": "embedding"},
            batch=_batch,
        )
    }
    defaults: ClassVar = {"sequence_length": 32, "overlong": "drop"}
    shared_flags = ("embeddings",)

    def __init__(self, tokenizers: Mapping[str, Tokenizer], *, width: int, **settings: Any) -> None:
        super().__init__(**settings)
        self.width, named = width, self.special_tokens
        special = find_special_ids(tokenizers["text"], tuple(role for role in ("start", "end") if role in named), named)
        self.templates = {"text": with_named_tokens(_own_template(tokenizers["text"]), special, named)}
        self.special_ids = {"text": special}
        self.value_features = {"embedding": Feature("float32", (width,))}
        self.require_room(self.limits()["text"] > 0)

    def drop_unusable(self, block: Block) -> Block:
        block = block.drop(block.columns["embedding"].lengths != self.width, "bad_shape")
        vectors = block.columns["embedding"]
        bad = np.flatnonzero(~np.isfinite(vectors.values))
        has_bad_value = bad.searchsorted(vectors.stops) > bad.searchsorted(vectors.starts)
        return super().drop_unusable(block.drop(has_bad_value, "not_finite"))

    def examples(self, block: Block) -> Table:
        return super().examples(block).with_columns(embedding=block.columns["embedding"])

    def values(self, examples: Table) -> dict[str, np.ndarray]:
        return {"embedding": examples["embedding"].compact().values.reshape(-1, self.width)}


def _own_template(tokenizer: Tokenizer) -> Template:
    if tokenizer.model_templates():
        return model_template(tokenizer)
    before, after = tokenizer.template()
    return Template(tuple(before), tuple(after))
