"""A pass that compares rows across the whole corpus by a hash, before the rows are read for good."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from transforms.core.block import Block
from transforms.core.table import Table
from transforms.readers.plan import ReadTask
from transforms.writers.staging import StagedFile


class CorpusWideCheck(ABC):
    """Rows are hashed, rows with equal hashes are compared, and the resulting annotations go back to their rows."""

    @abstractmethod
    def group_count(self, most: int) -> int:
        """Return into how many ranges the hashes are cut. The runner would like at most `most`."""

    @abstractmethod
    def entries(self, task: ReadTask) -> Iterator[Table]:
        """Read the task's rows, and yield tables whose key is a hash."""

    @abstractmethod
    def compare(self, entries: Table, group: int) -> tuple[Table, bytes]:
        """Return annotations, and bytes for the state file. `entries` are sorted, and hold all entries of each key."""

    @abstractmethod
    def apply(self, block: Block, annotations: Table | None, indices: np.ndarray) -> Block:
        """Change or drop rows. `indices` has the index of each row's annotation, or -1."""

    def state_file(self, group: int) -> StagedFile | None:
        """Open the file in which a group keeps its hashes for later runs, if it does."""
        return None


def starts_new_hash(keys: np.ndarray, checks: np.ndarray) -> np.ndarray:
    """Return which of some sorted entries are the first with their hash, of which `keys` and `checks` are halves."""
    return np.append(True, (np.diff(keys) != 0) | (np.diff(checks) != 0))
