"""Running the passes of a build so that each leaves a checkpoint, and skipping those that an interrupted run finished.

The name of the staging folder vouches for the settings and the program. The input's content and every kept file are
checked here, before anything is reused.
"""

import hashlib
import json
import platform
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from typing import Any, get_type_hints

import transforms
from beam_pipeline import console
from beam_pipeline.changes.pending import PendingRun
from beam_pipeline.errors import JobError
from beam_pipeline.inputs.vocabularies import needs_vocabulary
from beam_pipeline.job.graph import GraphResult, Graphs, Outputs, Plan
from beam_pipeline.publishing.output import Output
from beam_pipeline.running.runner import Graph, Runner
from beam_pipeline.settings.build import Settings
from beam_pipeline.settings.functions import FUNCTION_FLAGS
from beam_pipeline.version import __version__
from transforms import storage
from transforms.core.dataset_files import (
    ALIGNMENT_CHECKPOINT,
    FINGERPRINTS_CHECKPOINT,
    LABELS_CHECKPOINT,
    QUOTAS_CHECKPOINT,
    RECEIPT,
    VOCABULARIES_CHECKPOINT,
)
from transforms.shuffle.quotas import Quota
from transforms.stages.checkpoint import FINGERPRINTS, CheckpointPaths, SpilledExamples, are_unchanged
from transforms.stages.files import FindDamagedFiles, Fingerprint, Fingerprints
from transforms.stages.late import PlanFile
from transforms.stages.pack import Sharding
from transforms.storage import FileInfo, plain_data
from transforms.writers import checkpoints
from transforms.writers.held_out_text import WrittenText
from transforms.writers.staging import WrittenFile, complete_shards, files_with_receipts, shard_numbers

Results = Mapping[str, list[Any]]  # the elements of each collection that a graph gives

_LEARNED = {  # what each checkpoint is called, and the type of its elements
    LABELS_CHECKPOINT: ("the labels", dict[str, list[tuple[str, dict[str, int]]]]),
    ALIGNMENT_CHECKPOINT: ("the models of alignment", dict[str, list[tuple[int, bytes]]]),
    VOCABULARIES_CHECKPOINT: ("the vocabulary", dict[str, list[tuple[str, bytes]]]),
    QUOTAS_CHECKPOINT: ("the counts of tokens", dict[str, list[Quota]]),
}
# Another version of one of these may give other ids, rejects or bytes.
_LIBRARIES = (
    "array-record",
    "ftfy",
    "isal",
    "jinja2",
    "numpy",
    "py3langid",
    "pyarrow",
    "rensa",
    "sentencepiece",
    "tokenizers",
)


