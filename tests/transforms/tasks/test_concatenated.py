"""--concatenate, against a plain list of all ids."""

from dataclasses import replace
from itertools import pairwise
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beam_pipeline import open_dataset
from tests.helpers import SAMPLE, SPECIALS, digits_vocabulary, lines_of, replacing, write_lines
from tests.transforms.tasks.laying_out import records_of
from transforms.core.block import Split
from transforms.core.counts import total
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.shuffle import windows
from transforms.shuffle.spill import KEY
from transforms.tasks.lm import LanguageModel
from transforms.tokenizers.byte import Bytes
from transforms.tokenizers.wordpiece import WordPiece

START, END, UNKNOWN = 0, 1, 2


def plain_records(stream, layout, length):
    """Return the records of one shard, and how many ids none of them holds."""
    extra = int(layout == "keras")
    rows = [stream[at : at + length + extra] for at in range(0, len(stream), length)]
    rows = [row for row in rows if len(row) == length + extra]
    left_over = len(stream) - len(rows) * length - (extra if rows else 0)
    if layout == "keras":
        return [(row[:-1], row[1:]) for row in rows], left_over
    if layout == "seqio":
        return [([START, *row[:-1]], row, [1] * length) for row in rows], left_over
    return [(row,) for row in rows], left_over


@given(
    documents=st.lists(st.lists(st.integers(2, 9), min_size=1, max_size=25), min_size=1, max_size=12),
    layout=st.sampled_from(["keras", "seqio", "huggingface"]),
    length=st.integers(2, 5),
    chunk_ids=st.integers(1, 12),
    table_cuts=st.sets(st.integers(1, 11)),
    shard_cuts=st.lists(st.integers(0, 12), max_size=3),
    unknown=st.sampled_from([END, UNKNOWN]),
)
def test_records_and_counts_do_not_depend_on_chunks_or_tables(
    documents, layout, length, chunk_ids, table_cuts, shard_cuts, unknown
):
    task = LanguageModel({"text": Bytes(b"")}, sequence_length=length, layout=layout, concatenate=True)
    task.special_ids = {"text": replace(task.special_ids["text"], unknown=unknown)}
    whole = Table({"text": Ragged.of(documents).wrap(end=END), KEY: np.arange(len(documents))})
    tables = (part for cut in pairwise([0, *sorted(table_cuts), 12]) if len(part := whole.take(slice(*cut))))
    borders = [0, *sorted(shard_cuts), 12]
    with mock.patch.object(windows, "_CHUNK_IDS", chunk_ids):
        chunks = list(task.chunks(tables, split=Split("train", 12), first_shard=0, borders=borders))

    for shard, (first, stop) in enumerate(pairwise(borders)):
        own = [chunk for chunk in chunks if chunk.position.shard == shard]
        assert [chunk.position.last for chunk in own] == [False] * (len(own) - 1) + [True]
        records, counted = [], []
        for examples in (chunk.examples for chunk in own if chunk.examples):
            features = task.lay_out(examples, seed=None)
            records += zip(*(feature.to_array().tolist() for feature in features.values()), strict=True)
            counted.append(task.count(examples, features))
        counts, texts = total(counted), documents[first:stop]
        assert (records, counts.left_over) == plain_records([n for ids in texts for n in (*ids, END)], layout, length)
        assert (counts.examples, counts.records) == (len(texts), len(records))
        assert counts.tokens.get("text", 0) == sum(map(len, texts))
        assert counts.unknown.get("text", 0) == sum(ids.count(unknown) for ids in texts)


def test_documents_run_on_through_full_records(every_command, tmp_path):
    text = write_lines(tmp_path / "text.txt", ["1 2 3 4", "5 6"])
    flags = ["--task=lm", f"--input={text}", f"--vocab={digits_vocabulary(tmp_path)}", "--sequence_length=3"]
    built, _, inspected, batch = every_command(*flags, "--concatenate", "--layout=huggingface", "--no_shuffle")
    assert batch["input_ids"].tolist() == batch["labels"].tolist() == [[5, 6, 7], [8, 3, 9]]
    assert built.records()["input_ids"].tolist() == [[5, 6, 7], [8, 3, 9]]
    assert built.counts()["left_over"] == 2 and "Left over in train: 2 tokens" in inspected
    assert open_dataset(built.folder).decode(batch["input_ids"]) == ["1 2 3", "4[END]5"]
    assert "25% of the tokens of train fill no record" in built.err


def test_shuffled_documents_stay_whole_and_the_bytes_do_not_depend_on_blocks(build, shrink, tmp_path):
    lines = [f"{number} {line}" for number, line in enumerate(lines_of(SAMPLE / "train.en") * 6)]
    flags = ["--task=lm", f"--input={write_lines(tmp_path / 'text.txt', lines)}", "--tokenizer=byte", "--concatenate"]
    flags += ["--sequence_length=16", "--num_shards=2", "--compression=gzip"]
    built = build(*flags)
    shrink()
    assert build(*flags, "--direct_num_workers=2").hashes() == built.hashes()

    counts = built.counts()
    assert counts["left_over"] < 2 * 16
    assert counts["records"] * 16 + 2 + counts["left_over"] == sum(len(line.encode()) + 1 for line in lines)
    inputs, _ = next(open_dataset(built.folder).numpy("train", counts["files"][0]["records"]))
    documents = bytes(np.where(inputs == END, 0, inputs - 3).ravel().tolist()).decode().split("\0")[:-1]
    assert len(set(documents)) == len(documents) > 800
    assert set(documents) < set(lines) and documents[:5] != lines[:5]


@pytest.mark.parametrize("size", [1 << 16, (1 << 16) + 1])
def test_the_highest_id_of_a_vocabulary_survives(size):
    tokenizer = WordPiece("\n".join([*SPECIALS, *(f"w{n}" for n in range(4, size))]).encode())
    options = {"concatenate": True, "layout": "huggingface", "sequence_length": 4}
    assert records_of("lm", tokenizer, {"text": [f"w{size - 1}", "w9"]}, **options) == {
        "input_ids": [[size - 1, 3, 9, 3]]
    }


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--pack", "--pack keeps each apart"),
        ("--overlong=drop", "--overlong=drop has no meaning"),
        ("--task=bert", "--concatenate is for --task=lm"),
        ("--sequence_length=65536", "fill no record of 65,536"),
    ],
)
def test_what_makes_no_sense_is_refused(refused, flag, message):
    assert message in refused(
        *replacing(["--task=lm", f"--input={SAMPLE}/train.en", "--tokenizer=byte", "--concatenate"], flag)
    )
