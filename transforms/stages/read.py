"""Reading files as blocks of text. A first pass counts the rows and cuts them into tasks, and a second reads those."""

import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.pvalue import TaggedOutput

from transforms.compat.beam import upstream
from transforms.core.activity import current_activity
from transforms.core.block import Block, Split
from transforms.joins.base import CorpusWideCheck
from transforms.readers.files import pair_files
from transforms.readers.formats.aligned import AlignedFiles
from transforms.readers.plan import ReadTask, ScanKey, drop_unreadable, read_tasks, scan_tasks
from transforms.readers.source import Scan, Source
from transforms.readers.text.compression import fingerprinting_text
from transforms.shuffle.spill import SpillArea
from transforms.stages.annotate import ReadAnnotated
from transforms.stages.base import CompositeStage, Distribute, ForEach, count
from transforms.stages.late import Late
from transforms.stages.sorting import spill_area
from transforms.storage.fingerprints import Content, Piece, hashing_pieces
from transforms.writers.staging import WrittenFile


@dataclass(frozen=True)
class SplitSources:
    """The sources of each split."""

    sources: Mapping[str, Sequence[Source]]
    corpus_numbers: Mapping[str, Sequence[int]] = field(default_factory=dict)  # of each source, in splits of corpora
    names: Mapping[str, str] | None = None  # what the rejects call each file, if not its name among these alone
    looked_up: Mapping[str, Sequence[Source]] = field(default_factory=dict)  # the tables that the check joins in
    numbers: Mapping[str, Sequence[int]] = field(default_factory=dict)  # of each source, among the manifest's inputs

    @property
    def all(self) -> dict[str, Sequence[Source]]:
        return {**self.looked_up, **self.sources}


@dataclass(frozen=True)
class CorpusSize:
    splits: dict[str, Split]
    source_rows: dict[tuple[str, int], int]  # by the split and the source's number in it, for sources with rows
    texts: dict[str, Content] = field(default_factory=dict)  # what each compressed file unpacks to, by its path
    piece_hashes: dict[Piece, bytes] = field(default_factory=dict)  # those that the pass took on its way


class ReadRows(NamedTuple):
    blocks: beam.PCollection[Block]
    size: beam.PCollection[CorpusSize]  # one element, unless there are no sources
    state_files: beam.PCollection[WrittenFile] | None = None  # those of the check, if there is one


class ReadCorpus(CompositeStage):
    """Read every split on all workers, once the one element of its input has come. Unreadable rows are dropped.

    `check` drops duplicates or joins captions on the way. `measure_text` gives each split its `text_bytes`.
    With `hash_pieces`, the pass that counts the rows does most of the work of `Fingerprint`.
    `split` names the only split of a reader in a user's pipeline, whose blocks may be flattened with others.
    """

    def __init__(
        self,
        corpus: Late[SplitSources],
        spill: SpillArea,
        *,
        check: Late[CorpusWideCheck] | None = None,
        measure_text: bool | Late[bool] = False,
        hash_pieces: bool | Late[bool] = False,
        report_progress: bool = True,
        split: str | None = None,
    ) -> None:
        super().__init__()
        self._corpus, self._spill, self._check = corpus, spill, check
        self._measure_text, self._hash_pieces, self._report_progress = measure_text, hash_pieces, report_progress
        self.split = split

    def expand(self, start: beam.PCollection[Any]) -> ReadRows:
        plan_tasks = ForEach(_plan_tasks, self._corpus, uuid.uuid4().hex, self._measure_text, self._report_progress)
        planned = (
            start
            | ForEach(_list_scans, self._corpus)
            | "DistributeScans" >> Distribute()
            | ForEach(_count_rows, self._spill.folder, self._hash_pieces)
            | "GatherCounts" >> beam.GroupByKey()
            | plan_tasks.with_outputs("size", "unmeasured", main="tasks")
        )
        numbered = planned.tasks
        if self._measure_text is not False:
            measured = (
                planned.unmeasured
                | "DistributeMeasuring" >> Distribute()
                | ForEach(_measure_text)
                | "GatherMeasures" >> beam.GroupByKey()
                | ForEach(_add_up_text)
            )
            numbered = (numbered, measured) | beam.Flatten()
        tasks = numbered | "DistributeTasks" >> Distribute().with_output_types(ReadTask)
        if self._check:
            blocks, state_files = tasks | ReadAnnotated(self._check, self._spill, self._report_progress)
            return ReadRows(blocks, planned.size, state_files)
        return ReadRows(tasks | ForEach(_read_blocks, self._report_progress).with_output_types(Block), planned.size)


def _list_scans(start: Any, corpus: SplitSources) -> Iterable[tuple[int, Any]]:
    return enumerate(scan_tasks(corpus.all))


