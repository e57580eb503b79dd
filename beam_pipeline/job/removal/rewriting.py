"""Staging the files of a dataset again without some rows, and keeping the manifest's account of them."""

import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from beam_pipeline.dataset.views import view_of
from beam_pipeline.process import usable_cores
from beam_pipeline.publishing.manifest import Manifest, Shard, SplitEntry, StoredFile, TextEntry, input_names
from beam_pipeline.publishing.new_files import NewFiles
from beam_pipeline.publishing.task_class import layout_of, task_class
from beam_pipeline.publishing.versions import Places, path_of
from transforms import storage
from transforms.core import dataset_files
from transforms.core.counts import Counts, total
from transforms.core.dataset_files import HELD_OUT_KEYS
from transforms.core.origins import ALL_LINES, Ranges
from transforms.core.rejects import JOINED_ROWS, REMOVED
from transforms.core.row_type import Kind
from transforms.removal.examples import StoredShard
from transforms.removal.lists import (
    OldFile,
    RewrittenRejects,
    reject_line,
    remove_from_hashes,
    remove_from_rejects,
    remove_from_text,
)
from transforms.removal.shards import SHARED_RECORD, RewrittenShard, remove_from_shard
from transforms.writers.staging import WrittenFile

RunTasks = Callable[[Sequence[Callable[[], Any]]], list[Any]]  # calls each function, and returns the results in order
_LAST_REJECTS = 10**12 - 1  # No block starts with this row, so the name is free in any run.


def in_threads(tasks: Sequence[Callable[[], Any]]) -> list[Any]:
    """Run tasks in this process, where there is no runner to ask."""
    with ThreadPoolExecutor(usable_cores()) as pool:
        return list(pool.map(operator.call, tasks))


def stored_shard(folder: str, manifest: Manifest, shard: Shard, places: Places | None = None) -> StoredShard:
    return StoredShard(
        file=shard.within(path_of(folder, shard, places).removesuffix(f"/{shard.path}")),
        origins=path_of(folder, shard.origins, places) if shard.origins else None,
        output_format=manifest.output_format(),
        schema=manifest.features,
        view=view_of(manifest) if layout_of(manifest.settings).writes_ids else None,
    )


def runs_that_may_hold(manifest: Manifest, inputs: Collection[int]) -> set[int]:
    """Return the runs that took these inputs in, and the later ones that rewrote files."""
    own = {manifest.inputs[number].run for number in inputs}
    return own | {
        each.run for each in manifest.runs if own and each.run > min(own) and (each.removed or not each.splits)
    }


@dataclass
class Removed:
    """What a rewriting took out."""

    rows: Counter[str] = field(default_factory=Counter)  # from the shards, by split
    rejects: int = 0  # the rows that had been dropped already
    shards: int = 0  # how many were rewritten or given up
    shared: int = 0  # the other rows that went with their records
    origins: Ranges = field(default_factory=Ranges.of)  # of all chosen rows that were found, unless whole inputs went
    copies: Ranges = field(default_factory=Ranges.of)  # the origins of their duplicates


