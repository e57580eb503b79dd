"""One sentence or two for BERT, with or without a label."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from transforms.core.block import Block
from transforms.core.errors import InputError
from transforms.core.features import Arrays, Columns, Dense, Feature, Padded
from transforms.core.flags import Flag
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.tasks.base import CUT, Task
from transforms.tasks.labels import LABEL_FEATURE, Labels, parse_label_names
from transforms.tasks.view import SideFeatures, View
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.specials import find_special_ids


class BertView(View):
    reader_options = ("stacked", "mask_rate")
    whole_features = (LABEL_FEATURE,)

    def sides(self) -> dict[str, SideFeatures]:
        return {"source": SideFeatures("input_ids", "", "input_mask")}

    def batch(self, records: Arrays) -> Any:
        ids, mask, segments = (records[name].astype(np.int32) for name in ("input_ids", "input_mask", "segment_ids"))
        features: Any = {"token_ids": ids, "padding_mask": mask > 0, "segment_ids": segments}
        if self.stacked:
            positions = np.arange(ids.shape[1], dtype=np.int32) + self.vocabulary_sizes["source"]
            features = np.stack([ids, np.broadcast_to(positions, ids.shape), segments], -1), mask.astype(np.float32)
        return (features, records[LABEL_FEATURE]) if LABEL_FEATURE in records else features

    def text_ids(self, row: list[int], side: str) -> list[int]:
        """Keep both sentences, although the end token also stands between them."""
        return super().text_ids([token for token in row if token != self.special_ids[side].end], side)


class Bert(Task):
    """With [CLS] 2, [SEP] 3 and length 8, the pair `7 8`, `9` becomes:

    input_ids    2 7 8 3 9 3 0 0
    input_mask   1 1 1 1 1 1 0 0
    segment_ids  0 0 0 0 1 1 0 0
    """

    name = "bert"
    view = BertView
    fields = ("source", "target", "label")
    optional_fields = ("target", "label")
    options = ("labels",)
    input_flags = ("source", "target", "label_file", "source_field", "target_field", "label_field")
    flags: ClassVar = {
        "label_names": Flag(
            None,
            "The classes, in the order of their ids. A row with another label is dropped.",
            parse=parse_label_names,
            metavar="A,B,C",
        )
    }
    vocabulary_specials = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
    defaults: ClassVar = {"sequence_length": 128, "overlong": "truncate", "shared_vocab": True}

    def __init__(
        self,
        tokenizers: Mapping[str, Tokenizer],
        *,
        sequence_length: int = 128,
        overlong: str = "truncate",
        labels: Labels | None = None,
        label_names: Sequence[str] | None = None,
        special_tokens: Mapping[str, str] | None = None,
    ) -> None:
        self.length = sequence_length
        self.overlong = overlong
        if label_names and not labels:
            raise InputError("--label_names is given, but the input has no labels. Name them with --label_field.")
        self.labels = labels
        self.special_ids = {
            side: find_special_ids(each, ("start", "end"), special_tokens) for side, each in tokenizers.items()
        }
        self.room = sequence_length - 1 - len(tokenizers)
        self.require_room(self.room >= len(tokenizers))

    def features(self) -> dict[str, Feature]:
        features = dict.fromkeys(("input_ids", "input_mask", "segment_ids"), Feature("int64", (self.length,)))
        return features | ({LABEL_FEATURE: Feature(self.labels.dtype, ())} if self.labels else {})

    def main_features(self) -> dict[str, str]:
        return {"source": "input_ids"}

    def limits(self) -> dict[str, int]:
        return dict.fromkeys(self.special_ids, self.room)

    def uncut_lengths(self, ids: Table) -> dict[str, np.ndarray]:
        return {"input": np.sum([ids[side].lengths for side in self.special_ids], axis=0) + self.length - self.room}

    def drop_unusable(self, block: Block) -> Block:
        if self.labels:
            block = self.labels.drop_unusable(block)
        return super().drop_unusable(block)

    def examples(self, block: Block) -> Table:
        """Trim the longer sentence first, and the second on a tie."""
        ids = block.tokenized()
        second_lengths = ids["target"].lengths if "target" in self.special_ids else 0
        first = ids["source"].cut(np.maximum(self.room - second_lengths, (self.room + 1) // 2))
        columns = {"source": first, CUT: self.is_overlong(ids)}
        if "target" in self.special_ids:
            columns["target"] = ids["target"].cut(self.room - first.lengths)
        if self.labels:
            columns["label"] = self.labels.encode(block)
        return Table(columns)

    def lay_out(self, examples: Table, *, seed: str | None) -> Columns:
        special = self.special_ids["source"]
        ids = first = examples["source"].wrap(start=special.start, end=special.end)
        if "target" in self.special_ids:
            ids = _side_by_side(first, examples["target"].wrap(end=special.end))
        # Each record's segment ids are a range of one buffer, which has zeros and then ones.
        zeros_then_ones = np.repeat(np.array([0, 1], np.int32), self.length)
        starts = self.length - first.lengths
        features: dict[str, Padded | Dense] = {
            "input_ids": Padded(ids, self.length, special.pad),
            "input_mask": Padded.ones(ids.lengths, self.length),
            "segment_ids": Padded(Ragged(zeros_then_ones, starts, starts + ids.lengths), self.length),
        }
        if self.labels:
            features[LABEL_FEATURE] = Dense(examples["label"])
        return features


def _side_by_side(first: Ragged, second: Ragged) -> Ragged:
    """Join each row of `first` with the same row of `second`."""
    both = Ragged.concatenate([first, second])
    alternating = both[np.arange(len(both)).reshape(2, -1).T.ravel()].compact()
    return Ragged(alternating.values, alternating.starts[::2].copy(), alternating.stops[1::2].copy())