class ResumablePasses:
    """Runs one run's passes. Call `check_kept_work` first, and then the passes in their order."""

    def __init__(
        self, runner: Runner, settings: Settings, output: Output, staging_folder: str, files: Sequence[FileInfo]
    ) -> None:
        self._runner, self._settings, self._output, self._files = runner, settings, output, files
        self._paths = CheckpointPaths(staging_folder, output.spill_folder, storage.unique_path(output.temp_folder))
        self._fingerprints: list[Fingerprints] = []  # The first pass that runs finds them.
        self._spilled: SpilledExamples | None = None
        self._shards: list[WrittenFile] = []

    def check_kept_work(self) -> None:
        """Find what an interrupted run has left whole for this very input, and delete all else."""
        kept = set(storage.list_tree(self._paths.folder))
        earlier = checkpoints.load(self._paths.fingerprints, list[Fingerprints]) if kept else None
        if earlier is not None:
            self._check_files()
            if earlier == self._fingerprints:
                return
            console.note("The input's content has changed since the interrupted run, so none of its work is reused.")
        if kept:
            storage.delete([self._paths.fingerprints])  # It goes first, in case this run is killed too.
            storage.delete([storage.join(self._paths.folder, name) for name in kept if name in _LEARNED])
        self._keep_only([], None)
        if self._fingerprints and are_unchanged(self._files):
            checkpoints.save(self._paths.fingerprints, self._fingerprints)

    def _check_files(self) -> None:
        """Let the workers hash the staged files, and the input if no pass has done so. Keep what is whole."""
        spilled = load_examples(self._paths.examples)
        shards, others = files_with_receipts(self._paths.folder), _staged_files(spilled)
        damaged = self._collect(lambda start: {"damaged": start | FindDamagedFiles([*shards, *others])}, "checking")
        lost = {file.staged for file in damaged["damaged"]}
        shards = complete_shards([file for file in shards if file.staged not in lost])
        if spilled and (any(file.staged in lost for file in others) or not self._has_rows(spilled, shards)):
            console.note("Some files of the interrupted run are missing or damaged, so the rows are tokenized again.")
            spilled = None
        self._keep_only(shards, spilled)

    def _has_rows(self, spilled: SpilledExamples, shards: Sequence[WrittenFile]) -> bool:
        """Return whether the spill seems to have all rows that the shards lack. Workers check it as they read it."""
        finished = shard_numbers(shards)
        found = {file.path for file in storage.list_tree(self._paths.spill_folder).values()}
        return spilled.left_out <= finished and all(group.index in found for group in spilled.unfinished(finished))

    def _keep_only(self, shards: list[WrittenFile], spilled: SpilledExamples | None) -> None:
        """Delete the other rows and shards of the interrupted run."""
        self._shards, self._spilled = shards, spilled
        folder = self._paths.folder
        kept = {storage.join(folder, name) for name in (FINGERPRINTS_CHECKPOINT, *_LEARNED)}
        kept |= {file.staged + suffix for file in shards for suffix in ("", RECEIPT)}
        kept |= {self._paths.examples, *(file.staged for file in _staged_files(spilled))} if spilled else set()
        self._output.delete_staged(folder, keep=kept)
        if spilled is None:
            self._output.clear_spill()

    def _collect(self, graph: Graph, title: str) -> dict[str, list[Any]]:
        """Run a graph, and beside it fingerprint the input if no pass has done so."""
        if self._fingerprints:
            return self._run(graph, title)
        plan = PlanFile(self._output.temp_folder)
        plan.write({"files": self._files})
        results = self._run(lambda start: graph(start) | {FINGERPRINTS: start | Fingerprint(plan["files"])}, title)
        self._fingerprints = results.pop(FINGERPRINTS)
        return results

    def _run(self, graph: Graph, title: str) -> dict[str, list[Any]]:
        return self._runner.collect_all(graph, title=title, temp_folder=self._output.temp_folder)

    def _planned(self, graph: Callable[..., Outputs], plan: Plan, **arguments: Any) -> Graph:
        """Write the plan, and return the graph that loads it. `graph` is a method of `Graphs`."""
        graphs = Graphs(self._settings, self._runner.spill_area(self._output.temp_folder))
        graphs.plan.write(vars(plan))
        return partial(graph, graphs, **arguments)

    def learn(
        self, name: str, graph: Callable[..., Outputs], plan: Plan | None, learn: Callable[[Results], Results] = dict
    ) -> Results:
        """Return what `learn` makes of the results of a pass, from the checkpoint of that name if there is one."""
        if plan is None:
            return {}
        path, (title, kind) = storage.join(self._paths.folder, name), _LEARNED[name]
        if (learned := checkpoints.load(path, kind)) is not None:
            console.note(f"Taking over {title} that an interrupted run had learned.")
            return learned
        # Nothing could show any more that these fit what is learned now. Quotas follow from the earlier passes.
        if (self._shards or self._spilled) and name != QUOTAS_CHECKPOINT:
            self._keep_only([], None)
        learned = learn(self._collect(self._planned(graph, plan), "learning"))
        if are_unchanged(self._files):
            checkpoints.save(self._paths.fingerprints, self._fingerprints)
            checkpoints.save(path, learned)
        return learned

    def write_shards(self, plan: Plan) -> Results:
        """Return the results of the last pass. Its "files" include the shards that were taken over."""
        if self._spilled:
            console.note("Taking over the rows that an interrupted run had tokenized.")
        note_finished_shards(self._shards)
        assert plan.sharding
        sharding = replace(plan.sharding, finished_shards=shard_numbers(self._shards))
        plan = replace(plan, sharding=sharding, files=() if self._fingerprints else plan.files)
        results = self._write_the_rest(plan, sharding, self._spilled) if self._spilled else None
        if results is None:
            checkpoints.save(self._paths.input_files, self._files)
            ran = self._run(self._planned(Graphs.shards, plan, checkpoint=self._paths), "building")
            results = ran["saved"][0].by_name | {"files": ran["files"]}
        fingerprints = results[FINGERPRINTS] or self._fingerprints
        return {**results, FINGERPRINTS: fingerprints, "files": [*self._shards, *results["files"]]}

    def _write_the_rest(self, plan: Plan, sharding: Sharding, spilled: SpilledExamples) -> Results | None:
        """Write the unfinished shards from the spill, or return None if a worker finds that damaged."""
        if not spilled.unfinished(sharding.finished_shards):
            return spilled.results | {"files": []}
        plan = replace(plan, sharding=replace(sharding, spill=replace(sharding.spill, max_groups=spilled.max_groups)))
        rows = sum(split.rows for split in spilled.results["size"][0].splits.values())
        rows -= sum(file.counts.read for file in (*self._shards, *spilled.results["rejects"]))
        graph = self._planned(Graphs.remaining_shards, plan, checkpoint=self._paths, rows=max(rows, 1))
        try:
            return spilled.results | self._run(graph, "building")
        except JobError:
            if storage.info(self._paths.examples):  # That worker would have deleted it.
                raise
        console.note("Some of the tokenized rows are missing or damaged, so the rows are tokenized again.")
        self._output.clear_spill()
        return None


