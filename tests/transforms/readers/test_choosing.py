"""Which field becomes which side, on the shapes of public data sets."""

import json

import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet
import pytest

from beam_pipeline.inputs.descriptions import describe_first_tables, description_lines
from beam_pipeline.inputs.files import find_inputs
from tests.transforms.readers.reading import CASES, read, saved, settings_of
from transforms.core.errors import InputError

KETTLE, KESSEL = "The kettle is on the stove.", "Der Kessel steht auf dem Herd."
THINK = "The kettle is on the stove, I think."
MRPC = {"input": "mrpc_train.tsv", "source_field": "4", "target_field": "5", "label_field": "1"}


@pytest.mark.parametrize(
    ("flags", "count", "first"),
    [
        ({"input": "disaster.csv", "source_field": "text", "label_field": "target"}, 12, (KETTLE, "0")),
        ({"input": "disaster.csv"}, 12, (KETTLE, "0")),
        ({"input": "emotion.jsonl"}, 12, (KETTLE, "0")),
        ({"input": "sparse.jsonl"}, 3, ("The kettle is on.", "0.5")),
        ({"input": "imdb.csv"}, 12, (KETTLE, "negative")),
        ({"input": "sms.tsv"}, 12, (KETTLE, "ham")),
        ({"input": "cola.tsv"}, 12, (KETTLE, "1")),
        ({"input": "yelp.txt"}, 12, (KETTLE, "0")),
        ({"input": "labels.jsonl"}, 12, (KETTLE, "0")),
        ({"input": "mnli.tsv"}, 12, (KETTLE, THINK, "neutral")),
        ({"input": "snli.jsonl", "label_field": "gold_label"}, 12, (KETTLE, THINK, "neutral")),
        (MRPC, 12, (KETTLE, THINK, "0")),
        ({"input": "score_missing.csv"}, 12, (KETTLE, "0.0")),
        ({"input": "score_commas.csv"}, 3, ("The kettle is on.", "0,5")),
        ({"input": "label_case.csv"}, 4, ("The kettle is on.", "GOOD")),
    ],
    ids=lambda value: value["input"] if isinstance(value, dict) else "",
)
def test_sentences_and_their_label_are_found(flags, count, first):
    result = read("bert", **flags)
    assert (len(result.pairs()), result.pairs()[0], result.dropped, result.findings) == (count, first, [], [])
    assert list(result.rows["train"][0])[-1] == "label"


@pytest.mark.parametrize("write", [pyarrow.parquet.write_table, pyarrow.feather.write_feather])
@pytest.mark.parametrize("name", ["imdb.csv", "disaster.csv"])
def test_a_binary_table_is_judged_by_its_values_too(tmp_path, write, name):
    write(pyarrow.csv.read_csv(CASES / name), tmp_path / "t")
    assert read("bert", input=tmp_path / "t").rows == read("bert", input=name).rows


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"input": "list_labels.jsonl", "label_field": "labels"}, "a list is no label"),
        ({"input": "imdb.csv", "source_field": "review", "label_field": "1"}, "as both the text and the label"),
        ({"input": "sst_test.tsv", "label_field": "label"}, "has no field 'label'"),
    ],
)
def test_a_field_that_cannot_be_the_label_is_refused(flags, message):
    with pytest.raises(InputError, match=message):
        read("bert", **flags)


def test_two_columns_of_classes_are_ambiguous(tmp_path):
    path = saved(tmp_path, "t.tsv", "".join(f"Sentence {n}.\t{'ab'[n % 2]}\t{n % 3}\n" for n in range(12)))
    with pytest.raises(InputError, match=r"several fields that could be the label.*--label_field"):
        read("bert", input=path)


def test_labels_that_would_be_lost_are_refused(tmp_path):
    scores = saved(tmp_path, "t.csv", "text,grade\n" + "".join(f"Sentence {n}.,{n}.5\n" for n in range(9)))
    for path in (scores, "list_labels.jsonl"):
        assert "pass only --source_field" in read("bert", input=path).errors[0]
        assert read("bert", input=path, source_field="text").errors == []


def test_a_table_that_is_read_without_labels_says_so():
    result = read("bert", input="imdb.csv", source_field="review")
    assert result.pairs()[0] == (KETTLE,)
    assert "no labels" in result.lines[0] and "--label_field" in result.warnings[0]


def test_a_column_called_source_may_hold_the_name_of_a_corpus(tmp_path):
    rows = "".join(f"europarl,Sentence {n}.,Satz {n}.\n" for n in range(9))
    assert read(input=saved(tmp_path, "t.csv", f"source,en,de\n{rows}")).pairs()[0] == ("Sentence 0.", "Satz 0.")


