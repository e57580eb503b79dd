"""Making and editing blocks in a user's own pipeline."""

import json

import apache_beam as beam
import pytest
from apache_beam.typehints import TypeCheckError

from tests.helpers import SAMPLE, lines_of, tree_of
from transforms import (
    Block,
    Filter,
    Normalize,
    Pack,
    ReadParallelText,
    ToBlocks,
    Tokenize,
    Translation,
    WriteShards,
    load_tokenizer,
)
from transforms.stages.tokenize import tokenize

TOKENIZERS = dict.fromkeys(("source", "target"), load_tokenizer(f"{SAMPLE}/vocab.en"))


def write(blocks, folder):
    return blocks | Tokenize(TOKENIZERS) | Pack(Translation(TOKENIZERS)) | WriteShards(str(folder))


def test_created_rows_become_blocks_that_can_be_flattened_with_those_of_a_reader(tmp_path):
    rows = [("a dog", "pes"), ("a cat", "kočka"), ("", "nic"), ("a tab", "too", "many"), (b"\xff", "bad")]
    with beam.Pipeline("FnApiRunner") as pipeline:
        made = pipeline | beam.Create(rows) | ToBlocks()
        read = pipeline | ReadParallelText(f"{SAMPLE}/test.en", f"{SAMPLE}/test.cs")
        write((read, made) | beam.Flatten(), tmp_path)
    rejects = [json.loads(line) for line in lines_of(next(tmp_path.glob("rejects/*")))]
    assert sorted(reject["reason"] for reject in rejects) == ["bad_encoding", "empty", "malformed"]
    assert all(30 <= reject["row"] < 35 for reject in rejects)
    assert "many" in next(reject["source"] for reject in rejects if reject["reason"] == "malformed")


def test_an_edited_block_gives_the_bytes_of_one_that_had_that_text(tmp_path):
    def lower(block):
        return block.with_text(source=[row.lower() for row in block.text["source"].strings()])

    with beam.Pipeline("FnApiRunner") as pipeline:
        write(
            pipeline | beam.Create([Block.of(source=["A DOG"], target=["pes"])]) | beam.Map(lower), tmp_path / "edited"
        )
    with beam.Pipeline("FnApiRunner") as pipeline:
        write(pipeline | beam.Create([Block.of(source=["a dog"], target=["pes"])]), tmp_path / "plain")
    assert tree_of(tmp_path / "edited") == tree_of(tmp_path / "plain") != {}


def test_a_row_that_an_edit_empties_is_listed():
    block = Block.of(text=["one", "two"]).with_text(text=[" ", "2"])
    assert (block.text["text"].strings(), block.lines.tolist()) == (["2"], [2])
    assert [(each.reason, each.rows.tolist()) for each in block.rejects] == [("empty", [0])]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda block: block.with_text(source=["a"]), "1 strings for the source, but the block has 2 rows"),
        (lambda block: block.with_text(src=["a", "b"]), "Name one of source, target"),
        (lambda block: block.with_text(source="ab"), "a single string"),
        (lambda block: block.with_text(source=["a", None]), "holds None"),
        (lambda block: tokenize(block, TOKENIZERS).with_text(source=["a", "b"]), "before Tokenize"),
        (lambda block: Block.of(source=["a"], target=[]), "equally many"),
    ],
)
def test_a_wrong_edit_says_what_to_do(edit, message):
    with pytest.raises((TypeError, ValueError), match=message):
        edit(Block.of(source=["a", "b"], target=["c", "d"]))


@pytest.mark.parametrize("stage", [Tokenize(TOKENIZERS), Filter([]), Normalize(None), Pack(Translation(TOKENIZERS))])
@pytest.mark.parametrize("hide_type", [False, True])
def test_rows_in_place_of_blocks_are_an_error_when_the_graph_is_built(stage, hide_type):
    rows = beam.Pipeline("FnApiRunner") | beam.Create(['["a", "b"]'])
    with pytest.raises(TypeCheckError, match=r"takes Blocks, but .* Put ToBlocks\(\) before it"):
        _ = (rows | beam.Map(lambda line: json.loads(line)) if hide_type else rows) | stage


def test_write_shards_says_that_it_needs_pack(tmp_path):
    with pytest.raises(TypeCheckError, match="takes what Pack gives"):
        _ = beam.Pipeline("FnApiRunner") | beam.Create([Block.of(text=["a"])]) | WriteShards(str(tmp_path))
