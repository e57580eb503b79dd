"""One run of a build, from its inputs to a published dataset."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from functools import cached_property

from beam_pipeline import console
from beam_pipeline.checking.checks import check, check_at_sight
from beam_pipeline.checking.evidence import Evidence
from beam_pipeline.errors import JobError
from beam_pipeline.findings import judged, report
from beam_pipeline.inputs.alignment import alignment_check
from beam_pipeline.inputs.changes import Work
from beam_pipeline.inputs.corpora import corpus_numbers, with_earlier_corpora
from beam_pipeline.inputs.descriptions import describe_inputs
from beam_pipeline.inputs.files import changed_file
from beam_pipeline.inputs.sources import sources_by_split, tokenized_sides
from beam_pipeline.inputs.vocabularies import needs_vocabulary, with_matching
from beam_pipeline.job import manifest_builder
from beam_pipeline.job.cleaning import Cleaning, cleaning_of
from beam_pipeline.job.graph import BuildGraph, GraphResult
from beam_pipeline.job.labels import has_labels, label_graph, labels_of
from beam_pipeline.job.learning import learn_models, learned_tokenizers, learning_graph
from beam_pipeline.job.plan_name import plan_name
from beam_pipeline.job.resuming import Results, ResumablePasses, note_finished_shards
from beam_pipeline.job.task import TaskInputs, make_mixing, make_numbering, make_task
from beam_pipeline.publishing import statistics_file, tfds
from beam_pipeline.publishing.input_names import input_names
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.publishing.names import files_to_publish, final_paths
from beam_pipeline.publishing.new_files import NewFiles
from beam_pipeline.publishing.output import Contents, Output
from beam_pipeline.publishing.tokenizers import load_tokenizers, stored_tokenizers
from beam_pipeline.report import page, reading
from beam_pipeline.running.runner import Graph, Runner
from beam_pipeline.serving import launcher as serving
from transforms.core.findings import Finding
from transforms.diagnostics.statistics import merged
from transforms.readers.source import Source
from transforms.shuffle.spill import SpillArea
from transforms.stages.diagnose import Inspection
from transforms.stages.scan import Corpus
from transforms.storage import FileInfo
from transforms.tasks.base import Task
from transforms.tasks.labels import Labels
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.stored import StoredTokenizer
from transforms.writers import checkpoints
from transforms.writers.staging import WrittenFile, finished_shards


class Run:
    """Makes up to three passes over the input. Each is a graph, and a step that takes the graph's results.

    `execute` runs each graph as a pipeline, and the steps in the launcher. `WriteDataset` runs the same graphs and
    steps inside one pipeline. So a run must be fit to pickle between two steps, and which transforms a graph has may
    depend on the settings, but not on the rows.
    """

    # The steps set these.
    _labels: Labels | None
    _tokenizers: dict[str, Tokenizer]
    _stored: dict[str, StoredTokenizer]
    _task: Task
    manifest: Manifest

    def __init__(
        self,
        work: Work,
        output: Output,
        contents: Contents,
        spill: SpillArea,
    ) -> None:
        self._settings = with_earlier_corpora(work.settings, work.base)
        self._work = work
        self._given = work.given
        self._output = output
        self._contents = contents
        self._spill = spill
        self._number = contents.last_run + 1
        self._sources = self._open_sources()
        self._readings = describe_inputs(work.inputs, self._sources)
        plan = plan_name(self._settings, work, work.given, folder=output.folder, run=self._number)
        self._new = NewFiles(output.staging_folder(plan))
        self._finished: list[WrittenFile] = []  # the shards that `prepare` has found
        self._findings: list[Finding] = []  # for the manifest

    def _open_sources(self) -> dict[str, list[Source]]:
        work = self._work
        return sources_by_split(work.inputs, self._settings, work.base.readings if work.base else ())

    def execute(self, runner: Runner) -> Manifest:
        if any(each.level == "error" for each in judged(self._at_sight, self._settings.allowed)):
            self._report(self._at_sight)  # A refusal must not cost a pass over the input.
        passes = ResumablePasses(runner, self._output, self._new.folder, self._input_files())
        passes.check_kept_work()
        self.introduce_input(passes.learn(checkpoints.LABELS, self.label_graph()))
        self._make_task(passes.learn(checkpoints.VOCABULARIES, self.learning_graph(), self._learn_models))

        with self.exporting() as export:
            self.finish(passes.build(self.build_graph()), export)

        self.publish(self._output)
        return self.manifest

    def publish(self, output: Output) -> None:
        output.publish(self.manifest, self.staged, replacing=self._contents, keep_seconds=self._settings.keep_replaced)

    def _input_files(self) -> list[FileInfo]:
        return [file for item in self._work.inputs for file in item.files.values()]

    def exporting(self) -> AbstractContextManager[serving.Export]:
        """Start exporting the serving graph, if this run has to."""
        described = self.manifest.copy()
        manifest_builder.record_corpora(described, self._settings, self._task)
        return serving.exporting(described, self._tokenizers, self._settings)

    @cached_property
    def _at_sight(self) -> list[Finding]:
        return check_at_sight(self._work, self._work.inputs, self._sources)

    def _report(self, found: Iterable[Finding]) -> None:
        self._findings += report(found, self._settings.allowed)

    def label_graph(self) -> Graph | None:
        """Return the graph of the first pass, or None if there are no labels to infer."""
        if self._work.labelled_as or not has_labels(self._sources):
            return None
        return label_graph(self._sources, self._spill.folder)

    def introduce_input(self, results: Results) -> None:
        """Find the labels, and say how the input is read before the long work begins."""
        counts = {split: Counter(counted) for split, counted in results.get("counts", ())}
        labels, about_labels = labels_of(self._sources, self._settings, self._work.labelled_as, lambda: counts)
        for line in reading.input_lines(self._readings, self._settings.task, labels):
            console.note(console.one_line(line))
        self._report([*self._at_sight, *about_labels])
        self._labels = labels

    def _sides_to_learn(self) -> list[str]:
        if self._work.base or not needs_vocabulary(self._settings):
            return []
        return [side for side in tokenized_sides(self._sources) if side not in self._given]

    def learning_graph(self) -> Graph | None:
        """Return the graph of the second pass, or None if there is no vocabulary to learn."""
        if missing := self._sides_to_learn():
            return learning_graph(missing, self._corpus(), self._settings, self._cleaning(None), self._spill)
        return None

    def _corpus(self) -> Corpus:
        names = input_names(self._work.base, (file.path for file in self._input_files()))
        return Corpus(self._sources, corpus_numbers(self._work.inputs, self._settings), names)

    def _cleaning(self, task: Task | None) -> Cleaning:
        return cleaning_of(self._settings, self._work, self._sources, self._output.folder, self._new.folder, task)

    def _learn_models(self, results: Results) -> Results:
        return {"models": learn_models(self._sides_to_learn(), results["gathered"], self._settings)}

    def prepare(self, results: Results) -> None:
        """Make the tokenizers and the task, and find the shards that an interrupted pipeline has left."""
        self._make_task(results)
        self._finished = finished_shards(self._new.folder)
        note_finished_shards(self._finished)

    def _make_task(self, results: Results) -> None:
        tokenizers = self._choose_tokenizers(results)
        task = make_task(self._settings, TaskInputs(self._sources, tokenizers, self._labels, self._work.base))
        for line in reading.tokenizer_lines(task, tokenizers):
            console.note(line)
        self._tokenizers = tokenizers
        self._task = task
        self.manifest, self._stored = self._starting_point(task, tokenizers)

    def _choose_tokenizers(self, results: Results) -> dict[str, Tokenizer]:
        """Return each side's tokenizer: the dataset's own for an append, and otherwise a given or a learned one."""
        if self._work.base:
            return load_tokenizers(self._output.folder, self._work.base)
        known, sides = dict(self._given), tokenized_sides(self._sources)
        if missing := self._sides_to_learn():
            models = results.get("models") or self._learn_models(results)["models"]
            learned = learned_tokenizers(missing, models, self._settings)
            known |= {side: with_matching(tokenizer, self._settings) for side, tokenizer in learned.items()}
            self._output.clear_temp()
        return {side: known[side] for side in sides if side in known}

    def _starting_point(
        self, task: Task, tokenizers: Mapping[str, Tokenizer]
    ) -> tuple[Manifest, dict[str, StoredTokenizer]]:
        """Return the manifest that this run adds to, and where the workers find the tokenizers."""
        if base := self._work.base:
            return base, stored_tokenizers(self._output.folder, base)
        empty = manifest_builder.empty_manifest(
            self._settings, task, tokenizers, given=self._work.not_learned, run=self._number
        )
        return empty, self._new.add_tokenizers(empty, tokenizers)

    def build_graph(self) -> BuildGraph:
        """Return the graph of the last pass, which writes the shards."""
        settings, work, task = self._settings, self._work, self._task
        return BuildGraph(
            settings=settings,
            files=self._input_files(),
            corpus=self._corpus(),
            cleaning=self._cleaning(task),
            tokenizers=self._stored,
            task=task,
            spill=self._spill,
            staging_folder=self._new.folder,
            mixing=make_mixing(settings, work),
            numbering=make_numbering(settings, work.base),
            finished_shards=self._finished,
            inspection=Inspection(self._stored, alignment_check(settings, work.inputs, self._contents.manifest)),
        )

    def finish(self, results: Results, export: serving.Export) -> None:
        """Complete the manifest and stage the report, or raise if the run may not be published."""
        self._output.clear_temp()
        result = GraphResult(**results)
        written = [*self._finished, *result.files, *result.rejects, *result.state]
        written += [text.file for text in result.texts]
        manifest = self._account_for(self.manifest, result, written)
        manifest.skipped = self._work.skipped
        manifest_builder.record_readings(manifest, self._readings, self._labels)
        manifest_builder.record_corpora(manifest, self._settings, self._task)
        self._new.add_others(manifest, export.files(), replacing=export.replaces)
        self._report([*export.findings, *serving.findings(manifest, self._tokenizers, self._settings)])
        self._report(_notes_on_use(manifest, self._task, self._tokenizers))
        manifest.findings = list(dict.fromkeys(self._findings))
        manifest.allowed = sorted({*manifest.allowed, *self._settings.allowed})
        self._add_descriptions(manifest, result, written, self._task, self._tokenizers)
        self.manifest = manifest

    def has_led_to(self, published: Manifest, written: list[WrittenFile]) -> bool:
        """Return whether a dataset is the one that this run makes, given files that it has written."""
        written = files_to_publish(written, published)
        has_files = {file.sha256 for file in written} <= {file.sha256 for file in published.checksummed_files()}
        has_inputs = {item.paths for item in self._work.inputs} <= {entry.paths for entry in published.inputs}
        has_settings = bool(self._work.base) or published.settings == self._settings.shaping()
        return has_files and has_inputs and has_settings and published.runs[-1].run == self._number

    @property
    def staging_folder(self) -> str:
        return self._new.folder

    @property
    def staged(self) -> Mapping[str, str]:
        """Return where each new file of the dataset waits."""
        return self._new.staged

    def _account_for(self, before: Manifest, result: GraphResult, written: list[WrittenFile]) -> Manifest:
        """Return the manifest with this run in it, or raise if the run may not be published."""
        paths = final_paths(written, before, self._number)
        manifest = manifest_builder.with_run(before, self._work.inputs, result, written, paths, run=self._number)
        if changed := changed_file(self._work.inputs):
            raise JobError(f"{changed} changed while it was being read, so nothing was published.")
        evidence = Evidence(
            settings=self._settings,
            task=self._task,
            tokenizers=self._tokenizers,
            base=self._work.base,
            inputs=self._work.inputs,
            sources=[source for split in self._sources.values() for source in split],
            added=manifest.runs[-1].splits,
            drops=[each for file in written for each in file.drops],
            statistics=merged(result.statistics),
            found=sorted(result.findings),
        )
        self._report(check(evidence))
        self._new.staged |= {paths[file.path]: file.staged for file in written if file.path in paths}
        return manifest

    def _add_descriptions(
        self,
        manifest: Manifest,
        result: GraphResult,
        written: list[WrittenFile],
        task: Task,
        tokenizers: Mapping[str, Tokenizer],
    ) -> None:
        """Add the report and the files for TensorFlow Datasets."""
        self._new.add_others(manifest, tfds.files(manifest), replacing=tfds.NAMES)
        earlier = statistics_file.read(self._output.folder) if self._work.base else statistics_file.ReportData()
        lines = reading.tokenizer_lines(task, tokenizers)
        data = statistics_file.with_run(earlier, result.statistics, written, tokenizer_lines=lines)
        html = page.render(manifest, data, tokenizers)
        self._new.add_others(manifest, {page.NAME: html, statistics_file.NAME: data.to_bytes()})


def _notes_on_use(manifest: Manifest, task: Task, tokenizers: Mapping[str, Tokenizer]) -> Iterator[Finding]:
    yield from (Finding.note("slow_tokenizer", note) for note in reading.slow_path_notes(tokenizers))
    if not task.layout.whole_rows and (reason := tfds.incompatibility(manifest)):  # Whole rows are for other trainers.
        yield Finding.note("no_tfds", f"TensorFlow Datasets cannot open this dataset: {reason}.")
