"""Text for a language model."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from transforms.block import Block, Split
from transforms.packing import pack
from transforms.ragged import Ragged, numbered_repeats
from transforms.table import Table
from transforms.tasks.base import CUT, PIECE, ROW, Feature, Task
from transforms.tasks.decoder import decoder_names, shifted_features
from transforms.tfrecord import Encoded, Padded
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.specials import find_specials


class LanguageModel(Task):
    """With end 1 and length 3, the sample `5 6 7 8` is split into two records:

    inputs   5 6 7    8 1 0
    targets  6 7 8    1 0 0
    """

    name = "lm"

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
        specials = find_specials(
            tokenizers["text"], ("start", "end") if layout == "seqio" else ("end",), special_tokens
        )
        self.specials = {"text": replace(specials, pad=0) if layout == "seqio" else specials}
        self.start = specials.start if layout == "seqio" else None  # seqio's models also predict the first id

    def features(self) -> dict[str, Feature]:
        names = [
            name.removeprefix("decoder_" * (self.layout == "keras")) for name in decoder_names(self.layout, self.pack)
        ]
        return dict.fromkeys(names, Feature("int64", (self.length,)))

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
