"""The graphs of a build's passes, which are the same on every runner and inside `WriteDataset`.

Only the settings decide which stages a graph has. All that depends on the input or on an earlier pass is in the `Plan`,
which need not exist until the graph's `start` gives its one element.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import apache_beam as beam

from beam_pipeline.settings.build import Settings
from transforms.cleaning.judging import Judge
from transforms.cleaning.normalization import TextNormalizer
from transforms.core.block import Block
from transforms.core.findings import Finding
from transforms.core.row_type import Kind
from transforms.diagnostics.misalignment import AlignmentCheck
from transforms.diagnostics.statistics import Statistics
from transforms.joins.base import CorpusWideCheck
from transforms.shuffle.spill import SpillArea
from transforms.stages.alignment import AlignmentLearner, LearnAlignment
from transforms.stages.base import ForEach, MapBlocks
from transforms.stages.checkpoint import CARVED_ROWS, GROUPS, CheckpointPaths, LoadCheckpoint, SaveCheckpoint
from transforms.stages.clean import Normalize
from transforms.stages.diagnose import Diagnose, Measure
from transforms.stages.files import Fingerprint, Fingerprints
from transforms.stages.hold_out import HoldOut, HoldOutRules, TokenJudging
from transforms.stages.late import Late, PlanFile
from transforms.stages.learn import CountLabels, Gatherer, GatherTrainingData, is_train, resampled
from transforms.stages.pack import LayOutRecords, Sharding, SpillExamples
from transforms.stages.read import CorpusSize, ReadCorpus, SplitSources
from transforms.stages.tokenize import Tokenize, load_all
from transforms.stages.tokens import CountTokens
from transforms.stages.write import StageRejects, StageShards, StageText
from transforms.storage import FileInfo
from transforms.tasks.base import Task
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.stored import StoredTokenizer
from transforms.writers.held_out_text import WrittenText
from transforms.writers.staging import WrittenFile

Outputs = dict[str, beam.PCollection]


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What the stages of one pass load. A pass leaves out what only later ones need."""

    corpus: SplitSources
    learner: AlignmentLearner | None = None

    # The vocabulary is learned from what these leave in train.
    normalizer: TextNormalizer | None = None
    judge: Judge | None = None
    check: CorpusWideCheck | None = None
    hold_out: HoldOutRules | None = None
    held_out: SplitSources | None = None  # the sources that have held-out rows
    gatherer: Gatherer | None = None

    files: Sequence[FileInfo] = ()  # those to fingerprint, unless an earlier pass has done so
    tokenizers: Mapping[str, StoredTokenizer] = field(default_factory=dict)
    task: Task | None = None
    token_judge: Judge | None = None
    alignment: AlignmentCheck | None = None
    sharding: Sharding | None = None
    staging_folder: str | None = None


@dataclass(frozen=True, kw_only=True)
class GraphResult:
    """The elements of the collections that the last pass gives, under the same names."""

    files: list[WrittenFile]  # those of the shards
    rejects: list[WrittenFile] = field(default_factory=list)
    state: list[WrittenFile] = field(default_factory=list)  # what later runs compare their rows with
    findings: list[Finding] = field(default_factory=list)
    texts: list[WrittenText] = field(default_factory=list)
    size: list[CorpusSize]  # exactly one
    fingerprints: list[Fingerprints]  # exactly one
    statistics: list[Statistics]


