"""One sentence or two for BERT, with or without a label."""

import pkgutil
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
from transforms.tasks.framing import with_ends_of
from transforms.tasks.labels import LABEL_FEATURE, Labels, parse_label_names
from transforms.tasks.view import MaskedTokens, SideFeatures, View
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.specials import SpecialIds, find_special_ids
from transforms.tokenizers.templates import TAG, SegmentedTemplate, Template

NEXT_SENTENCE_FEATURE = "next_sentence_labels"
# The class for --pretraining, by the layout and by whether it makes pairs.
_PRETRAINING = {
    ("keras", True): "transforms.tasks.pretraining.pairs:SentencePairs",
    ("keras", False): "transforms.tasks.pretraining.segments:FullSegments",
    ("huggingface", True): "transforms.tasks.pretraining.pairs:HuggingFaceSentencePairs",
    ("huggingface", False): "transforms.tasks.pretraining.segments:HuggingFaceFullSegments",
}


class BertView(View):
    reader_options = ("stacked", "mask_rate", "next_sentence")
    whole_features = (LABEL_FEATURE, NEXT_SENTENCE_FEATURE)

    def sides(self) -> dict[str, SideFeatures]:
        return {"source": SideFeatures("input_ids", "", "input_mask")}

    def batch(self, records: Arrays) -> Any:
        features: Any = _model_inputs(records)
        if self.stacked:
            ids, mask, segments = (features[name] for name in ("token_ids", "padding_mask", "segment_ids"))
            positions = np.arange(ids.shape[1], dtype=np.int32) + self.vocabulary_sizes["source"]
            features = np.stack([ids, np.broadcast_to(positions, ids.shape), segments], -1), mask.astype(np.float32)
        labels = records.get(LABEL_FEATURE, records.get(NEXT_SENTENCE_FEATURE))
        return features if labels is None else (features, labels)

    def masked_batch(self, records: Arrays, masked: MaskedTokens) -> Any:
        """Return `(features, ids, weights)` as keras_nlp's `BertMaskedLM` takes them, or dicts for two heads."""
        counts = masked.chosen.sum(axis=1)
        is_used = np.arange(masked.most_chosen) < counts[:, None]
        positions, ids = np.zeros((2, *is_used.shape), np.int32)
        positions[is_used] = masked.chosen.nonzero()[1]
        ids[is_used] = records["input_ids"][masked.chosen]
        features = _model_inputs(records | {"input_ids": masked.ids}) | {"mask_positions": positions}
        weights = is_used.astype(np.float32)
        if not self.next_sentence:
            return features, ids, weights
        if NEXT_SENTENCE_FEATURE not in records:
            raise ValueError("next_sentence needs the pairs that --pretraining makes. Leave it out.")
        targets = {"masked_lm": ids, "next_sentence": records[NEXT_SENTENCE_FEATURE]}
        return features, targets, {"masked_lm": weights, "next_sentence": np.ones(len(ids), np.float32)}

    def text_ids(self, row: list[int], side: str) -> list[int]:
        """Keep both sentences, although the end token also stands between them."""
        return super().text_ids([token for token in row if token != self.special_ids[side].end], side)


def _model_inputs(records: Arrays) -> Arrays:
    return {
        "token_ids": records["input_ids"].astype(np.int32),
        "padding_mask": records["input_mask"] > 0,
        "segment_ids": records["segment_ids"].astype(np.int32),
    }


