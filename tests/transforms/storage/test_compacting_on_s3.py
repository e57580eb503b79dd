from tests.helpers import numbered_corpus, thorough, tree_of


@thorough
def test_a_compaction_on_s3_gives_the_local_bytes(bucket, build, command, tmp_path):
    flags = ["--append", "--dedup=exact", "--valid_fraction=0.2"]
    for night in range(3):
        build(*numbered_corpus(tmp_path, 200, first=150 * night, name=f"n{night}"), *flags, output=tmp_path / "up/data")
    bucket.upload(tmp_path / "up")
    command("compact", f"{bucket.url}/data", "--num_shards=3", *bucket.flags)
    command("compact", tmp_path / "up/data", "--num_shards=3")
    assert bucket.tree("data") == tree_of(tmp_path / "up/data")

    command("compact", f"{bucket.url}/data", "--num_shards=1", "--keep_replaced=1000", *bucket.flags)
    assert sum(path.startswith("train/") for path in bucket.tree("data")) == 4
    assert "Replaced shards stay" in command("verify", f"{bucket.url}/data", *bucket.flags).err
