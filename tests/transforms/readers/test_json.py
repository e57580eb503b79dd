import json

import pyarrow.feather
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.transforms.readers.reading import read, saved
from transforms.core.errors import InputError
from transforms.readers.formats.json_stream import JsonStream

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)


@given(st.lists(VALUES, max_size=6), st.integers(1, 50), st.sampled_from([None, 1]))
def test_the_stream_gives_what_the_whole_parser_gives(values, size, indent):
    text = json.dumps(values, indent=indent)
    stream = JsonStream(text[at : at + size] for at in range(0, len(text), size))
    assert list(stream.items()) == json.loads(text)
    stream.check_end()


ODD_ROWS = [
    '{"text": "a", "score": NaN}',
    '{"text": "b", "hash": 18446744073709551615}',
    '{"text": "\\ud83d\\u00e9"}',
    '{"text": "\\udc00"}',
    '{"text": NaN}',
    '{"text": "\\ud83d\\ude00", "other": "\\ud83d"}',
]


@pytest.mark.parametrize("name", ["t.json", "t.jsonl"])
def test_an_odd_value_costs_its_own_row_at_most(tmp_path, name):
    content = "\n".join(ODD_ROWS) if name == "t.jsonl" else f"[{', '.join(ODD_ROWS)}]"
    result = read("lm", input=saved(tmp_path, name, content))
    assert result.pairs() == [("a",), ("b",), ("😀",)]
    assert result.dropped == [(3, "bad_encoding"), (4, "bad_encoding"), (5, "empty")]


@pytest.mark.parametrize("row", ODD_ROWS[2:4])
def test_arrow_does_not_mend_a_lone_surrogate(tmp_path, row):
    assert read("lm", input=saved(tmp_path, "t.jsonl", f'{{"text": "a"}}\n{row}')).dropped == [(2, "bad_encoding")]


def test_bad_bytes_in_a_list_cost_their_row(tmp_path):
    assert read("lm", input=saved(tmp_path, "t.json", b'["a", "\xff"]')).dropped == [(2, "bad_encoding")]


@pytest.mark.parametrize("content", ['[\n"a",\n"b" "c"]', '[\n"a",\n]', '["a"]\n\n["b"]'])
def test_broken_json_is_refused_with_its_line(tmp_path, content):
    with pytest.raises(InputError, match="is not JSON at line 3 "):
        read("lm", input=saved(tmp_path, "t.json", content))


def test_a_list_that_is_named_jsonl_is_read(tmp_path):
    assert len(read("lm", input="array.jsonl").pairs()) == 3
    assert read("lm", input=saved(tmp_path, "t.jsonl", '[{"text": "a"}, {"text": "b"}]\n')).pairs() == [("a",), ("b",)]
    assert read(input=saved(tmp_path, "t.jsonl", '["a", "b"]\n')).pairs() == [("a", "b")]


def test_a_text_file_is_jsonl_only_if_most_of_its_lines_are(tmp_path):
    assert len(read("lm", input=saved(tmp_path, "t.txt", '{"text": "a"}\nThat was JSON.\n')).pairs()[0][0]) == 13
    assert read("lm", input=saved(tmp_path, "t.txt", '{"text": "a"}\n' * 2)).pairs() == [("a",)] * 2


TURNS = [
    {"turns": [{"say": "Why?"}, {"say": "Because."}], "answers": {"text": ["x", "y"]}},
    {"turns": [{"say": "Who?"}], "answers": {"text": ["z"]}},
]
WRITERS = {
    "t.json": lambda path: path.write_text(json.dumps(TURNS)),
    "t.jsonl": lambda path: path.write_text("\n".join(map(json.dumps, TURNS))),
    "t.parquet": lambda path: pyarrow.parquet.write_table(pyarrow.Table.from_pylist(TURNS), path),
    "t.feather": lambda path: pyarrow.feather.write_feather(pyarrow.Table.from_pylist(TURNS), path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_dotted_path_may_index_a_list(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    assert read(input=path, source_field="turns.0.say", target_field="answers.text.0").pairs() == [
        ("Why?", "x"),
        ("Who?", "z"),
    ]
    result = read("lm", input=path, text_field="turns.1.say")
    assert (result.pairs(), result.dropped) == ([("Because.",)], [(2, "empty")])
    with pytest.raises(InputError, match="a list is no text"):
        read("lm", input=path, text_field="answers.text")


def test_a_first_row_that_lacks_a_key_swaps_no_sides(tmp_path):
    result = read(input=saved(tmp_path, "t.jsonl", '{"de": "x"}\n' + '{"en": "a", "de": "b"}\n' * 2))
    assert (result.pairs(), result.dropped) == ([("a", "b")] * 2, [(1, "empty")])
