"""Reading rows back out of a dataset's records, and giving new rows the same form.

A record may have lost some of its row: to a cut, to an unknown token or to the tokenizer's normalization. A new row
loses the same on its way through a record, so the two can be compared.
"""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from transforms.cleaning.exchanges import Exchanges, RowText
from transforms.core.block import Block
from transforms.core.features import Arrays, Schema, record_count
from transforms.core.ragged import Ragged
from transforms.core.row_type import Kind
from transforms.shuffle.order import ROW
from transforms.tasks.base import Task
from transforms.tasks.layouts.layout import IGNORED_LABEL
from transforms.tasks.layouts.view import View
from transforms.tasks.packers import Packer, RunningText
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.stored import StoredTokenizer
from transforms.writers.base import OutputFormat, ShardFile

_VALUES_AT_A_TIME = 1 << 19
_EMBEDDING = "embedding"


class RowDecoder:
    """Turns rows of ids into text, without the ids in `skipped`. It asks the tokenizer once for each token."""

    def __init__(self, tokenizer: Tokenizer, skipped: set[int], unknown: int | None) -> None:
        self._tokenizer, self._unknown = tokenizer, -1 if unknown is None else unknown
        self._texts: dict[int, str] = dict.fromkeys(skipped, " ")
        self._skipped = skipped
        self._before = tokenizer.encode(Ragged.of_text(["a"])).tolist()[0]  # A first token loses its space.
        self._cut = len(tokenizer.decode(self._before))

    def decode(self, ids: Ragged) -> Ragged:
        ids = ids.cut(np.where(2 * ids.count(self._unknown) > ids.lengths, 0, ids.lengths)).compact()
        is_used = np.bincount(ids.values) > 0
        texts = [self._text(token) for token in np.flatnonzero(is_used).tolist()]
        places = (np.cumsum(is_used) - 1)[ids.values]
        joined = Ragged.of_text(texts)[places].wrap()
        borders = np.append(0, joined.stops)
        rows = Ragged(joined.values, borders[ids.starts], borders[ids.stops])
        # A token that is a part of a character has no text by itself.
        is_part = np.array(["\ufffd" in text for text in texts], np.uint8)
        slow = np.flatnonzero(replace(ids, values=is_part[places]).count(1))
        kept = ([token for token in row if token not in self._skipped] for row in ids[slow].tolist())
        order = np.arange(len(rows))
        order[slow] = len(rows) + np.arange(len(slow))
        return Ragged.concatenate([rows, Ragged.of_text(map(self._tokenizer.decode, kept))])[order]

    def _text(self, token: int) -> str:
        if token not in self._texts:
            self._texts[token] = self._tokenizer.decode([*self._before, token])[self._cut :]
        return self._texts[token]

    def spelled(self, text: str) -> str:
        return self.decode(self._tokenizer.encode(Ragged.of_text([text]))).strings()[0]


