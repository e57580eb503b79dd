"""One compaction, from a dataset's manifest to the published one."""

import copy
import hashlib
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from apache_beam.options.pipeline_options import PipelineOptions

from beam_pipeline.errors import JobError
from beam_pipeline.findings import report
from beam_pipeline.job.compaction.plans import JoinPlan, SplitPlan, join_plans, split_plans
from beam_pipeline.job.resuming import note_finished_shards
from beam_pipeline.job.stored_files import add_run, renew_descriptions, require_whole
from beam_pipeline.publishing import integrity, statistics_file
from beam_pipeline.publishing.manifest import Manifest, Shard, StoredFile, TextEntry, require_manifest
from beam_pipeline.publishing.new_files import NewFiles
from beam_pipeline.publishing.output import Output, hold_output, stored_dataset
from beam_pipeline.publishing.ownership import has_journal, has_leftover_files
from beam_pipeline.running.runner import Runner
from beam_pipeline.version import __version__
from transforms import storage
from transforms.core import dataset_files
from transforms.core.findings import Finding
from transforms.stages.compact import Compact, NewShards
from transforms.stages.late import PlanFile
from transforms.writers.staging import WrittenFile, finished_shards, shard_numbers


@dataclass(frozen=True)
class _Rewriting:
    manifest: Manifest
    splits: list[SplitPlan]
    joins: list[JoinPlan]

    @classmethod
    def of(cls, folder: str, num_shards: int | None) -> "_Rewriting":
        manifest = require_manifest(folder)
        return cls(manifest, split_plans(manifest, num_shards=num_shards), join_plans(manifest))

    @property
    def has_work(self) -> bool:
        return bool(self.splits or self.joins)

    def name(self) -> str:
        """Hash everything that the shards depend on. Only a run with the same plan may take over finished shards."""
        shards = {plan.name: plan.borders().tolist() for plan in self.splits}
        described = json.dumps(["compact", __version__, shards]).encode() + self.manifest.to_bytes()
        return hashlib.sha256(described).hexdigest()[:16]


def compact(
    given_folder: str, options: PipelineOptions, *, num_shards: int | None, keep_seconds: float
) -> tuple[Manifest, Manifest | None]:
    """Return the manifest as it was, and the new one unless there was nothing to do."""
    runner = Runner(options)
    folder = storage.absolute(given_folder)
    runner.check_reach([folder])
    # A first look takes no lock, so that a run which is refused or has nothing to do touches nothing.
    if not has_journal(folder):
        plan = _Rewriting.of(folder, num_shards)
        is_idle = not plan.has_work and not has_leftover_files(folder)
        if is_idle and not any(integrity.missing_or_resized(folder, plan.manifest)):
            return plan.manifest, None

    with hold_output(folder, runner.temp_location) as output:
        plan = _Rewriting.of(folder, num_shards)
        require_whole(folder, plan.manifest, append=True, has_work=plan.has_work)
        if not plan.has_work:
            return plan.manifest, None
        contents = stored_dataset(folder, overwrite=False)
        run = contents.last_run + 1
        new = NewFiles(output.staging_folder(plan.name()))
        written = _write_files(plan, runner, output, new.folder)
        manifest = _manifest_after(plan.manifest, plan.splits, plan.joins, written, run=run)
        new.staged |= {dataset_files.in_run(file.path, run): file.staged for file in written}
        renew_descriptions(folder, manifest, new, statistics_file.read(folder))
        output.publish(manifest, new.staged, replacing=contents, keep_seconds=keep_seconds)
        report(Finding.note("kept_order", note) for note in _notes(plan))
        return plan.manifest, manifest


def _write_files(plan: _Rewriting, runner: Runner, output: Output, staging_folder: str) -> list[WrittenFile]:
    finished = finished_shards(staging_folder)
    note_finished_shards(finished)
    spill, file = runner.spill_area(output.temp_folder), PlanFile(output.temp_folder)
    new = NewShards(
        output_format=plan.manifest.output_format(),
        schema=plan.manifest.features,
        borders={split.name: split.borders() for split in plan.splits},
        columns={split.name: split.columns for split in plan.splits},
        finished_shards=shard_numbers(finished),
        max_groups=spill.max_groups,
        staging_folder=staging_folder,
    )
    shards = [shard for split in plan.splits for shard in split.old_shards(output.folder)]
    file.write({"tasks": [*shards, *(join.task(output.folder) for join in plan.joins)], "new": new})
    stage = Compact(file["tasks"], file["new"], spill)
    results = runner.collect_all(lambda start: start | stage, title="compacting", temp_folder=output.temp_folder)
    output.clear_temp()
    return [*finished, *results["shards"], *results["joined"]]


