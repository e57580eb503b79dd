"""The kernels that search for a removed text do what Python's own search does."""

import re

from hypothesis import given
from hypothesis import strategies as st

from transforms.core.ragged import Ragged
from transforms.core.text_marks import TextMark, has_marked_text
from transforms.kernels.text_marks import join_spaces

ROWS = st.lists(st.text("abž \n\t", max_size=14), max_size=8)


@given(ROWS, st.lists(st.text("abž ", min_size=4, max_size=6), min_size=1, max_size=5))
def test_a_mark_finds_the_rows_that_hold_its_text(rows, wanted):
    rows += [wanted[0][:-1], wanted[0][-1:], f"b{wanted[-1]}"]
    marks = [TextMark.of(text.encode()) for text in wanted]
    assert has_marked_text(Ragged.of_text(rows), marks).tolist() == [
        any(each in row for each in wanted) for row in rows
    ]


@given(ROWS)
def test_white_space_is_joined(rows):
    text = Ragged.of_text(rows)
    joined = Ragged.from_lengths(*join_spaces(text.values, text.starts, text.stops))
    assert joined.strings() == [re.sub(r"\s+", " ", row) for row in rows]
