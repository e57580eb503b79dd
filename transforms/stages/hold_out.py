"""Carving valid and test out of train, and keeping their rows out of it."""

import threading
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import apache_beam as beam
import numpy as np
from apache_beam.pvalue import TaggedOutput

from transforms import storage
from transforms.cleaning.earlier_runs import Clues, EarlierRuns, leaks_of
from transforms.cleaning.judging import Judge
from transforms.cleaning.overlap import Keys, Matching
from transforms.cleaning.splits import Splitter
from transforms.cleaning.word_runs import WordRuns
from transforms.core.block import Block, Origin
from transforms.core.dataset_files import HELD_OUT_KEYS, LEAKS
from transforms.core.findings import Finding
from transforms.joins.base import CorpusWideCheck
from transforms.shuffle.spill import SpillArea
from transforms.stages.base import Distribute, ForEach, Stage, composite
from transforms.stages.late import Late
from transforms.stages.read import ReadCorpus, SplitSources
from transforms.stages.tokenize import tokenize
from transforms.stages.word_runs import SHORT_ROWS, DropWordRuns, SaveWordRuns
from transforms.tasks.base import Task
from transforms.tokenizers.base import Tokenizer
from transforms.writers.base import ShardFile
from transforms.writers.staging import StagedFile, WrittenFile

_MATCHING_ROWS, _STAYING_ROWS = "matching rows", "staying rows"
_LOADED: WeakValueDictionary[str, np.ndarray] = WeakValueDictionary()
_LOADING = threading.Lock()


@dataclass(frozen=True, kw_only=True)
class HoldOutRules:
    """Says which rows are held out, and what becomes of the rows of train that match them."""

    splitter: Splitter
    matching: Matching
    keeps_overlap: bool = False
    word_runs: WordRuns | None = None
    earlier: Late[EarlierRuns] | None = None
    searches_shards: bool = False  # whether the new held-out rows might stand in an earlier run's train


class TokenJudging(NamedTuple):
    """Gives rows their ids, once there are vocabularies, and judges them by those."""

    tokenizers: Mapping[str, Tokenizer]
    task: Task
    judge: Judge


@composite
def HoldOut(
    inputs: tuple[beam.PCollection[Any], beam.PCollection[Block]],
    rules: Late[HoldOutRules],
    *,
    held_out: Late[SplitSources] | None,
    judge: Late[Judge],
    duplicates: Late[CorpusWideCheck] | None,
    by_tokens: Late[TokenJudging] | None,
    appends: bool,
    compares_word_runs: bool,
    spill: SpillArea,
    staging_folder: str | Late[str],
) -> tuple[beam.PCollection[Block], beam.PCollection[WrittenFile], beam.PCollection[Finding]]:
    """Move rows from train into the carved splits, and drop the rows of train that match a held-out one.

    It takes the graph's start and the blocks, and gives the blocks, the state files and the findings.
    `held_out` has the sources that hold such rows, if the run may have any. They are read once more here, because a
    side input made from the blocks would make the runner store them all. A row that `judge` or `duplicates` drops
    is not held out, or it would take its matches in train with it.
    """
    start, blocks = inputs
    word_runs = Late(getattr, rules, "word_runs")
    settled, run_files, reports = [], [], []
    if held_out:
        again = start | ReadCorpus(held_out, spill, check=duplicates, report_progress=False)
        searched = Late(_searched_runs, rules)
        parts = again.blocks | ForEach(_held_out_parts, rules, judge, by_tokens, searched).with_output_types(Block)
        known = [parts | ForEach(_describe, rules, searched)]
        if appends:
            shards = again.size | ForEach(_list_shards, searched) | Distribute()
            known.append(shards | "Search" >> _with_all(_SearchShards(searched), known))
        settle = ForEach(_settle, rules, staging_folder, side_inputs=known)
        outputs = again.size | settle.with_outputs("reports", main="settled")
        settled, reports = [outputs.settled], [outputs.reports]
        if compares_word_runs:
            run_file, short_rows = (parts, again.size) | SaveWordRuns(word_runs, spill.folder, staging_folder)
            run_files, reports = [run_file], [*reports, run_file, short_rows]
    split = blocks | "Split" >> _with_all(_SplitRows(rules, uuid.uuid4().hex), settled).with_outputs(
        "reports", main="blocks"
    )
    blocks = split.blocks
    blocks.element_type = Block
    if compares_word_runs:
        blocks = blocks | "DropWordRuns" >> _with_all(DropWordRuns(word_runs), run_files).with_output_types(Block)
    report = ForEach(_report, rules, side_inputs=[*reports, split.reports])
    reported = start | report.with_outputs("state_files", main="findings")
    return blocks, reported.state_files, reported.findings


