import json

import pytest

import beam_pipeline
from beam_pipeline import open_dataset
from tests.beam_pipeline.history.marked import assert_ledger_adds_up
from tests.helpers import SAMPLE, lines_of, write_lines

PAIRS = list(zip(*(lines_of(SAMPLE / f"train.{side}")[:200] for side in ("en", "cs")), strict=True))
KINDS = {
    "pairs": ["--sequence_length=256"],
    "packed": ["--sequence_length=512", "--pack"],
    "text": ["--output_format=text"],
    "chat": ["--task=chat", "--sequence_length=512", "--pack"],
    "split documents": ["--task=lm", "--sequence_length=64"],
    "running text": ["--task=lm", "--sequence_length=128", "--concatenate"],
}


def write_rows(path, pairs, kind):
    is_lm = "--task=lm" in KINDS[kind]
    rows = ({"text": f"{en} {cs} {en[::-1]}"} if is_lm else {"source": en, "target": cs} for en, cs in pairs)
    return write_lines(path, map(json.dumps, rows))


@pytest.mark.parametrize("kind", KINDS)
def test_a_test_set_that_arrives_later_takes_out_the_rows_that_a_build_would_drop(build, tmp_path, kind):
    flags = [f"--input={write_rows(tmp_path / 'train.jsonl', PAIRS[:150], kind)}", *KINDS[kind], "--num_shards=3"]
    flags += ["--tokenizer=byte"] * (kind != "text")
    folder = build(*flags).folder
    test = f"--test_input={write_rows(tmp_path / 'test.jsonl', [*PAIRS[20:150:30], *PAIRS[150:]], kind)}"
    appended, at_once = build(*flags, test, "--append", output=folder), build(*flags, test)
    assert appended.reasons() == at_once.reasons() and len(at_once.reasons()) >= 5
    assert f"Took {len(at_once.reasons())} of the earlier rows out of train" in appended.err
    assert appended.counts()["tokens"] == at_once.counts()["tokens"]
    assert_ledger_adds_up(folder)
    beam_pipeline.verify(folder)
    assert open_dataset(folder, version=1).manifest["splits"]["train"]["examples"] == 150
    assert beam_pipeline.versions(folder).versions[1].removed == {"train": len(at_once.reasons())}
    assert "Nothing to do" in build(*flags, test, "--append", output=folder).out


def test_a_test_set_that_is_most_of_train_is_refused(build, tmp_path):
    flags = [f"--input={write_rows(tmp_path / 'train.jsonl', PAIRS, 'pairs')}", "--tokenizer=byte", *KINDS["pairs"]]
    folder, test = build(*flags).folder, write_rows(tmp_path / "test.jsonl", PAIRS[10:], "pairs")
    assert (
        "An earlier run has put the text"
        in build(*flags, f"--test_input={test}", "--append", output=folder, status=2).err
    )
    assert open_dataset(folder).version == 1
