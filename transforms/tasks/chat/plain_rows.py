"""Rendering all rows of one shape at once, where each message has only a usual role and a text.

The result is what `Renderer.by_shape` gives, but no row becomes a Python object.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from transforms.core import text as texts
from transforms.core.hashing import hashes_of
from transforms.core.messages import ROLES, SYSTEM, Messages
from transforms.core.ragged import Ragged
from transforms.core.token_finder import TokenFinder
from transforms.tasks.chat.placeholders import STRIPS, Edit, Placeholder
from transforms.tasks.chat.rendering import Renderer


class RenderedRows(NamedTuple):
    rows: np.ndarray  # their places among the rows that were given
    pieces: Ragged  # the pieces of all these rows side by side, equally many for each


@lru_cache(64)
def _finder_of(strings: frozenset[str]) -> TokenFinder:
    return TokenFinder(sorted(strings))


def render_plain_rows(
    conversations: Messages, renderer: Renderer, *, only_last: bool = False
) -> Iterator[RenderedRows]:
    """Yield each record of the rows of each shape that can be filled in. All other rows are left out."""
    messages, roles = conversations.contents, Ragged(conversations.roles, conversations.starts, conversations.stops)
    is_odd = (roles.values > ROLES.index(SYSTEM)) | (conversations.keys.lengths > 0) | texts.is_blank(messages)
    candidates = np.flatnonzero(replace(roles, values=is_odd.view(np.uint8)).count(1) == 0)
    if not len(candidates):
        return
    _, shapes = np.unique(hashes_of(roles[candidates]).view("V16").ravel(), return_inverse=True)
    order = np.argsort(shapes, kind="stable")
    for rows in np.split(candidates[order], np.flatnonzero(np.diff(shapes[order])) + 1):
        (numbers,) = roles[rows[:1]].tolist()
        form = renderer.traced_roles([ROLES[number] for number in numbers], only_last=only_last)
        if form is None or any(edit not in STRIPS for each in form.placeholders for edit, _ in each.edits):
            continue
        places = roles.starts[rows, None] + np.arange(len(numbers))
        if form.absent:
            fits = ~_finder_of(form.absent).rows_with_any(messages[places.ravel()]).reshape(places.shape).any(axis=1)
            rows, places = rows[fits], places[fits]
        if len(rows):
            own = messages[places.ravel()].wrap()
            yield from (RenderedRows(rows, _filled(record, own, len(rows))) for record in form.records)


def _filled(pieces: Sequence[Sequence[str | Placeholder]], messages: Ragged, count: int) -> Ragged:
    """Return the pieces of `count` rows, whose messages stand one row after another."""
    parts = [part for piece in pieces for part in piece]
    literals = Ragged.of_text(part if isinstance(part, str) else "" for part in parts)
    starts, stops = (np.tile(each + len(messages.values), (count, 1)) for each in (literals.starts, literals.stops))
    for column, part in enumerate(parts):
        if not isinstance(part, str):
            text = _stripped(messages[part.text :: len(messages) // count], part.edits)
            starts[:, column], stops[:, column] = text.starts, text.stops
    joined = Ragged(np.concatenate([messages.values, literals.values]), starts.ravel(), stops.ravel()).wrap()
    first_parts = np.cumsum([0, *map(len, pieces[:-1])])
    return Ragged.from_lengths(joined.values, np.add.reduceat(stops - starts, first_parts, axis=1).ravel())


def _stripped(text: Ragged, strips: Sequence[Edit]) -> Ragged:
    """Strip rows that are not blank. Only those that have no printable ASCII at that end need a closer look."""
    starts, stops = text.starts.copy(), text.stops.copy()
    for method, chars in strips:
        edge = text.values[starts if method == "lstrip" else stops - 1]
        rows = np.flatnonzero((edge <= ord(" ")) | (edge > ord("~")))
        strings = Ragged(text.values, starts, stops)[rows].strings()
        lengths = Ragged.of_text(getattr(string, method)(chars) for string in strings).lengths
        if method == "lstrip":
            starts[rows] = stops[rows] - lengths
        else:
            stops[rows] = starts[rows] + lengths
    return Ragged(text.values, starts, stops)
