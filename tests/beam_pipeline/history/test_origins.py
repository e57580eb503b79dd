import json
import random
from itertools import islice

import numpy as np
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

import beam_pipeline
from beam_pipeline import open_dataset
from tests.beam_pipeline.history.marked import KINDS, deliver, mark_of, marks_in, record_texts
from tests.helpers import numbered_corpus, write_lines
from tests.tasks import input_of
from transforms.core.origins import Ranges


def assert_origins_are_those_of_the_text(folder, *, has_pieces, split="train"):
    data, texts = open_dataset(folder), record_texts(folder, split)
    most_edges = 9 if data.manifest["settings"]["pack"] else 2
    assert texts
    for number, text in enumerate(texts):
        origins, marks = list(map(mark_of, data.origins(split, number))), list(dict.fromkeys(marks_in(text)))
        if has_pieces:  # A piece at an edge may be too short to show its mark.
            assert (
                marks == [each for each in dict.fromkeys(origins) if each in marks]
                and len(origins) <= len(marks) + most_edges
            )
        else:
            assert origins == marks


def has_pieces(kind):
    return ("--task=lm" in KINDS[kind] and kind != "megatron") or "--pretraining" in KINDS[kind]


@pytest.mark.parametrize("kind", KINDS)
def test_each_record_names_its_rows_through_appends_and_compaction(build, command, tmp_path, kind):
    flags = [*deliver(tmp_path / "in", "a", kind=kind), "--append", "--num_shards=2"]
    folder = build(*flags).folder
    deliver(tmp_path / "in", "b", kind=kind)
    deliver(tmp_path / "in", "c", kind=kind)
    build(*flags, output=folder)
    assert_origins_are_those_of_the_text(folder, has_pieces=has_pieces(kind))
    command("compact", folder, "--num_shards=3", "--direct_num_workers=1")
    assert_origins_are_those_of_the_text(folder, has_pieces=has_pieces(kind))

    (row,) = beam_pipeline.trace(folder, file=f"{tmp_path}/in/b.*", line=7).rows
    data = open_dataset(folder)
    holders = [
        n for n in range(data.manifest["splits"]["train"]["records"]) if (row.file, 7) in data.origins("train", n)
    ]
    assert row.records == holders and row.fate == "written"
    assert ("b", 7) in [mark_of((each.file, each.line)) for each in beam_pipeline.trace(folder, text="(B:7)").rows]


def test_a_text_is_found_where_records_cut_it_apart(build, command, tmp_path):
    lines = [" ".join(f"slovo{line}ž{word}" for word in range(40)) for line in range(1, 31)]
    path = write_lines(tmp_path / "text.txt", lines)
    for more in ([], ["--concatenate"]):
        folder = build("--task=lm", f"--input={path}", "--tokenizer=byte", "--sequence_length=32", *more).folder
        command("compact", folder, "--num_shards=3")
        for text in [*(f"slovo9ž{word} slovo9ž{word + 1}" for word in range(10, 20)), lines[8][50:170]]:
            assert [row.line for row in beam_pipeline.trace(folder, text=text).rows] == [9], text
        assert not beam_pipeline.trace(folder, text="slovo9ž10 slovo9ž12").rows


def test_a_row_is_traced_to_its_reject_or_its_carved_split(build, command, tmp_path):
    rows = [
        *(f"Věta číslo {n}\tSentence number {n}" for n in range(60)),
        "Věta číslo 3\tSentence number 3",
        "Привет\tПривет",
    ]
    path = write_lines(tmp_path / "in.tsv", rows)
    flags = [f"--input={path}", "--tokenizer=byte", "--dedup=exact", "--drop_untranslated", "--valid_fraction=0.2"]
    folder = build(*flags).folder
    assert "dropped from train as duplicate of in.tsv:4" in command("trace", folder, "--file=in.tsv", "--line=61").out
    assert f"{path}:62  dropped from train as untranslated" in command("trace", folder, "--text=привет").out
    assert any("Привет" in each.read_text() for each in folder.glob("rejects/*"))
    assert "Věta číslo" in (folder / "text/valid.jsonl").read_text()

    traced = json.loads(command("trace", folder, "--record=2", "--split=valid", "--json").out)
    (row,) = traced["rows"]
    assert rows[row["line"] - 1].partition("\t")[2] == open_dataset(folder).text("valid")[2]
    assert beam_pipeline.trace(folder, file=path, line=row["line"]).as_dict()["rows"] == [row]
    assert f"from  in.tsv:{row['line']}\n" in command("inspect", folder, "--split=valid").out
    assert "neither holds nor lists" in command("trace", folder, "--file=in.tsv", "--line=63").out


def test_a_text_is_found_as_a_lossy_tokenizer_spells_it(build, tmp_path):
    path = write_lines(tmp_path / "in.txt", ["Write to Jan.Novak@example.com today.", *["Nothing here."] * 30])
    folder = build("--task=lm", f"--input={path}", "--tokenizer=wordpiece", "--lowercase", "--vocab_size=80").folder
    assert [row.line for row in beam_pipeline.trace(folder, text="jan.novak@example.com").rows] == [1]
    assert not beam_pipeline.trace(folder, text="你好世界").rows


