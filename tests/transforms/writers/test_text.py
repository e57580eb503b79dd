"""`--output_format=text`."""

import codecs
import gzip
import json
import sys

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from beam_pipeline import open_dataset
from tests.helpers import SAMPLE, lines_of, numbered_corpus, row_numbers, thorough, tree_of, write_lines
from tests.transforms.writers.shards import written
from transforms.core.features import Feature, Unpadded
from transforms.core.line_breaks import on_one_line
from transforms.core.ragged import Ragged
from transforms.writers.base import DamagedShardError
from transforms.writers.text import Text

TEXT = "--output_format=text"
BREAKS = "\n\v\f\r\x1c\x1d\x1e\x85\u2028\u2029"


def pairs_of(built, split="train"):
    """Read each shard's two files as Python's strictest reader does."""
    pairs = []
    for shard in built.counts(split)["files"]:
        sides = []
        for file in (shard, *shard["companions"]):
            data = (built.folder / file["path"]).read_bytes()
            sides.append((gzip.decompress(data) if file["path"].endswith(".gz") else data).decode().splitlines())
        pairs += zip(*sides, strict=True)
    return pairs


def rows_file(path, pairs):
    return write_lines(path, [json.dumps({"source": source, "target": target}) for source, target in pairs])


def test_no_character_but_the_line_breaks_is_changed():
    characters = [chr(n) for n in range(sys.maxunicode + 1) if not 0xD800 <= n < 0xE000]
    text = "x".join(characters)
    assert len(text.splitlines()) == len(BREAKS) + 1
    assert on_one_line(Ragged.of_text([text])).strings() == [" ".join(text.splitlines())]


@given(st.lists(st.text(BREAKS + "a \t\0Å…\u2027\u202a\u1028", max_size=4), max_size=3))
def test_a_row_stays_one_line(rows):
    expected = [" ".join(f"{row}|".splitlines())[:-1] for row in rows]
    assert on_one_line(Ragged.of_text(rows)).strings() == expected


def test_text_runs_through_every_command_without_a_vocabulary(build, command, tmp_path):
    broken = [(f"Left{each}right {n}", f"Vlevo {n}") for n, each in enumerate([*BREAKS, "\r\n"])]
    pairs = [*broken, ("Left right 0", "Vlevo\n0"), ("\u2028", "Nic"), ("a b c d e", "f")]
    rules = ["--dedup=exact", "--max_length_ratio=3", "--length_unit=word", "--no_shuffle", "--num_shards=2"]
    flags = [f"--input={rows_file(tmp_path / 'a.jsonl', pairs)}", TEXT, *rules]
    built = build(*flags, serving=True)
    assert pairs_of(built) == [(f"Left right {n}", f"Vlevo {n}") for n in range(11)]
    assert built.reasons() == [(12, "duplicate"), (13, "empty"), (14, "length_ratio")]
    assert sorted(path.name for path in built.folder.iterdir()) == [
        *("manifest.json", "origins", "rejects", "report.html", "state", "statistics.json", "train")
    ]
    assert built.manifest["tokenizers"] == {} and "token" not in built.out + built.err
    report = (built.folder / "report.html").read_text()
    assert "3 words: 11 rows" in report and "Left right" in report and "unknown tokens" not in report
    assert "Nothing to do" in build(*flags, output=built.folder).out
    assert "is whole" in command("verify", built.folder).out
    assert "record 1:\n  source  Left right 0\n  target  Vlevo 0" in command("inspect", built.folder).out
    assert "Words in 14 rows" in command("plan", *flags).out
    with pytest.raises(ValueError, match="holds text and no ids"):
        open_dataset(built.folder).numpy("train")

    later = rows_file(tmp_path / "b.jsonl", [("Left right 1", "Vlevo 1"), ("New", "Nový"), ("Last", "Poslední")])
    build(f"--input={later}", *flags[1:], "--append", output=built.folder)
    assert pairs_of(built)[11:] == [("New", "Nový"), ("Last", "Poslední")]
    assert list(tree_of(built.folder / "train")) == [
        f"part-0000{n}.{s}" for n in range(4) for s in ("source", "target")
    ]


