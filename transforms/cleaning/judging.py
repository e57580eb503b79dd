"""Applying rules to what a row says itself, and judging it once however many passes read it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import msgspec
import numpy as np

from transforms import storage
from transforms.cleaning.normalization import TextNormalizer
from transforms.cleaning.rules.base import Rule, apply_rules
from transforms.core import dataset_files
from transforms.core.block import Block
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.stored import StoredTokenizer


class _Drop(msgspec.Struct):
    reason: str
    side: str | None
    rows: bytes
    is_quoted: bool


class _Verdicts(msgspec.Struct):
    judged: bytes  # a bit for each row of the block, dropped or not
    drops: list[_Drop]


@dataclass(frozen=True)
class Judge:
    """Drops rows from a normalized block of train. Its rules do not see the templates' fixed text."""

    rules: Sequence[Rule]
    normalizer: TextNormalizer
    tokenizers: Mapping[str, Tokenizer | StoredTokenizer] = field(default_factory=dict)  # if the rules count tokens
    folder: str | None = None  # where the verdicts wait for the run's other passes

    def __call__(self, block: Block) -> Block:
        if not self.rules or block.split.name != "train" or not len(block):
            return block
        own = self._without_fixed_text(block)
        kept = self._as_judged_before(own)
        if kept is None:
            kept = apply_rules(own, self.rules)
            self._save(own, kept)
        return kept if own is block else replace(block.select(block.rows.searchsorted(kept.rows)), rejects=kept.rejects)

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
        drops = [
            _Drop(each.reason, each.side, each.rows.astype("<i8").tobytes(), self.normalizer.sides[0] in each.fields)
            for each in kept.rejects[len(block.rejects) :]
        ]
        draft = storage.unique_path(self.folder)
        storage.write_private(draft, msgspec.msgpack.encode(_Verdicts(np.packbits(judged).tobytes(), drops)))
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
        for drop in verdicts.drops:
            if (mask := np.isin(block.rows, np.frombuffer(drop.rows, "<i8"))).any():
                block = block.drop_with(mask, drop.reason, block.quotes(mask) if drop.is_quoted else {}, side=drop.side)
        return block