def test_classes_as_a_required_side_are_refused_unless_they_are_named(build, refused):
    flags = [f"--input={CASES}/imdb.csv", "--tokenizer=byte"]
    assert "sentiment was taken as the target" in refused(*flags)
    assert build(*flags, "--target_field=sentiment").counts()["examples"] == 12


@pytest.mark.parametrize(
    ("flags", "sides"),
    [
        ({"input": "sst_train.tsv", "test_input": "sst_test.tsv"}, ["source"]),
        ({**MRPC, "test_input": "mrpc_test.tsv"}, ["source", "target"]),
        ({"input": "sst_train.tsv", "test_input": "sst_test.tsv", "label_field": "label"}, ["source"]),
        ({"input": "sst_train.tsv", "test_source": "train.tags.de-en.en"}, ["source"]),
    ],
)
def test_a_held_out_split_may_lack_labels(flags, sides):
    result = read("bert", **flags)
    assert (list(result.rows["train"][0]), list(result.rows["test"][0])) == ([*sides, "label"], sides)
    assert "test_source" in flags or (len(result.rows["test"]), result.rows["test"][0]["source"][:35]) == (
        4,
        THINK[:35],
    )
    assert "no labels" in result.lines[1]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"input": "sst_train.tsv", "test_input": "sst_t*.tsv"}, "must give the same fields"),
        ({"input": "sst_t*.tsv"}, "must give the same fields"),
        ({"input": "sst_test.tsv", "test_input": "sst_train.tsv"}, "must give the same fields"),
    ],
)
def test_labels_must_not_be_missing_elsewhere(flags, message):
    with pytest.raises(InputError, match=message):
        read("bert", **flags)


@pytest.mark.parametrize("flags", [{}, {"source_field": "1", "target_field": "2"}])
def test_the_fields_of_the_first_file_hold_by_name(flags):
    result = read(input="order*.csv", valid_input="order2.csv", **flags)
    assert [source for source, _ in result.pairs()][::2] == [KETTLE, "My bicycle has a flat tyre."]
    assert result.pairs("valid") == result.pairs()[2:]


def test_a_later_part_without_a_header_keeps_the_columns(tmp_path):
    saved(tmp_path, "1.tsv", "target\tsource\nAhoj.\tHello.\n")
    saved(tmp_path, "2.tsv", "Díky.\tThanks.\n")
    assert read(input=tmp_path / "*.tsv").pairs() == [("Hello.", "Ahoj."), ("Thanks.", "Díky.")]


def test_an_append_reads_new_files_as_the_stored_ones_or_refuses(tmp_path):
    stored = json.loads(json.dumps(read(input="order1.csv").entries))
    assert read(input="order2.csv", earlier=stored).pairs()[0][0] == "My bicycle has a flat tyre."
    customary = read(input=saved(tmp_path, "a.jsonl", '{"tgt": "b", "src": "a"}'), earlier=stored)
    assert customary.pairs() == [("a", "b")] and "has no field 'en'" in customary.warnings[0]
    with pytest.raises(InputError, match="has no field 'de', which is the target of the first file"):
        read(input=saved(tmp_path, "b.csv", "fr,en\nOui.,Yes.\n"), earlier=stored)


def test_a_later_pair_that_only_its_order_matches_with_the_first_is_refused(tmp_path):
    saved(tmp_path, "1.tsv", "id\ttarget\tsource\n1\tAhoj.\tHello.\n")
    saved(tmp_path, "2.tsv", "Díky.\tThanks.\n")
    assert "Rename its fields to 'source' and 'target'" in read(input=tmp_path / "*.tsv").errors[0]


def test_a_part_of_a_conversation_that_would_be_left_out_is_refused(tmp_path):
    row = {"context": "Be brief.", "prompt": "Why?", "completion": "So."}
    path = saved(tmp_path, "t.jsonl", json.dumps(row))
    first = read("chat", input=path)
    assert [(each.code, each.level) for each in first.findings] == [("unread_field", "error")]
    assert read("chat", input=path, source_template="{context} {source}").findings == []
    assert read("chat", input=path, earlier=first.entries).errors == []  # A stored dataset still takes appends.


def test_a_subset_of_the_inputs_is_read_as_the_whole_would_be():
    settings = settings_of(input="order*.csv")
    first = describe_first_tables(find_inputs(settings), settings)
    assert read(input="order2.csv", earlier=first).pairs() == read(input="order*.csv").pairs()[2:]


