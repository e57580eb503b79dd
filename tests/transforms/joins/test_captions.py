"""Embeddings without ids join the same captions in an append as in one build."""

import json

import numpy as np
import pytest

from tests.helpers import assert_same_records, write_lines


def write_night(folder, night):
    write_lines(folder / f"captions{night}.jsonl", (json.dumps({"text": f"Night {night}, row {n}."}) for n in range(4)))
    np.save(folder / f"vectors{night}.npy", np.full((4, 2), night, np.float32))


def flags_for(folder):
    inputs = [f"--input={folder}/captions*.jsonl", f"--embeddings={folder}/vectors*.npy"]
    return ["--task=distill", *inputs, "--tokenizer=byte", "--no_shuffle"]


@pytest.mark.parametrize("archived", [[], ["vectors1.npy"], ["vectors1.npy", "captions1.jsonl"]])
def test_an_append_joins_as_one_build_does(build, tmp_path, archived):
    write_night(tmp_path, 1)
    built = build(*flags_for(tmp_path))
    write_night(tmp_path, 2)
    at_once = build(*flags_for(tmp_path))
    for name in archived:
        (tmp_path / name).unlink()
    assert_same_records(build(*flags_for(tmp_path), "--append", output=built.folder).records(), at_once.records())


def test_captions_that_would_shift_the_numbers_are_refused(build, tmp_path):
    write_night(tmp_path, 1)
    built = build(*flags_for(tmp_path))
    write_night(tmp_path, 0)
    assert "would now shift" in build(*flags_for(tmp_path), "--append", output=built.folder, status=2).err
