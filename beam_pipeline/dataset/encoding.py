"""Turning new text into a model's inputs, through the code that wrote the shards."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from beam_pipeline.dataset.preprocessing import Preprocessing, Recipe
from transforms.cleaning.functions.calling import rewritten
from transforms.cleaning.functions.function import UserFunction
from transforms.core.block import Block, Origin, Split
from transforms.core.features import Arrays, Columns, Schema, Unpadded
from transforms.core.messages import ASSISTANT, ROLES, Messages, encoded, speaker_of
from transforms.core.ragged import Ragged
from transforms.core.row_type import Kind
from transforms.core.table import Table
from transforms.readers.fields import VECTOR
from transforms.readers.tables.conversations import ConversationShape, as_messages
from transforms.readers.tables.messages import UnreadableError
from transforms.shuffle.order import PIECE, ROW
from transforms.tasks.layouts.view import View
from transforms.tasks.tags import Tags
from transforms.tokenizers.base import NO_ID

Texts = Mapping[str, Any]  # equally many raw texts, or `Messages`, for each side or field

_STAND_IN = "x"  # This text fills a side that is not given. That side's ids and features are then left out.
_MESSAGES = "messages"
_NO_ANSWER = encoded([{"role": ASSISTANT, "content": ""}])


class TextEncoder:
    """Encodes rows of one corpus."""

    def __init__(
        self,
        preprocessing: Preprocessing,
        recipe: Recipe,
        view: View,
        rewrites: Sequence[UserFunction],
        corpus: str | None,
    ) -> None:
        self._rewrites, self._corpus = rewrites, corpus
        self._preprocessing = preprocessing
        self._recipe = recipe
        self._view = replace(view, tags=recipe.tags)
        self._task = copy.copy(preprocessing.task)
        self._task.set_tags(Tags(recipe.tags))
        self._takes_messages = self._task.fields.has(Kind.MESSAGES)
        self._sides = list(preprocessing.tokenizers)

    def samples(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return a language model's inputs and targets for whole samples, padded to the longest."""
        raw = _checked({self._sides[-1]: texts})
        text = self._texts(raw, self._sides[:-1]).texts()[self._sides[-1]]
        ids = self._preprocessing.tokenizers[self._sides[-1]].encode_corpus(text)
        _require_known(ids, text)
        if not self._view.layout.batch_of_samples:
            raise ValueError(
                "This dataset has no samples of a language model. Name the side, as in encode(source=[...])."
            )
        return self._view.layout.batch_of_samples(self._view, ids)

    def features(self, given: Texts, *, truncate: bool) -> Arrays:
        """Return the features that a shard would hold for these rows, by their stored names."""
        records, missing = self._records(given, cuts=truncate or self._task.overlong != "drop")
        return {name: values for name, values in records.items() if not self._needs(name, missing)}

    def inputs(self, given: Texts, *, truncate: bool) -> Any:
        """Return what a reader would give a model as its inputs."""
        records, missing = self._records(given, cuts=truncate or self._task.overlong == "truncate")
        is_ragged = any(feature.ragged for feature in self._task.features().values())
        batch = self._view.batch(self._view.trimmed(records) if is_ragged else records)
        inputs = batch[0] if isinstance(batch, tuple) else batch
        if not isinstance(inputs, dict):
            return inputs
        return {name: values for name, values in inputs.items() if not self._needs(name, missing)}

    def _needs(self, feature: str, missing: Sequence[str]) -> bool:
        """Return whether a feature is made from something that was not given."""
        if self._takes_messages:
            return bool(missing) and feature == self._view.layout.loss_feature
        sides = [self._view.sides[side] for side in missing]
        return feature == VECTOR or any(feature in names.given().values() for names in sides)

    def _missing_sides(self, raw: Texts) -> list[str]:
        """Return the sides that cannot be made. Only what a model predicts may be left out."""
        names = list(dict.fromkeys(name for side in self._sides for name in self._recipe.raw_names(side)))
        missing = [side for side in self._sides if not raw.keys() >= set(self._recipe.raw_names(side))]
        optional = self._sides[1:] if self._takes_messages else list(self._view.sides)[1:]
        if raw.keys() - set(names) or set(missing) - set(optional):
            taken, got = (", ".join(f"{name}=" for name in each) for each in (names, raw))
            raise ValueError(f"For this dataset, encode takes {taken}. It got {got or 'no text'}.")
        return missing

    def _records(self, given: Mapping[str, Any], *, cuts: bool) -> tuple[Arrays, list[str]]:
        """Return a record for each row, and the sides that were not given."""
        if self._takes_messages and len(self._sides) > 2:
            raise ValueError("A model is served no pairs. Use apply_chat_template with the files in tokenizers/.")
        raw = _conversation_sides(given) if self._takes_messages and _MESSAGES in given else _checked(given)
        missing = self._missing_sides(raw)
        block = self._block(raw, missing)
        if self._takes_messages:  # A conversation that makes several records gives its last.
            block = replace(block, ids=Table({name: block.tokenized()[name] for name in (*self._sides, "loss")}))
        examples = self._task.examples(block)
        is_prompt = self._takes_messages and bool(missing)
        if is_prompt or not cuts:
            self._require_whole(block, examples, is_prompt=is_prompt)
        examples = self._first_pieces(examples, raw)
        if not self._task.layout.is_packed:
            return _arrays(self._task.lay_out(examples, seed=None), self._task.features()), missing
        rows = (examples.take(slice(row, row + 1)) for row in range(len(examples)))
        alone = [_arrays(self._task.lay_out(row, seed=None), self._task.features()) for row in rows]
        return {name: np.concatenate([record[name] for record in alone]) for name in alone[0]}, missing

    def _block(self, raw: Texts, missing: Sequence[str]) -> Block:
        count = len(next(iter(raw.values())))
        if not count:
            raise ValueError("encode got an empty list. Give it at least one text.")
        text = self._texts(raw, missing)
        if vector := self._task.features().get(VECTOR):
            zeros = Ragged.from_lengths(np.zeros(count * vector.size, np.float32), np.full(count, vector.size))
            text = text.with_columns(**{VECTOR: zeros})
        block = _kept(self._task.encode_block(_block_of(text), self._preprocessing.tokenizers))
        ids = block.tokenized().with_columns(**{side: block.tokenized()[side].cut(0) for side in missing})
        for side in self._sides:
            _require_known(ids[side], block.text[side])
        return replace(block, ids=ids)

    def _require_whole(self, block: Block, examples: Table, *, is_prompt: bool) -> None:
        """Raise if a row does not fit into one record."""
        if self._task.splits_rows and not self._takes_messages:
            rows = examples[ROW][examples[PIECE] > 0]
        else:
            rows = np.flatnonzero(self._task.is_overlong(self._task.tagged_ids(block)))
        if not len(rows):
            return
        problem = f"Row {rows[0]} does not fit into the dataset's {self._task.length:,} tokens"
        if is_prompt:
            raise ValueError(f"{problem}, and a cut would take the question off. Shorten it, or leave out early turns.")
        raise ValueError(f"{problem}, and training lost no text to a cut. Shorten it, or pass truncate=True to cut it.")

    def _texts(self, raw: Texts, missing: Sequence[str]) -> Table:
        """Fill the templates, and then rewrite and normalize the result, as a build does."""
        given = {side: self._filled(raw, side) for side in self._sides if side not in missing}
        stand_ins = dict.fromkeys(missing, Ragged.of_text([_STAND_IN] * len(next(iter(given.values())))))
        block = self._rewritten(given | stand_ins)
        if missing and self._rewrites and not self._takes_messages:
            other = self._rewritten(given | dict.fromkeys(missing, next(iter(given.values()))))
            if any(block.text[side].strings() != other.text[side].strings() for side in given):
                raise ValueError(
                    f"What the rewrite makes of a row depends on its {missing[0]}. Give {missing[0]}= too."
                )
        for side in self._sides:
            block = block.with_edited(side, self._recipe.normalization.rewrite)
        return block.columns

    def _rewritten(self, sides: Mapping[str, Any]) -> Block:
        columns = Table({side: sides[side] for side in self._sides})
        block = _block_of(as_messages(columns) if self._takes_messages else columns)
        for function in self._rewrites:
            block = _kept(rewritten(block, function, self._sides, self._corpus))
        return block

    def _filled(self, raw: Texts, side: str) -> Ragged | Messages:
        if isinstance(column := raw.get(side), Messages):
            return column
        if side not in self._recipe.templates:
            return Ragged.of_text(raw[side])
        parts = self._recipe.template_parts(side)
        rows = range(len(next(iter(raw.values()))))
        return Ragged.of_text("".join(text + (raw[name][row] if name else "") for text, name in parts) for row in rows)

    def _first_pieces(self, examples: Table, raw: Texts) -> Table:
        """Keep one example for each row, where the task splits long rows."""
        if PIECE not in examples.columns:
            return examples
        examples = examples.take(examples[PIECE] == 0)
        texts = next(iter(raw.values()))
        if len(empty := np.setdiff1d(np.arange(len(texts)), examples[ROW])):
            raise ValueError(f"{texts[empty[0]]!r} has no tokens, so it makes no record. Leave it out.")
        return examples


