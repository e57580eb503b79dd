"""The bases of our DoFns and transforms, and the counters that operators watch."""

import pickle
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, Self, TypeVar

import apache_beam as beam
from apache_beam.typehints.decorators import IOTypeHints

from transforms.core.activity import Activity, activity_of, current_activity
from transforms.core.block import Block

COUNTER_NAMESPACE = "beam_pipeline"
_END = object()
_Value = TypeVar("_Value")


def count(name: str, amount: int) -> None:
    """Add to a counter for dashboards and the progress bar. Retries count twice here, so no account rests on it."""
    beam.metrics.Metrics.counter(COUNTER_NAMESPACE, name).inc(amount)
    current_activity().add(name, amount)


class Stage(beam.DoFn):
    """A DoFn that a launcher in the same process can stop between two outputs. Subclasses define `apply`."""

    apply: Callable[..., Iterable[Any]]  # It takes an element and the side inputs, as `process` does.
    _run_id: str

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        stage = super().__new__(cls)
        stage._run_id = current_activity().run_id  # A copy that a worker unpickles gets the original's id.
        return stage

    @property
    def activity(self) -> Activity:
        return activity_of(self._run_id)

    def process(self, element: Any, *side_inputs: Any) -> Iterator[Any]:
        activity = self.activity
        with activity.working():
            outputs = iter(self.apply(element, *side_inputs))
        while True:
            with activity.working():
                output = next(outputs, _END)
            if output is _END:
                return
            yield output


class SizedCoder(beam.coders.Coder):
    """Pickles elements that know their size. Beam would measure a block by encoding it, which copies megabytes."""

    def encode(self, value: Any) -> bytes:
        return pickle.dumps(value, protocol=5)

    def decode(self, encoded: bytes) -> Any:
        return pickle.loads(encoded)

    def estimate_size(self, value: Any) -> int:
        return value.nbytes


beam.coders.registry.register_coder(Block, SizedCoder)


class PickledOnce(Generic[_Value]):
    """Holds a value of many small objects as bytes, because Beam pickles and unpickles each DoFn several times."""

    def __init__(self, value: _Value) -> None:
        self._data = zlib.compress(pickle.dumps(value), 1)

    def load(self) -> _Value:
        return pickle.loads(zlib.decompress(self._data))


class CompositeStage(beam.PTransform):
    """A transform whose `expand` is annotated with a type of ours. Beam cannot use that type, and would warn of it."""

    def default_type_hints(self) -> IOTypeHints:
        return IOTypeHints.empty()
