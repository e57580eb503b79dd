"""The kernel that quotes a reject's text writes what Python's json would."""

import json

from hypothesis import given
from hypothesis import strategies as st

from transforms.core.ragged import Ragged
from transforms.core.rejects import as_json, quoted_field

PARTS = st.text(st.characters(exclude_categories=["Cs"])).map(str.encode) | st.binary(max_size=5)


@given(st.lists(st.lists(PARTS, max_size=6).map(b"".join), max_size=6))
def test_any_bytes(rows):
    rows += [bytes(range(256)), "ž😀".encode() * 99, b"\xed\xa0\x80\xf4\x90\x80\x80\xe2\x82"]
    quoted, texts = (
        quoted_field(Ragged.of_text(rows)).strings(),
        [row[:500].decode(errors="backslashreplace") for row in rows],
    )
    assert quoted == list(map(as_json, texts)) and list(map(json.loads, quoted)) == texts
    assert all(len(each.splitlines()) == 1 for each in quoted) and "ž😀" in quoted[-2]
