"""Each output format on a real S3 server. Some of their libraries can open only local files."""

import pytest

from beam_pipeline import open_dataset
from tests.helpers import SAMPLE, thorough, tree_of
from tests.released.cases import digest_of

pytestmark = [pytest.mark.xdist_group("s3"), thorough]


@pytest.mark.parametrize("name", ["parquet", "array_record", "megatron", "text"])
def test_a_store_gets_the_local_bytes_and_gives_them_back(build, command, bucket, name):
    flags = ["--task=lm", f"--input={SAMPLE}/train.en", "--tokenizer=byte", f"--output_format={name}", "--num_shards=2"]
    local, output = build(*flags).folder, f"{bucket.url}/out"
    build(*flags, *bucket.flags, output=output)
    assert bucket.tree("out/train") == tree_of(local / "train")
    assert "is whole" in command("verify", output, *bucket.flags).out
    if name != "text":
        here, there = open_dataset(local), open_dataset(output)
        assert digest_of(there.numpy("train", 64)) == digest_of(here.numpy("train", 64))
        assert digest_of([there.records()[200]]) == digest_of([here.records()[200]])
