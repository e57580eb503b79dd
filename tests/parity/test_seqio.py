"""`--layout=seqio` against the cases in the documentation of seqio's EncDecFeatureConverter."""

import pytest

from tests.helpers import write_lines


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
