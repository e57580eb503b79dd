"""Taking the ids of the texts out of records, and putting others in their place. Tags and special tokens stay."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from beam_pipeline.dataset.views import require_option
from beam_pipeline.publishing.manifest import Manifest
from transforms.core.features import ABSENT, Arrays, Padded, Unpadded, record_count
from transforms.core.ragged import Ragged, joined
from transforms.kernels.gather import pad_rows
from transforms.tasks.layouts.layout import Framed
from transforms.tasks.layouts.view import View
from transforms.tokenizers.templates import Template

Texts = Mapping[str, Ragged]  # the ids of each side


def frame_ids(manifest: Manifest, side: str) -> list[int]:
    """Return the ids that the build put around a side's text."""
    entry = manifest.tokenizers[side]
    ids = [entry.pad, entry.start, entry.end, entry.tag]
    if entry.template:
        ids += [*entry.template.before, *entry.template.after]
    ids += [corpus.tags.get(side) for corpus in manifest.corpora.values()]
    return [each for each in ids if each is not None and each >= 0]


class RecordTexts:
    """The texts of a dataset whose records have room to grow. `option` is what messages call the change."""

    def __init__(self, manifest: Manifest, view: View, option: str) -> None:
        require_option(manifest, option)
        if view.layout.is_packed or view.has_running_text:
            flag = "--concatenate" if view.has_running_text else "--pack"
            raise ValueError(
                f"{option} makes rows longer, and {flag} has filled the records, so they have no room for that. "
                f"Build without {flag}, and read with max_tokens, which saves the padding too."
            )
        self._view, self._length = view, manifest.sequence_length
        self._is_frame = {
            side: np.isin(np.arange(size), frame_ids(manifest, side)) for side, size in view.vocabulary_sizes.items()
        }

    def change(self, records: Arrays, rows: np.ndarray, new_texts: Callable[[Texts], Texts]) -> None:
        """Give these rows the texts that a function makes of theirs, in place. A row stays if they do not fit."""
        view = self._view
        chosen = records if len(rows) == record_count(records) else {n: v[rows] for n, v in records.items()}
        sequences = {side: self._sequences(chosen, side) for side in view.sides}
        old = {side: self._without_frame(sequences[side], side) for side in view.sides}
        fits = np.ones(len(rows), np.bool_)
        for side, text in new_texts(old).items():
            whole = sequences[side]
            before, after = replace(whole, stops=old[side].starts), replace(whole, starts=old[side].stops)
            sequences[side] = joined([before, text, after])
            fits &= sequences[side].lengths <= self._length + view.layout.shift(side)
            if view.ends_with_end_token(side):  # A piece that goes on stays full, or its padding could pass for an end.
                fits &= (after.lengths > 0) | (text.lengths == old[side].lengths)
        framed = {side: Framed(ids[fits]) for side, ids in sequences.items()}
        columns = view.layout.records(framed, {}, None, special_ids=view.special_ids, length=self._length)
        for name, column in columns.items():
            assert isinstance(column, Padded | Unpadded)
            pad = column.pad if isinstance(column, Padded) else ABSENT
            pad_rows(column.rows.values, column.rows.starts, column.rows.stops, pad, records[name], rows[fits])

    def _sequences(self, records: Arrays, side: str) -> Ragged:
        """Return what the build had before it shifted and padded the side."""
        names, lengths = self._view.sides[side], self._view.lengths(records, side)
        ids = records[names.ids]
        if names.inputs:
            ids, lengths = np.concatenate([records[names.inputs][:, :1], ids], axis=1, dtype=np.int32), lengths + 1
        starts = np.arange(len(ids)) * ids.shape[1]
        return Ragged(ids.astype(np.int32, copy=False).ravel(), starts, starts + lengths)

    def _without_frame(self, ids: Ragged, side: str) -> Ragged:
        """Go by place too, since a tag such as `cs` may also be a piece of a word."""
        special = self._view.special_ids[side]
        template = self._view.templates.get(side, Template.of(start=special.start, end=special.end))
        starts, stops, last = ids.starts.copy(), ids.stops.copy(), len(ids.values) - 1
        for _ in range(len(template.before) + (not template.needs_tag)):
            starts += (starts < stops) & self._is_frame[side][ids.values[np.minimum(starts, last)]]
        for _ in template.after:
            stops -= (starts < stops) & self._is_frame[side][ids.values[stops - 1]]
        return Ragged(ids.values, starts, stops)
