"""Masking tokens as records are read. A record's masks depend on the seed, the epoch and its place in the epoch."""

from dataclasses import dataclass, replace

import numpy as np

from beam_pipeline.dataset.epoch import RecordOrder, Selection
from beam_pipeline.dataset.schedule import Span
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.publishing.tokenizers import load_tokenizers
from transforms.core.features import Arrays
from transforms.core.permutation import permuted
from transforms.kernels.masking import CONTINUES_WORD, NEVER_CHOSEN, STARTS_WORD, mask_rows
from transforms.tasks.layouts.view import MaskedTokens, View
from transforms.tokenizers.base import Tokenizer

_SEED = "mask_seed"
_SEEDS = 1 << 62
_MASK_TOKENS = ("[MASK]", "<mask>")
_CONTINUATION_MARK = "##"  # WordPiece marks the later pieces of a word.
_START_MARKS = ("▁", "Ġ")  # SentencePiece and byte-level BPE mark the first.
_LEAST_MARKED = 0.01  # Any vocabulary may have a few tokens that start with these by chance.


@dataclass(frozen=True, eq=False)
class Masking:
    rate: float
    mask_id: int
    roles: np.ndarray  # of each id
    most_chosen: int  # in any record
    seed: str

    @classmethod
    def of(cls, folder: str, manifest: Manifest, *, rate: float, whole_words: bool, seed: int) -> "Masking":
        tokenizer = load_tokenizers(folder, manifest)["source"]
        mask_ids = [found for found in map(tokenizer.token_to_id, _MASK_TOKENS) if found is not None]
        if not mask_ids:
            raise ValueError(f"{tokenizer.name} has no [MASK] token. Add one, and build again.")
        roles = _roles_in_words(tokenizer) if whole_words else np.full(len(tokenizer), STARTS_WORD, np.uint8)
        roles[_frame_ids(manifest)] = NEVER_CHOSEN
        return cls(rate, mask_ids[0], roles, round(manifest.sequence_length * rate) + 1, str(seed))

    def for_pass(self, number: int) -> "Masking":
        """Return the masking for a later pass over the same epochs, which draws other tokens."""
        return replace(self, seed=f"{self.seed}/pass {number}") if number else self

    def seeded(self, order: RecordOrder, epoch: int) -> RecordOrder:
        """Return the same order, with a seed in each record that is read."""
        return _SeededOrder(order, f"masks/{self.seed}/{epoch}")

    def batch(self, records: Arrays, view: View, *, trim: bool) -> object:
        """Return the batch for masked language modelling. Records without seeds only show a batch's form."""
        records = dict(records)
        seeds = records.pop(_SEED, np.zeros(len(records["input_ids"]), np.int64))
        if trim:
            records = view.trimmed(records)
        ids = records["input_ids"].astype(np.int64, order="C")
        chosen = mask_rows(ids, view.lengths(records, "source"), seeds, self.roles, self.rate, self.mask_id)
        return view.masked_batch(records, MaskedTokens(ids, chosen, self.most_chosen))


class _SeededOrder(RecordOrder):
    def __init__(self, order: RecordOrder, seed: str) -> None:
        self._order, self._seed = order, seed

    def _load(self, position: int) -> Selection:
        return self._order._load(position)

    def read(self, spans: list[Span]) -> Arrays:
        positions = np.concatenate([np.arange(*span) for span in spans])
        return self._order.read(spans) | {_SEED: permuted(positions, _SEEDS, seed=self._seed)}


def _frame_ids(manifest: Manifest) -> list[int]:
    """Return the ids that the build put around the text."""
    entry, template = manifest.tokenizers["source"], manifest.segmented_template
    ids = [entry.pad, entry.start, entry.end, entry.tag]
    if template:
        ids += [*template.before, *template.between, *template.after]
    ids += [tag for corpus in manifest.corpora.values() for tag in corpus.tags.values()]
    return [each for each in ids if each is not None and each >= 0]


def _roles_in_words(tokenizer: Tokenizer) -> np.ndarray:
    """Return for each id whether it starts a word or goes on with one, by the mark that the vocabulary uses most."""
    tokens = [tokenizer.id_to_token(number) or "" for number in range(len(tokenizer))]
    marked = {mark: np.array([t.startswith(mark) for t in tokens]) for mark in (_CONTINUATION_MARK, *_START_MARKS)}
    mark = max(marked, key=lambda mark: marked[mark].sum())
    if marked[mark].mean() < _LEAST_MARKED:
        raise ValueError(f"The tokens of {tokenizer.name} do not show where words start. Leave out whole_words.")
    continues = marked[mark] if mark == _CONTINUATION_MARK else ~marked[mark]
    if (unknown := tokenizer.special_id("unknown")) is not None:
        continues[unknown] = False
    return np.where(continues, CONTINUES_WORD, STARTS_WORD).astype(np.uint8)
