"""Making the manifest from what the workers wrote."""

import hashlib
import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict
from importlib import metadata
from typing import Any

from msgspec.structs import replace

from beam_pipeline.errors import JobError
from beam_pipeline.inputs.files import Input
from beam_pipeline.job.graph import GraphResult
from beam_pipeline.publishing.manifest import (
    FORMAT_VERSION,
    CorpusEntry,
    InputEntry,
    InputFile,
    Manifest,
    RunEntry,
    Shard,
    SplitEntry,
    StoredFile,
    TextEntry,
    TokenizerEntry,
)
from beam_pipeline.publishing.task_class import layout_of
from beam_pipeline.settings.build import Settings
from beam_pipeline.settings.inputs import SPLITS
from beam_pipeline.version import __version__
from transforms.core import dataset_files
from transforms.core.counts import Counts, total
from transforms.core.origins import ALL_LINES
from transforms.joins.captions import CAPTIONS
from transforms.stages.read import CorpusSize
from transforms.storage import FileInfo
from transforms.tasks.base import Task
from transforms.tasks.labels import Labels
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.templates import Template
from transforms.writers.held_out_text import WrittenText
from transforms.writers.staging import WrittenFile

_LIBRARIES = ("apache-beam", "pyarrow", "rensa", "sentencepiece", "tokenizers")


def empty_manifest(
    settings: Settings, task: Task, tokenizers: Mapping[str, Tokenizer], *, given: Collection[str], run: int
) -> Manifest:
    """Describe a dataset that has no rows yet. `given` names the sides whose vocabulary was not learned."""
    entries = {
        side: TokenizerEntry(
            path=dataset_files.in_run(dataset_files.tokenizer(side, tokenizer.suffix), run),
            bytes=len(tokenizer.model),
            sha256=hashlib.sha256(tokenizer.model).hexdigest(),
            kind=tokenizer.kind,
            lowercase=tokenizer.lowercase,
            size=len(tokenizer),
            learned=side not in given,
            **asdict(task.special_ids[side]),
            config=tokenizer.options.config,
            template=task.templates.get(side, Template()),
            tag=task.tags.by_side.get(side),
        )
        for side, tokenizer in tokenizers.items()
    }
    return Manifest(
        format_version=FORMAT_VERSION,
        task=task.name,
        features=task.features(row_ids=settings.row_ids),
        splits={},
        tokenizers=entries,
        labels=list(task.labels.names) if task.labels and task.labels.names else None,
        settings=settings.shaping(),
        defaults=dict(settings.defaults),
        inputs=[],
        runs=[],
        rejects=[],
        state=[],
        other_files=[],
        segmented_template=task.segmented_template,
    )


def with_run(
    earlier: Manifest,
    inputs: Sequence[Input],
    result: GraphResult,
    written: Sequence[WrittenFile],
    paths: Mapping[str, str],
    *,
    run: int,
) -> Manifest:
    """Return the manifest after one more run, or raise unless every row that was counted is accounted for."""
    manifest = earlier.copy()
    files = sorted(written, key=_listing_order)
    names = dict.fromkeys(file.split for file in files if file.split)
    added = {name: _counts_of([file for file in files if file.split == name], manifest) for name in names}
    _check_balance(added, result.size[0])

    for name, counts in added.items():
        before = manifest.splits.get(name) or SplitEntry(files=[])
        totals = total([before, counts])
        totals.corpora = {corpus: totals.corpora[corpus] for corpus in before.corpora | counts.corpora}
        for corpus, own in before.corpora.items():
            if own["examples"] and "tokens" not in own:  # The count of this run alone would pass for the whole.
                totals.corpora[corpus].pop("tokens", None)
        manifest.splits[name] = SplitEntry(**vars(totals), files=before.files)
        manifest.splits[name].renew_fill(manifest.sequence_length)
    texts = {text.file.path: text for text in result.texts}
    for file in files:
        if file.path not in paths:  # It belongs to an empty shard, which is left out.
            continue
        path = paths[file.path]
        if file.split and file.companion_of:
            companion = StoredFile(path=path, bytes=file.size, sha256=file.sha256)
            manifest.splits[file.split].files[-1].add(companion)
        elif file.split and file.shard is not None:
            shard = Shard(path=path, bytes=file.size, sha256=file.sha256, records=file.counts.records, run=run)
            shard.corpus = _corpus_of(file, manifest, added[file.split])
            manifest.splits[file.split].files.append(shard)
        elif text := texts.get(file.path):
            manifest.texts.append(_text_entry(text, path, list(added[text.split].corpora)))
        else:
            listed = manifest.rejects if file.split else manifest.state
            listed.append(StoredFile(path=path, bytes=file.size, sha256=file.sha256))

    # Every append reads the captions again, and they are recorded once.
    captions = {entry.paths for entry in manifest.inputs if entry.split == CAPTIONS}
    entries = _input_entries(inputs, result, run, earlier)
    manifest.inputs += [entry for entry in entries if entry.split != CAPTIONS or entry.paths not in captions]
    versions = {"beam-pipeline": __version__} | {name: metadata.version(name) for name in _LIBRARIES}
    manifest.runs.append(RunEntry(run=run, command="build", versions=versions, splits=added))
    return manifest


