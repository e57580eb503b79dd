"""The manifest after a compaction. Its counts, inputs and earlier runs stay as they are."""

import copy
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib import metadata

from beam_pipeline.errors import JobError
from beam_pipeline.job.compaction.joins import JoinPlan
from beam_pipeline.job.compaction.shards import SplitPlan
from beam_pipeline.publishing.manifest import Manifest, RunEntry, Shard, StoredFile, TextEntry
from beam_pipeline.version import __version__
from transforms.core import dataset_files
from transforms.writers.staging import WrittenFile

_LIBRARIES = ("apache-beam", "pyarrow")


def compacted(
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
    versions = {"beam-pipeline": __version__} | {name: metadata.version(name) for name in _LIBRARIES}
    manifest.runs.append(RunEntry(run=run, versions=versions, splits={}))  # It adds no rows.
    return manifest


def _stored(file: WrittenFile, run: int) -> StoredFile:
    return StoredFile(path=dataset_files.in_run(file.path, run), bytes=file.size, sha256=file.sha256)


def _shards_of(plan: SplitPlan, files: Sequence[WrittenFile], run: int) -> list[Shard]:
    shards, corpora = [], plan.corpora()
    for file in sorted(files, key=lambda file: (file.shard, file.companion_of is not None, file.path)):
        if file.companion_of is None:
            path, corpus = dataset_files.in_run(file.path, run), corpora[file.shard or 0]
            records = file.counts.records
            shards.append(
                Shard(path=path, bytes=file.size, sha256=file.sha256, records=records, run=run, corpus=corpus)
            )
        else:
            shards[-1].companions.append(_stored(file, run))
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
    )