def test_each_kind_of_input_gets_a_line(tmp_path):
    rows = "".join(f"{n},Sentence {n}.,{('negative', 'positive')[n % 2]}\n" for n in range(8))
    for name in ("a.csv", "b.csv"):
        saved(tmp_path, name, f"id,review,sentiment\n{rows}")
    saved(tmp_path, "c.csv", "")
    result = read("bert", input=tmp_path / "*.csv")
    assert description_lines(result.entries, "bert", label_note="2 classes: negative, positive") == [
        "a.csv and 1 more: CSV with a header; "
        "text from `review`, label from `sentiment` (2 classes: negative, positive); not used: `id`",
        "c.csv: empty",
    ]
    assert result.warnings == [f"{tmp_path}/c.csv is empty. Check that the job that wrote it has finished."]
    assert read("bert", input="cola.tsv").lines == [
        "cola.tsv: TSV without a header; text from column 4, label from column 2; not used: column 1, column 3"
    ]


def test_one_mistyped_class_does_not_make_a_sentence_of_the_column(tmp_path):
    path = saved(tmp_path, "t.csv", (CASES / "imdb.csv").read_text().replace("negative", "negative.", 1))
    assert read("bert", input=path).rows["train"][0] == {"source": KETTLE, "label": "negative."}


def test_a_table_that_lost_its_sentences_is_refused(tmp_path):
    path = saved(tmp_path, "t.csv", ",ham\n,spam\n" * 5)
    assert "does not hold sentences" in read("bert", input=path).errors[0]


def two_texts(tmp_path, names, first="Second thought {n}."):
    rows = "".join(f'"{first.format(n=n)}",Sentence {n}.,{n % 2}\n' for n in range(10, 22))
    return saved(tmp_path, "t.csv", f"{names},label\n{rows}" if names else rows)


@pytest.mark.parametrize("name", ["text", "Review", "comment_text"])
def test_a_field_that_is_named_as_a_single_text_is_the_only_one(tmp_path, name):
    result = read("bert", input=two_texts(tmp_path, f"location,{name}", "Bristol, gate {n}"))
    assert (result.pairs()[0], result.warnings) == (("Sentence 10.", "0"), [])
    result = read("bert", input=two_texts(tmp_path, f"selected_text,{name}"))
    assert result.pairs()[0] == ("Sentence 10.", "0") and "sentences in selected_text too" in result.warnings[0]


@pytest.mark.parametrize(
    "names",
    ["question,sentence", "premise,hypothesis", "turn_1,turn_2", "#1 String,#2 String", "left,right", "en,de", ""],
)
def test_a_second_sentence_is_taken_if_the_table_shows_a_pair(tmp_path, names):
    result = read("bert", input=two_texts(tmp_path, names))
    assert (result.pairs()[0], result.findings) == (("Second thought 10.", "Sentence 10.", "0"), [])


@pytest.mark.parametrize(
    ("names", "first", "fields"),
    [
        ("title,text", "Second thought {n}.", ("title", "text", "label")),
        ("complaint,ruling", "Second thought {n}.", ("complaint", "ruling", "label")),
        ("", "Bristol, gate {n}", ("1", "2", "3")),
        ("", THINK + " It has been there for {n} hours.", ("1", "2", "3")),
    ],
)
def test_a_second_sentence_that_only_the_order_gives_is_refused(build, refused, tmp_path, names, first, fields):
    flags = ["--task=bert", f"--input={two_texts(tmp_path, names, first)}", "--tokenizer=byte"]
    way_out = [f"--{side}_field={field}" for side, field in zip(("source", "target", "label"), fields, strict=True)]
    assert " ".join(way_out) in refused(*flags)
    assert build(*flags, *way_out).counts()["examples"] == 12


@pytest.mark.parametrize(
    "date", ["Mon Apr 06 22:{n}:45 PDT 2009", "March {n}, 2020", "4/{n}/2020 9:05 PM", "2020-04-{n} 10:00:00 UTC"]
)
def test_dates_and_times_are_not_sentences(tmp_path, date):
    assert read("bert", input=two_texts(tmp_path, "", date)).pairs()[0] == ("Sentence 10.", "0")


def test_the_error_shows_a_value_of_each_field_without_a_name(tmp_path):
    path = saved(tmp_path, "t.tsv", "Go.\tGeh.\tCC-BY 2.0 (France) Attribution: tatoeba.org\n")
    with pytest.raises(InputError) as error:
        read(input=path)
    assert "1 ('Go.'), 2 ('Geh.'), 3 ('CC-BY 2.0 (France) Attribution...')" in str(error.value)