def _notes(plan: _Rewriting) -> list[str]:
    notes = []
    for split in plan.splits:
        if split.name == "train" and split.seed is None:
            notes.append("train keeps its order, because it was built with --no_shuffle.")
        if len({pool.corpus for pool in split.pools}) < len(split.pools):
            notes.append(f"{split.name} keeps its order, so it starts a new shard wherever its corpus changes.")
    return notes


def _manifest_after(
    earlier: Manifest,
    splits: Sequence[SplitPlan],
    joins: Sequence[JoinPlan],
    written: Sequence[WrittenFile],
    *,
    run: int,
) -> Manifest:
    """Return the manifest with the new files in place of the old, or raise unless they hold as much."""
    manifest = copy.deepcopy(earlier)
    for plan in splits:
        split = manifest.splits[plan.name]
        split.files = _shards_of(plan, [file for file in written if file.split == plan.name], run)
        if (records := sum(shard.records for shard in split.files)) != split.records:
            raise JobError(f"{plan.name} has {split.records:,} records, but {records:,} were written.")

    by_path = {file.path: file for file in written}
    successors: dict[str, StoredFile] = {}
    for join in joins:
        file, size = by_path[join.path], sum(source.bytes for source in join.sources)
        if file.size != size:
            raise JobError(f"{join.path} should have {size:,} bytes, but {file.size:,} were written.")
        successors |= dict.fromkeys((source.path for source in join.sources), _stored(file, run))
    manifest.rejects = _succeeded(manifest.rejects, successors)
    manifest.state = _succeeded(manifest.state, successors)
    manifest.texts = _joined_texts(manifest.texts, successors)
    add_run(manifest, run, "compact")
    return manifest


def _stored(file: WrittenFile, run: int) -> StoredFile:
    return StoredFile(path=dataset_files.in_run(file.path, run), bytes=file.size, sha256=file.sha256)


def _shards_of(plan: SplitPlan, files: Sequence[WrittenFile], run: int) -> list[Shard]:
    shards: list[Shard] = []
    corpora = plan.corpora()
    for file in sorted(files, key=lambda file: (file.shard, file.companion_of is not None, file.path)):
        if file.companion_of is None:
            path, corpus = dataset_files.in_run(file.path, run), corpora[file.shard or 0]
            records = file.counts.records
            shards.append(
                Shard(path=path, bytes=file.size, sha256=file.sha256, records=records, run=run, corpus=corpus)
            )
        else:
            shards[-1].add(_stored(file, run))
    return shards


def _succeeded(files: Sequence[StoredFile], successors: Mapping[str, StoredFile]) -> list[StoredFile]:
    """Put each new file in the place of the first that it replaces."""
    now = (successors.get(file.path, file) for file in files)
    return list({file.path: file for file in now}.values())


def _joined_texts(texts: Sequence[TextEntry], successors: Mapping[str, StoredFile]) -> list[TextEntry]:
    joined = []
    for split in dict.fromkeys(text.split for text in texts):
        parts = [text for text in texts if text.split == split]
        file = successors.get(parts[0].path)
        joined += [_joined_text(file, parts)] if file else parts
    return joined


def _joined_text(file: StoredFile, parts: Sequence[TextEntry]) -> TextEntry:
    corpora: Counter[str] = Counter()
    ranges: list[tuple[str | None, int]] = []
    for part in parts:
        corpora.update(part.corpora)
        for corpus, rows in part.row_ranges():
            earlier_rows = ranges.pop()[1] if ranges and ranges[-1][0] == corpus else 0
            ranges.append((corpus, earlier_rows + rows))
    return TextEntry(
        path=file.path,
        bytes=file.bytes,
        sha256=file.sha256,
        split=parts[0].split,
        rows=sum(part.rows for part in parts),
        corpora=dict(corpora),
        runs=sum(part.runs for part in parts),
        ranges=ranges,
        lacks_keys=any(part.lacks_keys for part in parts),
    )