def _with_all(stage: Stage, side_inputs: Sequence[beam.PCollection[Any]]) -> beam.ParDo:
    return beam.ParDo(stage, *map(beam.pvalue.AsIter, side_inputs))


def _searched_runs(rules: HoldOutRules) -> EarlierRuns | None:
    return rules.earlier.load() if rules.earlier and rules.searches_shards else None


def _sorted(parts: Iterable[np.ndarray]) -> np.ndarray:
    return np.unique(np.concatenate([np.zeros(0, np.uint64), *parts]))


@dataclass(frozen=True)
class _HeldRows:
    """The held-out rows of one block."""

    split: str
    is_carved: bool
    keys: Keys  # with the rows' numbers in the split that they were read for
    clues: list[Clues]
    rows: np.ndarray
    lines: np.ndarray
    origins: tuple[Origin, ...]

    def place_of(self, row: int) -> str:
        origin = [origin for origin in self.origins if origin.first_row <= row][-1]
        return f"{origin.file_of(None)}, line {self.lines[self.rows.searchsorted(row)]:,}"


@dataclass(frozen=True)
class _Settled:
    key_file: str
    staying: np.ndarray  # the rows that are not carved, since an earlier run's train has their text


def _describe(part: Block, rules: HoldOutRules, earlier: EarlierRuns | None) -> Iterator[_HeldRows]:
    hashes = rules.matching.hashes(part)
    places, keys = rules.matching.held_out_keys(hashes)
    clues = list(earlier.clues(part, hashes)) if earlier else []
    keyed = Keys(part.rows[places], keys)
    yield _HeldRows(part.split.name, part.split.is_carved, keyed, clues, part.rows, part.lines, part.origins)


def _held_out_parts(
    block: Block, rules: HoldOutRules, judge: Judge, by_tokens: TokenJudging | None, earlier: EarlierRuns | None
) -> Iterator[Block]:
    if rules.matching.by_embedding:  # Embeddings get their text in the join.
        yield block
        return
    for part in rules.splitter.carve(judge(rules.splitter.normalizer.normalized(block))):
        if part.split.name == "train" or not len(part):
            continue
        if by_tokens and (earlier or (part.split.is_carved and by_tokens.judge.rules[part.corpus])):
            part = tokenize(part, by_tokens.tokenizers, by_tokens.task)
            if part.split.is_carved:
                part = replace(by_tokens.judge(replace(part, split=block.split)), split=part.split)
        yield part


def _list_shards(start: Any, earlier: EarlierRuns | None) -> Iterable[tuple[int, Any]]:
    return enumerate(earlier.train_shards if earlier else ())


class _SearchShards(Stage):
    _wanted: np.ndarray | None = None

    def apply(self, shard: ShardFile, earlier: EarlierRuns, parts: Iterable[_HeldRows]) -> Iterator[bytes]:
        if self._wanted is None:
            clues = [each for part in parts for each in part.clues]
            self._word_runs = any(each.are_word_runs for each in clues)
            self._wanted = _sorted(each.keys for each in clues)
        if len(self._wanted):
            yield earlier.search(shard, self._wanted, word_runs=self._word_runs).tobytes()


def _settle(
    start: Any, rules: HoldOutRules, staging_folder: str, parts: Iterable[_HeldRows], searched: Iterable[bytes] = ()
) -> Iterator[Any]:
    """Decide about the held-out rows that an earlier run's train has, and store the keys of all that are held out."""
    found = _sorted(np.frombuffer(keys, np.uint64) for keys in searched)
    keys, staying = [], [np.zeros(0, np.int64)]
    leaks: dict[str, list[tuple[int, int, str]]] = {}
    clues: list[Clues] = []
    for part in parts:
        matched = np.unique(np.concatenate([staying[0], *(each.matched_rows(found) for each in part.clues)]))
        stays = part.is_carved and not rules.keeps_overlap
        if stays:
            staying.append(matched)
        elif len(matched):
            clues += part.clues
            leaks.setdefault(part.split, []).append((matched[0], len(matched), part.place_of(matched[0])))
        keys.append(part.keys.keys[~np.isin(part.keys.rows, matched)] if stays else part.keys.keys)
    file = StagedFile(staging_folder, path=HELD_OUT_KEYS)
    file.write(_sorted(keys).astype("<u8").tobytes())
    written = file.finish()
    yield _Settled(written.staged, np.concatenate(staying))
    if clues and not rules.keeps_overlap:
        file = StagedFile(staging_folder, path=LEAKS)
        file.write(leaks_of(clues, found).tobytes())
        yield TaggedOutput("reports", file.finish())
    refusals = [_refusal(split, sum(each[1] for each in leak), min(leak)[2]) for split, leak in leaks.items()]
    for report in (written, {_STAYING_ROWS: sum(map(len, staying))}, *refusals):
        yield TaggedOutput("reports", report)


