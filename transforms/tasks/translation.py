"""Sentence pairs for an encoder and a decoder."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from transforms.core.errors import InputError
from transforms.core.features import Arrays, Feature, Padded
from transforms.core.flags import Flag
from transforms.core.table import Table
from transforms.shuffle.packing import pack
from transforms.tasks.base import Task
from transforms.tasks.decoder import decoder_features, decoder_names, decoder_side
from transforms.tasks.masks import attention_masks
from transforms.tasks.view import SideFeatures, View
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.specials import find_special_ids

_ENCODER_NAMES = {"keras": "encoder_inputs", "seqio": "encoder_input_tokens"}


class TranslationView(View):
    reader_options = ("masks",)

    def sides(self) -> dict[str, SideFeatures]:
        source = SideFeatures(
            _ENCODER_NAMES[self.layout], "encoder_", "encoder_segment_ids" if self.is_packed else None
        )
        return {"source": source, "target": decoder_side(decoder_names(self.layout, self.is_packed), "decoder_")}

    def batch(self, records: Arrays) -> Any:
        inputs = dict(records)
        targets = inputs.pop(self.sides()["target"].ids)
        if not self.masks:
            return inputs, targets
        encoder, decoder = self.segments(records, "source"), self.segments(records, "target")
        return inputs | attention_masks(encoder, decoder), targets, (decoder > 0).astype(np.float32)


class Translation(Task):
    """With start 2, end 3 and length 4, the pair `7 8`, `9` becomes:

    encoder_inputs   7 8 0 0
    decoder_inputs   2 9 3 0
    decoder_targets  9 3 0 0
    """

    name = "translation"
    view = TranslationView
    fields = ("source", "target")
    sides_are_translations = True
    options = ("pack", "layout")
    flags: ClassVar = {"end_source": Flag(False, "Put the end token after the source too, as T5 does.")}
    input_flags = ("source", "target", "source_field", "target_field", "source_vocab", "target_vocab")
    can_serve = True
    defaults: ClassVar = {"sequence_length": 64, "overlong": "truncate"}

    def __init__(
        self,
        tokenizers: Mapping[str, Tokenizer],
        *,
        sequence_length: int = 64,
        overlong: str = "truncate",
        pack: bool = False,
        layout: str = "keras",
        end_source: bool = False,
        special_tokens: Mapping[str, str] | None = None,
    ) -> None:
        if overlong not in ("truncate", "drop") or layout not in ("keras", "seqio") or sequence_length < 2:
            raise InputError("Translation takes overlong truncate or drop, layout keras or seqio, and a length from 2.")
        self.length = sequence_length
        self.overlong = overlong
        self.pack = pack
        self.layout = layout
        self.end_source = end_source
        self.special_ids = {
            "source": find_special_ids(tokenizers["source"], ("end",) if end_source else (), special_tokens),
            "target": find_special_ids(tokenizers["target"], ("start", "end"), special_tokens),
        }
        if layout == "seqio":
            self.special_ids = {side: replace(special, pad=0) for side, special in self.special_ids.items()}
        self._encoder_name = _ENCODER_NAMES[layout]

    def features(self) -> dict[str, Feature]:
        names = [self._encoder_name, *(["encoder_segment_ids", "encoder_positions"] if self.pack else [])]
        return dict.fromkeys(names + decoder_names(self.layout, self.pack), Feature("int64", (self.length,)))

    def main_features(self) -> dict[str, str]:
        return {"source": self._encoder_name, "target": decoder_names(self.layout, self.pack)[1]}

    def limits(self) -> dict[str, int]:
        return {"source": self.length - self.end_source, "target": self.length - 1}

    def lay_out(self, examples: Table, *, seed: str | None) -> dict[str, Padded]:
        source, target = self.special_ids["source"], self.special_ids["target"]
        sources = examples["source"].wrap(end=source.end) if self.end_source else examples["source"]
        targets = examples["target"].wrap(start=target.start, end=target.end)
        packing = pack(sources.lengths, targets.lengths - 1, length=self.length, seed=seed) if self.pack else None
        encoder = {self._encoder_name: Padded(packing.join(sources) if packing else sources, self.length, source.pad)}
        if packing:
            segments, positions = packing.segments_and_positions(sources.lengths)
            encoder["encoder_segment_ids"] = Padded(segments, self.length)
            encoder["encoder_positions"] = Padded(positions, self.length)
        return encoder | decoder_features(targets, target, packing, length=self.length, layout=self.layout)

    def serving_features(self, ids: Mapping[str, Any]) -> dict[str, Any]:
        from transforms.serving.features import mask, pad, segments_and_positions, wrap  # They import TensorFlow.

        source, target, limits = self.special_ids["source"], self.special_ids["target"], self.limits()
        sources = wrap(ids["source"][:, : limits["source"]], end=source.end if self.end_source else None)
        features = [pad(sources, self.length, source.pad)]
        if self.pack:
            features += segments_and_positions(sources, self.length)

        sequences = wrap(ids["target"][:, : limits["target"]], start=target.start, end=target.end)
        inputs = sequences[:, :-1] if self.pack else sequences
        targets = sequences[:, 1:]
        if self.pack and self.layout == "seqio":
            inputs = wrap(inputs, end=target.start)
        features += [pad(inputs, self.length, target.pad), pad(targets, self.length, target.pad)]
        if self.layout == "seqio":
            features.append(mask(targets, self.length))
        if self.pack:
            features += segments_and_positions(targets, self.length)
        return dict(zip(self.features(), features, strict=True))
