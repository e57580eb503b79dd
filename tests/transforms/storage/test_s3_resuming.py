"""A run that is killed while it writes to an object store is resumed there."""

import pytest

from tests.helpers import numbered_corpus, thorough, tree_of
from tests.interrupting import counted_work, killed_while_writing

pytestmark = pytest.mark.xdist_group("s3")


def flip_a_bit(bucket, name, content):
    bucket.client.put_object(
        Bucket="data", Key=f"{bucket.prefix}/out/{name}", Body=bytes([content[0] ^ 1]) + content[1:]
    )


@thorough
@pytest.mark.parametrize("damage", ["shard", *(pytest.param(each, marks=thorough) for each in ("spill", "lost spill"))])
def test_the_rerun_checks_what_it_takes_over(bucket, build, tmp_path, damage):
    flags = [*numbered_corpus(tmp_path, 200)[:2], "--vocab_size=30", "--num_shards=4", "--direct_num_workers=1"]
    with killed_while_writing(after_shards=2):
        build(*flags, *bucket.flags, output=f"{bucket.url}/out", status=1)
    kept = bucket.tree("out")
    shard = next(name.removesuffix(".receipt") for name in kept if name.endswith(".receipt"))
    spill = max((name for name in kept if name.startswith(".work/spill/")), key=lambda name: len(kept[name]))
    if damage == "shard":
        flip_a_bit(bucket, shard, kept[shard])
    elif damage == "spill":
        key = f"{bucket.prefix}/out/{spill}"
        bucket.client.put_object(Bucket="data", Key=key, Body=kept[spill][:-99] + b"\xff" * 99)
    else:
        bucket.client.delete_object(Bucket="data", Key=f"{bucket.prefix}/out/{spill}")

    with counted_work() as work:
        build(*flags, *bucket.flags, output=f"{bucket.url}/out")
    assert bucket.tree("out") == tree_of(build(*flags).folder)
    # A store's spill stays until the end, so even a damaged shard is written again from it.
    assert work == {"shards": 3} if damage == "shard" else (work["rows"], work["learned"]) == (200, 0)
