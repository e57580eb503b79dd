import csv
import gzip
import io
import json
from xml.sax.saxutils import escape

import pyarrow
import pyarrow.feather
import pyarrow.parquet
import pytest

from beam_pipeline import open_dataset
from beam_pipeline.main import main
from tests.helpers import SAMPLE, lines_of, write_lines
from transforms.readers.formats import arrow
from transforms.readers.text import lines

ODD = [('"Yes," he said', 'Řekl "ano'), ("NA", "null"), ("007", "1e5"), ("None", "TRUE"), ("a & <b>; c", "d\\n")]
PAIRS = [*zip(lines_of(SAMPLE / "train.en"), lines_of(SAMPLE / "train.cs"), strict=True), *ODD]
FLAGS = ["--tokenizer=byte", "--sequence_length=128"]
NAMED, NUMBERED = ["--source_field=en", "--target_field=cs"], ["--source_field=1", "--target_field=2"]


def tsv(rows):
    return "".join("\t".join(row) + "\n" for row in rows).encode()


def as_csv(rows, **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows(rows)
    return text.getvalue().encode()


def jsonl(rows, separator="\n"):
    return separator.join(json.dumps(row, ensure_ascii=False) for row in rows).encode()


def saved_by(write, table, **options):
    stream = io.BytesIO()
    write(table, stream, **options)
    return stream.getvalue()


def arrow_stream(table, stream):
    with pyarrow.ipc.new_stream(stream, table.schema) as writer:
        writer.write_table(table, max_chunksize=70)


def tmx(units, encoding="UTF-8", doctype=""):
    body = "\n".join(
        "<tu>" + "".join(f'<tuv xml:lang="{code}"><seg>{text}</seg></tuv>' for code, text in unit) + "</tu>"
        for unit in units
    )
    return (
        f'<?xml version="1.0" encoding="{encoding}"?>{doctype}\n<tmx version="1.4"><body>\n{body}</body></tmx>'.encode(
            encoding
        )
    )


OBJECTS = [{"en": en, "cs": cs} for en, cs in PAIRS]
NESTED = [{"id": n, "translation": row} for n, row in enumerate(OBJECTS)]
UNITS = [[("EN-us", f"<bpt i='1'>&lt;b&gt;</bpt><hi>{escape(en)}</hi>"), ("cs", escape(cs))] for en, cs in PAIRS]
FORMS = {
    "bare.tsv": (tsv(PAIRS), []),
    "header.tsv": (
        b"\xef\xbb\xbf" + tsv([(" CS ", "En"), *(pair[::-1] for pair in PAIRS)]).replace(b"\n", b"\r\n"),
        NAMED,
    ),
    "known header.tsv": (tsv([("source", "target"), *PAIRS, ("", "")]), []),
    "tatoeba.txt": (tsv((*pair, "CC-BY 2.0") for pair in PAIRS), NUMBERED),
    "excel.tsv": (tsv([("en", "cs"), *PAIRS]).decode().encode("utf-16"), NAMED),
    "pandas.tsv": (as_csv([("en", "cs"), *PAIRS], delimiter="\t", lineterminator="\n"), []),
    "all quoted.tsv": (as_csv(PAIRS, delimiter="\t", quoting=csv.QUOTE_ALL), []),
    "packed.tsv.gz": (gzip.compress(tsv(PAIRS)), []),
    "quoted.csv": (as_csv([("en", "cs"), *PAIRS]), []),
    "semicolons.csv": (as_csv([("Export",), (), ("", ""), ("EN", "CS "), *PAIRS], delimiter=";"), NAMED),
    "typed.csv": (as_csv([("en", "cs"), *PAIRS], quoting=csv.QUOTE_ALL).replace(b'","', b'", "'), NAMED),
    "hinted.csv": (b"sep=;\r\n" + as_csv(PAIRS, delimiter=";"), []),
    "flat.jsonl": (jsonl(OBJECTS), []),
    "nested.jsonl": (jsonl(NESTED, "\r\n\n  \n"), ["--source_field=translation.en", "--target_field=translation.cs"]),
    "lines.json": (jsonl(NESTED), NAMED),
    "list.json": (json.dumps(NESTED, indent=1).encode(), NAMED),
    "pairs.json": (json.dumps({"data": PAIRS}).encode(), []),
    "nested.parquet": (
        saved_by(pyarrow.parquet.write_table, pyarrow.Table.from_pylist(NESTED), row_group_size=90),
        NAMED,
    ),
    "flat.feather": (saved_by(pyarrow.feather.write_feather, pyarrow.Table.from_pylist(OBJECTS), chunksize=90), []),
    "stream.arrow": (saved_by(arrow_stream, pyarrow.Table.from_pylist(NESTED)), []),
    "memory.tmx": (tmx(UNITS), NAMED),
    "wide.tmx": (tmx(UNITS, "UTF-16"), []),
    "declared.tmx": (tmx(UNITS, "windows-1250"), []),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_table_gives_the_bytes_of_aligned_text(build, tmp_path, shrink, name):
    sides = [
        f"--{side}={write_lines(tmp_path / side, [pair[n] for pair in PAIRS])}"
        for n, side in enumerate(("source", "target"))
    ]
    expected = build(*sides, *FLAGS).hashes()
    (tmp_path / name).write_bytes(FORMS[name][0])
    shrink()
    built = build(f"--input={tmp_path / name}", *FORMS[name][1], *FLAGS)
    assert (built.hashes(), built.rejects()) == (expected, [])


GOOD = b'{"en": "a", "cs": "b"}\n'
FAULTY = {
    "t.tsv": (
        b"aa\tb\n" * 900 + b"\nalone\na\tb\tc\n\tb\na\t\xff\n",
        {902: "malformed", 903: "malformed", 904: "empty", 905: "bad_encoding"},
    ),
    "t.csv": (
        b'en,cs\n"two\nlines",b\nalone\n"a"x,b\na,\na,\xff\n' + b"a,b\n" * 9,
        {4: "malformed", 5: "malformed", 6: "empty", 7: "bad_encoding"},
    ),
    "t.jsonl": (
        GOOD * 900
        + b'{"en": "a", \n\n{"en": null, "cs": "b"}\n{"en": "\xff", "cs": "b"}\n[1]\n'
        + b"[" * 9999
        + b"\n"
        + GOOD,
        {901: "malformed", 903: "empty", 904: "bad_encoding", 905: "malformed", 906: "malformed"},
    ),
    "t.tmx": (tmx([[("en", "a"), ("cs", "b")], [("en", "a")]]), {4: "empty"}),
    "t.parquet": (
        saved_by(pyarrow.parquet.write_table, pyarrow.table({"en": ["a", None], "cs": ["b", "c"]})),
        {2: "empty"},
    ),
}


@pytest.mark.parametrize("name", FAULTY)
def test_a_faulty_row_is_listed_with_its_line(build, tmp_path, shrink, name):
    shrink()
    (tmp_path / name).write_bytes(FAULTY[name][0])
    assert dict(build(f"--input={tmp_path / name}", *FLAGS).reasons()) == FAULTY[name][1]


BROKEN = {
    "three.tsv": (b"a\tb\tc\n", [], "Its fields are: 1 ('a'), 2 ('b'), 3 ('c'). Pass --source_field"),
    "other.jsonl": (b'{"de": "a", "cs": "b"}\n', NAMED, "has no field 'en'. Its fields are: 1 (de), 2 (cs)"),
    "open.csv": (b'en,cs\na,b\n"never closed,b\na,b\n', [], "line 3: a quote is not closed"),
    "cut.json": (json.dumps(OBJECTS).encode()[:-50], [], "is not JSON"),
    "cut.parquet": (FORMS["nested.parquet"][0][:-50], [], "cannot be read as Parquet"),
    "cut.arrow": (FORMS["stream.arrow"][0][:-900], [], "cannot be read as Arrow"),
    "cut.tmx": (FORMS["memory.tmx"][0][:-50], [], "line 307"),
    "misspelt.tmx": (tmx(UNITS).replace(b"UTF-8", b"UFT-8"), [], "line 1: unknown encoding: UFT-8"),
    "one.txt": (b"a\nb\n", [], "has one column"),
    "empty.tsv": (b"", [], "input is empty"),
    "commas.tsv": (b"a,b\n", [], "--format=csv"),
    "mac.jsonl": (GOOD.replace(b"\n", b"\r") * 3, [], "CR alone"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_table_is_named_with_the_cause(refused, tmp_path, name):
    (tmp_path / name).write_bytes(BROKEN[name][0])
    message = refused(f"--input={tmp_path / name}", *BROKEN[name][1], *FLAGS)
    assert name in message and BROKEN[name][2] in message


SPELLED = {
    "speech.tsv": (b'"Hi."\t"Ahoj."\n""\tb\n', [], [('"Hi."', '"Ahoj."'), ('""', "b")]),
    "bare.tsv": (b'"a ""b"""\tc\n5" disk\td\n', [], [('"a ""b"""', "c"), ('5" disk', "d")]),
    "told.tsv": (b'"a ""b"""\tc\n', ["--format=tsv"], [('"a ""b"""', "c")]),
    "excel.tsv": (b'"a, ""b"""\tc\r\n"d,\te"\t"f\ng"', [], [('a, "b"', "c"), ("d,\te", "f\ng")]),
    "spaced.csv": (b'a, "1,5"\n"b,c", d\n', [], [("a", "1,5"), ("b,c", "d")]),
}


@pytest.mark.parametrize("name", SPELLED)
def test_quotes_are_text_unless_they_surely_quote(build, tmp_path, name):
    content, flags, expected = SPELLED[name]
    (tmp_path / name).write_bytes(content)
    built = build(f"--input={tmp_path / name}", *flags, *FLAGS, "--no_shuffle")
    data, records = open_dataset(built.folder), built.records()
    sides = data.decode(records["encoder_inputs"], "source"), data.decode(records["decoder_targets"])
    assert list(zip(*sides, strict=True)) == expected


@pytest.mark.parametrize("task", ["translation", "bert"])
def test_empty_parts_among_others_have_no_rows(build, tmp_path, task):
    parts = {"0.jsonl": b"", "1.jsonl": jsonl(OBJECTS), "2.csv.gz": gzip.compress(b""), "3.parquet": b""}
    for name, content in parts.items():
        (tmp_path / f"part-{name}").write_bytes(content)
    flags = [f"--task={task}", *NAMED, *FLAGS]
    expected = build(f"--input={tmp_path}/part-1.jsonl", *flags).hashes()
    assert build(f"--input={tmp_path}/part-*", *flags).hashes() == expected
    assert main(["plan", f"--input={tmp_path}/part-*", *flags]) == 0


def test_no_outside_entity_is_loaded(build, tmp_path):
    doctype = (
        f'<!DOCTYPE tmx [<!ENTITY outer SYSTEM "file://{write_lines(tmp_path / "s", ["secret"])}"><!ENTITY inner "c">]>'
    )
    (tmp_path / "t.tmx").write_bytes(tmx([[("en", "a&outer;"), ("cs", "b&inner;")]], doctype=doctype))
    built = build(f"--input={tmp_path}/t.tmx", *FLAGS)
    data, records = open_dataset(built.folder), built.records()
    assert data.decode(records["encoder_inputs"], "source") + data.decode(records["decoder_targets"]) == ["a", "bc"]


LONG = "x" * 400_000
PAST_THE_LIMIT = {
    "t.json": (json.dumps([["a", "b"], ["a", LONG]]).encode(), "the row after line 1 is longer"),
    "nested.json": (b'[["a", "b"], ' + b"[" * len(LONG), "nests deeper than the limit"),
    "t.csv": (b"en,cs\na,b\n" + b'"a\n",' * len(LONG), "the row after line 2 is longer"),
    "t.tmx": (tmx([[("en", "a"), ("cs", "b")], [("en", LONG)]]), "the row after line 3 is longer"),
    "t.jsonl": (GOOD + jsonl([{"en": LONG * 20}]), "longer than the limit"),
    "t.arrow": (saved_by(arrow_stream, pyarrow.table({"en": [LONG], "cs": ["b"]})), "smaller batches"),
}


@pytest.mark.parametrize("name", PAST_THE_LIMIT)
def test_a_row_or_batch_past_the_limit_is_refused(refused, tmp_path, monkeypatch, name):
    monkeypatch.setattr(lines, "MAX_LINE_BYTES", 200_000)
    monkeypatch.setattr(arrow, "MAX_BATCH_BYTES", 200_000)
    (tmp_path / name).write_bytes(PAST_THE_LIMIT[name][0])
    message = refused(f"--input={tmp_path / name}", *FLAGS)
    assert name in message and PAST_THE_LIMIT[name][1] in message
