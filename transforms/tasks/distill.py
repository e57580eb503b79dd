"""A caption's ids beside a teacher's embedding."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from transforms.core.block import Block
from transforms.core.features import Encoded, Padded
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.tasks.base import Feature, Task
from transforms.tasks.view import Arrays, Track, View
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.specials import find_special_ids


class DistillView(View):
    whole_features = ("embedding",)

    def tracks(self) -> dict[str, Track]:
        return {"text": Track("input_ids", "", "attention_mask")}

    def batch(self, records: Arrays) -> Any:
        ids, mask = records["input_ids"].astype(np.int32), records["attention_mask"].astype(np.float32)
        return (ids, mask), records["embedding"]


class Distill(Task):
    name, view = "distill", DistillView
    fields, optional_fields = ("text", "id"), ("id",)
    options = ("width",)
    takes = ("embeddings", "text_field")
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
        self.length, self.overlong, self.width = sequence_length, overlong, width
        named = special_tokens or {}
        specials = find_special_ids(
            tokenizers["text"], tuple(role for role in ("start", "end") if role in named), named
        )
        before, after = tokenizers["text"].template()
        self.before = [specials.start] if "start" in named else before
        self.after = [specials.end] if "end" in named else after
        self.specials = {"text": specials}
        self.require_room(self.limits()["text"] > 0)

    def features(self) -> dict[str, Feature]:
        ids = Feature("int64", (self.length,))
        return {"input_ids": ids, "attention_mask": ids, "embedding": Feature("float32", (self.width,))}

    def main_features(self) -> dict[str, str]:
        return {"text": "input_ids"}

    def limits(self) -> dict[str, int]:
        return {"text": self.length - len(self.before) - len(self.after)}

    def admit(self, block: Block) -> Block:
        block = block.drop(_vectors(block).lengths != 4 * self.width, "bad_shape")
        vectors = _vectors(block)
        odd = 4 * np.flatnonzero(~np.isfinite(vectors.values.view("<f4")))
        return super().admit(
            block.drop(odd.searchsorted(vectors.stops) > odd.searchsorted(vectors.starts), "not_finite")
        )

    def examples(self, block: Block) -> Table:
        return super().examples(block).with_columns(embedding=_vectors(block))

    def lay_out(self, examples: Table, *, seed: str | None) -> dict[str, Padded | Encoded]:
        ids = examples["text"]
        for token in reversed(self.before):
            ids = ids.wrap(start=token)
        for token in self.after:
            ids = ids.wrap(end=token)
        return {
            "input_ids": Padded(ids, self.length, self.specials["text"].pad),
            "attention_mask": Padded.ones(ids.lengths, self.length),
            "embedding": Encoded(examples["embedding"], "float32"),
        }


def _vectors(block: Block) -> Ragged:
    if block.vectors is None:
        raise TypeError("These rows have no embeddings.")
    return block.vectors