def _block_of(text: Table) -> Block:
    rows, origin = np.arange(len(text)), Origin(0, dict.fromkeys(text.columns, "encode"))
    return Block(Split("test", len(text)), 0, (origin,), rows, rows + 1, text)


def _kept(block: Block) -> Block:
    for rejects in block.rejects:
        raise ValueError(f"A build would drop row {rejects.rows[0]} as {rejects.reason}. Leave it out.")
    return block


def _require_known(ids: Ragged, text: Ragged) -> None:
    if len(unknown := np.flatnonzero(ids.count(NO_ID))):
        row = text[unknown[:1]].strings()[0]
        raise ValueError(f"{row!r} has text that is not in the vocabulary, which has no unknown token.")


def _conversation_sides(given: Mapping[str, Any]) -> Texts:
    """Return the sides that a build reads from these lists of messages. Those that await an answer have no target."""
    shape = ConversationShape(_MESSAGES, _MESSAGES)
    others = {"tools": given.get("tools")}
    if unknown := given.keys() - {_MESSAGES, *others}:
        raise ValueError(f"With messages=, encode takes only tools=. Leave {min(unknown)}= out.")
    rows, awaiting = [], set()
    for messages in given[_MESSAGES]:
        if not isinstance(messages, list) or not messages:
            raise ValueError(f"encode takes a list of messages for each row, and got {messages!r}.")
        try:
            sides = shape.messages({_MESSAGES: messages, **others})
        except UnreadableError as error:
            raise ValueError(f"encode takes a list of messages for each row, and got one in which {error}.") from None
        awaits = not sides[1] or sides[1][-1][0] != ROLES.index(ASSISTANT) or sides[1] == _NO_ANSWER
        if awaits:
            answered = [*messages, {"role": ASSISTANT, "content": _STAND_IN}]
            sides = shape.messages({_MESSAGES: answered, **others})
        rows.append(sides)
        awaiting.add(awaits)
    if len(awaiting) > 1:
        raise ValueError("Some conversations end with an answer, and others await one. Encode them in two calls.")
    names = list(shape.sides)[: 1 if True in awaiting else 2]
    return {side: Messages.of_encoded([row[at] for row in rows], speaker_of(side)) for at, side in enumerate(names)}


def _arrays(records: Columns, schema: Schema) -> Arrays:
    """Return the records as a reader gets them. A feature without a limit is as wide as its longest row."""
    arrays = {}
    for name, column in records.items():
        if isinstance(column, Unpadded) and schema[name].is_unbounded:
            column = Unpadded(column.rows, int(column.rows.lengths.max()))
        arrays[name] = column.to_array()
    return arrays


def _checked(given: Texts) -> Texts:
    for name, texts in given.items():
        if isinstance(texts, str):
            raise ValueError("encode takes a list of strings. Put this string in a list.")
        if wrong := [text for text in texts if not isinstance(text, str | bytes)]:
            raise ValueError(f"encode takes a list of strings, and {name} holds {wrong[0]!r}.")
    if len({len(texts) for texts in given.values()}) > 1:
        counts = " and ".join(f"{len(texts):,} for {name}" for name, texts in given.items())
        raise ValueError(f"encode got {counts}. Give equally many texts for each.")
    return {name: list(texts) for name, texts in given.items()}
