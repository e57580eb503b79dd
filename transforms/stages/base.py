"""What all stages share."""

import atexit
import pickle
import shutil
import tempfile
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import apache_beam as beam
import numpy as np
from apache_beam.options.pipeline_options import GoogleCloudOptions
from apache_beam.transforms.window import GlobalWindows

from transforms import storage
from transforms.core.activity import ACTIVITY
from transforms.core.block import Block
from transforms.core.table import Table
from transforms.shuffle.spill import Spiller, SpillRef

COUNTER_NAMESPACE = "beam_pipeline"
_END = object()


def count(name: str, amount: int) -> None:
    """For dashboards and the progress bar. Retries count twice here, so no account rests on it."""
    beam.metrics.Metrics.counter(COUNTER_NAMESPACE, name).inc(amount)
    ACTIVITY.add(name, amount)


class Stage(beam.DoFn):
    """A DoFn that a launcher in the same process can stop between two outputs."""

    apply: Callable[..., Iterable[Any]]  # takes an element and the side inputs, as `process` does

    def process(self, element: Any, *side_inputs: Any) -> Iterator[Any]:
        with ACTIVITY.working():
            outputs = iter(self.apply(element, *side_inputs))
        yield from guarded(outputs)


def guarded(outputs: Iterator[Any]) -> Iterator[Any]:
    while True:
        with ACTIVITY.working():
            output = next(outputs, _END)
        if output is _END:
            return
        yield output


class SizedCoder(beam.coders.Coder):
    """Beam measures elements by encoding them, which for a block would copy megabytes."""

    def encode(self, value: Any) -> bytes:
        return pickle.dumps(value, protocol=5)

    def decode(self, encoded: bytes) -> Any:
        return pickle.loads(encoded)

    def estimate_size(self, value: Any) -> int:
        return value.nbytes


beam.coders.registry.register_coder(Block, SizedCoder)


def temp_folder_for(pipeline: beam.Pipeline, given: str | None) -> str:
    """`given`, else a folder in the pipeline's `--temp_location`, else a local one that goes at exit."""
    if given:
        return storage.absolute(given)
    if location := pipeline.options.view_as(GoogleCloudOptions).temp_location:
        return storage.unique_path(storage.absolute(location))
    folder = tempfile.mkdtemp(prefix="beam_pipeline-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@beam.ptransform_fn
def Distribute(tasks: beam.PCollection[Any]) -> beam.PCollection[Any]:
    """Spread numbered tasks, `(number, task)`, over all workers.

    Unlike `Reshuffle` it uses no random keys, so the local runner's workers get even shares.
    """
    return tasks | beam.GroupByKey() | beam.FlatMap(_values)


def _values(group: tuple[Any, Iterable[Any]]) -> Iterable[Any]:
    return group[1]


@beam.ptransform_fn
def Gather(elements: beam.PCollection[Any]) -> beam.PCollection[Any]:
    """One list of all elements, which may be empty. `ToList` takes five stages, and this two."""
    nothing = elements.pipeline | beam.Impulse() | "Nothing" >> beam.Map(_keyed_nothing)
    return (elements | "Key" >> beam.Map(_keyed), nothing) | beam.Flatten() | beam.GroupByKey() | beam.Map(_unpickled)


def _keyed(element: Any) -> tuple[int, bytes]:
    return 0, pickle.dumps(element)


def _keyed_nothing(impulse: bytes) -> tuple[int, bytes]:
    return 0, b""


def _unpickled(group: tuple[int, Iterable[bytes]]) -> Any:
    return [pickle.loads(data) for data in group[1] if data]


class PickledOnce:
    """A value of many small objects, pickled once. Beam pickles and unpickles each DoFn several times."""

    def __init__(self, value: Any) -> None:
        self._data = zlib.compress(pickle.dumps(value), 1)

    def open(self) -> Any:
        return pickle.loads(zlib.decompress(self._data))


class SaveResult(Stage):
    """Leave a small result where the launcher can read it."""

    def __init__(self, path: str) -> None:
        self._path = path

    def apply(self, result: Any, *_: Any) -> Iterable[Any]:
        attempt = f"{self._path}-{uuid.uuid4().hex}"
        storage.write(attempt, pickle.dumps(result))
        storage.move(attempt, self._path)
        return ()


class SpillingStage(Stage):
    """Deals tables into groups, and gives `((name, group), parcel)` for a `GroupByKey`."""

    def __init__(self, temp_folder: str, *, single_use: bool = False) -> None:
        self.temp_folder, self._single_use = temp_folder, single_use

    def start_bundle(self) -> None:
        self._spillers: dict[Any, Spiller] = {}

    def spill(self, name: Any, borders: np.ndarray, table: Table) -> list[Any]:
        if name not in self._spillers:
            self._spillers[name] = Spiller(self.temp_folder, borders, single_use=self._single_use)
        return _addressed(name, self._spillers[name].add(table))

    def finish_bundle(self) -> Iterator[Any]:
        with ACTIVITY.working():
            rest = [item for name, spiller in self._spillers.items() for item in _addressed(name, spiller.flush())]
        yield from map(GlobalWindows.windowed_value, rest)


def _addressed(name: Any, parcels: list[tuple[int, SpillRef]]) -> list[Any]:
    return [((name, group), tuple(parcel)) for group, parcel in parcels]
