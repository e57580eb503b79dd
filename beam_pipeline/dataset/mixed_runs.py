"""The shuffled order of shards that several runs wrote.

A run shuffles only its own rows, so a reader that took one shard at a time would give batches of one run each.
Small runs are therefore read whole and shuffled together in memory. The others are dealt to a limited number of
streams, each with one open shard. All of these are interleaved in proportion to their records.
"""

from collections.abc import Sequence

import numpy as np

from beam_pipeline.dataset.epoch import EpochOrder, RecordOrder, Selection, buffer_records
from beam_pipeline.dataset.interleaving import InterleavedOrder
from beam_pipeline.publishing.manifest import Manifest, Shard
from transforms.core.permutation import permuted
from transforms.writers.base import StoredRecords

# A saved state rests on these three, and on how this file divides the runs.
_OPEN_SHARDS = 32
_LEAST_BUFFER_RECORDS = 64
_PHASES = 1 << 10

Shards = list[Shard]


def shards_by_run(shards: Sequence[Shard]) -> list[Shards]:
    """Return the shards of each run that has records."""
    runs: dict[int | None, Shards] = {}
    for shard in shards:
        if shard.records:
            runs.setdefault(shard.run, []).append(shard)
    return list(runs.values())


def order_across_runs(
    folder: str, manifest: Manifest, shards: Sequence[Shard], *, seed: str, at_a_time: int = 0
) -> RecordOrder:
    """Return each record once, with the runs mixed.

    `at_a_time` is a corpus's part of the reader's buffer. It gets the same part of the open files.
    """
    runs = shards_by_run(shards)
    if len(runs) < 2:
        return EpochOrder(folder, manifest, shards, seed=seed, at_a_time=at_a_time)
    whole_buffer = buffer_records(manifest.features)
    at_a_time = at_a_time or whole_buffer
    open_shards = max(1, min(_OPEN_SHARDS, _OPEN_SHARDS * at_a_time // whole_buffer))
    at_a_time = _records_that_fit(at_a_time, manifest, shards)

    group_records = max(1, at_a_time // 2)
    small, large = _small_and_large(runs, group_records=group_records, least_runs=open_shards)
    if not large:
        return _ShuffledInMemory(folder, manifest, small, seed=seed, at_a_time=group_records)
    streams: list[RecordOrder] = []
    sizes = []
    if small:
        streams.append(_ShuffledInMemory(folder, manifest, small, seed=seed, at_a_time=group_records))
        sizes.append(_records_in(small))
    buffer_left = at_a_time - min(_records_in(small), group_records)
    large_records = sum(map(_records_in, large))
    for number, own in enumerate(_dealt(large, open_shards)):
        own_buffer = max(_LEAST_BUFFER_RECORDS, buffer_left * _records_in(own) // large_records)
        streams.append(EpochOrder(folder, manifest, own, seed=f"{seed}/stream {number}", at_a_time=own_buffer))
        sizes.append(_records_in(own))

    # With its size as its weight and a phase between 0 and 1, each stream has given all its records at time 1.
    draws = permuted(np.arange(len(streams)), _PHASES, seed=f"{seed}/phases")
    return InterleavedOrder(
        manifest,
        streams,
        weights=np.array(sizes, float),
        phases=(draws + 0.5) / _PHASES,
        positions=range(sum(sizes)),
        at_a_time=at_a_time,
    )


def _records_in(shards: Sequence[Shard]) -> int:
    return sum(shard.records for shard in shards)


def _records_that_fit(at_a_time: int, manifest: Manifest, shards: Sequence[Shard]) -> int:
    """Correct a buffer's size for whole documents, which are mostly far shorter than a schema has to assume."""
    features = manifest.features.values()
    if not any(feature.is_unbounded for feature in features):
        return at_a_time
    buffer_bytes = at_a_time * sum(feature.estimated_bytes for feature in features)
    return max(1, buffer_bytes * _records_in(shards) // sum(shard.total_bytes for shard in shards))


def _small_and_large(runs: Sequence[Shards], *, group_records: int, least_runs: int) -> tuple[Shards, list[Shards]]:
    """Return the shards of the runs that are read whole, and the other runs, smallest first.

    A run is read whole if it fits into one group with all smaller ones, or if `least_runs` of its size do.
    """
    small: Shards = []
    large, records_so_far = [], 0
    for run in sorted(runs, key=_records_in):
        records_so_far += _records_in(run)
        if min(records_so_far, _records_in(run) * least_runs) <= group_records:
            small += run
        else:
            large.append(run)
    return small, large


def _dealt(runs: Sequence[Shards], count: int) -> list[Shards]:
    """Deal the runs to at most `count` streams of like size. A run that is larger than the rest stays alone."""
    streams: list[Shards] = [[] for _ in range(min(count, len(runs)))]
    sizes = [0] * len(streams)
    for run in reversed(runs):
        shortest = sizes.index(min(sizes))
        streams[shortest] += run
        sizes[shortest] += _records_in(run)
    return streams


class _ShuffledInMemory(RecordOrder):
    """Small shards in seeded groups of about `at_a_time` records. A group is read whole, one file at a time."""

    def __init__(self, folder: str, manifest: Manifest, shards: Sequence[Shard], *, seed: str, at_a_time: int) -> None:
        self._folder, self._manifest, self._seed = folder, manifest, seed
        self._schema, self._format = manifest.features, manifest.output_format()

        # The groups are equally large, because a short last one would hold few runs.
        records, passed = _records_in(shards), 0
        self._groups: list[Shards] = [[] for _ in range(-(-records // at_a_time))]
        for number in permuted(np.arange(len(shards)), len(shards), seed=f"{seed}/small shards").tolist():
            self._groups[passed * len(self._groups) // records].append(shards[number])
            passed += shards[number].records
        self._borders = np.cumsum([0, *map(_records_in, self._groups)])

        self._group_number = -1
        self._buffer: StoredRecords | None = None
        self._rows = np.empty(0, np.int64)

    def _load(self, position: int) -> Selection:
        number = int(self._borders.searchsorted(position, "right")) - 1
        if self._buffer is None or number != self._group_number:
            self._buffer = None  # Two groups are never in memory together.
            count = _records_in(self._groups[number])
            stored = EpochOrder(self._folder, self._manifest, self._groups[number], seed=None)
            self._buffer = self._format.gather(stored.select(0, count), self._schema)
            self._rows = permuted(np.arange(count), count, seed=f"{self._seed}/group {number}")
            self._group_number = number
        return self._buffer, self._rows[position - int(self._borders[number]) :]
