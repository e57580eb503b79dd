"""Text for a language model."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from transforms.core.block import Block, Split
from transforms.core.features import Encoded, Padded
from transforms.core.ragged import Ragged, numbered_repeats
from transforms.core.table import Table
from transforms.shuffle.packing import pack
from transforms.tasks.base import CUT, PIECE, ROW, Feature, Task
from transforms.tasks.decoder import decoder_names, decoder_track, shifted_features
from transforms.tasks.masks import attention_masks
from transforms.tasks.view import Arrays, Track, View
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.specials import find_special_ids


def _names(layout: str, packed: bool) -> list[str]:
    return [name.removeprefix("decoder_" if layout == "keras" else "") for name in decoder_names(layout, packed)]


class LanguageModelView(View):
    option = "masks"

    def tracks(self) -> dict[str, Track]:
        return {"text": decoder_track(_names(self.layout, self.is_packed), "")}

    def batch(self, records: Arrays) -> Any:
        inputs = dict(records)
        targets = inputs.pop(self.tracks()["text"].ids)
        if not self.other_form:
            return inputs if len(inputs) > 1 else inputs["inputs"], targets
        segments = self.segments(records, "text")
        return inputs | attention_masks(None, segments), targets, (segments > 0).astype(np.float32)


class LanguageModel(Task):
    """With end 1 and length 3, the sample `5 6 7 8` is split into two records:

    inputs   5 6 7    8 1 0
    targets  6 7 8    1 0 0
    """

    name, view = "lm", LanguageModelView
    fields = ("text",)
    options = ("pack", "layout")
    takes = ("source", "text_field")
    default_tokenizer = "char"
    defaults: ClassVar = {"sequence_length": 256, "overlong": "split"}

    def __init__(
        self,
        tokenizers: Mapping[str, Tokenizer],
        *,
        sequence_length: int = 256,
        overlong: str = "split",
        pack: bool = False,
        layout: str = "keras",
        special_tokens: Mapping[str, str] | None = None,
    ) -> None:
        self.length, self.overlong, self.pack, self.layout = sequence_length, overlong, pack, layout
        specials = find_special_ids(
            tokenizers["text"], ("start", "end") if layout == "seqio" else ("end",), special_tokens
        )
        self.specials = {"text": replace(specials, pad=0) if layout == "seqio" else specials}
        self.start = specials.start if layout == "seqio" else None  # seqio's models also predict the first id

    def features(self) -> dict[str, Feature]:
        return dict.fromkeys(_names(self.layout, self.pack), Feature("int64", (self.length,)))

    def main_features(self) -> dict[str, str]:
        return {"text": list(self.features())[1]}

    def limits(self) -> dict[str, int]:
        return {"text": self.length - (self.start is not None)}

    def row_bytes(self, split: Split) -> int:
        return max(super().row_bytes(split), 3 * split.text_bytes // split.rows)

    def admit(self, block: Block) -> Block:
        return super().admit(block.drop(block.tokenized()["text"].lengths == 0, "empty"))

    def examples(self, block: Block) -> Table:
        """A piece starts with the last id of the piece before, so every id but a sample's first is a target once."""
        whole = block.tokenized() if self.overlong == "split" else super().examples(block)
        sequences = whole["text"].wrap(start=self.start, end=self.specials["text"].end)
        owners, numbers = numbered_repeats((sequences.lengths - 2) // self.length + 1)
        pieces = Ragged(sequences.values, sequences.starts[owners] + numbers * self.length, sequences.stops[owners])
        cut = np.zeros(len(owners), bool) if self.overlong == "split" else whole[CUT]
        return Table({"text": pieces.cut(self.length + 1), CUT: cut, ROW: block.rows[owners], PIECE: numbers})

    def tally(self, examples: Table, features: Mapping[str, Padded | Encoded]) -> Counter[str]:
        pieces = examples["text"]
        return super().tally(
            examples.with_columns(text=Ragged(pieces.values, pieces.starts, pieces.stops - 1)), features
        )

    def lay_out(self, examples: Table, *, seed: str | None) -> dict[str, Padded | Encoded]:
        lengths = examples["text"].lengths - 1
        packing = pack(lengths, np.zeros_like(lengths), length=self.length, seed=seed) if self.pack else None
        features = shifted_features(
            examples["text"], self.specials["text"], packing, length=self.length, layout=self.layout
        )
        return dict(zip(self.features(), features.values(), strict=True))
