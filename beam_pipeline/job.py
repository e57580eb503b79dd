"""One run of a build, from the inputs to a published dataset."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from beam_pipeline import __version__, accounts, console, corpus, gates, serving
from beam_pipeline.changes import Work
from beam_pipeline.cleaning import cleaning_of, duplicates_of, reading_of
from beam_pipeline.errors import JobError
from beam_pipeline.graph import BuildGraph
from beam_pipeline.learning import learn_labels, learn_tokenizers
from beam_pipeline.manifest import Manifest, stored_tokenizers
from beam_pipeline.publishing.output import Output
from beam_pipeline.running.runner import Runner
from beam_pipeline.settings import Settings
from beam_pipeline.tasks import embedding_width, make_mixing, make_task
from transforms import storage
from transforms.captions import CAPTIONS, CaptionJoin
from transforms.errors import InputError
from transforms.labels import Labels
from transforms.mixing import Mixing
from transforms.order import Order
from transforms.stages.annotate import Comparison
from transforms.stages.fingerprint import Fingerprints
from transforms.stages.shuffle import Routing
from transforms.tasks.base import Task
from transforms.tokenizers import StoredTokenizer
from transforms.tokenizers.base import Tokenizer
from transforms.written import Written, finished_files


class Job:
    def __init__(
        self, settings: Settings, work: Work, given: Mapping[str, Tokenizer], output: Output, runner: Runner
    ) -> None:
        self._settings, self._work, self._given, self._output, self._runner = settings, work, given, output, runner
        self._run = output.manifest["runs"][-1]["run"] + 1 if output.manifest else 1
        self._files = [file for item in work.inputs for file in item.files.values()]
        self._sources = corpus.sources_by_split(work.inputs, settings)
        self._reading = reading_of(settings, corpus.tokenized_sides(self._sources))
        self._staging = output.staging_folder(self._plan())
        self._staged: dict[str, str] = {}  # where each new file of the dataset waits

    def run(self) -> Manifest:
        tokenizers = self._tokenizers()
        task = self._task(tokenizers)
        base = self._work.base
        with serving.exporting(
            task, tokenizers, self._reading.normalization, wanted=not self._settings.no_serving_graph and not base
        ) as export:
            if base:
                stored = stored_tokenizers(self._output.folder, base)
            else:
                base, stored = self._start_dataset(task, tokenizers)
            results = self._build(task, stored, make_mixing(self._settings, next(iter(tokenizers.values()))))
            written = [result for result in results if isinstance(result, Written)]
            fingerprints = next(result for result in results if isinstance(result, Fingerprints)).by_path
            inputs = [item.entry(fingerprints) for item in self._work.inputs]
            manifest = accounts.with_run(base, written, inputs, run=self._run)
            for remark in gates.remarks(results, manifest):
                console.warn(remark)
            self._check(manifest, written)
            for path, content in export.files().items():
                self._stage(manifest, path, content)
        self._staged |= {accounts.name_in_run(file.path, self._run): file.staged for file in written}
        self._output.publish(manifest, self._staged)
        return manifest

    def _plan(self) -> str:
        """A name for everything that the shards depend on. Only a run with the same plan may take shards over."""
        files = [
            (item.split, file.path, file.size, file.modified)
            for item in self._work.inputs
            for file in item.files.values()
        ]
        models = {side: hashlib.sha256(tokenizer.model).hexdigest() for side, tokenizer in self._given.items()}
        facts = [__version__, self._run, bool(self._work.base), self._settings.shaping(), files, models]
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]

    def _tokenizers(self) -> dict[str, Tokenizer]:
        if self._work.base:
            return {
                side: stored.load() for side, stored in stored_tokenizers(self._output.folder, self._work.base).items()
            }
        known, sides = dict(self._given), corpus.tokenized_sides(self._sources)
        if missing := [side for side in sides if side not in known]:
            known |= learn_tokenizers(
                missing, corpus.text_sources(self._sources), self._settings, self._runner, self._output.temp_folder
            )
            self._output.clear_temp()
        return {side: known[side] for side in sides}

    def _task(self, tokenizers: Mapping[str, Tokenizer]) -> Task:
        """The labels and the embeddings' width come from the input once, and are then frozen."""
        base, labels, width = self._work.base, None, 0
        features = base["features"] if base else {}
        sides = corpus.text_sources(self._sources)[0].paths
        if base and (
            ("label" in sides) != ("label_ids" in features) or corpus.tokenized_sides(self._sources) != list(tokenizers)
        ):
            raise InputError(
                f"The new files give {', '.join(sides)}, and the dataset has other fields. Build them apart."
            )
        if base and "label" in sides:
            labels = Labels(features["label_ids"]["dtype"], base["labels"] and tuple(base["labels"]))
        elif "label" in sides:
            labels = learn_labels(self._sources, self._runner, self._output.temp_folder)
        if self._settings.task == "distill":
            width = features["embedding"]["shape"][0] if base else embedding_width(self._sources["train"][0])
        return make_task(self._settings, tokenizers, labels=labels, width=width)

    def _start_dataset(
        self, task: Task, tokenizers: Mapping[str, Tokenizer]
    ) -> tuple[Manifest, dict[str, StoredTokenizer]]:
        entries: dict[str, dict[str, Any]] = {}
        stored, fixed_names = {}, {}
        for side, tokenizer in tokenizers.items():
            fixed_name = f"tokenizers/{side}{tokenizer.suffix}"
            path, sha256 = accounts.name_in_run(fixed_name, self._run), hashlib.sha256(tokenizer.model).hexdigest()
            entries[side] = {"kind": tokenizer.kind, "path": path, "bytes": len(tokenizer.model), "sha256": sha256}
            entries[side] |= {
                "learned": side not in self._given,
                "lowercase": tokenizer.lowercase,
                "size": len(tokenizer),
            }
            stored[side] = StoredTokenizer(
                tokenizer.kind, self._put(path, tokenizer.model), sha256, tokenizer.lowercase
            )
            stored[side].offer(tokenizer)
            if path != fixed_name:
                fixed_names[fixed_name] = tokenizer.model
        manifest = accounts.start_manifest(self._settings, task, entries)
        for path, content in fixed_names.items():
            self._stage(manifest, path, content)
        return manifest, stored

    def _put(self, path: str, content: bytes) -> str:
        self._staged[path] = storage.unique_path(self._staging)
        storage.write(self._staged[path], content)
        return self._staged[path]

    def _stage(self, manifest: Manifest, path: str, content: bytes) -> None:
        self._put(path, content)
        manifest["other_files"] = sorted({*manifest["other_files"], path})

    def _build(self, task: Task, tokenizers: Mapping[str, StoredTokenizer], mixing: Mixing | None) -> list[Any]:
        settings, temp_folder = self._settings, self._output.temp_folder
        if finished := finished_files(self._staging):
            console.note(f"Taking over {len(finished):,} shards that an interrupted run had finished.")
        order = Order(shuffle=not settings.no_shuffle, seed=settings.seed, num_shards=settings.num_shards)
        routing = Routing(
            task,
            order,
            temp_folder,
            self._runner.max_groups,
            frozenset((f.split.name, f.shard) for f in finished),
            mixing,
            may_retry=not self._runner.is_local,
        )
        cleaning = cleaning_of(settings, task, self._work, self._output.folder)
        names = [each.name for each in settings.corpora]
        graph = BuildGraph(
            files=self._files,
            sources=self._sources,
            tokenizers=tokenizers,
            cleaning=cleaning,
            comparison=self._comparison(),
            corpora=[names.index(item.corpus) for item in self._work.inputs if item.corpus],
            routing=routing,
            staging_folder=self._staging,
        )
        results = self._runner.collect(graph, title="building", temp_folder=temp_folder)
        self._output.clear_temp()
        return finished + results

    def _comparison(self) -> Comparison | None:
        if CAPTIONS in self._sources:
            return CaptionJoin([source.paths["text"] for source in self._sources[CAPTIONS]])
        if self._settings.dedup != "none":
            return duplicates_of(self._settings, self._reading, self._work, self._output.folder, self._staging)
        return None

    def _check(self, manifest: Manifest, written: list[Written]) -> None:
        if changed := corpus.changed_file(self._work.inputs):
            raise JobError(f"{changed} changed while it was being read, so nothing was published.")
        gates.check_readable(written, self._settings)
        gates.check_gates(manifest, self._settings, self._files[0].path)
