"""Reading a dataset for training. Nothing here imports Beam, and each framework is imported only when asked for."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from beam_pipeline.dataset.indexed import IndexedRecords
from beam_pipeline.dataset.reading import Batches, Options, Reading
from beam_pipeline.publishing.manifest import Manifest, load_tokenizers, require_manifest
from transforms import storage
from transforms.cleaning.normalization import Normalization
from transforms.core.features import Padded
from transforms.core.ragged import Ragged
from transforms.tokenizers.base import NO_ID, Tokenizer


def open_dataset(folder: str | os.PathLike[str]) -> "Dataset":
    """Open the dataset in a build's `--output`."""
    return Dataset(folder)


class Dataset:
    """The readers all take the same options, which docs/python.md lists, and give the same batches."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = storage.absolute(os.fspath(folder))
        self.manifest: Manifest = require_manifest(self._folder)

    def _reading(self, split: str, batch_size: int, options: dict[str, Any]) -> Reading:
        return Reading(self._folder, self.manifest, split, Options(batch_size=batch_size, **options))

    def numpy(self, split: str = "train", batch_size: int = 16, **options: Any) -> Batches:
        """An iterator of batches of NumPy arrays."""
        return Batches(self._reading(split, batch_size, options))

    def tensorflow(self, split: str = "train", batch_size: int = 16, *, mask_rate: float = 0, **options: Any) -> Any:
        """A `tf.data.Dataset`, ready for `model.fit`. For bert, `mask_rate` masks that share of the tokens."""
        from beam_pipeline.dataset.for_tensorflow import as_dataset

        batches = as_dataset(self._reading(split, batch_size, options), self.manifest["features"])
        if not mask_rate:
            return batches
        if self.manifest["task"] != "bert" or options.get("stacked"):
            raise ValueError("mask_rate is for the task bert, without stacked=True.")
        from beam_pipeline.dataset.masking import masked

        return masked(batches, self.manifest, self._tokenizers["source"], rate=mask_rate)

    def torch(self, split: str = "train", batch_size: int = 16, **options: Any) -> Any:
        """An iterable PyTorch dataset of batches."""
        from beam_pipeline.dataset.for_torch import BatchDataset

        return BatchDataset(self._reading(split, batch_size, options))

    def records(self, split: str = "train") -> IndexedRecords:
        """It has a length, and gives any record by its number, in NumPy arrays: a source for Grain."""
        shape, files = self._reading(split, 1, {}).shape, self.manifest["splits"][split]["files"]
        return IndexedRecords(self._folder, files, self.manifest["features"], shape)

    def torch_records(self, split: str = "train") -> Any:
        """`records` as a map-style PyTorch dataset."""
        from beam_pipeline.dataset.for_torch import RecordDataset

        return RecordDataset(self.records(split))

    def encode(self, texts: Sequence[str], *, tensors: bool = True) -> Any:
        """For lm: `(x, y)` for these samples, padded to the longest, as PyTorch tensors or else NumPy arrays."""
        if self.manifest["task"] != "lm" or isinstance(texts, str):
            raise ValueError("encode is for the task lm, and takes a list of strings.")
        settings = self.manifest["settings"]
        text = Normalization(form=settings["normalize"], fold_spaces=settings["fold_spaces"]).rewrite(
            Ragged.of_text(texts)
        )
        entry, ids = self.manifest["tokenizers"]["text"], self._tokenizers["text"].encode(text)
        if len(strange := np.flatnonzero(ids.count(NO_ID))):
            raise ValueError(
                f"{texts[strange[0]]!r} has text that is not in the vocabulary, which has no unknown token."
            )
        start = entry["start"] if self.manifest["settings"]["layout"] == "seqio" else None
        sequences = ids.wrap(start=start, end=entry["end"])
        width = sequences.lengths.max(initial=1)
        rows = np.array(Padded(sequences, width, entry["pad"]).tolist(), np.int64).reshape(-1, width)
        if not tensors:
            return rows[:, :-1], rows[:, 1:]
        from beam_pipeline.dataset.for_torch import as_tensors

        return as_tensors((rows[:, :-1].copy(), rows[:, 1:].copy()))

    def state_after(self, steps: int, split: str = "train", batch_size: int = 16, **options: Any) -> dict[str, Any]:
        """The `state=` with which a reader goes on where one with these options stands after `steps` batches."""
        return self._reading(split, batch_size, options).state_after(steps)

    @cached_property
    def _tokenizers(self) -> dict[str, Tokenizer]:
        return load_tokenizers(self._folder, self.manifest)

    def _side(self, side: str | None) -> str:
        sides = list(self.manifest["tokenizers"])
        if side not in (None, *sides) and (len(sides) > 1 or side not in ("source", "target")):
            raise ValueError(f"side is {side!r}. This dataset has {' and '.join(map(repr, sides))}.")
        return side if side and side in sides else sides[-1]

    def decode(self, ids: Any, side: str | None = None) -> Any:
        """Ids back to text: a string for one row, and a list of strings for a batch.

        Padding and start tokens are left out, and the text ends at the first end token.
        `side` is the target unless told.
        """
        ids = ids.cpu() if hasattr(ids, "detach") else ids
        if len(ids) and np.ndim(ids[0]):
            return [self.decode(row, side) for row in ids]
        side = self._side(side)
        entry, tokenizer = self.manifest["tokenizers"][side], self._tokenizers[side]
        row = np.asarray(ids, np.int64).tolist()
        if strange := [token for token in row if not 0 <= token < len(tokenizer)]:
            raise ValueError(f"Id {strange[0]} is not in the {side} vocabulary of {len(tokenizer):,}. Is side= right?")
        row = row[1:] if row[:1] == [entry["start"]] else row
        if self.manifest["task"] == "bert":  # the end token also parts the two sentences
            row = [token for token in row if token != entry["end"]]
        if entry["end"] in row:
            row = row[: row.index(entry["end"])]
        while row and row[-1] == entry["pad"]:
            row.pop()
        return tokenizer.decode(row)