def load_examples(path: str) -> SpilledExamples | None:
    """Return the checkpoint of the tokenized rows, with its results in the types that `GraphResult` declares."""
    spilled, kinds = checkpoints.load(path, SpilledExamples), get_type_hints(GraphResult)
    if spilled is None:
        return None
    try:
        results = {name: plain_data.convert(each, kinds[name]) for name, each in spilled.results.items()}
    except (KeyError, ValueError):
        return None
    return replace(spilled, results=results)


def note_finished_shards(files: Sequence[WrittenFile]) -> None:
    if shards := shard_numbers(files):
        console.note(f"Taking over {len(shards):,} shards that an interrupted run had finished.")


def _staged_files(spilled: SpilledExamples | None) -> list[WrittenFile]:
    """Return the files that were written before the checkpoint: rejects, state, and the text of held-out rows."""
    elements: Iterable[Any] = (each for found in spilled.results.values() for each in found) if spilled else ()
    files = (each.file if isinstance(each, WrittenText) else each for each in elements)
    return [file for file in files if isinstance(file, WrittenFile)]


def staging_name(settings: Settings, work: PendingRun, *, folder: str, run: int) -> str:
    """Hash everything that the run's files depend on, except for the input's content, which only workers read."""
    tokenizers = {
        side: [each.kind, each.name, hashlib.sha256(each.model + each.options.config.to_bytes()).hexdigest()]
        for side, each in work.given.items()
    }
    described = {
        "program": [__version__, _code_hash(), platform.python_version(), _library_versions()],
        "settings": [settings.shaping(), needs_vocabulary(settings), sorted(settings.allowed)],
        # A user's function may read a blocklist or a model, and nothing shows whether that has changed.
        "functions": uuid.uuid4().hex if settings.functions(*FUNCTION_FLAGS) else None,
        "tokenizers": tokenizers,
        "inputs": repr(work.inputs),
        "base": hashlib.sha256(work.base.to_bytes()).hexdigest() if work.base else None,
        "output": [folder, run],  # Checkpoints name files by their whole paths, so a copy of the folder starts anew.
    }
    return hashlib.sha256(json.dumps(described).encode()).hexdigest()[:16]


@cache
def _code_hash() -> str:
    """Hash our source, because a checkout keeps its version number when it is updated."""
    digest = hashlib.sha256()
    for package in (Path(__file__).parents[1], Path(transforms.__file__).parent):
        for path in sorted(map(str, package.rglob("*.py"))):
            with open(path, "rb") as file:
                digest.update(file.read())
    return digest.hexdigest()


@cache
def _library_versions() -> dict[str, str]:
    versions = {}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
