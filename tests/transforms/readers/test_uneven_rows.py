"""Columnar files whose rows are far larger than their stored size or their average suggests."""

import pyarrow
import pyarrow.feather
import pyarrow.parquet
import pytest

from transforms import storage
from transforms.readers.detection import open_table
from transforms.readers.fields import Fields

BLOCK = 200_000
REPEATED = [f"{number % 15} " + "long text " * 100 for number in range(4000)]
SHORT_THEN_LONG = [str(number) for number in range(20_000)] + [f"{number} " * 200 for number in range(4000)]


@pytest.mark.parametrize("texts", [REPEATED, SHORT_THEN_LONG], ids=["repeated", "short then long"])
@pytest.mark.parametrize("kind", ["plain", "dictionary", "view"])
@pytest.mark.parametrize("write", [pyarrow.parquet.write_table, pyarrow.feather.write_feather])
def test_no_block_is_larger_than_asked_for(tmp_path, texts, kind, write):
    column = pyarrow.array(texts, pyarrow.string_view() if kind == "view" else pyarrow.string())
    write(pyarrow.table({"text": column.dictionary_encode() if kind == "dictionary" else column}), tmp_path / "rows")
    source = open_table(storage.info(str(tmp_path / "rows")), Fields({"text": None}), None)

    ranges = source.row_ranges([scan.run(str(tmp_path)) for scan in source.scans()])
    blocks = [rows.text["text"] for each in ranges for rows in each.read(block_bytes=BLOCK)]

    assert [text for block in blocks for text in block.strings()] == texts
    assert max(block.lengths.sum() for block in blocks) <= BLOCK


def test_parquet_decodes_few_long_rows_and_many_short_ones_at_a_time(tmp_path):
    pyarrow.parquet.write_table(pyarrow.table({"text": REPEATED + ["short"] * 5000}), tmp_path / "rows")
    source = open_table(storage.info(str(tmp_path / "rows")), Fields({"text": None}), None)

    with source.opened() as stream:
        batches = list(source.batches(stream, 0, ["text"], 100_000))

    assert max(batch.nbytes for batch in batches) < 110_000
    assert max(map(len, batches)) == 1024
