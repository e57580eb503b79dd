"""x"""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from transforms.core.block import Block
from transforms.core.table import Table
from transforms.readers.plan import ReadTask
from transforms.writers.staging import StagedFile


class CorpusWideCheck(ABC):
    @abstractmethod
    def entries(self, task: ReadTask) -> Iterator[Table]:
        """Tables whose key is a hash."""

    @abstractmethod
    def compare(self, entries: Table, group: int) -> tuple[Table, bytes]:
        """Notes, and bytes for the state file, given sorted entries that hold every entry of each key in them."""

    @abstractmethod
    def apply(self, block: Block, notes: Table | None, places: np.ndarray) -> Block: ...

    def is_read(self, task: ReadTask) -> bool:
        """Whether the task's rows go on, or are only compared with."""
        return True

    def groups(self, most: int) -> int:
        """Into how many ranges the hashes are cut."""
        return most

    def state_file(self, group: int) -> StagedFile | None:
        return None
