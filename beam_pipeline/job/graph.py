"""The pipeline of a build, which is the same on every runner."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import apache_beam as beam

from beam_pipeline.job.cleaning import Cleaning
from beam_pipeline.settings.build import Settings
from beam_pipeline.settings.inputs import HELD_OUT_SPLITS
from transforms.diagnostics.corpus_fit import CorpusFit
from transforms.diagnostics.misalignment import Misalignment
from transforms.diagnostics.statistics import Statistics
from transforms.shuffle.mixing import Mixing
from transforms.shuffle.spill import SpillArea
from transforms.stages.clean import Filter, Normalize
from transforms.stages.diagnose import Diagnose, Measure
from transforms.stages.fingerprint import Fingerprint, Fingerprints
from transforms.stages.hold_out import HoldOut
from transforms.stages.keep_text import KeepText, KeptText
from transforms.stages.pack import Pack
from transforms.stages.read import ReadCorpus
from transforms.stages.scan import Corpus, CorpusSize
from transforms.stages.tokenize import Tokenize
from transforms.stages.write import WriteShards
from transforms.storage import FileInfo
from transforms.tasks.base import Task
from transforms.tasks.row_ids import RowNumbering
from transforms.tokenizers.stored import StoredTokenizer
from transforms.writers.destinations import Staging
from transforms.writers.held_out_text import WrittenText
from transforms.writers.registry import OUTPUT_FORMATS
from transforms.writers.staging import WrittenFile


@dataclass(frozen=True, kw_only=True)
class GraphResult:
    """The elements of the collections that the graph gives, under the same names."""

    files: list[WrittenFile]  # shards and rejects
    duplicate_state: list[WrittenFile] = field(default_factory=list)
    held_out_state: list[WrittenFile] = field(default_factory=list)
    word_run_state: list[WrittenFile] = field(default_factory=list)
    short_held_out_rows: list[int] = field(default_factory=list)
    texts: list[WrittenText] = field(default_factory=list)
    size: list[CorpusSize]  # exactly one
    fingerprints: list[Fingerprints]  # exactly one
    statistics: list[Statistics]
    misalignments: list[Misalignment]
    vocabulary_warnings: list[str]
    corpus_fits: list[CorpusFit] = field(default_factory=list)
    overlaps: list[int]


@dataclass(frozen=True, kw_only=True)
class BuildGraph:
    settings: Settings
    files: Sequence[FileInfo]
    corpus: Corpus
    cleaning: Cleaning
    tokenizers: Mapping[str, StoredTokenizer]
    task: Task
    spill: SpillArea
    staging_folder: str
    mixing: Mixing | None = None
    numbering: RowNumbering | None = None
    finished_shards: Sequence[WrittenFile] = ()  # those that an interrupted run left
    check_alignment: bool = False

    def __call__(self, pipeline: beam.Pipeline) -> dict[str, beam.PCollection]:
        corpus = pipeline | self._read()
        rows = corpus.blocks | Normalize(self.cleaning.normalizer)
        examples = rows | Tokenize(self.tokenizers, self.task) | Filter(self.cleaning.rules) | self._hold_out()
        text = examples.blocks | self._keep_text() if self._has_held_out_rows() else None
        files = examples.blocks | self._pack(text) | self._write()

        # These only look on.
        diagnosis = rows | Diagnose(self.tokenizers, check_alignment=self.check_alignment)
        statistics = examples.blocks | Measure(self.task, self.tokenizers)
        fingerprints = pipeline | Fingerprint(self.files)

        results = {
            "files": files,
            "duplicate_state": corpus.state_files,
            "held_out_state": examples.state_files,
            "word_run_state": examples.word_run_state,
            "short_held_out_rows": examples.short_rows,
            "texts": text.files if text else None,
            "size": corpus.size,
            "fingerprints": fingerprints,
            "statistics": statistics,
            "misalignments": diagnosis.misalignments,
            "vocabulary_warnings": diagnosis.vocabulary_warnings,
            "corpus_fits": diagnosis.corpus_fits,
            "overlaps": examples.overlaps,
        }
        return {name: collection for name, collection in results.items() if collection is not None}

    def _read(self) -> ReadCorpus:
        check = self.cleaning.corpus_wide_check
        return ReadCorpus(self.corpus, temp_folder=self.spill, check=check, measure_text=self.task.measures_text)

    def _hold_out(self) -> HoldOut:
        splitter = self.cleaning.splitter
        sources = {name: each for name, each in self.corpus.sources.items() if name != "train" or splitter.carves}
        can_compare = sources and not self.task.joins_captions  # Embeddings have no text until they are joined.
        return HoldOut(
            splitter,
            held_out=Corpus(sources) if can_compare else None,
            earlier_state=self.cleaning.held_out_state,
            word_runs=self.cleaning.word_runs,
            temp_folder=self.spill,
            staging_folder=self.staging_folder,
        )

    def _has_held_out_rows(self) -> bool:
        return self.settings.carves or any(split in self.corpus.sources for split in HELD_OUT_SPLITS)

    def _keep_text(self) -> KeepText:
        return KeepText(list(self.task.special_ids), temp_folder=self.spill, staging_folder=self.staging_folder)

    def _pack(self, text: KeptText | None) -> Pack:
        return Pack(
            self.task,
            shuffle=not self.settings.no_shuffle,
            seed=self.settings.seed,
            num_shards=self.settings.num_shards,
            temp_folder=self.spill,
            mixing=self.mixing,
            finished_shards=[(str(shard.split), shard.shard or 0) for shard in self.finished_shards],
            numbering=self.numbering,
            carved_rows=text.carved_rows if text and self.numbering and self.settings.carves else None,
        )

    def _write(self) -> WriteShards:
        output_format = OUTPUT_FORMATS.load(self.settings.output_format)(self.settings.compression)
        return WriteShards(Staging(self.staging_folder), output_format=output_format)
