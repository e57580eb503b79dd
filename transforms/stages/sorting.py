"""Sorting more rows than fit in memory. They wait in the spill, and only references to them pass through the runner."""

import atexit
import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass

import apache_beam as beam
import numpy as np
from apache_beam.options.pipeline_options import GoogleCloudOptions

from transforms import storage
from transforms.core.block import Split
from transforms.core.hashing import KEY_SPACE
from transforms.core.table import Table
from transforms.shuffle.spill import SpillArea, Spiller, SpillRef, in_key_order
from transforms.stages.base import ForEach, SizedCoder, Stage, composite

_KeyedRef = tuple[tuple[str, int, int, int], bytes]  # A `SortedGroup`'s first four fields, and one of its references.


@dataclass(frozen=True, eq=False)
class Unsorted:
    """Rows with a `KEY`, which are sorted together with all others of the same `name`.

    Group `n` gets the keys from `borders[n]` up to `borders[n + 1]`. A group comes only if a row reaches it, or if an
    element without `rows` has asked for it.
    """

    name: str
    borders: np.ndarray
    rows: Table | None = None

    @property
    def nbytes(self) -> int:
        return 0 if self.rows is None else self.rows.nbytes


@dataclass(frozen=True)
class SortedGroup:
    """The rows of one name whose keys lie from `low` up to `high`."""

    name: str
    number: int
    low: int
    high: int
    refs: list[bytes]
    temp_folder: str  # where a group that is too large for memory is divided again

    @property
    def nbytes(self) -> int:
        return sum(map(len, self.refs))

    def tables(self, *, keep_files: bool = False) -> Iterator[Table]:
        """Yield the rows in the order of their keys. Those with equal keys come in one table."""
        refs = [ref._replace(single_use=False) if keep_files else ref for ref in map(SpillRef.from_bytes, self.refs)]
        return in_key_order(refs, self.low, self.high, self.temp_folder)

    def delete_files(self) -> None:
        """Delete the files that `keep_files` has kept."""
        storage.delete(list({ref.path for ref in map(SpillRef.from_bytes, self.refs) if ref.single_use}))


beam.coders.registry.register_coder(Unsorted, SizedCoder)
beam.coders.registry.register_coder(SortedGroup, SizedCoder)


@composite
def SortByKey(
    rows: beam.PCollection[Unsorted], spill: SpillArea, *, shrinks: bool = False, folder: str | None = None
) -> beam.PCollection[SortedGroup]:
    """Sort the rows through files in `folder`, or else in that of `spill`.

    With `shrinks`, a group's files go as soon as it is read, where the runner allows that. It takes more files.
    """
    folder = folder or spill.folder
    single_use = shrinks and storage.is_local(folder) and not spill.may_retry
    rows.element_type = Unsorted  # This chooses the coder.
    return (
        rows
        | "Spill" >> beam.ParDo(_Spill(folder, single_use)).with_output_types(_KeyedRef)
        | "Group" >> beam.GroupByKey()
        | ForEach(_open_group, spill.folder).with_output_types(SortedGroup)
    )


class _Spill(Stage):
    def start_bundle(self) -> None:
        self._spillers: dict[str, Spiller] = {}

    def apply(self, unsorted: Unsorted, folder: str, single_use: bool) -> Iterator[_KeyedRef]:
        name, borders = unsorted.name, unsorted.borders
        if unsorted.rows is None:
            return (_keyed(name, borders, group, b"") for group in range(len(borders) - 1))
        if name not in self._spillers:
            self._spillers[name] = Spiller(folder, borders, single_use=single_use)
        return (_keyed(name, borders, group, ref.to_bytes()) for group, ref in self._spillers[name].add(unsorted.rows))

    def flush(self) -> Iterator[_KeyedRef]:
        for name, spiller in self._spillers.items():
            yield from (_keyed(name, spiller.borders, group, ref.to_bytes()) for group, ref in spiller.flush())


def _keyed(name: str, borders: np.ndarray, group: int, ref: bytes) -> _KeyedRef:
    return (name, group, int(borders[group]), int(borders[group + 1])), ref


def _open_group(grouped: tuple[tuple[str, int, int, int], Iterable[bytes]], temp_folder: str) -> Iterator[SortedGroup]:
    key, refs = grouped
    yield SortedGroup(*key, [ref for ref in refs if ref], temp_folder)


def hash_borders(groups: int) -> np.ndarray:
    """Return the borders of so many equal groups, for keys that are hashes."""
    return np.array([group * KEY_SPACE // groups for group in range(groups + 1)])


def name_of(split: Split) -> str:
    """Return a name for the rows of a split, from which `split_of` gets the split back."""
    return json.dumps(astuple(split))


def split_of(name: str) -> Split:
    return Split(*json.loads(name))


def spill_area(pipeline: beam.Pipeline, given: SpillArea | str | None) -> SpillArea:
    """Return `given`, or else a folder in the pipeline's --temp_location, or else a local one that goes at exit."""
    if isinstance(given, SpillArea):
        return given
    if given:
        return SpillArea(storage.absolute(given))
    if location := pipeline.options.view_as(GoogleCloudOptions).temp_location:
        return SpillArea(storage.unique_path(storage.absolute(location)))
    folder = tempfile.mkdtemp(prefix="beam_pipeline-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return SpillArea(folder)
