import json
from itertools import pairwise

import numpy as np
import pytest

from beam_pipeline import open_dataset
from tests.helpers import SAMPLE, lines_of, unpacked, write_lines

STOI = {"<pad>": 0, "<eos>": 1, "c": 2, "a": 3, "b": 4}


@pytest.mark.parametrize("samples", [["abc", "c"], [[3, 4, 2, 1], [2]]])
def test_json_files_keep_their_ids(torch, build, tmp_path, samples):
    for split, data in (("train", samples), ("valid", ["ab", "aXb"])):
        content = {"data": data, "stoi": STOI, "itos": {n: token for token, n in STOI.items()}, "vocab_size": 5}
        (tmp_path / f"{split}.json").write_text(json.dumps(content))
    built = build(
        "--task=lm",
        f"--input={tmp_path}/train.json",
        f"--valid_input={tmp_path}/valid.json",
        "--sequence_length=5",
        "--no_shuffle",
    )
    assert {name: ids.tolist() for name, ids in built.records().items()} == {
        "inputs": [[3, 4, 2, 1, 0], [2, 1, 0, 0, 0]],
        "targets": [[4, 2, 1, 0, 0], [1, 0, 0, 0, 0]],
    }
    assert [(r["split"], r["line"], r["reason"], r["text"]) for r in built.rejects()] == [
        ("valid", 2, "unknown_token", "aXb")
    ]
    data = open_dataset(built.folder)
    x, y = data.encode(["c", "ab"])
    assert (x.tolist(), y.tolist(), x.dtype) == ([[2, 1], [3, 4]], [[1, 0], [4, 1]], torch.int64)
    assert data.decode([3, 4, 1, 2, 2]) == "ab"
    assert [each.tolist() for each in next(data.numpy("train", 2, trim=True))] == [
        [[3, 4, 2], [2, 1, 0]],
        [[4, 2, 1], [1, 0, 0]],
    ]
    with pytest.raises(ValueError, match="'aX' has text that is not in the vocabulary"):
        data.encode(["aX"])


@pytest.mark.parametrize("flags", [[], ["--pack"], ["--no_shuffle"]])
def test_splitting_loses_and_repeats_no_target(build, shrink, flags):
    flags = [
        "--task=lm",
        f"--input={SAMPLE}/train.cs",
        "--tokenizer=byte",
        "--sequence_length=16",
        "--num_shards=3",
        *flags,
    ]
    built = build(*flags)
    records, lines = built.records(), lines_of(SAMPLE / "train.cs")
    real = records["targets"] > 0
    steps = list(zip(records["inputs"][real].tolist(), records["targets"][real].tolist(), strict=True))
    expected = [step for line in lines for step in pairwise([*(byte + 3 for byte in line.encode()), 1])]
    assert sorted(steps) == sorted(expected) and (steps == expected) == ("--no_shuffle" in flags)
    assert (built.counts()["examples"], built.counts()["tokens"]["text"]) == (300, len(expected))
    if "--pack" in flags:
        assert all(each == list(range(len(each))) for each in unpacked(records["positions"], records["segment_ids"]))
        assert real.mean() > 0.97
    shrink()
    assert build(*flags, "--direct_num_workers=3").hashes() == built.hashes()


def test_a_whole_file_is_one_document_whose_pieces_spread_over_the_shards(build):
    flags = ["--task=lm", f"--input={SAMPLE}/train.cs", "--format=document", "--sequence_length=32"]
    built, spread = build(*flags, "--no_shuffle"), build(*flags, "--num_shards=4")
    assert open_dataset(built.folder).decode(built.records()["inputs"].ravel()) == (SAMPLE / "train.cs").read_text()
    assert built.counts()["read"] == 1 and min(file["records"] for file in spread.counts()["files"]) > 90


def test_truncating_dropping_and_the_seqio_layout(build, tmp_path):
    (tmp_path / "v.json").write_text(json.dumps(STOI))
    text = write_lines(tmp_path / "t.jsonl", [json.dumps({"id": "x", "text": text}) for text in ("abcab", "ca")])
    flags = ["--task=lm", f"--input={text}", f"--vocab={tmp_path}/v.json", "--sequence_length=4", "--no_shuffle"]
    assert build(*flags, "--overlong=truncate").records()["targets"].tolist() == [[4, 2, 3, 1], [3, 1, 0, 0]]
    built = build(*flags, "--overlong=drop", "--layout=seqio")
    assert built.reasons() == [(1, "too_long")]
    assert {name: ids.tolist() for name, ids in built.records().items()} == {
        "decoder_input_tokens": [[0, 2, 3, 1]],
        "decoder_target_tokens": [[2, 3, 1, 0]],
        "decoder_loss_weights": [[1, 1, 1, 0]],
    }


def test_the_map_style_dataset_gives_any_record(torch, build):
    built = build("--task=lm", f"--source={SAMPLE}/train.cs", "--num_shards=4")
    records, stored = open_dataset(built.folder).torch_records("train"), built.records()
    assert len(records) == 300 and records[-1][1].tolist() == stored["targets"][-1].tolist()
    x, y = next(iter(torch.utils.data.DataLoader(records, 300)))
    assert np.array_equal(x, stored["inputs"]) and np.array_equal(y, stored["targets"])
    with pytest.raises(IndexError):
        records[300]


def test_a_flag_of_another_task_is_refused(refused):
    assert "--pack is for --task=translation or lm" in refused("--task=bert", f"--input={SAMPLE}/train.cs", "--pack")
