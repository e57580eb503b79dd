"""Taking a sample through the build's own steps, up to the records."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from beam_pipeline.changes.pending import PendingRun
from beam_pipeline.checking.evidence import Evidence
from beam_pipeline.findings import report
from beam_pipeline.inputs.dropped_rows import dropped_row_findings
from beam_pipeline.inputs.files import Input
from beam_pipeline.inputs.rebuilding import folder_of_origin
from beam_pipeline.inputs.sources import tokenized_sides
from beam_pipeline.inputs.vocabularies import needs_vocabulary
from beam_pipeline.job.judging import AlignmentModels, normalizer_of, text_judge, token_judge
from beam_pipeline.job.learning import corpora_to_align, labels_of, learn_from_sample, stored_alignment_models
from beam_pipeline.job.task import TaskInputs, make_task
from beam_pipeline.planning import drops, estimates
from beam_pipeline.planning.sampling import Sample
from beam_pipeline.settings.build import Settings
from beam_pipeline.settings.inputs import HELD_OUT_SPLITS
from transforms import storage
from transforms.cleaning.alignment import AlignmentModel, load_model
from transforms.cleaning.functions.stored_scores import StoredScores
from transforms.cleaning.rules.base import RuleContext
from transforms.cleaning.splits import carved_share
from transforms.core.block import Block
from transforms.core.counts import Counts, total
from transforms.core.drops import FileDrops, drops_by_file
from transforms.core.errors import InputError
from transforms.core.findings import Finding
from transforms.core.ragged import Ragged
from transforms.core.row_type import Kind
from transforms.core.table import Table
from transforms.diagnostics.misalignment import AlignmentCheck
from transforms.diagnostics.scores import summaries
from transforms.diagnostics.statistics import Statistics, measure, merged
from transforms.diagnostics.typed_tokens import typed_token_findings
from transforms.joins.captions import CAPTIONS
from transforms.readers.fields import VECTOR
from transforms.readers.plan import drop_unreadable
from transforms.stages.alignment import AlignmentLearner
from transforms.stages.tokenize import tokenize
from transforms.stages.tokens import example_tokens
from transforms.tasks.base import Task
from transforms.tasks.label_inference import count_labels
from transforms.tokenizers.base import Tokenizer

_RUN_ROWS = 64
_LEARNED_ROW_BYTES = 1 << 22  # A vocabulary is learned from this much of a row.


class DryRun:
    """Runs the steps when it is made.

    `blocks` are the tokenized rows that pass the cleaning. Each stands for `weight` of the `read` rows.
    """

    def __init__(
        self, samples: Mapping[str, Sample], given: Mapping[str, Tokenizer], settings: Settings, work: PendingRun
    ) -> None:
        self.sample = samples.get(CAPTIONS) or samples["train"]
        self._settings, self._samples, self._base = settings, samples, work.base
        sources = {name: sample.sources for name, sample in samples.items()}
        sides = tokenized_sides(sources)
        self._normalizer = normalizer_of(settings, sides)
        readable = list(map(self._normalized, self.sample.blocks))
        self.read = sum(block.rows_read for block in readable)
        self.dropped = drops.count_drops(readable)
        self._readable = readable
        self._require_rows(readable)

        tokenized = sides if needs_vocabulary(settings) else []
        self.learned = [side for side in tokenized if side not in given]
        learning, tried = self._divide(readable)
        texts = {side: Ragged.concatenate([_starts(block.text[side]) for block in learning]) for side in self.learned}
        known = {**given, **learn_from_sample(texts, settings)}
        self.tokenizers = {side: known[side] for side in tokenized}

        is_sample = self.read < self.sample.rows
        count = partial(_label_counts, samples)
        names = settings.values()["label_names"]
        labels, self.findings = labels_of(sources, names, work.labelled_as, count, is_sample=is_sample)
        self._task_inputs = TaskInputs.of(sources, self.tokenizers, labels, work.base)
        self.task = self.task_with()

        self.weight = sum(map(len, readable)) / sum(map(len, tried))
        folder = storage.absolute(settings.output) if settings.output else None
        stored_scores = StoredScores(list(filter(None, (folder, folder_of_origin(settings)))))
        self._by_text = text_judge(settings, self._normalizer, self._alignment_models(folder or ""), stored_scores)
        self._by_ids = token_judge(settings, self.task, self.tokenizers)
        self.blocks = list(map(self._cleaned, tried))
        usable = list(map(self.task.drop_unusable, self.blocks))
        self._usable = usable
        later = drops.count_drops(usable)
        self.dropped.update({reason: round(count * self.weight) for reason, count in later.items()})
        self._require_rows(self.blocks)

        is_whole = self.sample.is_counted
        self.drop_examples = drops.examples_of([*readable, *usable], has_true_lines=is_whole)
        self.scores = merged(Statistics(scores=list(summaries(block))) for block in self.blocks).scores
        context = RuleContext(self._normalizer, self.task.fields.has(Kind.TRANSLATION))
        self.further_drops = drops.further_drops(
            usable, context, share_of_a_row=self.weight / self.read, has_true_lines=is_whole
        )

    def _cleaned(self, block: Block) -> Block:
        block = self._by_ids(tokenize(self._by_text(_as_train(block)), self.tokenizers, self.task))
        return _with_vectors(block, self._task_inputs.width) if self.task.fields.has(Kind.VECTOR) else block

    def tokens_of(self, corpus: int, sample: Sample | None = None) -> int:
        """Estimate the tokens that a corpus has for train, by a `sample` of it alone or else by that of all."""
        usable, scale = self._usable, self.weight * self.sample.rows / self.read
        if sample:
            usable = [self.task.drop_unusable(self._cleaned(self._normalized(block))) for block in sample.blocks]
            scale = sample.rows / sum(block.rows_read for block in sample.blocks)
        own = (self.task.examples(block) for block in usable if block.corpus == corpus and len(block))
        carved = sum(self._settings.by_corpus(f"{name}_fraction")[corpus] for name in HELD_OUT_SPLITS)
        return round(sum(int(example_tokens(self.task, examples).sum()) for examples in own) * scale * (1 - carved))

    def _alignment_models(self, folder: str) -> AlignmentModels:
        """Return the dataset's models, and learn the others from the sample."""
        stored = stored_alignment_models(self._base, folder)
        models: dict[int, Callable[[], AlignmentModel]] = {n: partial(load_model, path) for n, path in stored.items()}
        corpora = corpora_to_align(self._settings, self.sample.inputs, stored)
        learner = AlignmentLearner(self._normalizer, corpora, self._settings.seed)
        for corpus in sorted(corpora & {block.corpus for block in self._readable}):
            pairs = Table.concatenate([learner.pairs_of(block) for block in self._readable if block.corpus == corpus])
            try:
                models[corpus] = partial(copy, learner.learn(corpus, pairs))
            except InputError as error:
                if self.read >= self.sample.rows:
                    raise
                message = (
                    f"The estimates leave a rule out, since they go by a sample: {error} --corpus plans one alone."
                )
                self.findings.append(Finding.note("small_sample", message))
        return models

    def evidence(self, inputs: Sequence[Input], alignment: AlignmentCheck | None) -> Evidence:
        """Estimate what a build would count."""
        tallies = {"train": self._tally("train", self.sample, self._readable, self._usable, self.weight)}
        for name, sample in self._samples.items():
            if name in HELD_OUT_SPLITS and not self.task.fields.has(Kind.VECTOR):
                readable = list(map(self._normalized, sample.blocks))
                tokenized = (tokenize(replace(block, rejects=()), self.tokenizers, self.task) for block in readable)
                tallies[name] = self._tally(name, sample, readable, list(map(self.task.drop_unusable, tokenized)), 1)
        starts = (self._normalized(block) for sample in self._samples.values() for block in sample.starts)
        found = [finding for block in starts for finding in alignment(block)] if alignment else []
        found += typed_token_findings(self._normalized(self.sample.starts[0]), self.tokenizers)
        statistics = merged(measure(block, self.task, self.tokenizers) for block in self.blocks if len(block))
        scale = self.weight * self.sample.rows / self.read
        statistics.counts = {name: Counter(_scaled(dict(each), scale)) for name, each in statistics.counts.items()}
        return Evidence(
            settings=self._settings,
            task=self.task,
            tokenizers=self.tokenizers,
            base=self._base,
            inputs=inputs,
            sources=[source for sample in self._samples.values() for source in sample.sources],
            added={name: counts for name, (counts, _) in tallies.items()},
            drops=[each for _, own in tallies.values() for each in own],
            statistics=statistics,
            found=sorted(found),
        )

    def _normalized(self, block: Block) -> Block:
        return self._normalizer.normalized(drop_unreadable(block))

    def _tally(
        self, split: str, sample: Sample, readable: list[Block], usable: list[Block], weight: float
    ) -> tuple[Counts, list[FileDrops]]:
        """Count a split's rows. Each of the `usable` stands for `weight` of the sample's."""
        scale = sample.rows / sum(block.rows_read for block in readable)
        dropped = [*_file_drops(split, sample, readable, 1), *_file_drops(split, sample, usable, weight)]
        counts = Counts(**_scaled(vars(estimates.counts_of(usable, self.task)), scale * weight))
        counts.dropped = dict(sorted(_scaled(dict(drops.count_drops(readable)), scale).items()))
        counts = total([counts, Counts(dropped=_scaled(dict(drops.count_drops(usable)), scale * weight))])
        kept_share = self.uncarved_share if split == "train" else 1
        counts.examples = round((sample.rows - sum(counts.dropped.values())) * kept_share)
        counts.read = counts.examples + sum(counts.dropped.values())
        return counts, dropped

    @property
    def uncarved_share(self) -> float:
        train = self.sample.blocks[0].split
        return 1 - sum(carved_share(train, self._settings.by_corpus(f"{name}_fraction")) for name in HELD_OUT_SPLITS)

    def task_with(self, **changes: Any) -> Task:
        return make_task(replace(self._settings, **changes), self._task_inputs)

    def _divide(self, blocks: list[Block]) -> tuple[list[Block], list[Block]]:
        """Return the rows to learn from, and those to try. On its own rows, a vocabulary seems better than it is."""
        halve = bool(self.learned) and self.read < self.sample.rows and max(map(len, blocks)) > 1
        learning = [block.select(_half(len(block), 0)) if halve else block for block in blocks]
        tried = [block.select(_half(len(block), 1)) if halve else block for block in blocks]
        return learning, [replace(block, rejects=()) for block in tried]

    def _require_rows(self, blocks: list[Block]) -> None:
        if not any(map(len, blocks)):
            dropped = _file_drops("train", self.sample, self._readable, 1)
            report(dropped_row_findings(dropped, self.sample.sources, self._settings), self._settings.allowed)
            reasons = ", ".join(f"{rows:,} as {reason}" for reason, rows in self.dropped.items())
            raise InputError(f"No row of the sample is left for train ({reasons}). Check the input and the flags.")


