"""What a source gives beside the sides: scores, whole rows, rewritten rows and all of a file's strings."""

import datetime
import json
import pickle
import tempfile

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest

from tests.transforms.readers.reading import saved
from tests.transforms.readers.test_any_fields import FORMATS, table
from tests.transforms.stages.test_collect import collected
from transforms import storage
from transforms.core.errors import InputError
from transforms.readers.detection import open_aligned, open_table, texts_in
from transforms.readers.fields import Fields
from transforms.readers.plan import read_tasks, scan_tasks
from transforms.readers.row_functions.templates import Templates
from transforms.readers.tables.conversations import AsMessages
from transforms.readers.tables.whole_rows import row_dicts
from transforms.readers.wrapping import WrappedSource

PAIR = {"source": None, "target": None}
COLUMNS = {
    "en": [f"Gate {n} is secret." for n in range(4)],
    "cs": [f"Brána {n} je tajná." for n in range(4)],
    "url": [f"a{n}.example" for n in range(4)],
    "fit": [0.5, 0.25, None, 1.0],
    "votes": [1, 2, 3, 4],
}
TURNS = [{"role": "user", "content": "Why?"}, {"role": "assistant", "content": "It is secret."}]
NESTED = ("jsonl", "json", "parquet", "arrow")
TMX = (
    '<tmx><header srclang="cs"/><body><tu><tuv xml:lang="en-US"><seg>It is secret.</seg></tuv>'
    '<tuv xml:lang="cs"><seg>Tajné.</seg></tuv></tu></body></tmx>'
)


def opened(path, named=PAIR, **options):
    return open_table(storage.info(str(path)), Fields(named, **options))


def blocks_of(*sources, corpora=()):
    splits = {"train": pickle.loads(pickle.dumps(sources))}
    with tempfile.TemporaryDirectory() as folder:
        results = [(key, scan.run(folder)) for batch in scan_tasks(splits) for key, scan in batch]
        tasks = read_tasks(splits, results, {"train": corpora})
        return [pickle.loads(pickle.dumps(block)) for task in tasks for block in task.blocks()]


def block_of(source):
    (block,) = blocks_of(source)
    return block


def redact(rows, place_of):
    return [json.loads(json.dumps(row).replace("secret", "open")) for row in rows]


def split_in_two(rows, place_of):
    cells = [next(iter(row.values())).split(" | ") for row in rows]
    return [{"ours": one, "theirs": other, "fit": np.float32(0.5)} for one, other in cells]


def fail_at_no(rows, place_of):
    for place, row in enumerate(rows):
        if row["text"].startswith("No."):
            raise InputError(place_of(place))
    return rows


@pytest.mark.parametrize("ending", FORMATS)
def test_each_score_is_a_column_of_numbers_and_a_row_without_one_is_malformed(tmp_path, ending):
    source = opened(table(tmp_path, ending, COLUMNS), scores=("fit", "5"))
    block = block_of(WrappedSource(source, Templates({"source": "<{source}>"}, PAIR)))
    assert list(source.paths) == list(block.text.columns) == ["source", "target"]
    assert (block.columns["score/fit"].tolist(), block.columns["score/5"].tolist()) == ([0.5, 0.25, 1], [1, 2, 4])
    assert block.columns["score/5"].dtype == np.float32
    assert [(each.reason, each.rows.tolist()) for each in block.rejects] == [("malformed", [2])]


@pytest.mark.parametrize("ending", NESTED)
def test_conversations_have_nested_scores_and_whole_rows(tmp_path, ending):
    path = table(tmp_path, ending, {"messages": [TURNS, TURNS[:1] * 2 + TURNS[1:]], "meta": [{"a": 0.5}, {"a": 2.0}]})
    source = opened(path, scores=("meta.a",), keeps_row=True, takes_conversations=True)
    block = block_of(WrappedSource(source, AsMessages()))
    assert (block.columns["score/meta.a"].tolist(), block.columns["target"].tolist()) == ([0.5, 2], [TURNS[1:]] * 2)
    assert row_dicts(block.columns["row"])[0] == {"messages": TURNS, "meta": {"a": 0.5}}


