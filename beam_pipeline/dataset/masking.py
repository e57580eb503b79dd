"""`mask_rate`: BERT's objective, in which a model predicts the tokens that its input hides."""

from typing import Any

import numpy as np

from beam_pipeline.dataset.variation import Step
from beam_pipeline.dataset.views import require_option
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.publishing.tokenizers import load_tokenizers
from transforms.core.features import Arrays
from transforms.kernels.masking import CONTINUES_WORD, NEVER_CHOSEN, STARTS_WORD, mask_rows
from transforms.tasks.layouts.view import MaskedTokens, View
from transforms.tokenizers.base import Tokenizer

_MASK_TOKENS = ("[MASK]", "<mask>")
_CONTINUATION_MARK = "##"  # WordPiece marks the later pieces of a word.
_START_MARKS = ("▁", "Ġ")  # SentencePiece and byte-level BPE mark the first.
_LEAST_MARKED = 0.01  # Any vocabulary may have a few tokens that start with these by chance.


class Masking(Step):
    name = "masks"

    def __init__(self, folder: str, manifest: Manifest, view: View, rate: float, *, whole_words: bool) -> None:
        require_option(manifest, "mask_rate")
        tokenizer = load_tokenizers(folder, manifest)["source"]
        mask_ids = [found for found in map(tokenizer.token_to_id, _MASK_TOKENS) if found is not None]
        if not mask_ids:
            raise ValueError(f"{tokenizer.name} has no [MASK] token. Add one, and build again.")
        self._view, self._rate, self._mask_id = view, rate, mask_ids[0]
        self._roles = _roles_in_words(tokenizer) if whole_words else np.full(len(tokenizer), STARTS_WORD, np.uint8)
        self._roles[_frame_ids(manifest)] = NEVER_CHOSEN
        self._most_chosen = round(manifest.sequence_length * rate) + 1

    def apply(self, records: Arrays, seeds: np.ndarray) -> Any:
        ids, lengths = records["input_ids"].astype(np.int64, order="C"), self._view.lengths(records, "source")
        chosen = mask_rows(ids, lengths, seeds, self._roles, self._rate, self._mask_id)
        return self._view.masked_batch(records, MaskedTokens(ids, chosen, self._most_chosen))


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
