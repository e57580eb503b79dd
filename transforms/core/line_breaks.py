"""Keeping each row on one line, for every program that reads lines."""

import pyarrow
import pyarrow.compute

from transforms.core.arrow import column_to_arrow, from_arrow
from transforms.core.ragged import Ragged
from transforms.kernels.line_breaks import find_line_breaks

# C++ ends a line at LF, Python's `open` also at CR, and `codecs.open` and `str.splitlines` at all of these.
_LINE_BREAK = r"\r\n|[\n-\r\x1C-\x1E\x{85}\x{2028}\x{2029}]"


def on_one_line(text: Ragged) -> Ragged:
    r"""Replace each line break within a row by a space.

    >>> on_one_line(Ragged.of_text(["a\r\nb\u2028c", "d\te"])).strings()
    ['a b c', 'd\te']
    """
    if not find_line_breaks(text.values, text.starts, text.stops).any():
        return text
    rows = column_to_arrow(text).view(pyarrow.large_string())
    return from_arrow(pyarrow.compute.replace_substring_regex(rows, _LINE_BREAK, " "))
