"""A dataset as lines of text."""

from collections.abc import Iterator, Mapping

import numpy as np

from beam_pipeline import console
from beam_pipeline.dataset.epoch import EpochOrder
from beam_pipeline.dataset.shard import DamagedShardError
from beam_pipeline.publishing.manifest import Manifest, load_tokenizers, require_manifest
from beam_pipeline.report import summary
from transforms import storage
from transforms.core.errors import InputError
from transforms.tasks.registry import TASKS
from transforms.tasks.view import Arrays, View
from transforms.tokenizers.base import Tokenizer

_SHOWN_VALUES = 4


def describe(given: str, *, split: str, first: int, records: int, tokens: bool) -> Iterator[str]:
    folder = storage.absolute(given)
    manifest = require_manifest(folder)
    if split not in manifest["splits"]:
        raise InputError(f"{given} has no split {split!r}. Give --split one of {', '.join(manifest['splits'])}.")
    counts = manifest["splits"][split]
    if first > max(counts["records"], 1):
        raise InputError(f"{split} has {counts['records']:,} records. Lower --first.")
    yield from _overview(given, manifest)
    span = first - 1, min(first - 1 + records, counts["records"])
    if span[0] == span[1]:
        return
    try:
        found = EpochOrder(folder, counts["files"], manifest["features"], None).read([span])
    except DamagedShardError as error:
        raise InputError(str(error)) from None
    view, tokenizers = TASKS.load(manifest["task"]).view(manifest), load_tokenizers(folder, manifest)
    for row in range(span[1] - span[0]):
        record = {name: values[row : row + 1] for name, values in found.items()}
        filled = ", ".join(f"{side} {view.lengths(record, side)[0]}" for side in view.tracks())
        yield f"\n{split}, record {first + row:,}: {filled} of {manifest['settings']['sequence_length']} places filled"
        yield from _examples(record, view, tokenizers, tokens=tokens)
        yield from (f"  {name}  {_value(record[name][0], manifest)}" for name in view.whole_features if name in record)


def _overview(given: str, manifest: Manifest) -> Iterator[str]:
    shards = [file for split in manifest["splits"].values() for file in split["files"]]
    size, packed = console.size(sum(file["bytes"] for file in shards)), ", packed" * manifest["settings"]["pack"]
    yield f"{given}: {manifest['task']}{packed}. Shards: {len(shards):,}, {size}. Runs: {len(manifest['runs']):,}."
    yield "Features: " + ", ".join(f"{name} {f['dtype']}{f['shape']}" for name, f in manifest["features"].items())
    yield "Tokenizers: " + ", ".join(f"{s} {t['kind']} of {t['size']:,}" for s, t in manifest["tokenizers"].items())
    yield ""
    yield from summary.table(manifest["splits"], manifest)


def _examples(record: Arrays, view: View, tokenizers: Mapping[str, Tokenizer], *, tokens: bool) -> Iterator[str]:
    segments = {side: view.segments(record, side)[0] for side in view.tracks()}
    for segment in range(1, int(max(each.max() for each in segments.values())) + 1):
        for line, (side, track) in enumerate(view.tracks().items()):
            places, tokenizer = segments[side] == segment, tokenizers[side]
            before = record[track.inputs][0][places][:1].tolist() if track.inputs else []
            ids = before + record[track.ids][0][places].tolist()
            text = " ".join(f"{tokenizer.id_to_token(n)!r}:{n}" for n in ids) if tokens else tokenizer.decode(ids)
            number = f"{'' if line else segment:>3}" if view.is_packed else ""
            yield f"{number}  {side if len(segments) > 1 else 'text'}  {console.one_line(text)}"


def _value(values: np.ndarray, manifest: Manifest) -> str:
    if not values.ndim:
        return f"{values} ({console.one_line(manifest['labels'][values])})" if manifest["labels"] else str(values)
    more = f" and {len(values) - _SHOWN_VALUES:,} more" if len(values) > _SHOWN_VALUES else ""
    return " ".join(map(str, values[:_SHOWN_VALUES])) + more
