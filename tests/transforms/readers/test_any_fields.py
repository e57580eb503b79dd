"""The chooser serves whatever text fields a task declares, in every kind of table."""

import csv
import json
import random

import apache_beam as beam
import pyarrow
import pyarrow.feather
import pyarrow.parquet
import pytest
from apache_beam.testing.util import assert_that, equal_to

from tests.transforms.readers.reading import saved
from transforms import ToBlocks, storage
from transforms.core.errors import InputError
from transforms.readers.detection import open_table
from transforms.readers.fields import Fields
from transforms.readers.row_functions.templates import Templates
from transforms.readers.wrapping import WrappedSource

SIDES = ("question", "context", "answer")
ROWS = [(f"Is gate {n} open?", f"Gate {n} opens at nine.", ("yes", "no")[n % 2]) for n in range(12)]
FORMATS = ("csv", "tsv", "jsonl", "json", "parquet", "arrow")


def table(folder, ending, columns, name="t"):
    """Save the values of `columns`, by their names."""
    path = folder / f"{name}.{ending}"
    rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    if ending in ("csv", "tsv"):
        with path.open("w", newline="") as file:
            writer = csv.writer(file, delimiter="," if ending == "csv" else "\t")
            writer.writerows([list(columns), *(row.values() for row in rows)])
    elif ending in ("parquet", "arrow"):
        write = pyarrow.parquet.write_table if ending == "parquet" else pyarrow.feather.write_feather
        write(pyarrow.table(columns), path)
    else:
        path.write_text(json.dumps(rows) if ending == "json" else "\n".join(map(json.dumps, rows)))
    return path


def columns_called(*names):
    return dict(zip(names, map(list, zip(*ROWS, strict=True)), strict=True))


def opened(path, first=None, **named):
    return open_table(storage.info(str(path)), Fields(dict.fromkeys(SIDES) | named, earlier=first))


def rows_of(source):
    assert list(source.paths) == list(SIDES)
    parts = source.preview(1 << 20).parts
    return [row for rows in parts for row in zip(*(rows.text[side].strings() for side in SIDES), strict=True)]


@pytest.mark.parametrize("ending", FORMATS)
def test_fields_are_found_by_their_names_in_any_order_and_among_any_others(tmp_path, ending):
    others = {"id": list(range(12)), "source": [f"From page {n}." for n in range(12)], "target": ["dev"] * 12}
    draw = random.Random(ending)
    for _ in range(10):
        own = columns_called(*(draw.choice([side, side.upper()]) for side in SIDES))
        items = [*own.items(), *draw.sample(list(others.items()), draw.randint(0, 3))]
        source = opened(table(tmp_path, ending, dict(draw.sample(items, len(items)))))
        assert (rows_of(source), list(source.findings())) == (ROWS, [])


@pytest.mark.parametrize("ending", FORMATS)
def test_flags_and_the_first_file_name_the_fields(tmp_path, ending):
    columns = columns_called("query", "passage", "answer")
    first = opened(table(tmp_path, ending, columns), question="query", context="2")
    assert (rows_of(first), list(first.findings())) == (ROWS, [])
    later = opened(table(tmp_path, "csv", dict(reversed(columns.items())), "later"), first.description)
    assert (rows_of(later), list(later.findings())) == (ROWS, [])


@pytest.mark.parametrize("ending", FORMATS)
def test_a_field_of_another_name_is_not_taken_just_because_it_is_left(tmp_path, ending):
    (finding,) = opened(table(tmp_path, ending, columns_called("question", "title", "answer"))).findings()
    assert (finding.level, finding.code) == ("error", "unclear_fields")
    assert "If that is right, pass --question_field=question --context_field=title" in finding.message


@pytest.mark.parametrize("ending", FORMATS)
def test_a_template_takes_a_field_of_the_task_and_another_of_the_table(tmp_path, ending):
    path = table(tmp_path, ending, columns_called(*SIDES) | {"title": ["Gates"] * 12})
    templates = Templates({"context": "{title}: {context}"}, SIDES)
    inner = open_table(storage.info(str(path)), templates.fields_to_read(Fields(dict.fromkeys(SIDES))))
    assert rows_of(WrappedSource(inner, templates)) == [(one, f"Gates: {two}", three) for one, two, three in ROWS]


def test_columns_without_names_go_by_their_order_unless_one_holds_codes(tmp_path):
    source = opened(saved(tmp_path, "t.tsv", "".join("\t".join(row) + "\n" for row in ROWS)))
    assert (rows_of(source), list(source.findings())) == (ROWS, [])
    coded = opened(saved(tmp_path, "t.tsv", "".join(f"q{n}\t{row[0]}\t{row[1]}\n" for n, row in enumerate(ROWS))))
    assert "--question_field" in coded.findings()[0].message


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.jsonl", '{"question": "Why?", "answer": "So."}', "which field is the context.*--context_field"),
        ("t.txt", "Why?\n", "Give a table with question and context and answer"),
    ],
)
def test_an_error_names_the_fields_of_the_task(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        opened(saved(tmp_path, name, content))


def test_a_whole_document_cannot_be_a_pair(refused, tmp_path):
    assert "has one column of text" in refused(f"--input={saved(tmp_path, 'a.txt', 'Hi.')}", "--format=document")


@pytest.mark.parametrize("rows", [ROWS, [dict(zip(SIDES[::-1], row[::-1], strict=True)) for row in ROWS]])
def test_the_rows_of_a_collection_give_any_fields(tmp_path, rows):
    with beam.Pipeline() as pipeline:
        blocks = pipeline | beam.Create(rows) | ToBlocks(SIDES, temp_folder=str(tmp_path))
        found = blocks | beam.FlatMap(lambda block: zip(*(block.text[side].strings() for side in SIDES), strict=True))
        assert_that(found, equal_to(ROWS))
