"""The pipeline of a build, which is the same on every runner."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import apache_beam as beam

from beam_pipeline.job.cleaning import Cleaning, token_judge
from beam_pipeline.running.runner import Graph
from beam_pipeline.settings.build import Settings
from beam_pipeline.settings.inputs import HELD_OUT_SPLITS
from transforms.core.findings import Finding
from transforms.diagnostics.statistics import Statistics
from transforms.shuffle.mixing import Mixing
from transforms.shuffle.order import RowNumbering
from transforms.shuffle.spill import SpillArea
from transforms.stages.checkpoint import CARVED_ROWS, GROUPS, CheckpointPaths, LoadCheckpoint, SaveCheckpoint
from transforms.stages.clean import Filter, Normalize
from transforms.stages.diagnose import Diagnose, Inspection, Measure
from transforms.stages.fingerprint import Fingerprint, Fingerprints
from transforms.stages.hold_out import Encoding
from transforms.stages.keep_text import KeepText
from transforms.stages.pack import LayOutRecords, Pack, SpillExamples
from transforms.stages.read import ReadCorpus
from transforms.stages.scan import Corpus, CorpusSize
from transforms.stages.shuffle import Exchange
from transforms.stages.tokenize import Tokenize
from transforms.stages.write import StageRejects, StageShards
from transforms.storage import FileInfo
from transforms.tasks.base import Task
from transforms.tokenizers.stored import StoredTokenizer
from transforms.writers.held_out_text import WrittenText
from transforms.writers.registry import OUTPUT_FORMATS
from transforms.writers.staging import WrittenFile, shard_numbers


@dataclass(frozen=True, kw_only=True)
class GraphResult:
    """The elements of the collections that the graph gives, under the same names."""

    files: list[WrittenFile]  # those of the shards
    rejects: list[WrittenFile] = field(default_factory=list)
    state: list[WrittenFile] = field(default_factory=list)  # what later runs compare their rows with
    findings: list[Finding] = field(default_factory=list)
    texts: list[WrittenText] = field(default_factory=list)
    size: list[CorpusSize]  # exactly one
    fingerprints: list[Fingerprints]  # exactly one
    statistics: list[Statistics]


@dataclass(frozen=True, kw_only=True)
class BuildGraph:
    settings: Settings
    files: Sequence[FileInfo] | None  # None if an earlier pass has fingerprinted them
    corpus: Corpus
    cleaning: Cleaning
    tokenizers: Mapping[str, StoredTokenizer]
    task: Task
    spill: SpillArea
    staging_folder: str
    mixing: Mixing | None = None
    numbering: RowNumbering | None = None
    finished_shards: Sequence[WrittenFile] = ()  # those that an interrupted run left
    inspection: Inspection
    checkpoint: CheckpointPaths | None = None  # With one, all results but "files" come as one element of "saved".

    def __call__(self, pipeline: beam.Pipeline) -> dict[str, beam.PCollection]:
        exchange, spill_folder = self._exchange(), self.checkpoint.spill_folder if self.checkpoint else None
        corpus = pipeline | self._read()
        rows = corpus.blocks | Normalize(self.cleaning.normalizer)
        encoding = Encoding(self.tokenizers, self.task, token_judge(self.settings, self.task, self.tokenizers))
        tokenized = rows | "FilterText" >> Filter([self.cleaning.judge]) | Tokenize(self.tokenizers, self.task)
        filtered = tokenized | "FilterIds" >> Filter([encoding.judge])
        held = None
        if self.cleaning.holding:
            held = filtered | self.cleaning.hold_out(self.corpus, self.spill, self.staging_folder, encoding)
        examples = held.blocks if held else filtered
        text = examples | self._keep_text() if self._has_held_out_rows() else None
        spilled = examples | SpillExamples(exchange, spill_folder)
        rejects = spilled.blocks | StageRejects(self.staging_folder)

        # These only look on.
        observations = rows | Diagnose(self.inspection)
        statistics = examples | Measure(self.task, self.tokenizers)
        fingerprints = None if self.files is None else corpus.size | Fingerprint(self.files)

        state = [each for each in (corpus.state_files, held and held.state_files) if each]
        outputs = {
            "rejects": rejects,
            "state": state | "State" >> beam.Flatten() if state else None,
            "findings": [observations, held.findings] | "Findings" >> beam.Flatten() if held else observations,
            "texts": text.files if text else None,
            "size": corpus.size,
            "fingerprints": fingerprints,
            "statistics": statistics,
        }
        results = {name: collection for name, collection in outputs.items() if collection is not None}

        groups = spilled.groups
        carved_rows = text.carved_rows if text and self._numbers_carved_rows() else None
        if self.checkpoint:
            needed = {GROUPS: groups} | ({CARVED_ROWS: carved_rows} if carved_rows else {})
            saved: Any = (results | needed) | SaveCheckpoint(self.checkpoint, exchange)
            groups, results = saved.groups, {"saved": saved.results}
        return results | {"files": self._write(groups, carved_rows)}

    def from_checkpoint(self, *, rows: int) -> Graph:
        """Return the part of this graph that follows its checkpoint. About so many `rows` are left to write."""

        def graph(pipeline: beam.Pipeline) -> dict[str, beam.PCollection]:
            assert self.checkpoint
            loaded = pipeline | LoadCheckpoint(self.checkpoint, self._exchange(), rows=rows)
            return {"files": self._write(loaded.groups, loaded.carved_rows if self._numbers_carved_rows() else None)}

        return graph

    def _read(self) -> ReadCorpus:
        check = self.cleaning.corpus_wide_check
        return ReadCorpus(
            self.corpus,
            temp_folder=self.spill,
            check=check,
            measure_text=self.task.measures_text,
            hash_pieces=self.files is not None,
        )

    def _has_held_out_rows(self) -> bool:
        return self.settings.carves or any(split in self.corpus.sources for split in HELD_OUT_SPLITS)

    def _keep_text(self) -> KeepText:
        return KeepText(list(self.task.special_ids), temp_folder=self.spill, staging_folder=self.staging_folder)

    def _numbers_carved_rows(self) -> bool:
        return bool(self.numbering and self.settings.carves)

    def _exchange(self) -> Exchange:
        pack = Pack(
            self.task,
            shuffle=not self.settings.no_shuffle,
            seed=self.settings.seed,
            num_shards=self.settings.num_shards,
            mixing=self.mixing,
            finished_shards=shard_numbers(self.finished_shards),
            numbering=self.numbering,
        )
        return pack.exchange(self.spill)

    def _write(self, groups: beam.PCollection, carved_rows: beam.PCollection | None) -> beam.PCollection:
        output_format = OUTPUT_FORMATS.load(self.settings.output_format)(self.settings.compression)
        lay_out = LayOutRecords(self._exchange(), carved_rows, self.checkpoint.examples if self.checkpoint else None)
        return groups | lay_out | StageShards(self.staging_folder, output_format)