class Graphs:
    """Builds the graph of one pass, whose stages load their values from `plan`."""

    def __init__(self, settings: Settings, spill: SpillArea) -> None:
        self._settings, self._spill = settings, spill
        self.plan = PlanFile(spill.folder)

    def labels(self, start: beam.PCollection) -> Outputs:
        """Count the labels of every split."""
        return {"counts": (start | ReadCorpus(self.plan["corpus"], self._spill)).blocks | CountLabels()}

    def alignment(self, start: beam.PCollection) -> Outputs:
        """Learn the models that --drop_misaligned judges by."""
        rows = (start | ReadCorpus(self.plan["corpus"], self._spill)).blocks
        return {"models": rows | LearnAlignment(self.plan["learner"], self._spill)}

    def vocabularies(self, start: beam.PCollection) -> Outputs:
        """Gather what the vocabularies are learned from: the rows that stay in train."""
        settings, spill, plan = self._settings, self._spill, self.plan
        corpus = start | ReadCorpus(plan["corpus"], spill, check=self._check())
        rows = corpus.blocks | Normalize(plan["normalizer"]) | "FilterText" >> MapBlocks(plan["judge"])
        if settings.has_held_out_rows:
            rows, _, _ = (start, rows) | self._hold_out(None, spill.folder)
            rows = rows | "Train" >> beam.Filter(is_train)
        if settings.vocab_temperature != 1:
            rows = rows | ForEach(resampled, settings.vocab_temperature).with_output_types(Block)
        return {"gathered": rows | GatherTrainingData(plan["gatherer"], spill)}

    def tokens(self, start: beam.PCollection) -> Outputs:
        """Count the tokens that each corpus has for train, after all that the last pass drops."""
        plan, tokenizers = self.plan, Late(load_all, self.plan["tokenizers"])
        corpus = start | ReadCorpus(plan["corpus"], self._spill, check=self._check())
        examples = self._tokenized(corpus.blocks | Normalize(plan["normalizer"]), tokenizers)
        if self._settings.has_held_out_rows:
            by_tokens = Late(TokenJudging, tokenizers, plan["task"], plan["token_judge"])
            examples, _, _ = (start, examples) | self._hold_out(by_tokens, self._spill.folder)
        return {"tokens": examples | CountTokens(plan["task"], seed=self._settings.seed), "size": corpus.size}

    def shards(self, start: beam.PCollection, checkpoint: CheckpointPaths | None = None) -> Outputs:
        """Give a `GraphResult`. With a `checkpoint`, all of it but "files" comes as one element of "saved"."""
        settings, spill, plan = self._settings, self._spill, self.plan
        kind, task, staging_folder = settings.task_class, plan["task"], plan["staging_folder"]
        tokenizers = Late(load_all, plan["tokenizers"])

        corpus = start | ReadCorpus(
            plan["corpus"],
            spill,
            check=self._check(),
            measure_text=Late(getattr, task, "measures_text"),
            hash_pieces=Late(bool, plan["files"]),
        )
        rows = corpus.blocks | Normalize(plan["normalizer"])
        examples = self._tokenized(rows, tokenizers)
        state = [corpus.state_files] if corpus.state_files else []
        findings = [rows | Diagnose(tokenizers, plan["alignment"])]
        if settings.has_held_out_rows or settings.append:
            by_tokens = Late(TokenJudging, tokenizers, task, plan["token_judge"])
            examples, held_out_state, overlap = (start, examples) | self._hold_out(by_tokens, staging_folder)
            state.append(held_out_state)
            findings.append(overlap)
        groups, usable = examples | SpillExamples(
            plan["sharding"],
            spill,
            spans_rows=kind.fields.has(Kind.LINE),
            folder=checkpoint.spill_folder if checkpoint else None,
        )

        results = {
            "rejects": usable | StageRejects(staging_folder),
            "findings": findings | "Findings" >> beam.Flatten(),
            "size": corpus.size,
            "fingerprints": corpus.size | Fingerprint(plan["files"]),
            "statistics": examples | Measure(task, tokenizers),
        }
        if state:
            results["state"] = state | "State" >> beam.Flatten()
        carved_rows = None
        if settings.has_held_out_rows:
            results["texts"], carved_rows = examples | StageText(
                Late(list, Late(getattr, task, "special_ids")), spill, staging_folder
            )
        if checkpoint:
            needed = {GROUPS: groups} | ({CARVED_ROWS: carved_rows} if self._numbers_carved_rows() else {})
            groups, saved = (results | needed) | SaveCheckpoint(checkpoint, plan["sharding"])
            results = {"saved": saved}
        return results | {"files": self._write(groups, carved_rows, checkpoint)}

    def remaining_shards(self, start: beam.PCollection, checkpoint: CheckpointPaths, rows: int) -> Outputs:
        """Do what `shards` does after its checkpoint. About so many `rows` are left to write."""
        groups, carved_rows = start | LoadCheckpoint(checkpoint, self.plan["sharding"], rows=rows)
        return {"files": self._write(groups, carved_rows, checkpoint)}

    def _tokenized(self, rows: beam.PCollection, tokenizers: Late[Mapping[str, Tokenizer]]) -> beam.PCollection:
        return (
            rows
            | "FilterText" >> MapBlocks(self.plan["judge"])
            | Tokenize(tokenizers, self.plan["task"])
            | "FilterIds" >> MapBlocks(self.plan["token_judge"])
        )

    def _check(self) -> Late[CorpusWideCheck] | None:
        joins = self._settings.task_class.fields.has(Kind.VECTOR)
        return self.plan["check"] if joins or self._settings.dedups else None

    def _hold_out(self, by_tokens: Late[TokenJudging] | None, staging_folder: str | Late[str]) -> beam.PTransform:
        return HoldOut(
            self.plan["hold_out"],
            held_out=self.plan["held_out"] if self._settings.has_held_out_rows else None,
            judge=self.plan["judge"],
            duplicates=self.plan["check"] if self._carves_copies_apart() else None,
            by_tokens=by_tokens,
            appends=self._settings.append and by_tokens is not None,
            compares_word_runs=bool(self._settings.decontaminate_words),
            spill=self._spill,
            staging_folder=staging_folder,
        )

    def _carves_copies_apart(self) -> bool:
        """Return whether a dropped copy may fall into another split than the row that stays. An exact one cannot."""
        settings = self._settings
        ways = set(zip(*map(settings.by_corpus, ("dedup", "valid_fraction", "test_fraction")), strict=True))
        return settings.carves and settings.dedups and (len(ways) > 1 or ways.pop()[0] != "exact")

    def _numbers_carved_rows(self) -> bool:
        return self._settings.row_ids and self._settings.carves

    def _write(
        self, groups: beam.PCollection, carved_rows: beam.PCollection | None, checkpoint: CheckpointPaths | None
    ) -> beam.PCollection:
        records = groups | LayOutRecords(
            self.plan["sharding"],
            carved_rows=carved_rows if self._numbers_carved_rows() else None,
            checkpoint=checkpoint.examples if checkpoint else None,
        )
        output_format = self._settings.shard_format()
        return records | StageShards(self.plan["staging_folder"], output_format)
