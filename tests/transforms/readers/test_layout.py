"""The header and the width of TSV and CSV files."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import SAMPLE, lines_of
from tests.transforms.readers.reading import CASES, read, saved
from transforms.core.errors import InputError
from transforms.readers.choosing.columns import Column
from transforms.readers.formats.grid import FirstRow, judge_first_row

PAIRS = list(zip(lines_of(SAMPLE / "train.en"), lines_of(SAMPLE / "train.cs"), strict=True))


def columns_of(rows):
    return [Column("", sample=lambda cells=cells: cells) for cells in zip(*rows, strict=True)]


@pytest.mark.parametrize(
    ("row", "verdict"),
    [
        (("en", "cs"), FirstRow.HEADER),
        (("Source Text", "Target Text"), FirstRow.HEADER),
        (("sentences", "translations"), FirstRow.HEADER),
        (("input_text", "output_text"), FirstRow.HEADER),
        (("Introduction", "Úvod"), FirstRow.DOUBTFUL),
        (("Resumption of the session", "Pokračování přerušeného zasedání"), FirstRow.DATA),
        (("Hello!", "Ahoj!"), FirstRow.DATA),
        (("Index", "Index"), FirstRow.DATA),
        (("2024", "2025"), FirstRow.DATA),
    ],
)
def test_a_first_row_over_sentences(row, verdict):
    assert judge_first_row(row, columns_of(PAIRS)) is verdict


def test_a_short_first_row_is_data_where_short_rows_are_usual():
    below = columns_of([*PAIRS[:20], *[(f"Chapter {letter}", f"Kapitola {letter}") for letter in "ABCD"]])
    assert judge_first_row(("Introduction", "Úvod"), below) is FirstRow.DATA
    assert judge_first_row(("question", "answer"), below) is FirstRow.DOUBTFUL


@given(st.permutations([("Fine", "1"), ("Bad", "0"), ("It was good.", "NaN"), ("Not again.", "0"), ("Odd", "n/a")]))
def test_a_row_like_the_others_is_never_a_header(rows):
    assert judge_first_row(rows[0], columns_of(rows[1:])) is not FirstRow.HEADER


def test_words_that_start_like_column_names_are_data(tmp_path):
    assert read(input="glossary.tsv").pairs() == [("idea", "idea"), ("house", "dům"), ("river", "řeka")]
    assert len(read(input=saved(tmp_path, "t.tsv", "texture\ttextura\nhouse\tdům\n")).pairs()) == 2


def test_a_doubtful_header_is_refused_until_the_flag_settles_it(tmp_path):
    assert len(read(input="long_header.csv").pairs()) == 12
    text = (CASES / "long_header.csv").read_text().replace("English", "Our").replace("French", "Their")
    path = saved(tmp_path, "t.csv", text)
    (error,) = read(input=path).errors
    assert "Our words/sentences" in error and "--header=yes" in error
    for header, count in (("yes", 12), ("no", 13)):
        result = read(input=path, header=header)
        assert (len(result.pairs()), result.findings) == (count, [])


def table_of(folder, name, rows):
    return saved(folder, name, "".join("\t".join(row) + "\n" for row in rows))


def test_a_later_file_that_starts_with_a_short_pair_is_read_like_the_first_if_it_has_more_of_them(tmp_path):
    table_of(tmp_path, "1.tsv", PAIRS[:9])
    table_of(tmp_path, "2.tsv", [("Introduction", "Úvod"), *PAIRS[9:50], ("Contents", "Obsah")])
    result = read(input=tmp_path / "*.tsv")
    assert (result.pairs()[9], result.findings) == (("Introduction", "Úvod"), [])


def test_a_doubtful_row_of_a_later_file_is_refused_with_a_way_out_that_suits_the_first(build, refused, tmp_path):
    table_of(tmp_path, "2.tsv", [("Theirs", "Ours"), *PAIRS[9:18]])
    flags = [f"--input={tmp_path}/*.tsv", "--tokenizer=byte", "--sequence_length=512"]
    table_of(tmp_path, "1.tsv", [("en", "cs"), *PAIRS[:9]])
    assert "give it the names of the first file ('en', 'cs')" in refused(*flags)
    table_of(tmp_path, "1.tsv", PAIRS[:9])
    assert "2.tsv: row 1 ('Theirs', 'Ours') may be a header or data" in refused(*flags)
    assert build(*flags, "--header=no").counts()["examples"] == 19


def test_an_append_may_settle_a_doubtful_row_by_the_flag(build, tmp_path):
    flags = [f"--input={tmp_path}/*.tsv", "--tokenizer=byte", "--sequence_length=512", "--append"]
    table_of(tmp_path, "1.tsv", PAIRS[:9])
    folder = build(*flags).folder
    table_of(tmp_path, "2.tsv", [("Introduction", "Úvod"), *PAIRS[9:18]])
    assert "pass --header=no" in build(*flags, output=folder, status=2).err
    assert "--header=auto" in build(*flags, "--header=yes", output=folder, status=2).err
    assert build(*flags, "--header=no", output=folder).counts()["examples"] == 19


def test_a_later_row_with_one_of_the_first_file_s_names_is_a_header(tmp_path):
    table_of(tmp_path, "1.tsv", [("ours", "theirs"), *PAIRS[:9]])
    table_of(tmp_path, "2.tsv", [("yours", "ours"), *((cs, en) for en, cs in PAIRS[9:18])])
    first = read(input=tmp_path / "1.tsv", header="yes")
    with pytest.raises(InputError, match="has no field 'theirs', which is the target of the first file"):
        read(input=tmp_path / "2.tsv", earlier=first.entries)


def test_rows_above_the_header_show_in_the_description(tmp_path):
    result = read(input=saved(tmp_path, "t.csv", "Export\n\nen,cs\nYes.,Ano.\n"))
    assert result.lines[0].startswith("t.csv: CSV with a header in row 3; source from `en`, target from `cs`;")


def test_a_header_without_rows_gets_a_warning(tmp_path):
    assert "has a header and no rows" in read(input=saved(tmp_path, "t.csv", "en,cs\n")).warnings[0]


def test_columns_that_only_some_rows_fill_are_no_fault():
    result = read(input="optional_columns.tsv", source_field="1", target_field="2")
    assert (len(result.pairs()), result.dropped) == (120, [])


def test_a_sentence_that_spills_into_the_padding_is_still_malformed(tmp_path):
    path = saved(tmp_path, "t.csv", "Yes.,Ano.,\n" * 9 + "Well,no.,Ne.\n")
    assert read(input=path).dropped == [(10, "malformed")]


@pytest.mark.parametrize("cell", ["two\nlines", "a\ttab"])
def test_quotes_that_keep_a_row_of_tsv_whole_are_not_text(tmp_path, cell):
    assert read(input=saved(tmp_path, "t.tsv", f'Yes.\tAno.\n"{cell}"\tNe.\n')).pairs()[1] == (cell, "Ne.")


def test_speech_over_two_rows_of_tsv_keeps_its_quotes(tmp_path):
    path = saved(tmp_path, "t.tsv", '"Yes.\tAno.\nNo."\tNe.\n')
    assert read(input=path).pairs() == [('"Yes.', "Ano."), ('No."', "Ne.")]


def test_a_tsv_file_of_commas_is_refused_where_one_column_would_do(tmp_path):
    assert "--format=csv" in read("bert", input=saved(tmp_path, "t.tsv", "ham,Hello.\nspam,Buy.\n")).errors[0]
    assert read("lm", input=saved(tmp_path, "t.tsv", "text\n" + "Well, yes.\n" * 20)).errors == []
