"""`--layout=seqio` against seqio's own feature converters, and against the cases in their documentation."""

import itertools

import numpy as np
import pytest

from tests.helpers import write_lines
from tests.parity.environments import SEQIO


@pytest.fixture
def convert(build, tmp_path):
    """A word is its id, the padding is 0 and the end token 1, as in those cases."""

    def run(*flags):
        vocabulary = write_lines(tmp_path / "v", ["[PAD]", "[END]", *map(str, range(2, 11)), "[UNK]"])
        source, target = write_lines(tmp_path / "s", ["7 8 5", "8 4 9 3"]), write_lines(tmp_path / "t", ["3 9", "4"])
        given = [
            f"--source={source}",
            f"--target={target}",
            f"--vocab={vocabulary}",
            "--no_shuffle",
            "--sequence_length=10",
        ]
        return {
            name: ids.tolist()
            for name, ids in build(*given, "--layout=seqio", "--end_source", *flags).records().items()
        }

    return run


def test_packed(convert):
    assert convert("--pack", "--start_token=[PAD]") == {
        "encoder_input_tokens": [[7, 8, 5, 1, 8, 4, 9, 3, 1, 0]],
        "encoder_segment_ids": [[1, 1, 1, 1, 2, 2, 2, 2, 2, 0]],
        "encoder_positions": [[0, 1, 2, 3, 0, 1, 2, 3, 4, 0]],
        "decoder_target_tokens": [[3, 9, 1, 4, 1, 0, 0, 0, 0, 0]],
        "decoder_input_tokens": [[0, 3, 9, 0, 4, 0, 0, 0, 0, 0]],
        "decoder_loss_weights": [[1, 1, 1, 1, 1, 0, 0, 0, 0, 0]],
        "decoder_segment_ids": [[1, 1, 1, 2, 2, 0, 0, 0, 0, 0]],
        "decoder_positions": [[0, 1, 2, 0, 1, 0, 0, 0, 0, 0]],
    }


def test_packed_with_a_start_id(convert):
    assert convert("--pack", "--start_token=10")["decoder_input_tokens"] == [[10, 3, 9, 10, 4, 10, 0, 0, 0, 0]]


def test_unpacked(convert):
    assert {name: [row[:6] for row in rows] for name, rows in convert("--start_token=10").items()} == {
        "encoder_input_tokens": [[7, 8, 5, 1, 0, 0], [8, 4, 9, 3, 1, 0]],
        "decoder_target_tokens": [[3, 9, 1, 0, 0, 0], [4, 1, 0, 0, 0, 0]],
        "decoder_input_tokens": [[10, 3, 9, 1, 0, 0], [10, 4, 1, 0, 0, 0]],
        "decoder_loss_weights": [[1, 1, 1, 0, 0, 0], [1, 1, 0, 0, 0, 0]],
    }


def test_seqios_converters_give_the_same_features(build, tmp_path):
    SEQIO.python()
    random, length = np.random.default_rng(0), 10
    sizes = [(9, 9), (1, 9), (9, 1), (4, 4), (4, 4), *random.integers(1, 5, (9, 2))]
    # Each row starts with its own number, by which it is found again in a packed record.
    rows = [[[20 + row, *random.integers(2, 10, size - 1).tolist()] for size in pair] for row, pair in enumerate(sizes)]
    vocabulary = write_lines(tmp_path / "v", ["[PAD]", "[END]", *map(str, range(2, 40)), "[UNK]"])
    source, target = (write_lines(tmp_path / str(n), [" ".join(map(str, row[n])) for row in rows]) for n in (0, 1))
    converters = {
        "EncDecFeatureConverter": [f"--source={source}", f"--target={target}", "--end_source"],
        "LMFeatureConverter": ["--task=lm", f"--source={target}"],
    }
    ours, cases = [], []
    for (converter, flags), pack, bos_id in itertools.product(converters.items(), (False, True), (0, 10)):
        more = [f"--start_token={bos_id or '[PAD]'}", f"--sequence_length={length}", *(["--pack"] if pack else [])]
        records = build(*flags, *more, f"--vocab={vocabulary}", "--layout=seqio", "--no_shuffle").records()
        ours.append({name: values.tolist() for name, values in records.items()})
        examples = [{"inputs": [*inputs, 1], "targets": [*targets, 1]} for inputs, targets in rows]
        if converter == "LMFeatureConverter":
            examples = [{"targets": example["targets"]} for example in examples]
        groups = [[examples[n - 20] for n in ids if n >= 20] for ids in ours[-1]["decoder_target_tokens"]]
        assert sum(map(len, groups)) == len(rows) and (len(groups) < len(rows)) == pack
        case = {"converter": converter, "pack": pack, "bos_id": bos_id, "length": length}
        cases.append(case | {"groups": groups if pack else [examples]})
    assert ours == SEQIO.run("seqio_converters.py", cases)
