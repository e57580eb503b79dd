"""Finding rows of markup, such as Europarl's `<SPEAKER ID=1>` and IWSLT's `<url>...</url>`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute

from transforms.core.arrow import column_to_arrow
from transforms.core.ragged import Ragged
from transforms.readers.source import Rows
from transforms.readers.wrapping import RowFunction

_TAG_OR_ELEMENT = r"^\s*</?[A-Za-z][\w:-]*(\s[^<>]*)?/?>(.*</[\w:-]+>)?\s*$"
_STYLED_SENTENCE = r"(?i)^\s*<(i|b|u|em|strong|font|span)[\s>]"  # Subtitles put whole sentences in these.
_ONLY_TAGS = re.compile(rb"(?:\s*</?[A-Za-z][\w:-]*(?:\s[^<>]*)?/?>)+\s*")
# Software shows words in brackets, such as <none> and <No name>, and they are translated. These are no such words.
_PLAINLY_A_TAG = re.compile(rb"(?i)=|</|/>|<(p|br|hr|div|li|ul|ol|tr|td|doc|seg|s)>")
_FIRST_BYTES = np.isin(np.arange(256), list(b"< \t"))


def is_markup(lines: Ragged) -> np.ndarray:
    """Return which lines are a single tag, or a single element.

    >>> is_markup(Ragged.of_text(["<P>", "<talkid>1</talkid>", "1 < 2", "<i>Hello.</i>"])).tolist()
    [True, True, False, False]
    """
    column = column_to_arrow(lines)
    found = pyarrow.compute.match_substring_regex(column, _TAG_OR_ELEMENT).to_numpy(zero_copy_only=False)
    if not found.any():
        return found
    return found & ~pyarrow.compute.match_substring_regex(column, _STYLED_SENTENCE).to_numpy(zero_copy_only=False)


def is_markup_pair(source: Ragged, target: Ragged) -> np.ndarray:
    """Return which pairs have nothing to translate: both sides are only tags, or they are one and the same element.

    >>> source = Ragged.of_text(["<P>", "<url>a</url>", "<title>Dogs</title>", "<none>", "<P>"])
    >>> target = Ragged.of_text(["<P>", "<url>a</url>", "<title>Psi</title>", "<nic>", "Ahoj"])
    >>> is_markup_pair(source, target).tolist()
    [True, True, False, False, False]
    """
    found = np.zeros(len(source), bool)
    rows = _may_start_with_a_tag(source)
    if len(rows):
        rows = rows[_may_start_with_a_tag(target[rows])]
    if len(rows):
        cells = (column_to_arrow(side[rows]).to_pylist() for side in (source, target))
        found[rows] = [
            _are_only_tags(one, other) or (is_element and one.strip() == other.strip())
            for one, other, is_element in zip(*cells, is_markup(source[rows]), strict=True)
        ]
    return found


def _may_start_with_a_tag(lines: Ragged) -> np.ndarray:
    """Return the numbers of the few rows that need a closer look. Every pair of every build passes through here."""
    if not len(lines.values):
        return np.zeros(0, np.int64)
    rows = np.flatnonzero(_FIRST_BYTES[lines.values.take(lines.starts, mode="clip")])
    if not len(rows):
        return rows
    starts_with_tag = pyarrow.compute.match_substring_regex(column_to_arrow(lines[rows]), r"^\s*<")
    return rows[starts_with_tag.to_numpy(zero_copy_only=False)]


def _are_only_tags(one: bytes, other: bytes) -> bool:
    first, second = _ONLY_TAGS.fullmatch(one), _ONLY_TAGS.fullmatch(other)
    if not (first and second):
        return False
    return one.split() == other.split() or all(map(_PLAINLY_A_TAG.search, (one, other)))


class WithoutMarkup(RowFunction):
    """Drops each row as `markup` in which any side is a single tag or element."""

    settles = ("markup",)

    def __call__(self, rows: Rows, sides: Sequence[str]) -> Iterator[Rows]:
        masks = list(map(is_markup, rows.text.texts().columns.values()))
        yield replace(rows, faults={**rows.faults, "markup": np.logical_or.reduce(masks)})
