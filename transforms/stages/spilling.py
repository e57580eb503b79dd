"""The base of the stages that send tables through the spill."""

import atexit
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
import numpy as np
from apache_beam.options.pipeline_options import GoogleCloudOptions
from apache_beam.transforms.window import GlobalWindows

from transforms import storage
from transforms.core.table import Table
from transforms.shuffle.spill import SpillArea, Spiller, SpillRef
from transforms.stages.base import Stage

GroupKey = tuple[str, int]  # the name of a spill, and the number of a group in it
KeyedRef = tuple[GroupKey, bytes]
GroupedRefs = tuple[GroupKey, Iterable[bytes]]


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


def refs_in(values: Iterable[bytes]) -> list[SpillRef]:
    """Return a group's references. An empty value only makes sure that its group exists."""
    return [SpillRef.from_bytes(value) for value in values if value]


class SpillingStage(Stage):
    """Writes tables out by group, and gives a `KeyedRef` for each piece, ready for `GroupByKey`."""

    def __init__(self, temp_folder: str, *, single_use: bool = False) -> None:
        self.temp_folder = temp_folder
        self._single_use = single_use

    def start_bundle(self) -> None:
        self._spillers: dict[str, Spiller] = {}

    def spill(self, name: str, borders: np.ndarray, table: Table) -> list[KeyedRef]:
        if name not in self._spillers:
            self._spillers[name] = Spiller(self.temp_folder, borders, single_use=self._single_use)
        return _keyed(name, self._spillers[name].add(table))

    def finish_bundle(self) -> Iterator[Any]:
        with self.activity.working():
            rest = [ref for name, spiller in self._spillers.items() for ref in _keyed(name, spiller.flush())]
        yield from map(GlobalWindows.windowed_value, rest)


def _keyed(name: str, refs: list[tuple[int, SpillRef]]) -> list[KeyedRef]:
    return [((name, group), ref.to_bytes()) for group, ref in refs]
