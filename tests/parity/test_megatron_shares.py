"""Megatron Core draws the corpora's shares from the weights of `blend`."""

import numpy as np
import pytest

from tests.helpers import hub_file, write_lines
from tests.mixing import config
from tests.parity.environments import MEGATRON

GPT2 = "openai-community/gpt2"
WORDS = {"a": (257, 3, 60), "b": (275, 200, 20), "c": (269, 30, 20)}  # the id, the words in a row, and the share


def test_megatron_draws_the_shares_of_tokens(build, command, tmp_path):
    MEGATRON.python()
    hub_file(GPT2)
    corpora = [
        {"name": word, "input": str(write_lines(tmp_path / word, [f" {word}" * size] * 300)), "share": share}
        for word, (_, size, share) in WORDS.items()
    ]
    settings = {"task": "lm", "vocab": f"hf:{GPT2}", "output_format": "megatron", "mix_on_read": True, "num_shards": 6}
    blend = write_lines(
        tmp_path / "blend.json", [command("blend", build(config(tmp_path, corpora, **settings)).folder).out]
    )
    request = {"ours": [], "documents": [], "folder": tmp_path / "theirs", "blend": blend, "samples": 2000}
    samples = np.array(MEGATRON.run("megatron_core.py", {GPT2: request})[GPT2]["samples"])
    drawn = [(samples == word_id).any(axis=1).mean() for word_id, _, _ in WORDS.values()]
    assert drawn == pytest.approx([0.6, 0.2, 0.2], rel=0.01)
