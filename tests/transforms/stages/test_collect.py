import dataclasses
import datetime
import decimal
import json
from collections import Counter, namedtuple
from unittest import mock

import apache_beam as beam
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from transforms import InputError, storage
from transforms.readers.detection import open_table
from transforms.readers.fields import Fields
from transforms.readers.tables.python_rows import RowBatch, RowEncoder
from transforms.shuffle import spill
from transforms.stages import collect, sorting


def collected(folder, bundles, groups):
    """Run the stages of CollectRows by hand, and return the file's name and bytes."""
    refs, widths = {}, Counter()
    for rows in bundles:
        encode, spiller = collect._Encode(sorting.hash_borders(groups)), sorting._Spill(str(folder), False)
        encode.start_bundle()
        spiller.start_bundle()
        spilled = []
        for output in [*(output for row in rows for output in encode.process(row) or ()), *encode.flush()]:
            if isinstance(output, beam.pvalue.TaggedOutput):
                widths.update(dict([output.value]))
            else:
                spilled += spiller.process(output)
        for key, ref in [*spilled, *spiller.flush()]:
            refs.setdefault(key, []).append(ref)
    groups = [sorting.SortedGroup(*key, each, str(folder)) for key, each in refs.items()]
    parts = [part for group in groups for part in collect._write_part(group, widths.items())]
    path = collect.joined_file("train", parts, str(folder))
    return path, storage.read(path)


@settings(max_examples=25, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["a", "b\n", "ž"]), st.text(max_size=2)), min_size=1), st.randoms())
def test_the_file_has_every_row_and_depends_on_nothing_else(tmp_path_factory, rows, random):
    folder = tmp_path_factory.mktemp("collect")
    path, content = collected(folder, [rows], groups=1)
    assert Counter(tuple(json.loads(line).values()) for line in content.split(b"\n")[:-1]) == Counter(rows)
    assert collected(folder, [[*rows, rows[0]]], groups=1)[0] != path

    random.shuffle(rows)
    cut = random.randrange(len(rows))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(collect, "BATCH_BYTES", 200)
        patch.setattr(collect, "BLOCK_BYTES", 100)
        patch.setattr(spill, "SORT_BYTES", 200)
        other_path, other_content = collected(folder, [rows[:cut], rows[cut:]], groups=5)
    assert (other_path, other_content) == (path, content)
    start = random.randrange(len(content))
    assert storage.read_range(other_path, start, start + 50).tobytes() == content[start : start + 50]


def test_copies_of_one_row_are_not_spilled_one_by_one(tmp_path):
    _, content = collected(tmp_path, [["The same."] * 20_000], groups=2)
    assert content == b'{"text":"The same."}\n' * 20_000
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < len(content) + 5000


@dataclasses.dataclass
class Pair:
    en: str
    cs: bytes


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("žluť".encode(), {"text": "žluť"}),
        (b"\xff", {"text": "\udcff"}),
        (("\ud800", "b"), {"1": "\ud800", "2": "b"}),
        ((), {}),
        (["a", 1, None], {"1": "a", "2": 1, "3": None}),
        ([{"role": "user"}], {"messages": [{"role": "user"}]}),
        (namedtuple("Named", "en cs")("a", "b"), {"en": "a", "cs": "b"}),
        (Pair("a", b"b"), {"en": "a", "cs": "b"}),
        (beam.Row(messages=[beam.Row(role="user", content=b"Hi")]), {"messages": [{"role": "user", "content": "Hi"}]}),
        ({"embedding": np.array([0.5], np.float32), "id": np.int64(7)}, {"embedding": [0.5], "id": 7}),
        ({"text": np.str_("a"), "label": float("nan")}, {"text": "a", "label": None}),
        ({"day": datetime.date(2020, 1, 2), "score": decimal.Decimal("0.5")}, {"day": "2020-01-02", "score": "0.5"}),
        ({"day": datetime.date(2020, 1, 2), "text": "\ud800"}, {"day": "2020-01-02", "text": "\ud800"}),
    ],
)
def test_a_row_becomes_a_json_object(row, expected):
    assert json.loads(RowEncoder().encode(row)[0]) == expected


@pytest.mark.parametrize(
    ("row", "message"),
    [(None, "None is not"), (7, "7 is not"), ({"tags": {"a"}}, "Sort it"), ({"a": object()}, "Leave that field out")],
)
def test_what_is_no_row_is_refused_and_shown(row, message):
    with pytest.raises(InputError, match=message):
        RowEncoder().encode(row)


@pytest.mark.parametrize("usual", ["text", {"source": "a", "target": "b"}])
def test_a_tuple_among_other_rows_is_refused_and_shown(tmp_path, usual):
    with pytest.raises(InputError, match=r"some are tuples, such as \('c', 'd'\)"):
        collected(tmp_path, [[usual, usual, ("c", "d")]], groups=1)


def opened(folder, rows, **named):
    (file,) = storage.match(collected(folder, [rows], groups=1)[0])
    return open_table(file, Fields({"source": None, "target": None} | named))


def in_both_orders(source, target):
    return [{source: "Good day", target: "Dobrý den"}, {target: "Dobrou noc", source: "Good night"}]


def test_no_hash_chooses_the_direction_of_rows_that_disagree_on_it(tmp_path):
    with pytest.raises(InputError, match="field cs before en, and others after it"):
        opened(tmp_path, in_both_orders("en", "cs"))
    assert opened(tmp_path, in_both_orders("en", "cs"), source="en").description.fields["target"] == "cs"
    assert opened(tmp_path, in_both_orders("src", "tgt")).description.fields["source"] == "src"
    with_extra = [{"en": "Good day", "cs": "Dobrý den"}, {"id": 1, "en": "Good night", "cs": "Dobrou noc"}]
    assert opened(tmp_path, with_extra).description.fields["source"] == "en"


@pytest.mark.parametrize(
    ("row", "message"), [("Good day", "only one text, such as 'Good day'"), (("a", ["b"]), "is ('a', ['b']).")]
)
def test_an_error_about_fields_shows_a_row(tmp_path, row, message):
    with pytest.raises(InputError) as raised:
        opened(tmp_path, [row])
    assert message in str(raised.value)


def test_a_string_among_rows_with_other_fields_is_refused_and_shown(tmp_path):
    with pytest.raises(InputError, match="only a text, such as 'Good night'"):
        opened(tmp_path, [{"source": "Good day", "target": "Dobrý den"}, "Good night"])


ITEMS = st.sampled_from(["a", "ž\n", '"', ""] * 4 + ["\ud800", np.str_("b"), b"c", 1, None])


@mock.patch("transforms.readers.tables.python_rows._WAITING_ROWS", 3)
@given(
    st.lists(
        ITEMS.filter(lambda item: isinstance(item, str | bytes))
        | st.lists(ITEMS, max_size=3)
        | st.tuples(ITEMS, ITEMS)
        | st.dictionaries(st.sampled_from("ab"), ITEMS)
    )
)
def test_a_batch_gives_the_lines_of_its_rows_as_they_were_when_added(rows):
    expected, batch = Counter(map(RowEncoder().encode, rows)), RowBatch()
    for row in rows:
        batch.add(row)
        if isinstance(row, list | dict):
            row.clear()
    by_width = batch.lines_by_width().items()
    assert Counter((bytes(line), width) for width, lines in by_width for line in lines.tolist()) == expected
