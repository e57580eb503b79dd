"""What all stages are made of. `ForEach` and `MapBlocks` run a function, `Distribute` and `Gather` move elements."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Concatenate, ParamSpec

import apache_beam as beam
from apache_beam.pvalue import TaggedOutput
from apache_beam.transforms.window import GlobalWindows
from apache_beam.typehints.decorators import IOTypeHints

from transforms import storage
from transforms.core.activity import Activity, activity_of, current_activity
from transforms.core.block import Block
from transforms.stages.late import Late, PlanFile, loaded
from transforms.storage.sealed import SealedFile

COUNTER_NAMESPACE = "beam_pipeline"
_END = object()
_ENDING_WITH: ContextVar[str | None] = ContextVar("ending_with", default=None)
_Arguments = ParamSpec("_Arguments")


def count(name: str, amount: int) -> None:
    """Add to a counter for dashboards and the progress bar. Retries count twice here, so no account rests on it."""
    beam.metrics.Metrics.counter(COUNTER_NAMESPACE, name).inc(amount)
    current_activity().add(name, amount)


@contextmanager
def ending_with(plan: PlanFile) -> Iterator[None]:
    """Let the stages that are made inside do nothing once the plan is gone, as it is after publishing.

    Flink may repeat their bundles even then. Whoever takes their results must check that the temp folder is there.
    """
    token = _ENDING_WITH.set(plan.path)
    try:
        yield
    finally:
        _ENDING_WITH.reset(token)


class Stage(beam.DoFn):
    """A DoFn whose arguments may be `Late`, and that a launcher in the same process can stop between two outputs.

    Only a stage that holds something from one element to the next needs a subclass. For all others there is `ForEach`.
    """

    apply: Callable[..., Iterable[Any]]  # It takes an element, the loaded arguments and the side inputs.

    def __init__(self, *arguments: Any) -> None:
        self._given = arguments
        self._arguments: list[Any] | None = None
        self._run_id = current_activity().run_id
        self._plan_path = _ENDING_WITH.get()
        self._skips_bundle: bool | None = None

    @property
    def activity(self) -> Activity:
        return activity_of(self._run_id)

    def flush(self) -> Iterable[Any]:
        """Give what is still held at the end of a bundle."""
        return ()

    def process(self, element: Any, *side_inputs: Any) -> Iterator[Any]:
        return self._stoppable(self._outputs(element, side_inputs))

    def finish_bundle(self) -> Iterator[Any]:
        self._skips_bundle = None
        return map(_in_global_window, self._stoppable(self._rest()))

    def _outputs(self, element: Any, side_inputs: Sequence[Any]) -> Iterator[Any]:
        """Look at the plan only now, because a runner may start a bundle before that is written."""
        if self._skips_bundle is None:
            self._skips_bundle = self._plan_path is not None and storage.info(self._plan_path) is None
        if self._skips_bundle:
            return
        if self._arguments is None:
            self._arguments = list(map(loaded, self._given))
        yield from self.apply(element, *self._arguments, *side_inputs)

    def _rest(self) -> Iterator[Any]:
        yield from self.flush()

    def _stoppable(self, outputs: Iterator[Any]) -> Iterator[Any]:
        activity = self.activity
        while True:
            with activity.working():
                output = next(outputs, _END)
            if output is _END:
                return
            yield output


def _in_global_window(output: Any) -> Any:
    if isinstance(output, TaggedOutput):
        return TaggedOutput(output.tag, GlobalWindows.windowed_value(output.value))
    return GlobalWindows.windowed_value(output)


class _CallFunction(Stage):
    def apply(self, element: Any, function: Callable[..., Iterable[Any]], *arguments: Any) -> Iterable[Any]:
        return function(element, *arguments)


def ForEach(
    function: Callable[..., Iterable[Any]], *arguments: Any, side_inputs: Sequence[beam.PCollection] = ()
) -> beam.ParDo:
    """Give all that `function(element, *arguments, *side_inputs)` yields. Any argument may be `Late`."""
    stage = beam.ParDo(_CallFunction(function, *arguments), *map(beam.pvalue.AsIter, side_inputs))
    stage.label = _label_of(function)
    return stage


def MapBlocks(function: Callable[..., Block] | Late[Any], *arguments: Any) -> beam.ParDo:
    """Give `function(block, *arguments)` for each block. The function and any argument may be `Late`."""
    stage = ForEach(_one_block, function, *arguments).with_output_types(Block)
    stage.label = _label_of(function)
    return stage


def _one_block(block: Block, function: Callable[..., Block], *arguments: Any) -> Iterator[Block]:
    yield function(block, *arguments)


def _label_of(function: Any) -> str:
    return getattr(function, "__name__", "map_blocks").title().replace("_", "")


class CompositeStage(beam.PTransform):
    """A transform whose `expand` is annotated with a type of ours. Beam cannot use that type, and would warn of it."""

    def default_type_hints(self) -> IOTypeHints:
        return IOTypeHints.empty()


def composite(expand: Callable[Concatenate[Any, _Arguments], Any]) -> Callable[_Arguments, beam.PTransform]:
    """Do as `beam.ptransform_fn` does, but keep the arguments' types, and leave their values out of the label."""

    def make(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> beam.PTransform:
        transform = beam.ptransform_fn(lambda given: expand(given, *arguments, **keywords))()
        transform.label = expand.__name__
        return transform

    return make


class SizedCoder(beam.coders.Coder):
    """Pickles elements that know their size. Beam would measure a block by encoding it, which copies megabytes."""

    def encode(self, value: Any) -> bytes:
        return pickle.dumps(value, protocol=5)

    def decode(self, encoded: bytes) -> Any:
        return pickle.loads(encoded)

    def estimate_size(self, value: Any) -> int:
        return value.nbytes


beam.coders.registry.register_coder(Block, SizedCoder)


@composite
def Distribute(tasks: beam.PCollection[tuple[int, Any]]) -> beam.PCollection[Any]:
    """Spread `(number, task)` pairs over all workers, and give the tasks.

    Unlike `Reshuffle` it uses no random keys, so the local runner's workers get even shares.
    """
    return tasks | beam.GroupByKey() | beam.FlatMap(_values)


def _values(group: tuple[Any, Iterable[Any]]) -> Iterable[Any]:
    return group[1]


@dataclass(frozen=True)
class Gathered:
    """It is a class of its own so that Beam pickles it whole. Beam's coder for text refuses some file names."""

    by_name: dict[str, list[Any]]


@composite
def Gather(collections: Mapping[str, beam.PCollection[Any]]) -> beam.PCollection[Gathered]:
    """Gather named collections into one `Gathered`, which comes even if they are all empty.

    Beam's `ToList` takes five stages for each collection, and this takes two for all of them.
    """
    pipeline = next(iter(collections.values())).pipeline
    keyed = [each | f"Key({name})" >> beam.Map(_keyed, name) for name, each in collections.items()]
    keyed.append(pipeline | beam.Impulse() | "KeyNothing" >> beam.Map(_keyed_nothing))
    return keyed | beam.Flatten() | beam.GroupByKey() | "ByName" >> beam.Map(_by_name, list(collections))


def _keyed(element: Any, name: str) -> tuple[int, bytes]:
    return 0, pickle.dumps((name, element))


def _keyed_nothing(impulse: bytes) -> tuple[int, bytes]:
    return 0, b""


def _by_name(group: tuple[int, Iterable[bytes]], names: list[str]) -> Gathered:
    by_name: dict[str, list[Any]] = {name: [] for name in names}
    for name, element in map(pickle.loads, filter(None, group[1])):
        by_name[name].append(element)
    return Gathered(by_name)


def save_results(gathered: Gathered, file: SealedFile) -> Iterable[None]:
    """Leave what was gathered where the launcher can read it."""
    file.write(gathered.by_name)
    return ()


@composite
def RunTasks(start: beam.PCollection[Any], tasks: Late[Sequence[Any]]) -> beam.PCollection[tuple[int, Any]]:
    """Call functions without arguments on all workers, and give the number and the result of each."""
    return start | ForEach(_number_tasks, tasks) | Distribute() | ForEach(_run_task)


def _number_tasks(start: Any, tasks: Sequence[Any]) -> Iterator[tuple[int, tuple[int, Late[Any]]]]:
    return ((number, (number, Late.of(task))) for number, task in enumerate(tasks))


def _run_task(numbered: tuple[int, Late[Any]]) -> Iterator[tuple[int, Late[Any]]]:
    yield numbered[0], Late.of(numbered[1].load()())
