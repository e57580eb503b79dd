"""Starting a pipeline, waiting for it, and telling a user's mistake from a failure."""

import logging
import shutil
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import DirectOptions, GoogleCloudOptions, PipelineOptions, StandardOptions
from apache_beam.runners.runner import PipelineState, create_runner

from beam_pipeline.errors import JobError, explained
from beam_pipeline.process import SharedContext, usable_cores
from beam_pipeline.running import secrets
from beam_pipeline.running.progress import Progress
from beam_pipeline.running.shipping import ship_code
from transforms import storage
from transforms.compat.beam import CachedViews, remembering_signatures, was_given
from transforms.core.activity import Activity
from transforms.core.errors import InputError
from transforms.shuffle.spill import SpillArea
from transforms.stages.base import COUNTER_NAMESPACE, ForEach, Gather, RunTasks, save_results
from transforms.stages.late import PlanFile
from transforms.storage.sealed import SealedFile

_LOCAL_NAMES = ("direct", "switchingdirect", "fnapi")
LOCAL_GROUPS = 128  # The local runner keeps every reference to the spill in memory.
_STOP_SECONDS = 10
REMEMBERING_SIGNATURES = SharedContext(remembering_signatures)

Graph = Callable[[beam.PCollection], dict[str, beam.PCollection]]  # It takes one element, as the signal to start.


class Runner:
    """Runs graphs on the runner that the options name, and brings their results back to the launcher."""

    def __init__(self, options: PipelineOptions) -> None:
        self.options = options
        standard = options.view_as(StandardOptions)
        name = (standard.runner or "DirectRunner").lower().rpartition(".")[2].removesuffix("runner")
        self.is_local = name in _LOCAL_NAMES
        self.is_dataflow = name == "dataflow"
        self.temp_location: str | None = options.view_as(GoogleCloudOptions).temp_location
        if standard.streaming:
            raise InputError("This is a batch job. Leave out --streaming.")
        if self.is_local:
            # DirectRunner would first try to download Prism. In its default mode, Beam's Python runner
            # works in plain threads and opens no port.
            standard.runner = "FnApiRunner"
            direct = options.view_as(DirectOptions)
            if not direct.direct_num_workers or not was_given(options, "direct_num_workers"):
                direct.direct_num_workers = usable_cores()
        else:
            secrets.refuse_credentials(options)
        try:
            self._class_name = type(create_runner(standard.runner)).__name__
        except (ValueError, ImportError) as error:
            raise InputError(f"--runner: {error}") from None

    def check_reach(self, paths: list[str]) -> None:
        """Refuse a path that the runner's workers cannot reach."""
        if self.is_dataflow and (local := [path for path in paths if not storage.is_remote(path)]):
            raise InputError(
                f"Dataflow's workers cannot reach {local[0]}. Put input and output in a bucket, as gs://..."
            )

    def spill_area(self, temp_folder: str) -> SpillArea:
        """Return the folder for temporary files, with the limits that suit this runner."""
        if not self.is_local:
            return SpillArea(temp_folder)
        workers = self.options.view_as(DirectOptions).direct_num_workers
        return SpillArea(temp_folder, max_groups=max(LOCAL_GROUPS, 4 * workers), may_retry=False)

    def collect(
        self, graph: Callable[[beam.PCollection], beam.PCollection], *, title: str, temp_folder: str
    ) -> list[Any]:
        """Run a graph that gives one collection, and return its elements, which must be few."""
        return self.collect_all(lambda start: {"all": graph(start)}, title=title, temp_folder=temp_folder)["all"]

    def run_tasks(self, tasks: Sequence[Callable[[], Any]], *, title: str, temp_folder: str) -> list[Any]:
        """Call the functions on the workers, and return their results in order."""
        if not tasks:
            return []
        file = PlanFile(temp_folder)
        file.write({"tasks": tasks})
        results = dict(
            self.collect(lambda start: start | RunTasks(file["tasks"]), title=title, temp_folder=temp_folder)
        )
        return [results[number].load() for number in range(len(tasks))]

    def collect_all(self, graph: Graph, *, title: str, temp_folder: str) -> dict[str, list[Any]]:
        """Run a graph that gives several collections by name, and return the elements of each."""
        result = SealedFile(storage.unique_path(temp_folder))
        storage.make_private_folder(temp_folder)
        activity = Activity(stop_on_failure=self.is_local)
        with (
            tempfile.TemporaryDirectory(prefix="beam_pipeline-") as local_folder,
            secrets.hiding(self.options),
            activity.launching(),
            REMEMBERING_SIGNATURES(),
        ):
            _run(self.pipeline(graph, result=result, local_folder=local_folder), activity, title)
        if storage.info(result.path) is None:
            raise InputError(
                f"The job ended, but its result is not in {temp_folder}. "
                "--output and --temp_location must be places that the launcher and all workers share."
            )
        return result.read()

    def pipeline(self, graph: Graph, *, result: SealedFile, local_folder: str) -> beam.Pipeline:
        """Return a pipeline that runs the graph, and saves the elements of its collections in `result`."""
        if self.is_local:
            options = self.options.view_as(CachedViews)
        else:
            shared = result.path.rpartition("/")[0]
            options = ship_code(self.options, runner=self._class_name, local_folder=local_folder, shared_folder=shared)
        try:
            pipeline = beam.Pipeline(options=options)
        except ValueError as error:  # Beam found its flags incomplete.
            raise InputError(str(error)) from None
        shutil.rmtree(pipeline.local_tempdir)  # Beam leaves it behind in a notebook, or if the graph is refused.
        pipeline.local_tempdir = tempfile.mkdtemp(dir=local_folder)
        _ = graph(pipeline | beam.Impulse()) | "GatherResults" >> Gather() | ForEach(save_results, result)
        return pipeline


def _run(pipeline: beam.Pipeline, activity: Activity, title: str) -> None:
    """Run a pipeline to its end while showing its progress, and stop its stages if it fails or is interrupted."""
    result = None
    try:
        with Progress(title, lambda: activity.counts() or _remote_counts(result)):
            result = pipeline.run()
            state = result.wait_until_finish()
        if state != PipelineState.DONE:
            raise JobError(f"The runner ended the job as {state}.")
    except Exception as error:
        activity.stop(timeout=_STOP_SECONDS)
        logging.getLogger(__name__).info("The pipeline failed.", exc_info=True)
        cause = activity.failure or error
        activity.failure = None  # A stopped activity is kept, and the traceback would keep the job's memory with it.
        reason = explained(cause)
        raise reason from (cause.__cause__ if reason is cause else cause)
    except BaseException:  # Ctrl-C, or what a scheduler raises when it ends a task.
        if result is not None:
            with suppress(Exception):  # It may have ended meanwhile.
                result.cancel()
        activity.stop(timeout=_STOP_SECONDS)
        raise


def _remote_counts(result: Any) -> dict[str, int]:
    """Return our counters as a remote runner reports them."""
    counts: dict[str, int] = {}
    with suppress(Exception):  # Not every runner reports while it runs.
        for counter in result.metrics().query()["counters"]:
            if counter.key.metric.namespace == COUNTER_NAMESPACE:
                counts[counter.key.metric.name] = counts.get(counter.key.metric.name, 0) + counter.attempted
    return counts