@dataclass(frozen=True, kw_only=True)
class StoredRows:
    task: Task
    view: View | None  # None where the shards hold text
    schema: Schema
    output_format: OutputFormat
    tokenizers: Mapping[str, StoredTokenizer]
    text: RowText

    @property
    def has_running_text(self) -> bool:
        """Return whether records begin and end in the middle of rows."""
        return self.task.fields.has(Kind.LINE) or isinstance(self.task.packer, RunningText)

    def read(self, shard: ShardFile) -> Iterator[Exchanges]:
        """Yield the examples of a shard, some at a time."""
        for records in copy.deepcopy(self.output_format).read(shard, at_a_time=self._at_a_time):
            yield self.examples_in(records.parse(slice(None), self.schema))

    def examples_in(self, records: Arrays) -> Exchanges:
        return self._examples(records, self.view)

    def of_documents(self, ids: Ragged) -> Exchanges:
        return self._decoded(Exchanges.of_sides([ids]))

    def of_block(self, block: Block) -> Iterator[tuple[np.ndarray, Exchanges]]:
        """Yield the examples that a tokenized block's rows would be, with the number of each one's row."""
        block = self.task.drop_unusable(block)
        if not len(block):
            return
        if self.has_running_text:
            (side,) = self.text.sides
            yield block.rows, self.of_documents(block.tokenized()[side])
            return
        task, view = copy.copy(self.task), self.view and replace(self.view, layout=self.view.layout.unpacked())
        task.layout, task.packer = task.layout.unpacked(), Packer(task.length)
        examples = task.examples(block)
        rows = examples.columns.get(ROW, block.rows)
        for first in range(0, len(examples), self._at_a_time):
            part = slice(first, first + self._at_a_time)
            features = task.lay_out(examples.take(part), seed=None).items()
            arrays = {name: each.to_array() if view else each.rows.strings() for name, each in features}  # type: ignore
            yield rows[part], self._examples(arrays, view)  # type: ignore[arg-type]

    @property
    def _at_a_time(self) -> int:
        return min(1 << 13, max(1, _VALUES_AT_A_TIME // max(feature.size for feature in self.schema.values())))

    def _examples(self, records: Arrays, view: View | None) -> Exchanges:
        if view is None:
            lines = [Ragged.of_text(records[side]) for side in self.text.sides]
            return self.text.without_fixed_text(Exchanges.of_sides(lines))
        if _EMBEDDING in records:
            vectors = np.array(records[_EMBEDDING], np.float32)
            lengths = np.full(len(vectors), vectors[0].nbytes)
            return Exchanges.of_sides([Ragged.from_lengths(vectors.view(np.uint8).ravel(), lengths)])
        segments = {side: view.segments(records, side).astype(np.int64) for side in view.sides}
        counts = np.max([each.max(axis=1, initial=1) for each in segments.values()], axis=0)
        firsts = (np.cumsum(counts) - counts).reshape(record_count(records), 1)
        sides = []
        for side, features in view.sides.items():
            is_filled = segments[side] > 0
            lengths = np.bincount((firsts + segments[side] - 1)[is_filled], minlength=counts.sum())
            ids = records[features.inputs or features.ids][is_filled].astype(np.int32)
            sides.append(Ragged.from_lengths(ids, lengths))
        end = view.special_ids[side].end
        if view.layout.loss_feature:
            return self._decoded(_by_loss(sides[0], records[view.layout.loss_feature][is_filled] != IGNORED_LABEL))
        if isinstance(self.task.packer, RunningText):
            sides = [_documents(sides[0], end)]
        elif len(sides) < len(self.text.sides):
            sides = _parted(sides[0], end)
        return self._decoded(Exchanges.of_sides(sides))

    def _decoded(self, ids: Exchanges) -> Exchanges:
        first, last = (self._decoders[self.text.sides[place]] for place in (0, -1))
        rows = replace(ids, prompts=first.decode(ids.prompts), answers=last.decode(ids.answers))
        return self.text.without_fixed_text(rows, lambda side, text: self._decoders[side].spelled(text))

    @cached_property
    def _decoders(self) -> dict[str, RowDecoder]:
        decoders = {}
        for side, special in self.task.special_ids.items():
            tokenizer, tags = self.tokenizers[side].load(), self.task.tags
            skipped = [*vars(special).values(), *tokenizer.special_tokens().values()]
            skipped += [each.get(side) for each in (tags.by_side, *tags.by_corpus)]
            decoders[side] = RowDecoder(tokenizer, {token for token in skipped if token is not None}, special.unknown)
        return decoders


def _documents(ids: Ragged, end: int | None) -> Ragged:
    """Join consecutive records of running text, and cut them behind each end token."""
    borders = np.concatenate([[0], np.flatnonzero(ids.values == end) + 1, [len(ids.values)]])
    return Ragged(ids.values, borders[:-1], borders[1:])


def _parted(ids: Ragged, end: int | None) -> list[Ragged]:
    """Return the two sides that share each example, with the end token between them."""
    ends = np.append(np.flatnonzero(ids.values == end), len(ids.values))
    borders = np.minimum(ends[ends.searchsorted(ids.starts + 1).clip(max=len(ends) - 1)], ids.stops)
    return [replace(ids, stops=borders), replace(ids, starts=borders)]


def _by_loss(ids: Ragged, has_loss: np.ndarray) -> Exchanges:
    """Cut conversations into exchanges. An answer is a stretch of ids that have a loss."""
    has_loss[ids.starts] = False
    edges = np.flatnonzero(np.diff(has_loss, prepend=False, append=False))
    starts, stops = edges[::2].copy(), edges[1::2].copy()
    owners = ids.stops.searchsorted(starts, "right")
    prompt_starts = np.maximum(np.append(0, stops[:-1]), ids.starts[owners])
    counts = np.bincount(owners, minlength=len(ids))
    return Exchanges(Ragged(ids.values, prompt_starts, starts), Ragged(ids.values, starts, stops), counts[counts > 0])