class Rewriting:
    """Changes a copy of a manifest, and adds the new files to `new`."""

    def __init__(self, folder: str, manifest: Manifest, new: NewFiles, run_tasks: RunTasks, *, run: int) -> None:
        self._folder, self._manifest, self._new, self._run_tasks, self._run = folder, manifest, new, run_tasks, run
        self._names = input_names(manifest)
        self._listed: dict[str, list[dict[str, Any]]] = defaultdict(list)  # the new rejects, by split
        self._whole: Counter[tuple[str, int]] = Counter()  # the rows of whole inputs, by split and input
        self.removed = Removed()

    def drop_from_train(self, gone: Ranges, reason: str) -> None:
        """Take rows of earlier runs out of the shards alone. The present run has shards of its own."""
        tasks = self._shard_tasks("train", gone, whole=False, first_number=len(self._manifest.splits["train"].files))
        self._take_shards("train", dict(zip(tasks, self._run_tasks(list(tasks.values())), strict=True)), reason)
        self._list_rejects()

    def remove(self, gone: Ranges, *, whole: bool, readable: Collection[int]) -> None:
        """Take rows out of every file. The duplicates of `whole` inputs are to come back where they are `readable`."""
        manifest, runs = self._manifest, runs_that_may_hold(self._manifest, gone.by_input())
        tasks: dict[tuple[str, int], Callable[[], Any]] = {}
        for split in manifest.splits:
            tasks |= {(split, number): task for number, task in self._shard_tasks(split, gone, whole=whole).items()}
        for number, file in enumerate(manifest.rejects):
            if dataset_files.run_of(file.path) >= min(runs):  # A duplicate may stand in any later run.
                old = self._old(file, dataset_files.rejects(dataset_files.split_of_rejects(file.path), number))
                tasks["rejects", number] = partial(remove_from_rejects, old, gone, whole=whole, readable=readable)
        for number, text in enumerate(manifest.texts):
            if dataset_files.run_of(text.path) in runs:
                old = self._old(text, dataset_files.held_out_text(text.split, number))
                tasks["texts", number] = partial(remove_from_text, old, gone, blanks=manifest.settings["row_ids"])
        results: dict[str, dict[int, Any]] = defaultdict(dict)
        for (kind, number), result in zip(tasks, self._run_tasks(list(tasks.values())), strict=True):
            results[kind][number] = result

        for split in manifest.splits:
            self._take_shards(split, results[split], None if whole else REMOVED)
        self._take_rejects(results["rejects"], whole=whole)
        for number, result in results["texts"].items():
            manifest.texts[number] = (
                self._text_entry(manifest.texts[number], *result) if result else manifest.texts[number]
            )
        if whole:
            self._forget_hashes(gone | self.removed.copies)
        if whole and any(results["texts"].values()):
            self._forget_held_out_keys()
        self._list_rejects()

    def _old(self, file: StoredFile, new_path: str) -> OldFile:
        path = storage.join(self._folder, file.path)
        return OldFile(path=path, sha256=file.sha256, new_path=new_path, staging_folder=self._new.folder)

    def _stored(self, file: WrittenFile) -> StoredFile:
        path = dataset_files.in_run(file.path, self._run)
        self._new.staged[path] = file.staged
        return StoredFile(path=path, bytes=file.size, sha256=file.sha256)

    def _shard_tasks(
        self, split: str, gone: Ranges, *, whole: bool, first_number: int = 0
    ) -> dict[int, Callable[[], Any]]:
        manifest, runs = self._manifest, runs_that_may_hold(self._manifest, gone.by_input())
        compactions = {each.run for each in manifest.runs if not each.splits}
        shuffles = split == "train" and not manifest.settings["no_shuffle"]
        return {
            number: partial(
                remove_from_shard,
                stored_shard(self._folder, manifest, shard),
                split=split,
                number=first_number + number,
                checksums={storage.join(self._folder, file.path): file.sha256 for file in shard.files},
                length=manifest.sequence_length,
                is_in_order=not (shuffles and shard.run in compactions),
                gone=gone,
                lists_rows=not whole,
                staging_folder=self._new.folder,
            )
            for number, shard in enumerate(manifest.splits[split].files)
            if shard.origins and shard.run in runs
        }

    def _take_shards(self, name: str, results: Mapping[int, RewrittenShard | None], reason: str | None) -> None:
        """Without a `reason`, the rows are those of whole inputs, and are listed together."""
        split, rewritten = self._manifest.splits[name], {number: each for number, each in results.items() if each}
        if not rewritten:
            return
        kept = {number for number, each in rewritten.items() if each.files[0].counts.records}
        if not kept and len(rewritten) == len(split.files) and self._manifest.output_format().allows_empty_shards:
            kept = {min(rewritten)}
        shards = {number: self._shard(split.files[number], rewritten[number].files) for number in sorted(kept)}
        split.files = [shards.get(n, each) for n, each in enumerate(split.files) if n in kept or n not in rewritten]

        chosen, others = (
            Ranges.union(each for result in rewritten.values() for each in getattr(result, which))
            for which in ("chosen", "others")
        )
        shared = {number: len(lines) for number, lines in others.by_input().items()}
        for number, counts in _by_input(list(rewritten.values())).items():
            repeats = sum(result.repeats[number] for result in rewritten.values())
            self._subtract(split, number, counts, repeats)
            self._drop(split, number, SHARED_RECORD, shared.get(number, 0))
            self._drop(split, number, reason or REMOVED, rows := counts.examples - shared.get(number, 0))
            self._whole[name, number] += 0 if reason else rows
            self.removed.rows[name] += rows
        for result in rewritten.values():
            for number, places in result.places.items():
                if "tokens" in (own := self._of_corpus(split, number)):
                    own["tokens"] -= places
            split.filled = {side: filled - result.filled[side] for side, filled in split.filled.items()}
            if self._manifest.settings["concatenate"]:  # Each id is in a record or left over.
                lost = sum(sum(each.tokens.values()) + each.examples for each in result.counts.values())
                split.left_over = max(0, split.left_over + result.filled.total() - lost - result.repeats.total())
        split.records = sum(shard.records for shard in split.files)
        split.renew_fill(self._manifest.sequence_length)
        for corpus, own in split.corpora.items():
            if "records" in own:
                own["records"] = sum(shard.records for shard in split.files if shard.corpus == corpus)
        self._listed[name] += [
            *self._rejects(name, chosen, reason or REMOVED),
            *self._rejects(name, others, SHARED_RECORD),
        ]
        self.removed.shards += len(rewritten)
        self.removed.shared += len(others)
        self.removed.origins |= chosen

    def _shard(self, old: Shard, files: Sequence[WrittenFile]) -> Shard:
        """The new shard keeps the old one's run, by which readers mix it with the others."""
        first, *others = map(self._stored, files)
        shard = replace(old, path=first.path, bytes=first.bytes, sha256=first.sha256, companions=[], origins=None)
        shard.records = files[0].counts.records
        for file in others:
            shard.add(file)
        return shard

    def _of_corpus(self, split: SplitEntry, number: int) -> dict[str, int]:
        return split.corpora.get(self._manifest.inputs[number].corpus or "", {})

    def _subtract(self, split: SplitEntry, number: int, counts: Counts, repeats: int) -> None:
        for name in ("read", "examples", "cut", "trimmed"):
            setattr(split, name, getattr(split, name) - getattr(counts, name))
        for side in counts.tokens:
            split.tokens[side] -= counts.tokens[side]
            split.unknown[side] -= counts.unknown[side]
        if corpus := self._of_corpus(split, number):
            corpus["examples"] -= counts.examples
            corpus["repeats"] -= repeats

    def _drop(self, split: SplitEntry, number: int, reason: str, rows: int) -> None:
        """Count rows as read and dropped. A negative number undoes that."""
        dropped = split.dropped | {reason: split.dropped.get(reason, 0) + rows}
        split.read, split.dropped = (
            split.read + rows,
            {name: dropped[name] for name in sorted(dropped) if dropped[name]},
        )
        if corpus := self._of_corpus(split, number):
            corpus["dropped"] += rows

    def _take_rejects(self, results: Mapping[int, RewrittenRejects], *, whole: bool) -> None:
        manifest, files = self._manifest, []
        for place, file in enumerate(manifest.rejects):
            result, name = results.get(place) or RewrittenRejects(), dataset_files.split_of_rejects(file.path)
            for (number, reason), rows in result.removed.items():
                self._drop(manifest.splits[name], number, reason, -rows)
                self._drop(manifest.splits[name], number, REMOVED, rows)
                self._whole[name, number] += rows * whole
                self.removed.rejects += rows * (reason != REMOVED)
            for (number, reason), rows in result.returning.items():
                self._drop(manifest.splits[name], number, reason, -rows)
            if result.file is None or result.file.size:
                files.append(self._stored(result.file) if result.file else file)
        manifest.rejects = files
        self.removed.copies = Ranges.union(Ranges.of(result.copies) for result in results.values())
        self.removed.origins |= Ranges.union(Ranges.of(result.chosen) for result in results.values())

    def _text_entry(self, old: TextEntry, file: WrittenFile, lacking: Sequence[int]) -> TextEntry:
        stops = np.cumsum([rows for _, rows in old.row_ranges()])
        lost = np.bincount(stops.searchsorted(lacking, "right"), minlength=len(stops)).tolist()
        ranges = [(corpus, rows - less) for (corpus, rows), less in zip(old.row_ranges(), lost, strict=True)]
        stored = self._stored(file)
        return replace(
            old,
            path=stored.path,
            bytes=stored.bytes,
            sha256=stored.sha256,
            rows=old.rows - len(lacking),
            corpora={name: sum(rows for corpus, rows in ranges if corpus == name) for name in old.corpora},
            ranges=ranges if old.ranges else [],
        )

    def _forget_hashes(self, origins: Ranges) -> None:
        """Their locations count only the inputs of train."""
        manifest, lines = self._manifest, origins.by_input()
        of_train = [number for number, entry in enumerate(manifest.inputs) if entry.split == "train"]
        locations = Ranges.of_inputs({place: lines[number] for place, number in enumerate(of_train) if number in lines})
        runs, tasks = runs_that_may_hold(manifest, lines), {}
        for number, file in enumerate(manifest.state):
            if (group := dataset_files.group_of_hashes(file.path)) and dataset_files.run_of(file.path) in runs:
                tasks[number] = partial(
                    remove_from_hashes, self._old(file, dataset_files.hashes(*group, number)), locations
                )
        for number, result in zip(tasks, self._run_tasks(list(tasks.values())), strict=True):
            manifest.state[number] = self._stored(result) if result else manifest.state[number]

    def _forget_held_out_keys(self) -> None:
        """The keys do not say whose they are, and would keep the rows of a corrected delivery out of train.

        They stay where the held-out text cannot give them again, since dropping a row is better than a leak.
        """
        manifest, fields = self._manifest, task_class(self._manifest.settings).fields
        is_repaired = any(each.get("repair") for each in (manifest.settings, *manifest.settings["corpora"]))
        if fields.has(Kind.MESSAGES) or fields.has(Kind.VECTOR) or manifest.functions("rewrite") or is_repaired:
            return
        manifest.state = [file for file in manifest.state if dataset_files.without_run(file.path) != HELD_OUT_KEYS]
        manifest.texts = [replace(text, lacks_keys=True) for text in manifest.texts]

    def _rejects(self, split: str, origins: Ranges, reason: str) -> Iterator[dict[str, Any]]:
        for number, lines in origins.by_input().items():
            place = {"split": split, "file": self._names[self._manifest.inputs[number].paths[0]]}
            for first, last in lines.spans():
                if last - first >= JOINED_ROWS and reason == REMOVED:
                    yield place | {"line": first, "reason": reason, "input": number, "rows": last - first + 1}
                else:
                    yield from (place | {"line": n, "reason": reason, "input": number} for n in range(first, last + 1))

    def _list_rejects(self) -> None:
        for (split, number), rows in sorted((+self._whole).items()):
            first = Ranges.of_inputs({number: ALL_LINES.within(1, 1)})
            self._listed[split] += [each | {"rows": rows} for each in self._rejects(split, first, REMOVED)]
        for split, rejects in self._listed.items():
            if rejects:
                path = dataset_files.in_run(dataset_files.rejects(split, _LAST_REJECTS), self._run)
                self._manifest.rejects.append(self._new.add(path, b"".join(map(reject_line, rejects))))


def _by_input(results: Sequence[RewrittenShard]) -> dict[int, Counts]:
    numbers = sorted({number for result in results for number in result.counts})
    return {number: total(each.counts[number] for each in results if number in each.counts) for number in numbers}
