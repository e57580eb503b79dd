"""Applying rules to what a row says itself, and judging it once however many passes read it."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import msgspec
import numpy as np

from transforms import storage
from transforms.cleaning.normalization import TextNormalizer
from transforms.cleaning.rules.base import Rule, apply_rules
from transforms.cleaning.rules.user_filters import UserFilterRule
from transforms.core import dataset_files
from transforms.core.block import Block, Score
from transforms.core.ragged import Ragged
from transforms.core.rejects import PLACE_FIELDS, Field, Rejects
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.stored import StoredTokenizer


class _Drop(msgspec.Struct):
    """The `Rejects` of a rule, without what the block itself can give again."""

    reason: str
    side: str | None
    rows: bytes
    is_quoted: bool
    details: dict[str, str | tuple[bytes, bytes]]  # one text for all rows, or the values and lengths of their JSON

    @classmethod
    def of(cls, rejects: Rejects, sides: Collection[str]) -> "_Drop":
        details: dict[str, str | tuple[bytes, bytes]] = {}
        for name, each in rejects.fields.items():
            if name not in (*PLACE_FIELDS, *sides) and isinstance(each, str | Ragged):
                details[name] = (
                    each if isinstance(each, str) else (each.compact().values.tobytes(), _bytes(each.lengths))
                )
        is_quoted = any(side in rejects.fields for side in sides)
        return cls(rejects.reason, rejects.side, _bytes(rejects.rows), is_quoted, details)

    def __call__(self, block: Block) -> Block:
        rows = np.frombuffer(self.rows, "<i8")
        if not (mask := np.isin(block.rows, rows)).any():
            return block
        details: dict[str, Field] = {}
        for name, each in self.details.items():
            if isinstance(each, str):
                details[name] = each
            else:
                column = Ragged.from_lengths(np.frombuffer(bytearray(each[0]), np.uint8), np.frombuffer(each[1], "<i8"))
                details[name] = column[np.isin(rows, block.rows)]
        return block.drop_with(
            mask, self.reason, details | (block.quotes(mask) if self.is_quoted else {}), side=self.side
        )


def _bytes(numbers: np.ndarray) -> bytes:
    return numbers.astype("<i8").tobytes()


class _Verdicts(msgspec.Struct):
    judged: bytes  # a bit for each row of the block, dropped or not
    drops: list[_Drop]
    scores: dict[str, tuple[bytes, float | None]]


@dataclass(frozen=True)
class Judge:
    """Drops rows from a normalized block of train. Its rules do not see the templates' fixed text."""

    rules: Sequence[Sequence[Rule]]  # by corpus
    normalizer: TextNormalizer
    tokenizers: Mapping[str, Tokenizer | StoredTokenizer] = field(default_factory=dict)  # if the rules count tokens
    folder: str | None = None  # where the verdicts wait for the run's other passes

    def __call__(self, block: Block) -> Block:
        if block.split.name != "train" or not (rules := self.rules[block.corpus]):
            return block
        if any(isinstance(rule, UserFilterRule) for rule in rules):  # Saved verdicts cover only the rules' own rejects.
            block = UserFilterRule.hiding_unseen(block)
        if not len(block):
            return block
        own = self._without_fixed_text(block)
        kept = self._as_judged_before(own)
        if kept is None:
            kept = apply_rules(own, rules)
            self._save(own, kept)
        if own is block:
            return kept
        return replace(block.select(block.rows.searchsorted(kept.rows)), rejects=kept.rejects, scores=kept.scores)

    def _without_fixed_text(self, block: Block) -> Block:
        block = self.normalizer.without_fixed_text(block)
        ids = {
            side: (given.load() if isinstance(given, StoredTokenizer) else given).encode_corpus(block.text[side])
            for side, given in self.tokenizers.items()
            if self.normalizer.templates.get(side)
        }
        return replace(block, ids=block.tokenized().with_columns(**ids)) if ids else block

    def _path(self, block: Block) -> str:
        return storage.join(self.folder or "", dataset_files.verdicts(block.first_row, block.rows_read))

    def _save(self, block: Block, kept: Block) -> None:
        if not self.folder:
            return
        judged = np.zeros(block.rows_read, bool)
        judged[block.rows - block.first_row] = True
        drops = [_Drop.of(each, list(block.text.columns)) for each in kept.rejects[len(block.rejects) :]]
        scores = {name: (score.values.astype("<f4").tobytes(), score.cut) for name, score in kept.scores.items()}
        draft = storage.unique_path(self.folder)
        storage.write_private(draft, msgspec.msgpack.encode(_Verdicts(np.packbits(judged).tobytes(), drops, scores)))
        storage.move(draft, self._path(block))

    def _as_judged_before(self, block: Block) -> Block | None:
        """Drop the rows that an earlier pass dropped, or return None unless that pass has judged them all."""
        verdicts = None
        with suppress(FileNotFoundError, msgspec.DecodeError):
            verdicts = msgspec.msgpack.decode(storage.read(self._path(block)), type=_Verdicts) if self.folder else None
        if (
            not verdicts
            or not np.unpackbits(np.frombuffer(verdicts.judged, np.uint8))[block.rows - block.first_row].all()
        ):
            return None
        scores = {name: Score(np.frombuffer(values, "<f4"), cut) for name, (values, cut) in verdicts.scores.items()}
        return apply_rules(replace(block, scores=scores), verdicts.drops)
