"""Row ids lead to the right rows in every task and layout. Row n spells n, so a record shows whose ids it holds."""

import json

import numpy as np
import pytest

from beam_pipeline import open_dataset
from tests.helpers import digits_vocabulary, numbered_corpus, write_lines


def spelled(text):
    return int("".join(text.split()[:6]))


@pytest.mark.parametrize("flags", [[], ["--pack"], ["--pack", "--layout=seqio"], ["--task=bert"]])
def test_each_example_has_the_id_of_its_row(build, tmp_path, shrink, flags):
    corpus = numbered_corpus(tmp_path, 1500)
    lines = (tmp_path / "train.cs").read_text().splitlines()
    write_lines(tmp_path / "train.cs", [*lines[:7], "", *lines[8:]])
    shrink()
    tokens = ["--start_token=[START]", "--end_token=[END]"]
    built = build(*corpus, *flags, *tokens, "--row_ids", "--num_shards=3")
    records, data = built.records(), open_dataset(built.folder)
    name = next(name for name in ("decoder_targets", "decoder_target_tokens", "input_ids") if name in records)
    ids = records["row_ids"][records["row_ids"] >= 0].tolist()
    assert ids == [spelled(text) for text in data.decode(records[name])]
    assert ids != sorted(ids) == [*range(7), *range(8, 1500)]
    if "--pack" in flags:
        assert (records["row_ids"] >= 0).tolist() == (
            np.arange(64) < records["decoder_segment_ids"].max(axis=1, keepdims=True)
        ).tolist()


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], [0, 0, 2, 3]),
        (["--pack"], [[0], [0, 2, 3]]),
        (["--pack", "--layout=huggingface"], [[0], [0, 3], [2]]),
        (["--concatenate"], [[0], [0, 2]]),
        (["--concatenate", "--layout=huggingface"], [[0], [0, 2]]),
    ],
)
def test_every_record_with_a_part_of_a_row_has_its_id(build, tmp_path, flags, expected):
    rows = write_lines(tmp_path / "rows.txt", ["1 1 1 1 1", "", "2 2", "3"])
    vocabulary = f"--vocab={digits_vocabulary(tmp_path)}"
    built = build(
        "--task=lm", f"--input={rows}", vocabulary, "--sequence_length=4", "--no_shuffle", "--row_ids", *flags
    )
    batch = next(open_dataset(built.folder).numpy("train", 9))
    ids = (batch if isinstance(batch, dict) else batch[0])["row_ids"]
    assert (ids.tolist() if ids.ndim == 1 else [row[row >= 0].tolist() for row in ids]) == expected


def test_an_embedding_leads_back_to_its_caption(build, tmp_path):
    captions = [{"id": "a", "text": "１ 2"}, {"id": "b", "text": "3"}]
    embeddings = [json.dumps({"id": name, "embedding": [0.5]}) for name in "bza"]
    flags = [
        f"--input={write_lines(tmp_path / 'captions.jsonl', map(json.dumps, captions))}",
        f"--embeddings={write_lines(tmp_path / 'train.jsonl', embeddings)}",
        f"--test_embeddings={write_lines(tmp_path / 'test.jsonl', [embeddings[0], '{', *embeddings[1:]])}",
    ]
    built = build("--task=distill", *flags, f"--vocab={digits_vocabulary(tmp_path)}", "--normalize=nfkc", "--row_ids")
    data = open_dataset(built.folder)
    assert data.text("test") == ["3", "", "", "１ 2"]
    inputs, _ = next(data.numpy("test"))
    assert inputs["row_ids"].tolist() == [0, 3] and data.decode(inputs["inputs"][0]) == ["3", "1 2"]
