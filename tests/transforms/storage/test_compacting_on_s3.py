from tests.helpers import dataset_of, numbered_corpus, write_lines


def test_compacting_removing_and_rolling_back_on_s3_give_the_local_bytes(bucket, build, command, tmp_path):
    flags, local = ["--append", "--dedup=exact", "--valid_fraction=0.2"], tmp_path / "up/data"
    for night in range(3):
        build(*numbered_corpus(tmp_path, 200, first=150 * night, name=f"n{night}"), *flags, output=local)
    bucket.upload(tmp_path / "up")
    steps = [
        ["compact", "--num_shards=3"],
        ["rollback"],
        ["compact", "--num_shards=2"],
        ["remove", "--text=0 0 0 3 0 7"],
        ["remove", f"--rows={write_lines(tmp_path / 'rows.txt', ['n2.en:99'])}"],
        ["remove", "--file=n1.en"],
    ]
    for name, *arguments in steps:
        said = command(name, f"{bucket.url}/data", *arguments, *bucket.flags).out
        command(name, local, *arguments)
        remote = {
            path: data for path, data in bucket.tree("data").items() if not path.startswith((".replaced", "replaced"))
        }
        assert remote == dataset_of(local) and "Nothing" not in said
    assert "is whole" in command("verify", f"{bucket.url}/data", *bucket.flags).out
    assert "n0.en:5" in command("trace", f"{bucket.url}/data", "--text=0 0 0 0 0 4", *bucket.flags).out