def test_the_rows_and_their_order_are_those_of_the_records(build, tmp_path):
    flags = [*numbered_corpus(tmp_path, 200), "--num_shards=3", "--valid_fraction=0.1", "--max_length=14", "--seed=4"]
    text, records = build(*flags, TEXT, "--compression=gzip"), build(*flags)
    assert text.shards()[0].name == "part-00000.source.gz" and text.reasons() == records.reasons() != []
    for split in ("train", "valid"):
        numbers = [[int(line[:11].replace(" ", "")) for line in pair] for pair in pairs_of(text, split)]
        ids = next(open_dataset(records.folder).numpy(split, 200))[0]["encoder_inputs"]
        assert numbers == [[n, n] for n in row_numbers(ids)]
        assert text.counts(split)["tokens"] == records.counts(split)["tokens"]


def test_tags_stand_first_and_keep_their_case(build, tmp_path):
    corpora = [
        {"name": "cs", "input": str(rows_file(tmp_path / "cs.jsonl", [("Good day", "Dobrý den")])), "tag": ">>CES<<"},
        {"name": "de", "input": str(rows_file(tmp_path / "de.jsonl", [("Yes", "Ja")])), "weight": 2},
    ]
    (tmp_path / "config.yaml").write_text(yaml.safe_dump({"corpora": corpora}))
    built = build(f"--config={tmp_path}/config.yaml", TEXT, "--lowercase", "--target_tag=<T>", "--no_shuffle")
    assert pairs_of(built) == [(">>CES<< good day", "<T> dobrý den"), ("yes", "<T> ja"), ("yes", "<T> ja")]


def test_a_document_of_lm_becomes_one_line(build, refused, tmp_path):
    source = write_lines(tmp_path / "a.jsonl", [json.dumps({"text": text}) for text in ("One.\n\nTwo.", "Three.")])
    flags = ["--task=lm", f"--input={source}", f"--valid_input={source}", TEXT, "--no_shuffle", "--allow=overlap"]
    built = build(*flags)
    assert tree_of(built.folder / "train") == {"part-00000.text": b"One.  Two.\nThree.\n"}
    assert "--vocab is not used" in refused(*flags, f"--vocab={SAMPLE}/vocab.en")
    data = open_dataset(built.folder)
    assert data.text("valid") == ["One.\n\nTwo.", "Three."]
    with pytest.raises(ValueError, match="without a vocabulary"):
        data.decode([1])


@thorough
def test_a_vocabulary_is_learned_for_a_rule_that_counts_tokens(build, command, shrink, tmp_path):
    flags = [f"--source={SAMPLE}/train.en", f"--target={SAMPLE}/train.cs", "--max_length=20", "--vocab_size=500"]
    flags += [TEXT, "--compression=gzip", "--num_shards=2"]
    built = build(*flags)
    assert built.reasons() == build(*flags[:4]).reasons() != [] and len(
        lines_of(built.folder / "tokenizers/source.txt")
    )
    assert "is whole" in command("verify", built.folder).out and "Tokens in" in command("plan", *flags).out
    assert "  source  " in command("inspect", built.folder).out
    with codecs.getreader("utf-8")(gzip.open(built.shards()[0])) as lines:
        assert len(list(lines)) == built.counts()["files"][0]["records"]
    shrink()
    (built.folder / "manifest.json").write_text("{")
    before = tree_of(built.folder / "train")
    build(*flags, "--overwrite", "--direct_num_workers=3", output=built.folder)
    assert list(tree_of(built.folder / "train").values()) == list(before.values())


@pytest.mark.parametrize("content", [None, b"a\n", b"a\nb", b"a\nb\nc\n", b"a\rb\nc\n", b"a\n\xff\n"])
def test_a_side_that_has_shifted_is_damage(tmp_path, content):
    schema = dict.fromkeys(["source", "target"], Feature("string", ()))
    shard = written(Text(), schema, [dict.fromkeys(schema, Unpadded(Ragged.of_text("ab"), 1)), {}], tmp_path)
    Text().check(shard, schema)
    (tmp_path / "part.target").unlink()
    if content:
        (tmp_path / "part.target").write_bytes(content)
    with pytest.raises(DamagedShardError, match=r"part\.target is damaged"):
        Text().check(shard, schema)


@pytest.mark.parametrize(
    "flag", ["--task=bert", "--pack", "--layout=huggingface", "--sequence_length=64", "--end_source", "--end_token=x"]
)
def test_what_makes_no_sense_is_refused(refused, flag):
    assert "--output_format=text" in refused("--source=absent.en", "--target=absent.cs", TEXT, flag)