def _refusal(split: str, rows: int, first_place: str) -> Finding:
    """It stands only if the launcher cannot take the matching rows out of train."""
    return Finding.error(
        "overlap",
        f"An earlier run has put the text of {_rows(rows)} of the new {split} into train, first that of {first_place}. "
        "Take those rows out, or build the dataset again from all of its input with --overwrite, "
        "which drops them from train.",
    )


class _SplitRows(Stage):
    _held_out: np.ndarray | None = None

    def _load(self, rules: HoldOutRules, name: str, settled: _Settled | None) -> np.ndarray:
        """Load the keys of all held-out rows, once for all the threads of a process that run the stage `name`."""
        self._staying = settled.staying if settled else None
        self._earlier = rules.earlier.load() if rules.earlier else None
        with _LOADING:
            if (keys := _LOADED.get(name)) is None:
                new = [np.frombuffer(storage.read(settled.key_file), "<u8")] if settled else []
                old = self._earlier.held_out_keys(rules.splitter.normalizer) if self._earlier else ()
                keys = _LOADED[name] = _sorted(chain(new, old))
            return keys

    def apply(self, block: Block, rules: HoldOutRules, name: str, settled: Iterable[_Settled] = ()) -> Iterator[Any]:
        if self._held_out is None:
            self._held_out = self._load(rules, name, next(iter(settled), None))
        splitter, matching = rules.splitter, rules.matching
        if block.split.name != "train" or not len(self._held_out):
            yield from splitter.carve(block, staying=self._staying)
            return
        hashes = matching.hashes(block)
        matches = matching.matches(hashes, self._held_out)
        if self._earlier:
            matches |= self._earlier.matches_as_stored(block, self._held_out)
        train, *carved = splitter.carve(block, hashes=None if matching.by_embedding else hashes, staying=self._staying)
        matches = matches[block.rows.searchsorted(train.rows)] if carved else matches
        if matches.any():
            yield TaggedOutput("reports", {_MATCHING_ROWS: int(matches.sum())})
        yield train if rules.keeps_overlap else train.drop(matches, "contaminated")
        yield from carved


def _report(start: Any, rules: HoldOutRules, *reports: Iterable[Any]) -> Iterator[Any]:
    """Take state files, findings and counts by name, and give the files and all findings."""
    counts: Counter[str] = Counter()
    findings = []
    for report in chain(*reports):
        if isinstance(report, WrittenFile):
            yield TaggedOutput("state_files", report)
        elif isinstance(report, Finding):
            findings.append(report)
        else:
            counts.update(report)
    yield from sorted([*findings, *_findings(counts, rules)])


def _findings(counts: Counter[str], rules: HoldOutRules) -> Iterator[Finding]:
    if (rows := counts[_MATCHING_ROWS]) and rules.keeps_overlap:
        yield Finding.warning(
            "overlap", f"--allow=overlap keeps {_rows(rows)} in train whose text is also in valid or test."
        )
    elif rows:
        dropped = f"Dropped {_rows(rows)} from train as contaminated, whose text is also in valid or test."
        yield (
            Finding.note("overlap", dropped)
            if rules.matching.side_words == 0  # It was asked for.
            else Finding.warning("overlap", f"{dropped} --allow=overlap keeps such rows.")
        )
    if rows := counts[_STAYING_ROWS]:
        yield Finding.note("overlap", f"Did not hold out {_rows(rows)} whose text an earlier run put into train.")
    if rules.word_runs and (rows := counts[SHORT_ROWS]):
        yield Finding.warning(
            "short_held_out_rows",
            f"In {_rows(rows)} of valid and test, a side has fewer than {rules.word_runs.length} words, so it is "
            "not found inside a longer text. A lower --decontaminate_words finds more of them.",
        )


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"