def test_embeddings_are_the_origins_of_distill(build, tmp_path):
    folder = build(*input_of("distill", tmp_path), "--tokenizer=byte", "--sequence_length=256", "--no_shuffle").folder
    assert open_dataset(folder).origins("train", 5) == [(f"{tmp_path}/vectors1.npy", 6)]


def test_origins_take_under_eight_bytes_an_example_and_any_parquet_reader_opens_them(build, tmp_path):
    built = build(*numbered_corpus(tmp_path, 20_000))
    (shard,) = built.counts()["files"]
    assert shard["origins"]["bytes"] < 8 * 20_000
    table = pyarrow.parquet.read_table(built.folder / shard["origins"]["path"])
    assert sorted(table["line"].to_pylist()) == list(range(1, 20_001))
    assert sum(table["tokens/source"].to_pylist()) == built.counts()["tokens"]["source"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "Say what to trace"),
        (["--file=train.en"], "Give both"),
        (["--record=50"], "There is no record 50: the split has 50"),
        (["--record=0", "--split=test"], "has no split 'test'"),
        (["--file=other.en", "--line=1"], "other.en is no input"),
        (["--text=a "], "so short"),
        (["--record=0", "--version=4"], "has no version 4"),
    ],
)
def test_what_cannot_be_traced_is_refused(build, command, flags, arguments, said):
    assert said in command("trace", build(*flags).folder, *arguments, status=2).err


@given(st.sets(st.integers(1, 60)), st.sets(st.integers(1, 60)), st.integers(1, 60), st.integers(0, 20))
def test_ranges_are_sets(one, other, first, size):
    both = Ranges.parse(str(Ranges.of(list(one)))) | Ranges.of(list(other))
    assert set(np.flatnonzero(both.has(np.arange(70)))) == one | other and len(both) == len(one | other)
    assert len(both.within(first, first + size)) == len((one | other) & set(range(first, first + size + 1)))
    by_input = Ranges.of_inputs({0: Ranges.of(list(one)), 3: both}).by_input()
    assert {n: len(each) for n, each in by_input.items()} == {n: len(s) for n, s in ((0, one), (3, one | other)) if s}


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 4, "shuffle": True, "repeat": 3, "rank": 1, "world_size": 3},
        {"batch_size": 4, "bucket": True, "shuffle": True, "seed": 5, "corpus": "b"},
        {"max_tokens": 512, "shuffle": True, "repeat": 2, "mix": {"a": 1, "b": 3}, "augment": {"upper": 0.5}},
        {"batch_size": 4, "shuffle": True, "repeat": True, "mix": [(0, {"a": 1}), (4, {"a": 1, "b": 1})]},
    ],
)
def test_a_reader_says_which_records_a_step_had(tmp_path, options):
    corpora = [{"name": name, "input": f"{tmp_path}/{name}/*"} for name in "ab"]
    keywords = {"tokenizer": "byte", "sequence_length": 128, "mix_on_read": True, "no_serving_graph": True}
    for names in ("ab", "cd"):
        for corpus, name in zip("ab", names, strict=True):
            deliver(tmp_path / corpus, name, 20)
        data = beam_pipeline.build(corpora=corpora, **keywords, append=True, output=tmp_path / "out").dataset
    batches = list(islice(data.numpy("train", **options), 30))
    assert len(batches) >= 10
    for step, (_, targets) in enumerate(batches):
        origins = [mark_of(*data.origins("train", record)) for record in data.records_at(step, "train", **options)]
        assert origins == [marks_in(text.lower())[0] for text in data.decode(targets)]
    with pytest.raises(IndexError, match="no step 999"):
        data.records_at(999, "train")


@pytest.mark.parametrize(
    "more", [[], ["--concatenate"], ["--concatenate", "--layout=seqio"], ["--pack", "--layout=huggingface"]]
)
def test_a_text_is_found_in_the_rows_that_hold_it_and_in_no_other(build, tmp_path, more):
    """With so few letters, pieces that are no neighbours, and halves of characters, would often seem to fit."""
    draw = random.Random(0)
    lines = ["".join(draw.choices("abž明日", k=draw.randint(5, 200))) for _ in range(40)]
    path = write_lines(tmp_path / "text.txt", [*lines, *["end"] * 9])
    flags = ["--task=lm", f"--input={path}", "--tokenizer=byte", "--sequence_length=16", "--no_shuffle"]
    folder = build(*(flags if "--concatenate" in more else flags[:-1]), *more).folder
    beam_pipeline.remove(folder, rows=write_lines(tmp_path / "rows.txt", ["text.txt:7"]))
    for text in ["qqqq", "明明明", *("".join(draw.choices("abž明日", k=4)) for _ in range(15)), lines[20][3:40]]:
        expected = [line for line, each in enumerate(lines, 1) if text in each and line != 7]
        assert [row.line for row in beam_pipeline.trace(folder, text=text).rows] == expected, text
