"""A build inside the pipeline of a user: collect the rows, and then take a launcher's steps on workers.

One element passes from step to step, and holds the `State` of the build. A runner may repeat any step.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.options.pipeline_options import GoogleCloudOptions
from apache_beam.pvalue import TaggedOutput

from beam_pipeline import console
from beam_pipeline.changes.pending import PendingRun, work_to_do
from beam_pipeline.checking.checks import check_at_sight
from beam_pipeline.findings import report
from beam_pipeline.inputs.corpora import with_earlier_corpora
from beam_pipeline.inputs.defaults import settled
from beam_pipeline.inputs.files import find_inputs
from beam_pipeline.inputs.sources import sources_by_split
from beam_pipeline.inputs.vocabularies import needs_vocabulary
from beam_pipeline.job.build import Outcome, decide, up_to_date
from beam_pipeline.job.graph import Graphs, Outputs, Plan
from beam_pipeline.job.resuming import Results
from beam_pipeline.job.run import BuildRun
from beam_pipeline.job.task import TaskInputs, make_task
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.publishing.output import StoredDataset, stored_dataset
from beam_pipeline.publishing.ownership import check_no_foreign_files
from beam_pipeline.publishing.tokenizers import load_tokenizers
from beam_pipeline.publishing.unheld_output import UnheldOutput
from beam_pipeline.running import own_pipeline
from beam_pipeline.running.runner import LOCAL_GROUPS
from beam_pipeline.serving import launcher as serving
from beam_pipeline.settings.build import Settings
from beam_pipeline.settings.of_collections import with_files
from transforms import storage
from transforms.compat.beam import dumps, loads
from transforms.core.errors import InputError
from transforms.core.findings import Finding
from transforms.core.row_type import Kind
from transforms.shuffle.spill import MAX_GROUPS, SpillArea
from transforms.stages.base import Gather, Gathered, composite, ending_with
from transforms.stages.collect import CollectRows, joined_file
from transforms.stages.late import PlanFile
from transforms.writers.staging import WrittenFile

STATE = "state of the build"  # Its name among the gathered results of a pass.
Step = Callable[[BuildRun, Results], None]


def _take_gathered(run: BuildRun, results: Results) -> None:
    run.take_models(run.learn_models(results))
    run.take_over_shards()


def _take_tokens(run: BuildRun, results: Results) -> None:
    run.take_quotas(run.learn_quotas(results))


def _finish(run: BuildRun, results: Results) -> None:
    run.finish(results, serving.Export())


class _Pass(NamedTuple):
    name: str
    plan: Callable[[BuildRun], Plan | None]
    graph: Callable[[Graphs, beam.PCollection], Outputs] | None  # None if the settings show that no run needs it
    take_results: Step


@composite
def BuildInPipeline(collections: Mapping[str, beam.PCollection[Any]], settings: Settings) -> beam.PCollection[bytes]:
    """Build a dataset from collections by key, and give the last `State`, pickled.

    `settings` are what `settings_for` gave for those keys. All that can be checked without the rows is checked at once.
    """
    work = _checked_work(settings)
    fields = settings.task_class.fields
    may_have_labels = not work.base and fields.has(Kind.LABEL)
    may_learn = not work.base and needs_vocabulary(settings) and any(side not in work.given for side in fields.sides)
    aligning = _Pass("LearnAlignment", BuildRun.plan_alignment, Graphs.alignment, BuildRun.take_alignment)
    may_align = any(each.values()["drop_misaligned"] for each in settings.of_corpora)
    counting = _Pass("CountTokens", BuildRun.plan_tokens, Graphs.tokens, _take_tokens)
    passes = (
        _Pass("CountLabels", BuildRun.plan_labels, Graphs.labels if may_have_labels else None, BuildRun.take_labels),
        *[aligning] * may_align,
        _Pass(
            "LearnVocabularies", BuildRun.plan_vocabularies, Graphs.vocabularies if may_learn else None, _take_gathered
        ),
        *[counting] * settings.has_quotas,
        _Pass("WriteShards", BuildRun.plan_shards, Graphs.shards, _finish),
    )

    first = State.first(settings, next(iter(collections.values())).pipeline)
    parts = {key: rows | f"Collect({key})" >> CollectRows(first.spill) for key, rows in collections.items()}
    state = parts | "GatherParts" >> Gather() | "Start" >> beam.Map(_start, dumps(first))
    for each in passes:
        results = {}
        if each.graph:
            graphs = Graphs(with_earlier_corpora(settings, work.base), first.spill)
            plan = beam.FlatMap(_write_plan, each.plan, graphs.plan).with_outputs("start", main="state")
            planned = state | f"Plan{each.name}" >> plan
            with ending_with(graphs.plan):
                state, results = planned.state, planned.start | each.name >> _RunGraph(each.graph, graphs)
        gathered = {STATE: state, **results} | f"Gather{each.name}" >> Gather()
        state = gathered | f"Finish{each.name}" >> beam.Map(finish_pass, each.take_results)
    return state | "Publish" >> beam.Map(publish)


@composite
def _RunGraph(start: beam.PCollection, graph: Callable[[Graphs, beam.PCollection], Outputs], graphs: Graphs) -> Outputs:
    return graph(graphs, start)


def _checked_work(settings: Settings) -> PendingRun:
    """Refuse what no rows could mend, and return what is known without them."""
    manifest = check_output(settings).manifest
    base, inputs = manifest if settings.append else None, find_inputs(settings)
    work = PendingRun(*settled(settings, inputs, base), inputs, base)
    if base:
        work_to_do(settings, [], base)  # It refuses other settings than the dataset's.
    with console.silenced():
        report(check_at_sight(work, [], {}), settings.allowed)
    sides = base.sides if base else settings.task_class.fields.sides
    tokenizers = load_tokenizers(settings.output, base) if base else work.given
    if tokenizers.keys() == set(sides):  # Making the task refuses a length or a tag that does not suit them.
        unlabeled = replace(work.settings, kind_values={**settings.kind_values, "label_names": None})
        make_task(with_earlier_corpora(unlabeled, base), TaskInputs(sides, tokenizers, None, base))
    return work


def check_output(settings: Settings) -> StoredDataset:
    """Refuse an output that no rows could be written to, and return what it holds."""
    folder = settings.output
    if storage.info(folder):
        raise InputError(f"The output names a file, {folder}. Give a folder.")
    check_no_foreign_files(folder)
    return stored_dataset(folder, overwrite=settings.overwrite)


@dataclass
class State:
    """What a launcher would hold in memory. `run` is None once there is an outcome."""

    settings: Settings
    output: UnheldOutput
    spill: SpillArea
    may_retry: bool
    started: float = 0  # a time of `time.time`, since the steps may run on different machines
    findings: list[Finding] = field(default_factory=list)
    listings: list[str] = field(default_factory=list)  # temporary files that last as long as the collected rows
    contents: StoredDataset | None = None
    run: BuildRun | None = None
    outcome: Outcome | None = None

    @classmethod
    def first(cls, settings: Settings, pipeline: beam.Pipeline) -> "State":
        output = UnheldOutput(settings.output, pipeline.options.view_as(GoogleCloudOptions).temp_location)
        is_local = own_pipeline.is_local(pipeline)
        spill = SpillArea(output.temp_folder, LOCAL_GROUPS if is_local else MAX_GROUPS)
        return cls(settings, output, spill, may_retry=not is_local)

    def start_run(self, work: PendingRun, contents: StoredDataset) -> BuildRun:
        self.contents, self.run = contents, BuildRun(work, self.output, contents, self.spill)
        return self.run

    def catch_up(self, written: list[WrittenFile]) -> None:
        """End the run if an earlier attempt has published it, and raise if another run has disturbed it.

        After a failure in publishing, or in a transform after it, Flink repeats earlier steps and stages too.
        """
        if self.run is None:
            return
        with self.output.held():  # This finishes an interrupted commit, or moves its files back.
            now = stored_dataset(self.output.folder, overwrite=True)
        if now == self.contents:
            self.output.require_files(self.listings)
        elif now.manifest and self.run.has_led_to(now.manifest, written):
            self.outcome = Outcome(now.manifest, has_run=True)
            self.findings = list(dict.fromkeys([*self.findings, *now.manifest.findings, *_serving_notes(now.manifest)]))
            self.run = None
        else:
            raise self.output.changed_meanwhile()

    @contextmanager
    def step(self) -> Iterator[None]:
        """Keep a step's findings. After an `InputError`, delete the run's files, unless the runner may try again.

        A second attempt would miss the files, and report that in place of the true cause.
        """
        with console.collecting(prints=False) as messages:
            try:
                yield
            except InputError:
                if not self.may_retry:
                    self.output.discard()
                raise
        self.findings = list(dict.fromkeys([*self.findings, *messages.findings]))


def _start(collected: Gathered, first: bytes) -> bytes:
    state: State = loads(first)
    state.started = time.time()
    with state.step():
        _compare(state, collected)
    return dumps(state)


def _compare(state: State, collected: Gathered) -> None:
    """Compare the collected rows with what the output holds, and start a run unless there is nothing to do."""
    if empty := [key for key, parts in collected.by_name.items() if not parts]:
        raise InputError(f"WriteDataset got no rows for {empty[0]}. Check the transforms before it.")
    files = {key: joined_file(key, parts, state.spill.folder) for key, parts in collected.by_name.items()}
    state.listings = [file.listing for file in files.values()]
    settings = with_files(state.settings, files)
    inputs = find_inputs(settings)
    if settings.task_class.fields.has(Kind.VECTOR):
        sources = [source for each in sources_by_split(inputs, settings).values() for source in each]
        if not all("id" in source.paths for source in sources):
            raise InputError(
                "A PCollection has no order, so embeddings and captions cannot be joined by their row numbers. "
                'Give every row a field "id".'
            )
    folder = state.output.folder
    with state.output.held():
        check_no_foreign_files(folder)
        contents = stored_dataset(folder, overwrite=settings.overwrite)
        work = decide(settings, inputs, folder, contents)
    if contents.manifest and not work.inputs:
        state.outcome = up_to_date(work, contents.manifest)
    else:
        state.start_run(work, contents)


def _write_plan(data: bytes, plan_of: Callable[[BuildRun], Plan | None], file: PlanFile) -> Iterator[Any]:
    """Write the plan of a pass and give the signal to start it, unless the run does not need that pass."""
    state: State = loads(data)
    with state.step():
        state.catch_up([])
        if plan := state.run and plan_of(state.run):
            file.write(vars(plan))
    if plan:
        yield TaggedOutput("start", b"")
    yield dumps(state)


def finish_pass(gathered: Gathered, take_results: Step) -> bytes:
    results = dict(gathered.by_name)
    state: State = loads(results.pop(STATE)[0])
    with state.step():
        state.catch_up(results.get("files", []))
        if state.run:
            take_results(state.run, results)
    return dumps(state)


def publish(data: bytes) -> bytes:
    """Publish the dataset if the run has made one, and return the last state."""
    state: State = loads(data)
    if run := state.run:
        with console.collecting(prints=False) as messages:
            run.publish()
        state.findings += [*messages.findings, *_serving_notes(run.manifest)]
        state.outcome, state.run = Outcome(run.manifest, has_run=True), None
    else:
        state.output.clear()
    return dumps(state)


def _serving_notes(manifest: Manifest) -> Iterator[Finding]:
    """Say so if a build would have added a serving graph."""
    if len(manifest.runs) == 1 and not serving.incompatibility(manifest):
        yield Finding.note(
            "serving_graph",
            "There is no serving graph: WriteDataset runs on workers, which have no TensorFlow. "
            "Serve with Dataset.encode, or with the files in tokenizers/.",
        )
