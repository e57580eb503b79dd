"""Each output format on each store. Some of their libraries can open only local files."""

import pytest

from beam_pipeline import open_dataset
from tests.helpers import SAMPLE, thorough, tree_of
from tests.released.cases import digest_of
from tests.transforms.storage.places import REMOTE_STORES, on_stores

pytestmark = [on_stores(*REMOTE_STORES), thorough]


@pytest.mark.parametrize("name", ["parquet", "array_record", "megatron", "text"])
def test_a_store_gets_the_local_bytes_and_gives_them_back(build, command, place, name):
    flags = ["--task=lm", f"--input={SAMPLE}/train.en", "--tokenizer=byte", f"--output_format={name}", "--num_shards=2"]
    local, output = build(*flags).folder, f"{place.url}/out"
    build(*flags, *place.flags, output=output)
    assert place.tree("out/train") == tree_of(local / "train")
    assert "is whole" in command("verify", output, *place.flags).out
    if name != "text":
        here, there = open_dataset(local), open_dataset(output)
        assert digest_of(there.numpy("train", 64)) == digest_of(here.numpy("train", 64))
        assert digest_of([there.records()[200]]) == digest_of([here.records()[200]])
