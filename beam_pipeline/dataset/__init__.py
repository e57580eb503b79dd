"""Reading a dataset for training. Nothing here imports Beam, and each framework is imported only when asked for."""

import os
from functools import cached_property
from typing import Any

import numpy as np

from beam_pipeline.dataset.reading import Batches, Options, Reading
from beam_pipeline.manifest import Manifest, require_manifest, stored_tokenizers
from transforms import storage
from transforms.tokenizers.base import Tokenizer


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

    def tensorflow(self, split: str = "train", batch_size: int = 16, **options: Any) -> Any:
        """A `tf.data.Dataset`, ready for `model.fit`."""
        from beam_pipeline.dataset.for_tensorflow import as_dataset

        return as_dataset(self._reading(split, batch_size, options), self.manifest["features"])

    def state_after(self, steps: int, split: str = "train", batch_size: int = 16, **options: Any) -> dict[str, Any]:
        """The `state=` with which a reader goes on where one with these options stands after `steps` batches."""
        return self._reading(split, batch_size, options).state_after(steps)

    @cached_property
    def _tokenizers(self) -> dict[str, Tokenizer]:
        return {side: stored.load() for side, stored in stored_tokenizers(self._folder, self.manifest).items()}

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
        if entry["end"] in row:
            row = row[: row.index(entry["end"])]
        while row and row[-1] == entry["pad"]:
            row.pop()
        return tokenizer.decode(row)
