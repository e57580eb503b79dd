import json

import numpy as np
import pyarrow.parquet
from hypothesis import given
from hypothesis import strategies as st

from tests.transforms.readers.reading import read, saved
from transforms.core.ragged import Ragged
from transforms.readers.formats import plain_conversations
from transforms.readers.tables.cells import python_rows, rows_of_records
from transforms.readers.tables.conversations import ConversationShape

SHAPE = ConversationShape("messages", "messages")
ROLES = st.sampled_from(["user", "assistant"] * 6 + ["system", "human", "gpt", "User", "tool"])
TEXTS = st.sampled_from(["Hi", "Už\nne", '"', "（好）"] * 5 + ["", " ", "a\ufdd0", None])
PLAIN = st.fixed_dictionaries({"role": ROLES, "content": TEXTS})
SHAREGPT = st.fixed_dictionaries({"from": ROLES, "value": TEXTS})
WEIGHTED = st.fixed_dictionaries({"role": ROLES, "content": TEXTS, "weight": st.sampled_from([0, None])})
MESSAGES = st.one_of(
    st.lists(PLAIN, max_size=5), st.lists(SHAREGPT, max_size=3), st.lists(PLAIN | WEIGHTED | st.none(), max_size=3)
)
ROWS = st.fixed_dictionaries(
    {"messages": MESSAGES | st.none()},
    optional={"id": st.integers(0, 9), "system": st.sampled_from([None, "Be brief."]), "tools": st.just('[{"a":1}]')},
)


def listed(parts):
    """Return the line, the two sides and the fault of each row."""
    return [
        row
        for rows in parts
        for row in zip(
            rows.lines.tolist(),
            rows.text["source"].tolist(),
            rows.text["target"].tolist(),
            rows.faults.get("malformed", rows.lines < 0).tolist(),
            strict=True,
        )
    ]


def one_by_one(rows):
    return listed(rows_of_records(enumerate(map(SHAPE.cells, rows), 1), SHAPE.sides))


@given(st.lists(ROWS, min_size=1, max_size=6), st.booleans())
def test_lines_give_together_what_they_give_one_by_one(rows, escaped):
    lines = Ragged.of_text(json.dumps(row, ensure_ascii=escaped) for row in rows)

    def records_at(places):
        return [(place + 1, SHAPE.cells(rows[place])) for place in places.tolist()]

    messages = plain_conversations.messages_of_json(lines, "messages")
    together = plain_conversations.rows_of_messages(messages, 1 + np.arange(len(rows)), SHAPE, records_at)
    assert listed([together]) == one_by_one(rows)


@given(st.lists(ROWS, min_size=2, max_size=7))
def test_a_slice_of_arrow_gives_together_what_it_gives_one_by_one(rows):
    batch = pyarrow.RecordBatch.from_struct_array(pyarrow.array(rows)).slice(1)
    table = pyarrow.Table.from_batches([batch.slice(0, 1), batch.slice(1)])
    together = plain_conversations.conversations_of_arrow(table, 1, SHAPE)
    assert listed([together]) == one_by_one(python_rows(batch))


def test_plain_rows_never_reach_the_slow_reader(tmp_path, monkeypatch):
    rows = [{"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}], "id": 1}]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "a.parquet")
    monkeypatch.delattr(ConversationShape, "_messages")
    for path in (saved(tmp_path, "a.jsonl", json.dumps(rows[0])), tmp_path / "a.parquet"):
        assert read("chat", input=path).pairs() == [("Hi", "Hello")]


def test_odd_lines_among_plain_ones_keep_their_places(tmp_path):
    line = b'{"messages": [{"role": "user", "content": "%b"}, {"role": "assistant", "content": "Hello"}]}\n'
    content = line % b"One" + b" \n" + line % b"\xff" + b"{\n" + line % b"\\udc00" + line % b"Two"
    result = read("chat", input=saved(tmp_path, "a.jsonl", content))
    assert result.pairs() == [("One", "Hello"), ("Two", "Hello")]
    assert result.dropped == [(3, "bad_encoding"), (4, "malformed"), (5, "bad_encoding")]
