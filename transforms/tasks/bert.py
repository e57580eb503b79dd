"""One sentence or two for BERT, with or without a label."""

import pkgutil
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from transforms.core.block import Block
from transforms.core.errors import InputError
from transforms.core.features import Feature
from transforms.core.flags import Flag
from transforms.core.ragged import Ragged, joined
from transforms.core.row_type import Kind, RowType
from transforms.core.table import Table
from transforms.tasks.base import CUT, Task
from transforms.tasks.framing import with_ends_of
from transforms.tasks.labels import Labels, parse_label_names
from transforms.tasks.layouts.encoder import encoder_layouts
from transforms.tasks.layouts.layout import IGNORED_LABEL, Framed
from transforms.tasks.packers import Sequences
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.specials import SpecialIds, find_special_ids
from transforms.tokenizers.templates import TAG, SegmentedTemplate, Template


class Bert(Task):
    name = "bert"
    fields = RowType(source=Kind.TEXT, target=Kind.TEXT, label=Kind.LABEL)
    optional_fields: ClassVar[tuple[str, ...]] = ("target", "label")
    layouts: ClassVar = encoder_layouts("source")
    shared_flags: ClassVar[tuple[str, ...]] = ("layout", "source", "target", "label_file")
    joining_flags = ("pretraining", "no_next_sentence")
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
        labels: Labels | None = None,
        label_names: Sequence[str] | None = None,
        features_by: str = "trainer",
        **settings: Any,
    ) -> None:
        super().__init__(**settings)
        if label_names and not labels:
            raise InputError("--label_names is given, but the input has no labels. Name them with --label_field.")
        self.labels = labels
        self.value_features = {"label": Feature(labels.dtype, ())} if labels else {}
        self.is_pair = is_pair = "target" in tokenizers
        if not labels and not is_pair:
            self.advice_on_cutting = "Raise it, or pass --pretraining to make many records of each document."
        template = _model_template(tokenizers["source"], self.special_tokens, is_pair=is_pair)
        needed = () if template else ("start", "end")
        special_ids = {side: find_special_ids(each, needed, self.special_tokens) for side, each in tokenizers.items()}
        template = template or _bert_template(special_ids["source"], is_pair=is_pair)
        self.special_ids = {side: with_ends_of(template.around, special) for side, special in special_ids.items()}
        self.segmented_template: SegmentedTemplate = template
        self.templates = {"source": template.around}
        self.room = self.length - template.around.added_length - len(template.between)
        self.require_room(self.room >= len(tokenizers) + template.around.needs_tag)
        if not self.layout.pads and not _has_token_types(tokenizers["source"], features_by):
            self.layout = self.layout.without("types")

    @classmethod
    def for_settings(cls, settings: Mapping[str, Any]) -> type[Task]:
        if not settings.get("pretraining"):
            return cls
        name = "FullSegments" if settings.get("no_next_sentence") else "SentencePairs"
        return pkgutil.resolve_name(f"transforms.tasks.pretraining:{name}")

    @classmethod
    def check_settings(cls, settings: Mapping[str, Any]) -> None:
        super().check_settings(settings)
        if settings["no_next_sentence"] and not settings["pretraining"]:
            raise InputError("--no_next_sentence is for --pretraining. Give both, or neither.")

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
            is_unlabeled = block.split.name in self.labels.reading.unlabeled_splits
            if is_unlabeled and self.labels.dtype == "int64" and not self.layout.pads:
                columns["label"][:] = IGNORED_LABEL  # A model of transformers fails on any other negative class.
        return Table(columns)

    def _first_limits(self, ids: Table) -> np.ndarray | int:
        """Return how many ids the first sentence may keep, when the longer sentence is trimmed first.

        If both are trimmed and the room is odd, the first gets the last place. In transformers it must be the longer.
        """
        if not self.is_pair:
            return self.room
        code = int(self.templates["source"].needs_tag)  # It is among the first's ids, but belongs to the template.
        room = self.room - code
        gets_last = self.layout.pads or ids["source"].lengths - code > ids["target"].lengths
        return code + np.maximum(room - ids["target"].lengths, (room + gets_last) // 2)

    def sequences(self, examples: Table) -> Sequences:
        template, texts = self.segmented_template, examples["source"]
        if self.is_pair:
            texts = joined([texts, Template(before=template.between).apply(examples["target"])])
        ids = template.around.apply(texts)
        return {"source": Framed(ids, types=self._segment_ids(examples, ids.lengths))}

    def serving_sequences(self, ids: Mapping[str, Any]) -> Sequences:
        from transforms.serving import features as serving  # It imports TensorFlow.

        return {
            "source": Framed(
                *serving.segmented(ids["source"], ids.get("target"), self.segmented_template, room=self.room)
            )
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


def _has_token_types(tokenizer: Tokenizer, features_by: str) -> bool:
    """Return whether the model tells a pair's sentences apart by their type, as BERT does and RoBERTa does not.

    A decoder's template numbers the two texts too, but it has no separator of its own between them.
    Such a model has no types: GPT-2 would add the embeddings of the tokens 0 and 1.
    """
    if (templates := tokenizer.model_templates()) is None:
        return True
    single, pair = templates.single, templates.pair
    is_decoder = pair is not None and pair.between in ((), single.after + single.before)
    return any((pair or single).segments) and not (is_decoder and features_by == "trainer")


def _bert_template(special: SpecialIds, *, is_pair: bool) -> SegmentedTemplate:
    plain = Template.of(start=special.start, end=special.end)
    if is_pair:
        return SegmentedTemplate(plain.before, plain.after, plain.after, segments=(0, 0, 0, 1, 1))
    return SegmentedTemplate(plain.before, (), plain.after, segments=(0, 0, 0))