def test_a_score_that_was_named_by_its_number_follows_the_first_file(tmp_path):
    first = opened(table(tmp_path, "csv", COLUMNS), scores=("5",)).description
    assert first.fields["score"] == "votes"
    later = opened(table(tmp_path, "tsv", dict(reversed(COLUMNS.items()))), scores=("5",), earlier=first)
    assert block_of(later).columns["score/5"].tolist() == [1, 2, 3, 4]


def test_corpora_with_other_scores_do_not_share_a_block(tmp_path):
    path = table(tmp_path, "csv", COLUMNS)
    one, other = blocks_of(opened(path), opened(path, scores=("votes",)), corpora=(0, 1))
    assert ("score/votes" in one.columns.columns, other.rows.tolist()) == (False, [4, 5, 6, 7])


@pytest.mark.parametrize("ending", FORMATS)
def test_whole_rows_travel_beside_the_sides(tmp_path, ending):
    path = table(tmp_path, ending, COLUMNS)
    source = opened(path, keeps_row=True)
    block = block_of(WrappedSource(source, Templates({"source": "<{source}>"}, PAIR)))
    assert list(source.paths) == list(block.text.columns) == ["source", "target"]
    numbers = {"fit": None, "votes": 3} if ending in NESTED else {"fit": "", "votes": "3"}
    assert row_dicts(block.columns["row"])[2] == {name: cells[2] for name, cells in COLUMNS.items()} | numbers
    assert "row" not in block_of(opened(path)).columns.columns


@pytest.mark.parametrize(
    ("name", "content", "row"),
    [
        ("t.tsv", "Yes.\tAno.\t7\n", {"1": "Yes.", "2": "Ano.", "3": "7"}),
        ("t.jsonl", '["Yes.", "Ano."]', {"1": "Yes.", "2": "Ano."}),
        ("t.tmx", TMX, {"en": "It is secret.", "cs": "Tajné."}),
        ("t.po", 'msgid "Yes."\nmsgstr "Ano."\n', {"msgid": "Yes.", "msgstr": "Ano.", "msgctxt": None}),
    ],
)
def test_the_fields_of_a_whole_row_have_the_names_that_flags_use(tmp_path, name, content, row):
    assert row_dicts(block_of(opened(saved(tmp_path, name, content), keeps_row=True)).columns["row"]) == [row]


def test_any_type_of_arrow_has_a_form_and_bad_bytes_cost_only_their_row(tmp_path):
    text = pyarrow.array([b"Yes.", b"\xff"]).view(pyarrow.string())
    columns = {"text": text, "day": [datetime.date(2020, 1, 2)] * 2, "image": [b"\x89PNG"] * 2, "tag": [b"a"] * 2}
    pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "t")
    block = block_of(opened(tmp_path / "t", {"text": None}, keeps_row=True))
    assert row_dicts(block.columns["row"]) == [{"text": "Yes.", "day": "2020-01-02", "image": {"bytes": 4}, "tag": "a"}]
    assert [each.reason for each in block.rejects] == ["bad_encoding"]


def test_aligned_files_give_their_sides_as_the_row(tmp_path):
    files = {side: storage.info(str(saved(tmp_path, side, f"A secret {side}.\n"))) for side in PAIR}
    block = block_of(open_aligned(files, Fields(PAIR, keeps_row=True, rewrite_rows=redact)))
    assert row_dicts(block.columns["row"]) == [{"source": "A open source.", "target": "A open target."}]
    assert block.origins[0].files["target"] == files["target"].path


@pytest.mark.parametrize("ending", FORMATS)
def test_rows_are_rewritten_before_their_fields_are_chosen(tmp_path, ending):
    path = table(tmp_path, ending, {"text": ["Yes. | Ano.", "No. | Ne."], "id": [1, 2]})
    source = opened(path, {"source": "theirs", "target": "ours"}, rewrite_rows=split_in_two, scores=("fit",))
    block = block_of(source)
    assert (block.text["source"].strings(), block.columns["score/fit"].tolist()) == (["Ano.", "Ne."], [0.5, 0.5])
    assert block.lines.tolist() == ([1, 2] if ending in NESTED else [2, 3])
    assert (source.description.fields["source"], list(source.findings())) == ("theirs", [])
    with pytest.raises(InputError, match=f"t.{ending}, line {block.lines[-1]}$"):
        opened(path, rewrite_rows=fail_at_no)


