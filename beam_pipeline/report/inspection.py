"""Showing a dataset's counts and some of its records as text."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

import numpy as np

from beam_pipeline import console
from beam_pipeline.dataset.corpora import shards_of
from beam_pipeline.dataset.epoch import EpochOrder
from beam_pipeline.dataset.origins import SplitOrigins, place_of
from beam_pipeline.dataset.row_ids import CorpusRows
from beam_pipeline.dataset.views import view_of
from beam_pipeline.publishing.manifest import Manifest, Shard, input_names, require_manifest
from beam_pipeline.publishing.task_class import layout_of
from beam_pipeline.publishing.tokenizers import load_tokenizers
from beam_pipeline.report import summary
from transforms import storage
from transforms.core.errors import InputError
from transforms.core.features import Arrays, Feature
from transforms.shuffle.order import ROW_IDS
from transforms.tasks.layouts.layout import IGNORED_LABEL
from transforms.tasks.layouts.view import View
from transforms.tasks.packers import NO_ROW
from transforms.tokenizers.base import Tokenizer
from transforms.writers.base import DamagedShardError

_SHOWN_VALUES = 4
_READ_AT_A_TIME = 4096
_LOSS_OPENS, _LOSS_CLOSES = "⟦", "⟧"


def describe(given: str, *, split: str, corpus: str | None, first: int, records: int, tokens: bool) -> Iterator[str]:
    folder = storage.absolute(given)
    manifest = require_manifest(folder)
    if split not in manifest.splits:
        raise InputError(f"{given} has no split {split!r}. Give --split one of {', '.join(manifest.splits)}.")
    try:
        shards = manifest.splits[split].files if corpus is None else shards_of(manifest, split, corpus)
    except ValueError as error:
        raise InputError(str(error)) from None
    available = sum(shard.records for shard in shards)
    name = split if corpus is None else f"{split} of {console.one_line(corpus)}"
    if first > max(available, 1):
        raise InputError(f"{name} has {available:,} records. Lower --first.")
    yield from _overview(given, manifest)
    start, stop = first - 1, min(first - 1 + records, available)
    if start == stop:
        return
    try:
        found = EpochOrder(folder, manifest, shards, seed=None, at_a_time=_READ_AT_A_TIME).read([(start, stop)])
    except DamagedShardError as error:
        raise InputError(str(error)) from None
    titles = [_title(split, shards, number) for number in range(start, stop)]
    origins = SplitOrigins(folder, manifest, shards)
    if corpus is not None and ROW_IDS in found:
        found[ROW_IDS] = CorpusRows(manifest, split, corpus).renumbered(found[ROW_IDS])
    if not layout_of(manifest.settings).writes_ids:
        for row in range(stop - start):
            yield f"\n{titles[row]}:"
            yield from (f"  {side}  {console.one_line(lines[row])}" for side, lines in found.items())
            yield from _origin_lines(origins.of(start + row), manifest)
        return
    view, tokenizers = view_of(manifest), load_tokenizers(folder, manifest)
    if view.layout.loss_feature:
        yield f"\nThe tokens between {_LOSS_OPENS} and {_LOSS_CLOSES} carry the loss."
    for row in range(stop - start):
        record = {name: values[row : row + 1] for name, values in found.items()}
        filled = ", ".join(f"{view.layout.title(side)} {view.lengths(record, side)[0]}" for side in view.sides)
        room = f"of {manifest.sequence_length} places filled" if manifest.sequence_length else "tokens"
        yield f"\n{titles[row]}: {filled} {room}"
        yield from _examples(record, view, tokenizers, tokens=tokens)
        for name in (name for name in view.layout.values.values() if name in record):
            yield f"  {name}  {_value(record[name][0], manifest)}"
        if ROW_IDS in record:
            yield f"  {ROW_IDS}  {' '.join(map(str, record[ROW_IDS][record[ROW_IDS] != NO_ROW]))}"
        yield from _origin_lines(origins.of(start + row), manifest)


def _origin_lines(origins: list[int] | None, manifest: Manifest) -> Iterator[str]:
    if origins:
        names, places = input_names(manifest), (place_of(manifest, origin) for origin in origins)
        yield f"  from  {console.one_line(' '.join(f'{names[file]}:{line}' for file, line in places))}"


def _title(split: str, shards: Sequence[Shard], number: int) -> str:
    """Name a record of these shards, with its corpus if its shard has only one."""
    shard = shards[int(np.cumsum([shard.records for shard in shards]).searchsorted(number, "right"))]
    corpus = f" ({console.one_line(shard.corpus)})" if shard.corpus else ""
    return f"{split}, record {number + 1:,}{corpus}"


def _overview(given: str, manifest: Manifest) -> Iterator[str]:
    shards = list(manifest.shards())
    size = console.size(sum(shard.total_bytes for shard in shards))
    task = f"{manifest.task}, packed" if manifest.settings["pack"] else manifest.task
    features = (f"{name} {feature.dtype}{_shape(feature)}" for name, feature in manifest.features.items())
    tokenizers = (f"{side} {entry.kind} of {entry.size:,}" for side, entry in manifest.tokenizers.items())
    yield f"{given}: {task}. Shards: {len(shards):,}, {size}. Runs: {len(manifest.runs):,}."
    yield f"Features: {', '.join(features)}"
    yield f"Tokenizers: {', '.join(tokenizers) or 'none'}"
    yield ""
    yield from summary.table(manifest.splits, manifest)


def _shape(feature: Feature) -> str:
    if feature.is_unbounded:
        return "[any number]"
    return f"[up to {feature.size}]" if feature.ragged else str(list(feature.shape))


def _examples(record: Arrays, view: View, tokenizers: Mapping[str, Tokenizer], *, tokens: bool) -> Iterator[str]:
    """Yield a line for each side of each example in a record."""
    segments = {side: view.segments(record, side)[0] for side in view.sides}
    for segment in range(1, int(max(each.max() for each in segments.values())) + 1):
        for line, (side, features) in enumerate(view.sides.items()):
            positions, tokenizer = segments[side] == segment, tokenizers[side]
            ids = record[features.ids][0][positions].tolist()
            if features.inputs:  # A decoder's first id is only in its inputs.
                ids = record[features.inputs][0][positions][:1].tolist() + ids
            has_loss = [False] * len(ids)
            if view.layout.loss_feature:
                has_loss = (record[view.layout.loss_feature][0][positions] != IGNORED_LABEL).tolist()
            text = _marked_text(ids, has_loss, tokenizer, tokens=tokens)
            number = f"{'' if line else segment:>3}" if view.layout.is_packed else ""
            yield f"{number}  {view.layout.title(side) if len(segments) > 1 else 'text'}  {console.one_line(text)}"


def _marked_text(ids: list[int], has_loss: list[bool], tokenizer: Tokenizer, *, tokens: bool) -> str:
    """Return the ids as text or as a list of tokens, with brackets around those that carry a loss."""
    parts = []
    for is_marked, pairs in groupby(zip(ids, has_loss, strict=True), key=lambda pair: pair[1]):
        run = [number for number, _ in pairs]
        text = " ".join(f"{tokenizer.id_to_token(n)!r}:{n}" for n in run) if tokens else tokenizer.decode(run)
        parts.append(f"{_LOSS_OPENS}{text}{_LOSS_CLOSES}" if is_marked else text)
    return (" " if tokens else "").join(parts)


def _value(values: np.ndarray, manifest: Manifest) -> str:
    if not values.ndim:
        if not manifest.labels or values < 0:  # A split without labels has a negative value.
            return str(values)
        return f"{values} ({console.one_line(manifest.labels[values])})"
    more = f" and {len(values) - _SHOWN_VALUES:,} more" if len(values) > _SHOWN_VALUES else ""
    return " ".join(map(str, values[:_SHOWN_VALUES])) + more
