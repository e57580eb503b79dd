"""One run of a build, from the inputs to a published dataset."""

import hashlib
import json
from collections.abc import Mapping
from functools import partial
from typing import Any

from beam_pipeline import console
from beam_pipeline.errors import JobError
from beam_pipeline.inputs.changes import Work
from beam_pipeline.inputs.files import changed_file
from beam_pipeline.inputs.sources import sources_by_split, text_sources, tokenized_sides
from beam_pipeline.job import gates, manifest_builder
from beam_pipeline.job.cleaning import cleaning_of, comparison_of, normalizer_of
from beam_pipeline.job.graph import BuildGraph
from beam_pipeline.job.learning import learn_labels, learn_tokenizers
from beam_pipeline.job.task import found_in, make_mixing, make_task
from beam_pipeline.publishing import tfds
from beam_pipeline.publishing.manifest import Manifest, load_tokenizers, stored_tokenizers
from beam_pipeline.publishing.names import final_paths
from beam_pipeline.publishing.new_files import NewFiles
from beam_pipeline.publishing.output import Output
from beam_pipeline.report import page
from beam_pipeline.report.warnings import remarks
from beam_pipeline.running.runner import Runner
from beam_pipeline.serving import launcher
from beam_pipeline.settings.build import Settings
from beam_pipeline.version import __version__
from transforms.shuffle.mixing import Mixing
from transforms.shuffle.order import Order
from transforms.shuffle.relay import Relay
from transforms.stages.fingerprint import Fingerprints
from transforms.stages.shuffle import Routing
from transforms.tasks.base import Task
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.stored import StoredTokenizer
from transforms.writers.staging import WrittenFile, finished_files


class Job:
    def __init__(
        self, settings: Settings, work: Work, given: Mapping[str, Tokenizer], output: Output, runner: Runner
    ) -> None:
        self._settings, self._work, self._given, self._output, self._runner = settings, work, given, output, runner
        self._run = output.manifest["runs"][-1]["run"] + 1 if output.manifest else 1
        self._files = [file for item in work.inputs for file in item.files.values()]
        self._sources = sources_by_split(work.inputs, settings)
        self._new = NewFiles(output.staging_folder(self._plan()))

    def run(self) -> Manifest:
        settings, base, tokenizers = self._settings, self._work.base, self._tokenizers()
        task, normalization = self._task(tokenizers), normalizer_of(settings, list(tokenizers)).normalization
        wants_graph = not (settings.no_serving_graph or base)
        with launcher.exporting(task, tokenizers, normalization, wanted=wants_graph) as export:
            before, stored = self._starting_point(task, tokenizers)
            results = self._build(task, stored, make_mixing(settings, next(iter(tokenizers.values()))))
            manifest = self._account(before, results)
            self._new.add_others(manifest, export.files())
        self._describe(manifest, results, tokenizers)
        self._output.publish(manifest, self._new.staged)
        return manifest

    def _plan(self) -> str:
        """A name for everything that the shards depend on. Only a run with the same plan may take shards over."""
        inputs = self._work.inputs
        files = [(item.split, file.path, file.size, file.modified) for item in inputs for file in item.files.values()]
        models = {side: hashlib.sha256(tokenizer.model).hexdigest() for side, tokenizer in self._given.items()}
        facts = [__version__, self._run, bool(self._work.base), self._settings.shaping(), files, models]
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]

    def _tokenizers(self) -> dict[str, Tokenizer]:
        if self._work.base:
            return load_tokenizers(self._output.folder, self._work.base)
        known, sides = dict(self._given), tokenized_sides(self._sources)
        if missing := [side for side in sides if side not in known]:
            train = text_sources(self._sources)
            known |= learn_tokenizers(missing, train, self._settings, self._runner, self._output.temp_folder)
            self._output.clear_temp()
        return {side: known[side] for side in sides}

    def _task(self, tokenizers: Mapping[str, Tokenizer]) -> Task:
        find_labels = partial(learn_labels, self._sources, self._runner, self._output.temp_folder)
        return make_task(self._settings, tokenizers, found_in(self._sources, self._work.base, find_labels))

    def _starting_point(
        self, task: Task, tokenizers: Mapping[str, Tokenizer]
    ) -> tuple[Manifest, dict[str, StoredTokenizer]]:
        """The manifest that this run adds to, and where the workers find the tokenizers."""
        if base := self._work.base:
            return base, stored_tokenizers(self._output.folder, base)
        empty = manifest_builder.start_manifest(self._settings, task, tokenizers, given=self._given, run=self._run)
        return empty, self._new.add_tokenizers(empty, tokenizers)

    def _build(self, task: Task, tokenizers: Mapping[str, StoredTokenizer], mixing: Mixing | None) -> list[Any]:
        settings, work, output, staging = self._settings, self._work, self._output, self._new.folder
        if finished := finished_files(staging):
            console.note(f"Taking over {len(finished):,} shards that an interrupted run had finished.")
        cleaning = cleaning_of(settings, task, work, output.folder)
        in_order = settings.no_shuffle and not cleaning.splitter.carves
        routing = Routing(
            task,
            Order(shuffle=not settings.no_shuffle, seed=settings.seed, num_shards=settings.num_shards),
            output.temp_folder,
            max_groups=self._runner.max_groups,
            finished=frozenset((file.split.name, file.shard) for file in finished),
            mixing=mixing,
            may_retry=not self._runner.is_local,
            relay=Relay() if in_order and self._runner.is_one_process else None,
        )
        names = [each.name for each in settings.corpora]
        graph = BuildGraph(
            files=self._files,
            sources=self._sources,
            tokenizers=tokenizers,
            cleaning=cleaning,
            comparison=comparison_of(settings, task, work, output.folder, staging),
            corpora=[names.index(item.corpus) for item in work.inputs if item.corpus],
            routing=routing,
            staging_folder=staging,
            gzip=settings.compression == "gzip",
        )
        results = self._runner.collect(graph, title="building", temp_folder=output.temp_folder)
        output.clear_temp()
        return finished + results

    def _account(self, before: Manifest, results: list[Any]) -> Manifest:
        """The manifest with this run in it, if the run may be published."""
        written = [result for result in results if isinstance(result, WrittenFile)]
        fingerprints = next(result for result in results if isinstance(result, Fingerprints)).by_path
        inputs = [item.entry(fingerprints) for item in self._work.inputs]
        paths = final_paths(written, before, self._run)
        manifest = manifest_builder.with_run(before, written, paths, inputs, run=self._run)
        for remark in remarks(results, manifest):
            console.warn(remark)
        if changed := changed_file(self._work.inputs):
            raise JobError(f"{changed} changed while it was being read, so nothing was published.")
        gates.check_readable(written, self._settings)
        gates.check_gates(manifest, self._settings, self._files[0].path)
        self._new.staged |= {paths[file.path]: file.staged for file in written}
        return manifest

    def _describe(self, manifest: Manifest, results: list[Any], tokenizers: Mapping[str, Tokenizer]) -> None:
        """Add the report, and the files for TensorFlow Datasets if it can still open the dataset."""
        manifest["other_files"] = [path for path in manifest["other_files"] if path not in tfds.NAMES]
        self._new.add_others(manifest, tfds.files(manifest))
        earlier = self._output.folder if self._work.base else None
        self._new.add_others(manifest, page.files(manifest, results, tokenizers, earlier=earlier))
