"""A caption's ids beside a teacher's embedding."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from transforms.core.block import Block
from transforms.core.features import Arrays, Columns, Dense, Feature, Padded
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.tasks.base import Task
from transforms.tasks.framing import model_template, with_named_tokens
from transforms.tasks.view import SideFeatures, View
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.specials import find_special_ids
from transforms.tokenizers.templates import Template


class DistillView(View):
    whole_features = ("embedding",)

    def sides(self) -> dict[str, SideFeatures]:
        return {"text": SideFeatures("input_ids", "", "attention_mask")}

    def batch(self, records: Arrays) -> Any:
        ids, mask = records["input_ids"].astype(np.int32), records["attention_mask"].astype(np.float32)
        return (ids, mask), records["embedding"]


class Distill(Task):
    name = "distill"
    view = DistillView
    fields = ("text", "id")
    optional_fields = ("id",)
    joins_captions = True
    options = ("width",)
    input_flags = ("embeddings", "text_field")
    defaults: ClassVar = {"sequence_length": 32, "overlong": "drop"}

    def __init__(
        self,
        tokenizers: Mapping[str, Tokenizer],
        *,
        width: int,
        sequence_length: int = 32,
        overlong: str = "drop",
        special_tokens: Mapping[str, str] | None = None,
    ) -> None:
        self.length = sequence_length
        self.overlong = overlong
        self.width = width
        named = special_tokens or {}
        special = find_special_ids(tokenizers["text"], tuple(role for role in ("start", "end") if role in named), named)
        self.templates = {"text": with_named_tokens(_own_template(tokenizers["text"]), special, named)}
        self.special_ids = {"text": special}
        self.require_room(self.limits()["text"] > 0)

    def features(self) -> dict[str, Feature]:
        ids = Feature("int64", (self.length,))
        return {"input_ids": ids, "attention_mask": ids, "embedding": Feature("float32", (self.width,))}

    def main_features(self) -> dict[str, str]:
        return {"text": "input_ids"}

    def limits(self) -> dict[str, int]:
        return {"text": self.length - self.templates["text"].added_length}

    def drop_unusable(self, block: Block) -> Block:
        block = block.drop(_vectors(block).lengths != 4 * self.width, "bad_shape")
        vectors = _vectors(block)
        bad_bytes = 4 * np.flatnonzero(~np.isfinite(vectors.values.view("<f4")))
        has_bad_value = bad_bytes.searchsorted(vectors.stops) > bad_bytes.searchsorted(vectors.starts)
        return super().drop_unusable(block.drop(has_bad_value, "not_finite"))

    def examples(self, block: Block) -> Table:
        return super().examples(block).with_columns(embedding=_vectors(block))

    def lay_out(self, examples: Table, *, seed: str | None) -> Columns:
        ids = self.templates["text"].apply(examples["text"])
        return {
            "input_ids": Padded(ids, self.length, self.special_ids["text"].pad),
            "attention_mask": Padded.ones(ids.lengths, self.length),
            "embedding": Dense(examples["embedding"].compact().values.view("<f4").reshape(-1, self.width)),
        }


def _own_template(tokenizer: Tokenizer) -> Template:
    if tokenizer.model_templates():
        return model_template(tokenizer)
    before, after = tokenizer.template()
    return Template(tuple(before), tuple(after))


def _vectors(block: Block) -> Ragged:
    if block.vectors is None:
        raise TypeError("These rows have no embeddings.")
    return block.vectors