@pytest.mark.parametrize("name", ["t.txt", "t.csv"])
def test_names_of_new_fields_do_not_make_a_header_of_the_first_row(tmp_path, name):
    path = saved(tmp_path, name, "Yes. | Ano.,1\nNo. | Ne.,2\n")
    source = opened(path, {"source": "ours", "target": "theirs"}, rewrite_rows=split_in_two)
    assert block_of(source).text["source"].strings() == ["Yes.", "No."]


def test_a_rewrite_keeps_what_a_file_declares_and_finds_conversations(tmp_path):
    block = block_of(opened(saved(tmp_path, "t.tmx", TMX), rewrite_rows=redact))
    assert (block.text["source"].strings(), block.text["target"].strings()) == (["Tajné."], ["It is open."])
    chat = opened(table(tmp_path, "parquet", {"messages": [TURNS]}), rewrite_rows=redact, takes_conversations=True)
    assert block_of(chat).columns["target"].tolist() == [[{"role": "assistant", "content": "It is open."}]]


def test_no_reject_quotes_the_text_from_before_the_rewrite(tmp_path):
    path = saved(tmp_path, "t.tsv", "en\tcs\nYes.\tAno.\nA secret\twith\ta tab.\n")
    block = block_of(opened(path, rewrite_rows=redact))
    (rejects,) = block.rejects
    assert (rejects.reason, rejects.fields["line"].tolist()) == ("malformed", [3])
    assert "secret" not in "".join(text for piece in rejects.pieces() for text in piece.strings())
    assert list(opened(saved(tmp_path, "h.csv", "en,cs\n"), rewrite_rows=redact).paths) == list(PAIR)


def test_the_strings_of_a_collection_can_be_rewritten_into_pairs(tmp_path):
    (file,) = storage.match(collected(tmp_path, [["Yes. | Ano."]], groups=1)[0])
    source = open_table(file, Fields({"source": "ours", "target": "theirs"}, rewrite_rows=split_in_two))
    assert block_of(source).text["target"].strings() == ["Ano."]


def strings_of(path):
    return [text for texts in texts_in(storage.info(str(path))) for text in texts.strings()]


@pytest.mark.parametrize("ending", NESTED)
def test_every_nested_string_of_a_file_is_found(tmp_path, ending):
    path = table(tmp_path, ending, {"q": ["Why?", " "], "n": [1, 2], "more": [{"a": ["So.", "No."]}, {"a": []}]})
    assert strings_of(path) == ["Why?", "So.", "No."]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.txt", "Why?\n\nSo.\n"),
        ("t.txt", "Why?\tSo.\n"),
        ("t.csv", "question,text\nWhy?,So.\nquestion,text\n"),
        ("t.tsv", "en\tcs\nWhy?\tSo.\n"),
        ("t.json", '{"examples": ["Why?", "So."]}'),
        ("t.json", '{\n"intro": "Why?",\n"examples": [{"input": "So."}]}'),
        ("t.po", 'msgid "Why?"\nmsgstr "So."\n'),
        ("t.tmx", TMX.replace("It is secret.", "Why?").replace("Tajné.", "So.")),
        ("t.sgm", '<srcset><doc docid="a"><seg id="1">Why?</seg><seg id="2">So.</seg></doc></srcset>'),
    ],
)
def test_the_strings_of_every_format_are_found(tmp_path, name, content):
    assert strings_of(saved(tmp_path, name, content)) == ["Why?", "So."]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.jsonl", b'{"a": "b"}\n{"a": \n', "line 2: the row cannot"),
        ("t.txt", b"a\n\xff\n", "line 2 is not valid UTF-8"),
    ],
)
def test_no_string_is_left_out_silently(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        strings_of(saved(tmp_path, name, content))
