"""What an output format must say: how to write a shard, and how to read it back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from transforms.core.errors import InputError
from transforms.core.features import Arrays, Columns, Schema, joined, record_count
from transforms.core.ragged import Ragged

CHECKED_AT_A_TIME = 4096
SERIALIZED = "serialized records"  # A chunk with this one feature holds what `OutputFormat.serialized` gave.
_PARSED_VALUES = 1 << 23  # A ragged feature is parsed to its full length, however short its rows are.


class DamagedShardError(OSError):
    """A shard is not as the manifest says."""


def damaged(path: str, how: str) -> DamagedShardError:
    return DamagedShardError(
        f"{path} is damaged: {how}. Restore it from a copy, or rebuild the dataset with --overwrite."
    )


@dataclass(frozen=True)
class ShardFile:
    """A stored shard, with what the manifest says of it."""

    path: str
    records: int
    size: int
    companions: tuple[str, ...] = ()  # the paths of its further files, such as an index


class Sink(Protocol):
    """A shard's file while it is written."""

    def write(self, data: bytes | memoryview, /) -> object: ...

    def companion(self, extension: str, /) -> "Sink":
        """Start a further file of the same shard, whose name differs in its extension."""


class _ByteCounter:
    def __init__(self) -> None:
        self.size = 0

    def write(self, data: bytes | memoryview) -> None:
        self.size += len(data)

    def companion(self, extension: str) -> "_ByteCounter":
        return self


class ShardWriter(Protocol):
    """Writes one shard. Its bytes must depend on the records alone."""

    def write(self, records: Columns) -> None:
        """Add a chunk of records. A shard's last chunk may have no features, and then has no records."""

    def close(self) -> None: ...


class StoredRecords(Protocol):
    """Consecutive records of a shard, in memory but perhaps not parsed yet."""

    def __len__(self) -> int: ...

    def parse(self, rows: np.ndarray | slice, schema: Schema) -> Arrays: ...


@dataclass(frozen=True, eq=False)
class _ParsedRecords:
    arrays: Arrays

    def __len__(self) -> int:
        return record_count(self.arrays)

    def parse(self, rows: np.ndarray | slice, schema: Schema) -> Arrays:
        return {name: self.arrays[name][rows] for name in schema}


class OutputFormat(ABC):
    """An instance belongs to one reader or one writer, so it may keep buffers."""

    name: ClassVar[str]
    compressions: ClassVar[tuple[str, ...]] = ("none",)
    allows_empty_shards: ClassVar[bool] = True  # If not, a shard that gets no record is left out of the dataset.
    has_own_layout: ClassVar[bool] = False  # If so, it holds only the tasks that have a layout of its name.

    def __init__(self, compression: str = "none") -> None:
        if compression not in self.compressions:
            raise InputError(f"{self.name} shards cannot have --compression={compression}. Leave it out.")
        self.compression = compression

    @property
    def extension(self) -> str:
        return f".{self.name}"

    def extension_for(self, schema: Schema) -> str:
        """Return the extension of the first file of a shard with these features."""
        return self.extension

    @abstractmethod
    def open_writer(self, sink: Sink, schema: Schema) -> ShardWriter: ...

    def size_of(self, records: Columns, schema: Schema) -> int:
        """Return how many bytes a shard of these records takes."""
        counter = _ByteCounter()
        writer = self.open_writer(counter, schema)
        writer.write(records)
        writer.close()
        return counter.size

    @abstractmethod
    def read(self, shard: ShardFile, *, at_a_time: int) -> Iterator[StoredRecords]:
        """Yield `at_a_time` records and at last the rest, or raise `damaged`. Each may overwrite the one before."""

    def check(self, shard: ShardFile, schema: Schema) -> None:
        """Raise `damaged` unless the shard holds its number of records, with these features."""
        longest = max((feature.size for feature in schema.values()), default=1)
        at_a_time = min(CHECKED_AT_A_TIME, _PARSED_VALUES // max(longest, 1))
        for records in self.read(shard, at_a_time=at_a_time):
            records.parse(slice(None), schema)

    def gather(self, parts: Iterable[tuple[StoredRecords, np.ndarray]], schema: Schema) -> StoredRecords:
        """Copy these rows of each buffer together, as a mix of corpora needs. A result may overwrite the last one.

        Each part must be copied before the next is asked for, which may overwrite it.
        """
        parsed = [records.parse(rows, schema) for records, rows in parts]
        return _ParsedRecords(joined(parsed))

    def serialized(self, records: StoredRecords) -> Ragged | None:
        """Return each record's bytes, if the writer takes them as `SERIALIZED`. `compact` then parses nothing."""
        return None

    def open_indexed(self, shard: ShardFile, schema: Schema) -> Callable[[int], Arrays]:
        """Return a function that reads one record by its number, as a batch of one. Threads may call both."""
        raise ValueError(f"{self.name} shards can only be read in order. Use one of the iterators.")

    def check_indexable(self) -> None:
        """Raise if this compression rules `open_indexed` out."""
        if self.compression != "none":
            raise ValueError(
                f"{self.compression.upper()} shards can only be read in order. "
                "Build without --compression, or use an iterator."
            )

    def tfds_incompatibility(self) -> str | None:
        """Return why TensorFlow Datasets cannot open such shards, or None if it can."""
        return f"it reads no {self.name} shards"
