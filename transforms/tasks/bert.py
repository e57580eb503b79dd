"""One sentence or two for BERT, with or without a label."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from transforms.core.block import Block
from transforms.core.features import Encoded, Padded
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.tasks.base import CUT, Feature, Task
from transforms.tasks.labels import Labels
from transforms.tasks.view import Arrays, Track, View
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.specials import find_special_ids


class BertView(View):
    option, whole_features = "stacked", ("label_ids",)

    def tracks(self) -> dict[str, Track]:
        return {"source": Track("input_ids", "", "input_mask")}

    def batch(self, records: Arrays) -> Any:
        ids, mask, segments = (records[name].astype(np.int32) for name in ("input_ids", "input_mask", "segment_ids"))
        features: Any = {"token_ids": ids, "padding_mask": mask > 0, "segment_ids": segments}
        if self.other_form:
            positions = np.arange(ids.shape[1], dtype=np.int32) + self.tokenizers["source"]["size"]
            features = np.stack([ids, np.broadcast_to(positions, ids.shape), segments], -1), mask.astype(np.float32)
        return (features, records["label_ids"]) if "label_ids" in records else features


class Bert(Task):
    """With [CLS] 2, [SEP] 3 and length 8, the pair `7 8`, `9` becomes:

    input_ids    2 7 8 3 9 3 0 0
    input_mask   1 1 1 1 1 1 0 0
    segment_ids  0 0 0 0 1 1 0 0
    """

    name, view = "bert", BertView
    fields, optional_fields = ("source", "target", "label"), ("target", "label")
    options = ("labels",)
    takes = ("source", "target", "label_file", "source_field", "target_field", "label_field")
    vocabulary_specials = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
    defaults: ClassVar = {"sequence_length": 128, "overlong": "truncate", "shared_vocab": True}

    def __init__(
        self,
        tokenizers: Mapping[str, Tokenizer],
        *,
        sequence_length: int = 128,
        overlong: str = "truncate",
        labels: Labels | None = None,
        special_tokens: Mapping[str, str] | None = None,
    ) -> None:
        self.length, self.overlong, self.labels = sequence_length, overlong, labels
        self.specials = {
            side: find_special_ids(each, ("start", "end"), special_tokens) for side, each in tokenizers.items()
        }
        self.room = sequence_length - 1 - len(tokenizers)
        self.require_room(self.room >= len(tokenizers))

    def features(self) -> dict[str, Feature]:
        features = dict.fromkeys(("input_ids", "input_mask", "segment_ids"), Feature("int64", (self.length,)))
        return features | ({"label_ids": Feature(self.labels.dtype, ())} if self.labels else {})

    def main_features(self) -> dict[str, str]:
        return {"source": "input_ids"}

    def limits(self) -> dict[str, int]:
        return dict.fromkeys(self.specials, self.room)

    def needs(self, ids: Table) -> dict[str, np.ndarray]:
        return {"input": np.sum([ids[side].lengths for side in self.specials], axis=0) + self.length - self.room}

    def admit(self, block: Block) -> Block:
        if self.labels:
            block = block.drop(self.labels.encode(block.text["label"]).lengths == 0, "unknown_label", side="label")
        return super().admit(block)

    def examples(self, block: Block) -> Table:
        ids = block.tokenized()
        other = ids["target"].lengths if "target" in self.specials else 0
        first = ids["source"].cut(np.maximum(self.room - other, (self.room + 1) // 2))  # a tie costs the second
        columns = {"source": first, CUT: self.is_overlong(ids)}
        columns |= {"target": ids["target"].cut(self.room - first.lengths)} if "target" in self.specials else {}
        return Table(columns | ({"label": self.labels.encode(block.text["label"])} if self.labels else {}))

    def lay_out(self, examples: Table, *, seed: str | None) -> dict[str, Padded | Encoded]:
        specials = self.specials["source"]
        ids = first = examples["source"].wrap(start=specials.start, end=specials.end)
        if "target" in self.specials:
            both = Ragged.concatenate([first, examples["target"].wrap(end=specials.end)])
            joined = both[np.arange(len(both)).reshape(2, -1).T.ravel()].compact()
            ids = Ragged(joined.values, joined.starts[::2].copy(), joined.stops[1::2].copy())
        zeros_then_ones, start = np.repeat(np.array([0, 1], np.int32), self.length), self.length - first.lengths
        features: dict[str, Padded | Encoded] = {
            "input_ids": Padded(ids, self.length, specials.pad),
            "input_mask": Padded.ones(ids.lengths, self.length),
            "segment_ids": Padded(Ragged(zeros_then_ones, start, start + ids.lengths), self.length),
        }
        return features | ({"label_ids": Encoded(examples["label"], self.labels.dtype)} if self.labels else {})
