"""One run of a build, from its inputs to a published dataset."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property, partial

from beam_pipeline import console
from beam_pipeline.changes.pending import PendingRun
from beam_pipeline.checking import shares
from beam_pipeline.checking.checks import check, check_at_sight
from beam_pipeline.checking.evidence import Evidence
from beam_pipeline.errors import JobError
from beam_pipeline.findings import judged, report
from beam_pipeline.inputs.alignment import alignment_check
from beam_pipeline.inputs.corpora import corpus_numbers, with_earlier_corpora
from beam_pipeline.inputs.descriptions import describe_inputs
from beam_pipeline.inputs.files import changed_file
from beam_pipeline.inputs.rebuilding import folder_of_origin
from beam_pipeline.inputs.sources import sources_by_split, tokenized_sides
from beam_pipeline.inputs.vocabularies import needs_vocabulary
from beam_pipeline.job import manifest_builder
from beam_pipeline.job.cleaning import cleaning_plan
from beam_pipeline.job.graph import GraphResult, Graphs, Plan
from beam_pipeline.job.judging import normalizer_of, text_judge, token_judge
from beam_pipeline.job.learning import (
    corpora_to_align,
    gatherer_for,
    has_labels,
    labels_of,
    learn_models,
    learned_tokenizers,
    stored_alignment_models,
)
from beam_pipeline.job.removal.leaks import leaking_rows
from beam_pipeline.job.removal.rewriting import Rewriting, RunTasks, in_threads
from beam_pipeline.job.resuming import Results, ResumablePasses, note_finished_shards, staging_name
from beam_pipeline.job.task import TaskInputs, make_quotas, make_sharding, make_task
from beam_pipeline.publishing import statistics_file, tfds
from beam_pipeline.publishing.manifest import Manifest, StoredFile, input_names
from beam_pipeline.publishing.new_files import NewFiles, files_to_publish, final_paths
from beam_pipeline.publishing.output import Output, StoredDataset
from beam_pipeline.publishing.tokenizers import load_tokenizers, stored_tokenizers
from beam_pipeline.report import page, reading
from beam_pipeline.running.runner import Runner
from beam_pipeline.serving import launcher as serving
from transforms.cleaning.alignment import load_model
from transforms.cleaning.functions.stored_scores import StoredScores, delete_others
from transforms.cleaning.normalization import TextNormalizer
from transforms.core import dataset_files
from transforms.core.counts import total
from transforms.core.dataset_files import (
    ALIGNMENT_CHECKPOINT,
    LABELS_CHECKPOINT,
    LEAKS,
    QUOTAS_CHECKPOINT,
    REPORT,
    STATISTICS,
    TFDS_FILES,
    VOCABULARIES_CHECKPOINT,
)
from transforms.core.findings import Finding
from transforms.core.origins import Ranges
from transforms.diagnostics.statistics import merged
from transforms.joins.captions import CAPTIONS
from transforms.shuffle.quotas import Quota
from transforms.shuffle.spill import SpillArea
from transforms.stages.alignment import AlignmentLearner
from transforms.stages.read import SplitSources
from transforms.storage import FileInfo
from transforms.tasks.base import Task
from transforms.tasks.labels import Labels
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.stored import StoredTokenizer
from transforms.writers.staging import WrittenFile, finished_shards, shard_numbers


class BuildRun:
    """Makes up to five passes over the input. For each, one step makes its `Plan`, and another takes its results.

    `execute` takes the steps in the launcher, and runs each pass as a pipeline. `WriteDataset` takes the same steps on
    workers, so a run must be fit to pickle between two of them.
    """

    # The steps set these.
    _tokenizers: Mapping[str, Tokenizer]
    _stored: Mapping[str, StoredTokenizer]
    _task: Task
    manifest: Manifest

    def __init__(self, work: PendingRun, output: Output, contents: StoredDataset, spill: SpillArea) -> None:
        self._settings = with_earlier_corpora(work.settings, work.base)
        self._work = work
        self._output = output
        self._contents = contents
        self._spill = spill
        self._number = contents.last_run + 1
        earlier = work.base.readings if work.base else ()
        self._sources = sources_by_split(work.inputs, self._settings, earlier) if work.inputs else {}
        self._readings = describe_inputs(work.inputs, self._sources)
        name = staging_name(self._settings, work, folder=output.folder, run=self._number)
        self._new = NewFiles(output.staging_folder(name))
        self._labels: Labels | None = None
        self._alignment_models = stored_alignment_models(work.base, output.folder)
        self._state: list[StoredFile] = []  # the files of the models that this run has learned
        self._quotas: list[Quota] = []
        self._finished: list[WrittenFile] = []  # the shards that `take_over_shards` has found
        self._findings: list[Finding] = []  # for the manifest

    def execute(self, runner: Runner) -> Manifest:
        if any(each.level == "error" for each in judged(self._at_sight, self._settings.allowed)):
            self._report(self._at_sight)  # A refusal must not cost a pass over the input.
        passes = ResumablePasses(runner, self._settings, self._output, self._new.folder, self._input_files())
        passes.check_kept_work()
        self.take_labels(passes.learn(LABELS_CHECKPOINT, Graphs.labels, self.plan_labels()))
        self.take_alignment(passes.learn(ALIGNMENT_CHECKPOINT, Graphs.alignment, self.plan_alignment()))
        plan = self.plan_vocabularies()
        self.take_models(passes.learn(VOCABULARIES_CHECKPOINT, Graphs.vocabularies, plan, self.learn_models))
        self.take_quotas(passes.learn(QUOTAS_CHECKPOINT, Graphs.tokens, self.plan_tokens(), self.learn_quotas))
        with self._exporting() as export:
            self.finish(
                passes.write_shards(self.plan_shards()),
                export,
                partial(runner.run_tasks, title="removing", temp_folder=self._output.temp_folder),
            )
        self.publish()
        return self.manifest

    def plan_labels(self) -> Plan | None:
        """Plan the first pass, unless there are no labels to infer."""
        if self._work.labelled_as or not has_labels(self._sources):
            return None
        return Plan(corpus=SplitSources(self._sources))

    def take_labels(self, results: Results) -> None:
        """Find the labels, and say how the input is read before the long work begins."""
        counts = {split: Counter(counted) for split, counted in results.get("counts", ())}
        names = self._settings.values()["label_names"]
        self._labels, about_labels = labels_of(self._sources, names, self._work.labelled_as, lambda: counts)
        for line in reading.input_lines(self._readings, self._settings.task, self._labels):
            console.note(console.one_line(line))
        self._report([*self._at_sight, *about_labels])

    def plan_alignment(self) -> Plan | None:
        """Plan the second pass, unless no corpus needs a new model of alignment."""
        if not (corpora := corpora_to_align(self._settings, self._work.inputs, self._alignment_models)):
            return None
        learner = AlignmentLearner(self._normalizer(), corpora, self._settings.seed)
        return Plan(corpus=self._split_sources("train"), learner=learner)

    def take_alignment(self, results: Results) -> None:
        for corpus, model in sorted(results.get("models", ())):
            path = dataset_files.in_run(dataset_files.alignment_model(corpus), self._number)
            self._state.append(self._new.add(path, model, waiting_as=f"{corpus}{dataset_files.MODEL}"))
            self._alignment_models[corpus] = self._new.staged[path]

    def plan_vocabularies(self) -> Plan | None:
        """Plan the third pass, unless there is no vocabulary to learn."""
        if not (sides := self._sides_to_learn()):
            return None
        gatherer = gatherer_for(sides, self._settings)
        return replace(self._cleaning_plan(None), corpus=self._split_sources("train"), gatherer=gatherer)

    def learn_models(self, results: Results) -> Results:
        sides = self._sides_to_learn()
        return {"models": learn_models(sides, results["gathered"], self._settings)} if sides else {}

    def take_models(self, results: Results) -> None:
        """Make the task, with the dataset's own tokenizers for an append, and otherwise with given or learned ones."""
        base, known = self._work.base, dict(self._work.given)
        if sides := self._sides_to_learn():
            known |= learned_tokenizers(sides, results["models"], self._settings)
            self._output.clear_temp()
        chosen = {side: known[side] for side in tokenized_sides(self._sources) if side in known}
        tokenizers = load_tokenizers(self._output.folder, base) if base else chosen
        task = make_task(self._settings, TaskInputs.of(self._sources, tokenizers, self._labels, base))
        for line in reading.tokenizer_lines(task, tokenizers):
            console.note(line)
        self.take_task(task, tokenizers)

    def take_task(self, task: Task, tokenizers: Mapping[str, Tokenizer]) -> None:
        """Start the manifest that this run adds to, and put the tokenizers where the workers find them."""
        self._task, self._tokenizers = task, tokenizers
        if base := self._work.base:
            self.manifest, self._stored = base, stored_tokenizers(self._output.folder, base)
            return
        self.manifest = manifest_builder.empty_manifest(
            self._settings, task, tokenizers, given=self._work.not_learned, run=self._number
        )
        self._stored = self._new.add_tokenizers(self.manifest, tokenizers)

    def take_over_shards(self) -> None:
        """Find the shards that an interrupted pipeline has left. A launcher leaves that to `ResumablePasses`."""
        self._finished = finished_shards(self._new.folder)
        note_finished_shards(self._finished)

    def plan_tokens(self) -> Plan | None:
        """Plan the fourth pass, unless no number of tokens is asked for."""
        if not (self._settings.has_quotas and "train" in self._sources):
            return None
        return replace(self._tokenizing_plan(), corpus=self._split_sources("train"))

    def learn_quotas(self, results: Results) -> Results:
        if not results.get("size"):
            return {}
        return {"quotas": make_quotas(self._settings, dict(results["tokens"]), results["size"][0].splits["train"])}

    def take_quotas(self, results: Results) -> None:
        self._quotas = results.get("quotas", [])
        if self._quotas:
            self._output.clear_temp()
            tokens, targets = [each.tokens for each in self._quotas], [each.target for each in self._quotas]
            self._report(shares.repeats(self._settings, tokens, targets))

    def plan_shards(self) -> Plan:
        """Plan the last pass."""
        settings, work, task = self._settings, self._work, self._task
        sharding = make_sharding(settings, task, work.base, self._spill, self._quotas)
        return replace(
            self._tokenizing_plan(),
            files=self._input_files(),
            alignment=alignment_check(settings, work.inputs, self._contents.manifest),
            sharding=replace(sharding, finished_shards=shard_numbers(self._finished)),
            staging_folder=self._new.folder,
        )

    def finish(self, results: Results, export: serving.Export, run_tasks: RunTasks = in_threads) -> None:
        """Complete the manifest and stage the report, or raise if the run may not be published."""
        self._output.clear_temp()
        result, leaking = self._with_leaks_settled(GraphResult(**results), run_tasks)
        written = [*self._finished, *result.files, *result.rejects, *result.state]
        written += [text.file for text in result.texts]
        manifest = self._account_for(self.manifest, result, written)
        if leaking:
            self._drop_leaking_rows(manifest, leaking, run_tasks)
        manifest.removals = list(self._work.removals)
        manifest.skipped = self._work.skipped
        manifest.state += self._state
        manifest_builder.record_readings(manifest, self._readings, self._labels)
        manifest_builder.record_corpora(manifest, self._settings, self._task)
        self._new.add_others(manifest, export.files(), replacing=export.replaces)
        self._report([*export.findings, *serving.findings(manifest, self._tokenizers, self._settings)])
        self._report(_notes_on_use(manifest, self._task, self._tokenizers))
        manifest.findings = list(dict.fromkeys(self._findings))
        manifest.allowed = sorted({*manifest.allowed, *self._settings.allowed})
        self._add_descriptions(manifest, result, written)
        self.manifest = manifest

    def publish(self) -> None:
        keep_seconds = self._settings.keep_replaced
        self._output.publish(self.manifest, self._new.staged, replacing=self._contents, keep_seconds=keep_seconds)
        if not self._work.base:
            delete_others(self._output.folder, [function.digest for function in self._settings.functions("score")])

    def has_led_to(self, published: Manifest, written: list[WrittenFile]) -> bool:
        """Return whether a dataset is the one that this run makes, given files that it has written."""
        written = files_to_publish(written, published)
        has_files = {file.sha256 for file in written} <= {file.sha256 for file in published.checksummed_files()}
        has_inputs = {item.paths for item in self._work.inputs} <= {entry.paths for entry in published.inputs}
        has_settings = bool(self._work.base) or published.settings == self._settings.shaping()
        return has_files and has_inputs and has_settings and published.version == self._number

    @property
    def staging_folder(self) -> str:
        return self._new.folder

    @cached_property
    def _at_sight(self) -> list[Finding]:
        return [] if self._work.takes_rows_again else check_at_sight(self._work, self._work.inputs, self._sources)

    def _report(self, found: Iterable[Finding]) -> None:
        self._findings += report(found, self._settings.allowed)

    def _input_files(self) -> list[FileInfo]:
        return [file for item in self._work.inputs for file in item.files.values()]

    def _sides_to_learn(self) -> list[str]:
        if self._work.base or not needs_vocabulary(self._settings):
            return []
        return [side for side in tokenized_sides(self._sources) if side not in self._work.given]

    def _split_sources(self, *splits: str) -> SplitSources:
        """Return the sources of these splits, or else of all."""
        sources = dict(self._sources)
        looked_up = {CAPTIONS: sources.pop(CAPTIONS)} if CAPTIONS in sources else {}
        names = input_names(self._work.base, (file.path for file in self._input_files()))
        numbers = corpus_numbers(self._work.inputs, self._settings)
        return SplitSources(
            {name: sources[name] for name in splits or sources}, numbers, names, looked_up, self._work.input_numbers()
        )

    def _normalizer(self) -> TextNormalizer:
        return normalizer_of(self._settings, tokenized_sides(self._sources))

    def _cleaning_plan(self, task: Task | None) -> Plan:
        folder, staging_folder = self._output.folder, self._new.folder
        models = {corpus: partial(load_model, path) for corpus, path in self._alignment_models.items()}
        judge = text_judge(self._settings, self._normalizer(), models, self._stored_scores())
        judge = replace(judge, folder=staging_folder)
        return cleaning_plan(self._settings, self._work, self._split_sources(), judge, folder, staging_folder, task)

    def _tokenizing_plan(self) -> Plan:
        by_tokens = token_judge(self._settings, self._task, self._stored)
        return replace(self._cleaning_plan(self._task), tokenizers=self._stored, task=self._task, token_judge=by_tokens)

    def _stored_scores(self) -> StoredScores:
        """An --overwrite that changes nothing can only mean that a function's model has changed."""
        folders = () if self._work.is_repeated else {self._output.folder, folder_of_origin(self._settings)}
        return StoredScores(sorted(filter(None, folders)), self._output.folder)

    def _exporting(self) -> AbstractContextManager[serving.Export]:
        """Start exporting the serving graph, if this run has to."""
        described = self.manifest.copy()
        manifest_builder.record_corpora(described, self._settings, self._task)
        return serving.exporting(described, self._tokenizers, self._settings)

    def _with_leaks_settled(self, result: GraphResult, run_tasks: RunTasks) -> tuple[GraphResult, Ranges | None]:
        """Find the earlier rows that match new held-out ones. If they can be dropped, that replaces the refusal."""
        leaks, base = [file for file in result.state if file.path == LEAKS], self._work.base
        if not leaks or not base:
            return result, None
        rules = self._cleaning_plan(self._task).hold_out
        assert rules and rules.earlier
        leaking = leaking_rows(self._output.folder, base, rules.earlier.load(), leaks[0].staged, run_tasks)
        findings = [
            each for each in result.findings if leaking is None or (each.code, each.level) != ("overlap", "error")
        ]
        return replace(result, state=[file for file in result.state if file not in leaks], findings=findings), leaking

    def _drop_leaking_rows(self, manifest: Manifest, leaking: Ranges, run_tasks: RunTasks) -> None:
        rewriting = Rewriting(self._output.folder, manifest, self._new, run_tasks, run=self._number)
        rewriting.drop_from_train(leaking, "contaminated")
        manifest.runs[-1].removed, manifest.last_undone = dict(rewriting.removed.rows), self._number
        message = (
            f"Took {rewriting.removed.rows['train']:,} of the earlier rows out of train as contaminated, whose text is "
            "in the new valid or test. A model that was trained on an earlier version has seen them."
        )
        self._report([Finding.warning("overlap", message)])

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
        self._report(() if self._work.takes_rows_again else check(evidence))
        if self._quotas:
            train = total(file.counts for file in written if file.split == "train")
            self._report(shares.missed_targets(self._settings, [each.target for each in self._quotas], train))
        self._new.staged |= {paths[file.path]: file.staged for file in written if file.path in paths}
        return manifest

    def _add_descriptions(self, manifest: Manifest, result: GraphResult, written: list[WrittenFile]) -> None:
        """Add the report and the files for TensorFlow Datasets."""
        self._new.add_others(manifest, tfds.files(manifest), replacing=TFDS_FILES)
        earlier = statistics_file.read(self._output.folder) if self._work.base else statistics_file.ReportData()
        lines = reading.tokenizer_lines(self._task, self._tokenizers)
        data = statistics_file.with_run(earlier, result.statistics, written, tokenizer_lines=lines)
        html = page.render(manifest, data, self._tokenizers)
        self._new.add_others(manifest, {REPORT: html, STATISTICS: data.to_bytes()})


def _notes_on_use(manifest: Manifest, task: Task, tokenizers: Mapping[str, Tokenizer]) -> Iterator[Finding]:
    yield from (Finding.note("slow_tokenizer", note) for note in reading.slow_path_notes(tokenizers))
    if not task.layout.whole_rows and (reason := tfds.incompatibility(manifest)):  # Whole rows are for other trainers.
        yield Finding.note("no_tfds", f"TensorFlow Datasets cannot open this dataset: {reason}.")