def _count_rows(
    scans: list[tuple[ScanKey, Scan]], temp_folder: str, hash_pieces: bool
) -> Iterator[tuple[int, Late[Any]]]:
    results = []
    with fingerprinting_text() as texts, hashing_pieces(wanted=hash_pieces) as hashes:
        for key, scan in scans:
            current_activity().check()
            results.append((key, scan.run(temp_folder)))
    count("bytes_counted", sum(scan.nbytes for _, scan in scans))
    yield 0, Late.of((results, texts, hashes))


def _plan_tasks(
    grouped: tuple[int, Iterable[Late[Any]]],
    corpus: SplitSources,
    reader: str,
    measure_text: bool,
    report_progress: bool,
) -> Iterator[Any]:
    parts = [part.load() for part in grouped[1]]
    results = (result for scanned, _, _ in parts for result in scanned)
    texts = {path: text for _, found, _ in parts for path, text in found.items()}
    hashes = {piece: piece_hash for _, _, found in parts for piece, piece_hash in found.items()}
    tasks = read_tasks(
        corpus.all,
        results,
        corpus.corpus_numbers,
        measure_text=measure_text,
        names=corpus.names,
        numbers=corpus.numbers,
    )
    splits = {
        task.split.name: replace(task.split, reader=reader) for task in tasks if task.split.name in corpus.sources
    }
    if report_progress:
        count("rows_found", sum(split.rows for split in splits.values()))
    source_rows = {(task.split.name, origin.source): origin.rows for task in tasks for origin, _ in task.row_ranges}
    yield TaggedOutput("size", CorpusSize(splits, source_rows, texts, hashes))
    for task in tasks:
        split = splits.get(task.split.name)
        numbered = task.number, replace(task, split=split or task.split, is_looked_up=split is None)
        yield TaggedOutput("unmeasured", numbered) if measure_text and not task.split.text_bytes else numbered


def _measure_text(task: ReadTask) -> Iterator[tuple[int, tuple[ReadTask, int]]]:
    """Read the rows of a split whose size the scans did not show."""
    yield 0, (task, task.measure_text())


def _add_up_text(grouped: tuple[int, Iterable[tuple[ReadTask, int]]]) -> Iterator[tuple[int, ReadTask]]:
    measured = sorted(grouped[1], key=lambda pair: pair[0].number)
    text_bytes: Counter[str] = Counter()
    for task, size in measured:
        text_bytes[task.split.name] += size
    for task, _ in measured:
        yield task.number, replace(task, split=replace(task.split, text_bytes=text_bytes[task.split.name]))


def _read_blocks(task: ReadTask, report_progress: bool) -> Iterator[Block]:
    for block in task.blocks():
        if report_progress:
            count("rows_read", block.rows_read)
        yield drop_unreadable(block)


class ReadParallelText(beam.PTransform):
    """Read line-aligned files as blocks with the sides "source" and "target".

    `source` and `target` are paths or globs. Rows that are empty or not UTF-8 are dropped into the
    block's rejects. On a cluster, `temp_folder` or `--temp_location` must be a place that all workers share.
    """

    def __init__(
        self,
        source: str | Sequence[str],
        target: str | Sequence[str],
        *,
        split: str = "train",
        encoding: str | None = None,
        temp_folder: str | None = None,
    ) -> None:
        super().__init__()
        sources = [AlignedFiles(pair, encoding=encoding) for pair in pair_files({"source": source, "target": target})]
        self._corpus, self._split, self._temp_folder = Late.of(SplitSources({split: sources})), split, temp_folder

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection[Block]:
        read = ReadCorpus(self._corpus, spill_area(begin.pipeline, self._temp_folder), split=self._split)
        return (begin | beam.Impulse() | read).blocks


def split_names(blocks: beam.PCollection[Block]) -> list[str]:
    """Return the split of each reader that these blocks come from."""
    return [reader.transform.split for reader in upstream(blocks, ReadCorpus)]


def concatenated(blocks: beam.PCollection[Block]) -> beam.PCollection[Block]:
    """Number the rows as if one reader had read them all, where several readers were flattened into one split.

    Each reader numbers its rows from 0, and a row's number decides its place in the shards. The sizes come from
    the readers' first pass: counting the blocks themselves would make the runner store them all.
    """
    names = split_names(blocks)
    if len(set(names)) == len(names):
        return blocks
    sizes = [reader.outputs["size"] for reader in upstream(blocks, ReadCorpus)]
    return blocks | ForEach(_concatenate, side_inputs=sizes).with_output_types(Block)


def _concatenate(block: Block, *sizes: Iterable[CorpusSize]) -> Iterator[Block]:
    parts = [size.splits[block.split.name] for (size,) in sizes if block.split.name in size.splits]
    index = [part.reader for part in parts].index(block.split.reader)
    whole = replace(parts[0], rows=sum(part.rows for part in parts))
    yield block.moved_into(whole, rows_before=sum(part.rows for part in parts[:index]))