def _text_entry(text: WrittenText, path: str, corpus_names: Sequence[str]) -> TextEntry:
    """Describe a split's text. There are no `corpus_names` if its rows belong to no corpus."""
    corpora = {corpus_names[number]: rows for number, rows in text.corpus_rows.items()} if corpus_names else {}
    rows = sum(text.corpus_rows.values())
    return TextEntry(
        path=path, bytes=text.file.size, sha256=text.file.sha256, split=text.split, rows=rows, corpora=corpora
    )


def _listing_order(file: WrittenFile) -> tuple[int, str, bool]:
    """Order files by split and path, with a shard's companions right after its first file."""
    return SPLITS.index(file.split or "train"), file.companion_of or file.path, file.companion_of is not None


def record_readings(manifest: Manifest, readings: Sequence[dict[str, Any]], labels: Labels | None) -> None:
    """Note how this run read its input. Files that were read as earlier ones only add to their entry's count."""

    def kind_of(entry: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in entry.items() if key not in ("first_files", "inputs")}

    for entry in json.loads(json.dumps(readings)):
        known = next((other for other in manifest.readings if kind_of(other) == kind_of(entry)), None)
        if known is None:
            manifest.readings.append(entry)
        else:
            known["inputs"] = entry["inputs"] + (0 if entry["split"] == CAPTIONS else known["inputs"])
    if labels:
        manifest.label_reading = labels.reading


def record_corpora(manifest: Manifest, settings: Settings, task: Task) -> None:
    """Note the tags and templates of each corpus, with which new text is prepared as the corpus's rows were."""
    for number, corpus in enumerate(settings.corpora):
        templates = settings.of_corpus(corpus).templates()
        entry = CorpusEntry(tags=task.tags.of_corpus(number), templates=templates, weight=corpus.weight)
        manifest.corpora[corpus.name] = entry


def _corpus_of(shard: WrittenFile, manifest: Manifest, of_split: Counts) -> str | None:
    """Return the name of a shard's corpus, if it has only one. Workers count records by corpus only then."""
    names = [corpus["name"] for corpus in manifest.settings["corpora"]]
    if len(of_split.corpora) == 1:
        return names[0]
    return next((names[int(number)] for number, counts in shard.counts.corpora.items() if "records" in counts), None)


def _counts_of(files: Sequence[WrittenFile], manifest: Manifest) -> Counts:
    """Add up the files' counts. Workers know a corpus by its number, and the manifest by its name."""
    counts = total(file.counts for file in files)
    if counts.corpora:
        zeros = {"examples": 0, "dropped": 0, "repeats": 0}
        zeros |= {"tokens": 0} if layout_of(manifest.settings).writes_ids else {}
        counts.corpora = {
            corpus["name"]: zeros | counts.corpora.get(str(number), {})
            for number, corpus in enumerate(manifest.settings["corpora"])
        }
    return counts


def _check_balance(added: Mapping[str, Counts], size: CorpusSize) -> None:
    accounted: Counter[str] = Counter()
    for name, counts in added.items():
        accounted[name if name in size.splits else "train"] += counts.read  # A carved split's rows were train's.
    for name, split in size.splits.items():
        if accounted[name] != split.rows:
            raise JobError(f"{name} has {split.rows:,} rows, but {accounted[name]:,} were written or rejected.")


def _input_entries(inputs: Sequence[Input], result: GraphResult, run: int, earlier: Manifest) -> Iterator[InputEntry]:
    fingerprints, size = result.fingerprints[0], result.size[0]

    def recorded(file: FileInfo) -> InputFile:
        text = size.texts.get(file.path)
        return InputFile(
            path=file.path,
            bytes=file.size,
            modified=file.modified,
            fingerprint=fingerprints.by_path[file.path],
            head=fingerprints.heads[file.path],
            text_bytes=text.size if text else None,
            text_fingerprint=text.fingerprint if text else None,
        )

    numbers: Counter[str] = Counter()
    for item in inputs:
        entry = InputEntry(
            split=item.split,
            corpus=item.corpus,
            files={kind: recorded(file) for kind, file in item.files.items()},
            run=run,
            rows=size.source_rows.get((item.split, numbers[item.split]), 0),
            first_line=item.lines.first if item.lines else None,
            last_line=item.lines.last if item.lines else None,
            removed=item.removed is not None and len(item.removed.lines) == len(ALL_LINES),
        )
        if item.lines and item.lines.only is not None:  # They are lines of the text that the last entry describes.
            last = next(each for each in reversed(earlier.inputs) if each.key == item.key)
            entry = replace(last, run=run, rows=entry.rows)
        yield entry
        numbers[item.split] += 1