class Bert(Task):
    """With [CLS] 2, [SEP] 3 and length 8, the pair `7 8`, `9` becomes:

    input_ids    2 7 8 3 9 3 0 0
    input_mask   1 1 1 1 1 1 0 0
    segment_ids  0 0 0 0 1 1 0 0
    """

    name = "bert"
    view: ClassVar[type[View]] = BertView
    fields: ClassVar[tuple[str, ...]] = ("source", "target", "label")
    optional_fields: ClassVar[tuple[str, ...]] = ("target", "label")
    options: ClassVar[tuple[str, ...]] = ("labels", "layout")
    class_flags = ("layout", "pretraining", "no_next_sentence")
    layouts = ("keras",)
    layout_classes: ClassVar = {"huggingface": "transforms.tasks.huggingface.bert:HuggingFaceBert"}
    input_flags = ("source", "target", "label_file", "source_field", "target_field", "label_field")
    flags: ClassVar = {
        "label_names": Flag(
            None,
            "The classes, in the order of their ids. A row with another label is dropped.",
            parse=parse_label_names,
            metavar="A,B,C",
        ),
        "pretraining": Flag(
            False, "Make pairs for next sentence prediction, from documents that blank lines separate."
        ),
        "no_next_sentence": Flag(False, "With --pretraining, make no pairs, but fill each record with running text."),
    }
    can_serve = True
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
        self.is_pair = is_pair = "target" in tokenizers
        if not labels and not is_pair:
            self.advice_on_cutting = "Raise it, or pass --pretraining to make many records of each document."
        template = _model_template(tokenizers["source"], special_tokens or {}, is_pair=is_pair)
        needed = () if template else ("start", "end")
        special_ids = {side: find_special_ids(each, needed, special_tokens) for side, each in tokenizers.items()}
        template = template or _bert_template(special_ids["source"], is_pair=is_pair)
        self.special_ids = {side: with_ends_of(template.around, special) for side, special in special_ids.items()}
        self.segmented_template: SegmentedTemplate = template
        self.templates = {"source": template.around}
        self.room = sequence_length - template.around.added_length - len(template.between)
        self.require_room(self.room >= len(tokenizers) + template.around.needs_tag)

    @classmethod
    def for_settings(cls, settings: Mapping[str, Any]) -> type[Task]:
        if not settings.get("pretraining"):
            return super().for_settings(settings)
        layout = "huggingface" if settings.get("layout") == "huggingface" else "keras"
        return pkgutil.resolve_name(_PRETRAINING[layout, not settings.get("no_next_sentence")])

    @classmethod
    def check_settings(cls, settings: Mapping[str, Any]) -> None:
        super().check_settings(settings)
        if settings["no_next_sentence"] and not settings["pretraining"]:
            raise InputError("--no_next_sentence is for --pretraining. Give both, or neither.")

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
        ids = self.tagged_ids(block)
        first = ids["source"].cut(self._first_limits(ids))
        columns = {"source": first, CUT: self.is_overlong(ids)}
        if self.is_pair:
            columns["target"] = ids["target"].cut(self.room - first.lengths)
        if self.labels:
            columns["label"] = self.labels.encode(block)
        return Table(columns)

    def _first_limits(self, ids: Table) -> np.ndarray | int:
        """Return how many ids the first sentence may keep, when the longer sentence is trimmed first.

        The second is trimmed on a tie, so if both are trimmed and the room is odd, the first gets the last place.
        """
        if not self.is_pair:
            return self.room
        code = int(self.templates["source"].needs_tag)  # It is among the first's ids, but belongs to the template.
        room = self.room - code
        return code + np.maximum(room - ids["target"].lengths, (room + 1) // 2)

    def lay_out(self, examples: Table, *, seed: str | None) -> Columns:
        template = self.segmented_template
        texts = examples["source"]
        if self.is_pair:
            texts = _side_by_side(texts, Template(before=template.between).apply(examples["target"]))
        ids = template.around.apply(texts)
        features: dict[str, Padded | Dense] = {
            "input_ids": Padded(ids, self.length, self.special_ids["source"].pad),
            "input_mask": Padded.ones(ids.lengths, self.length),
            "segment_ids": Padded(self._segment_ids(examples, ids.lengths), self.length),
        }
        if self.labels:
            features[LABEL_FEATURE] = Dense(examples["label"])
        return features

    def serving_features(self, ids: Mapping[str, Any]) -> dict[str, Any]:
        from transforms.serving import features as serving  # It imports TensorFlow.

        tokens, segments = serving.segmented(ids["source"], ids.get("target"), self.segmented_template, room=self.room)
        return {
            "input_ids": serving.pad(tokens, self.length, self.special_ids["source"].pad),
            "input_mask": serving.mask(tokens, self.length),
            "segment_ids": serving.pad(segments, self.length, 0),
        }

    def _segment_ids(self, examples: Table, lengths: np.ndarray) -> Ragged:
        """Repeat the segment id of each part of the template as often as that part has ids."""
        template = self.segmented_template
        sizes = np.ones((len(lengths), len(template.segments)), np.int64)
        first = len(template.before)
        sizes[:, first] = examples["source"].lengths - template.around.needs_tag
        if self.is_pair:
            sizes[:, first + 1 + len(template.between)] = examples["target"].lengths
        segments = np.tile(np.array(template.segments, np.int32), len(lengths))
        return Ragged.from_lengths(np.repeat(segments, sizes.ravel()), lengths)


def _model_template(tokenizer: Tokenizer, named: Mapping[str, str], *, is_pair: bool) -> SegmentedTemplate | None:
    """Return the template that the tokenizer's files declare, or None where BERT's is meant."""
    templates = tokenizer.model_templates()
    if templates is None or named.keys() & {"start", "end"}:
        return None
    has_bert_tokens = None not in map(tokenizer.token_to_id, ("[CLS]", "[SEP]"))
    if templates.single.around == Template() and has_bert_tokens:
        return None  # It was trained for BERT, and saved without a post-processor.
    if not is_pair:
        return templates.single
    if templates.pair is None or TAG in templates.pair.between:
        raise InputError(
            f"The pair template of {tokenizer.name} has a form that this job cannot write. "
            "Name --start_token and --end_token to use BERT's template instead."
        )
    return templates.pair


def _bert_template(special: SpecialIds, *, is_pair: bool) -> SegmentedTemplate:
    plain = Template.of(start=special.start, end=special.end)
    if is_pair:
        return SegmentedTemplate(plain.before, plain.after, plain.after, segments=(0, 0, 0, 1, 1))
    return SegmentedTemplate(plain.before, (), plain.after, segments=(0, 0, 0))


def _side_by_side(first: Ragged, second: Ragged) -> Ragged:
    """Join each row of `first` with the same row of `second`."""
    both = Ragged.concatenate([first, second])
    alternating = both[np.arange(len(both)).reshape(2, -1).T.ravel()].compact()
    return Ragged(alternating.values, alternating.starts[::2].copy(), alternating.stops[1::2].copy())