def _as_train(block: Block) -> Block:
    """Captions stand in for the rows that they would be joined to."""
    return replace(block, split=replace(block.split, name="train"))


def _file_drops(split: str, sample: Sample, blocks: Sequence[Block], weight: float) -> list[FileDrops]:
    return [
        replace(each, split=split, rows=min(round(each.rows * weight * sample.scales[each.input]), each.of))
        for block in blocks
        for each in drops_by_file(block)
    ]


def _scaled(counts: Any, factor: float) -> Any:
    """Multiply a count, or all those in nested dicts."""
    return (
        {key: _scaled(each, factor) for key, each in counts.items()}
        if isinstance(counts, dict)
        else round(counts * factor)
    )


def _starts(text: Ragged) -> Ragged:
    if text.lengths.max(initial=0) <= _LEARNED_ROW_BYTES:
        return text
    return Ragged.of_text(text.cut(_LEARNED_ROW_BYTES).strings("ignore"))


def _half(count: int, which: int) -> np.ndarray:
    """Return every other run of rows. Runs keep most lines of a document beside their neighbours."""
    run = max(1, min(_RUN_ROWS, count // _RUN_ROWS))
    return np.flatnonzero(np.arange(count) // run % 2 == which)


def _label_counts(samples: Mapping[str, Sample]) -> dict[str, Counter[str]]:
    return {
        split: sum((count_labels(drop_unreadable(block)) for block in sample.blocks), Counter())
        for split, sample in samples.items()
    }


def _with_vectors(captions: Block, width: int) -> Block:
    """Give the captions random embeddings, which take as much room as real ones, compressed too."""
    floats = np.random.default_rng(0).standard_normal(64 * width, np.float32)
    vectors = Ragged.from_lengths(floats, np.full(64, width))
    return captions.with_columns(**{VECTOR: vectors[np.arange(len(captions)) % 64]})
