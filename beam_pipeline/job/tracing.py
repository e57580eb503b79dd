"""Finding what became of rows of the input: the records that hold each, or the reason for which it was dropped."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from beam_pipeline.dataset.origins import inputs_named, no_such_input, place_of, without_origins
from beam_pipeline.findings import report
from beam_pipeline.job.removal.rewriting import in_threads, runs_that_may_hold
from beam_pipeline.job.removal.selection import check_text, search_tasks, warn_if_illegible
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.publishing.versions import Places, path_of
from transforms.core import dataset_files
from transforms.core.errors import InputError
from transforms.core.findings import Finding
from transforms.core.origins import ORIGIN, RECORD, SIZE, UNKNOWN, Ranges, input_and_line, origin_of
from transforms.core.rejects import REMOVED
from transforms.removal.lists import line_batches, mentioning, origin_of_row
from transforms.removal.search import rows_of
from transforms.writers.origins import read_origins


@dataclass(kw_only=True)
class TracedRow:
    """What became of a row. It is `left_over` if it filled no record, and `waiting` if it is to come back."""

    file: str
    line: int
    fate: Literal["written", "dropped", "left_over", "waiting"]
    split: str
    corpus: str | None = None
    records: list[int] = field(default_factory=list)  # by their numbers in the split, from 0
    reject: dict[str, Any] | None = None  # its line in rejects/


def trace_line(folder: str, manifest: Manifest, name: str, line: int, places: Places) -> list[TracedRow]:
    if not (numbers := inputs_named(manifest, name)):
        raise no_such_input(folder, manifest, name)
    present = [number for number in numbers if not manifest.inputs[number].removed]
    rows = _traced(folder, manifest, Ranges.of([origin_of(number, line) for number in present]), places)
    if not rows and (removed := [number for number in numbers if number not in present]):
        entry = manifest.inputs[removed[-1]]
        return [row_at(manifest, origin_of(removed[-1], line), "dropped", entry.split, reject={"reason": REMOVED})]
    if not rows and any(manifest.lacks_origins(manifest.inputs[number]) for number in numbers):
        raise InputError(without_origins(folder, f"The rows of {name} have"))
    return rows


def trace_text(folder: str, manifest: Manifest, text: str, places: Places) -> list[TracedRow]:
    check_text(text)
    warn_if_illegible(folder, manifest, text)
    origins = rows_of(in_threads([task for _, task in search_tasks(folder, manifest, text, places)]))
    if origins.has(UNKNOWN):
        report([Finding.warning("no_origins", without_origins(folder, "Further rows hold the text, but they have"))])
    return _traced(folder, manifest, origins.within(0, 1 << 62), places)


def row_at(manifest: Manifest, origin: int, fate: Any, split: str, **more: Any) -> TracedRow:
    (file, line), corpus = place_of(manifest, origin), manifest.inputs[input_and_line(origin)[0]].corpus
    return TracedRow(file=file, line=line, fate=fate, split=split, corpus=corpus, **more)


def _traced(folder: str, manifest: Manifest, origins: Ranges, places: Places) -> list[TracedRow]:
    if not (lines := origins.by_input()):
        return []

    runs, rows = runs_that_may_hold(manifest, lines), {}
    for name, split in manifest.splits.items():
        tasks, first = [], 0
        for shard in split.files:
            if shard.origins and shard.run in runs:
                tasks.append(partial(_records_with, path_of(folder, shard.origins, places), origins, first))
            first += shard.records
        records: dict[int, list[int]] = defaultdict(list)
        for origin, numbers in (pair for found in in_threads(tasks) for pair in found):
            records[origin] += numbers
        for origin, numbers in records.items():
            rows[origin] = row_at(
                manifest, origin, "written" if numbers else "left_over", name, records=sorted({*numbers})
            )
    files = [file for file in manifest.rejects if dataset_files.run_of(file.path) in runs]
    for found in in_threads([partial(_rejects_with, path_of(folder, file, places), origins) for file in files]):
        rows |= {origin: row_at(manifest, origin, "dropped", each["split"], reject=each) for origin, each in found}
    for number, own in lines.items():
        waiting = Ranges.parse(manifest.inputs[number].returning)
        for line in (line for first, last in own.spans() for line in range(first, last + 1) if waiting.has(line)):
            rows[origin_of(number, line)] = row_at(manifest, origin_of(number, line), "waiting", "train")
    return [rows[origin] for origin in sorted(rows)]


def _records_with(path: str, origins: Ranges, first: int) -> list[tuple[int, list[int]]]:
    found = []
    for entries in read_origins(path, with_tally=False):
        own = entries.take(origins.has(entries[ORIGIN]))
        columns = (own[name].tolist() for name in (ORIGIN, RECORD, SIZE))
        found += [(origin, [first + record] if size else []) for origin, record, size in zip(*columns, strict=True)]
    return found


def _rejects_with(path: str, origins: Ranges) -> list[tuple[int, dict[str, Any]]]:
    may_concern, found = mentioning(origins.by_input()), []
    for lines in line_batches(path):
        for reject in map(json.loads, filter(may_concern, lines)):
            first = origin_of_row(reject)
            spans = origins.within(first, first + reject.get("rows", 1) - 1).spans()
            found += [(origin, reject) for start, last in spans for origin in range(start, last + 1)]
    return found
