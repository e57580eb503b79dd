"""Batches and single records as PyTorch datasets."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from beam_pipeline.dataset.indexed import IndexedRecords
from beam_pipeline.dataset.split_reader import SplitReader
from transforms.core.errors import missing_extra

try:
    import torch
    from torch.utils import data
except ModuleNotFoundError:
    raise ImportError(str(missing_extra("the PyTorch readers", "torch", "torch"))) from None


def as_tensors(batch: Any) -> Any:
    if isinstance(batch, dict):
        return {name: as_tensors(value) for name, value in batch.items()}
    if isinstance(batch, tuple):
        return tuple(map(as_tensors, batch))
    return torch.from_numpy(np.asarray(batch, order="C"))


class BatchDataset(data.IterableDataset):
    """Give it to a `DataLoader` with `batch_size=None`. The batches are the same with any number of workers."""

    def __init__(self, reader: SplitReader) -> None:
        self._reader = reader

    def __iter__(self) -> Iterator[Any]:
        worker = data.get_worker_info()
        batches = self._reader.batches(worker.id, worker.num_workers) if worker else self._reader.batches()
        return map(as_tensors, batches)

    def __len__(self) -> int:
        if (steps := self._reader.steps()) is None:
            raise TypeError("A dataset that repeats for ever has no length.")
        return steps


class RecordDataset(data.Dataset):
    def __init__(self, records: IndexedRecords) -> None:
        self._records = records

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, index: int) -> Any:
        return as_tensors(self._records[index])

    def __getitems__(self, indices: list[int]) -> list[Any]:
        """Return a batch's records, all of one length. A `DataLoader` calls this, so no collator has to pad."""
        return [as_tensors(record) for record in self._records.of_one_batch(indices)]
