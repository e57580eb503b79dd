"""Whole builds with input, temporary files and output on each store."""

import json
import subprocess
import sys

from beam_pipeline import open_dataset
from beam_pipeline.publishing import lock
from tests.helpers import THOROUGH, numbered_corpus, row_numbers, thorough, tree_of, write_lines
from tests.transforms.storage.places import REMOTE_STORES, on_stores
from transforms import storage


def data_of(tree):
    """Leave out the files that name the input, whose paths differ."""
    return {path: content for path, content in tree.items() if path.startswith(("train/", "tokenizers/", "state/"))}


@on_stores("gs", "azfs", "hdfs", *(["s3"] if THOROUGH else []))  # test_s3.py has a quicker build on S3.
def test_a_build_and_an_append_give_the_local_bytes_and_verify(place, build, command, tmp_path):
    def flags(root):
        files = [f"--source={root}/*.en", f"--target={root}/*.cs", f"--vocab={root}/digits.txt"]
        return [*files, "--append", "--dedup=exact", "--num_shards=2"]

    raw, local, output = tmp_path / "raw", tmp_path / "local", f"{place.url}/out"
    for night in range(2):
        numbered_corpus(tmp_path / f"night{night}", 200, first=200 * night, name=f"night{night}")
        for name, content in tree_of(tmp_path / f"night{night}").items():
            place.put(f"raw/{name}", content)
            write_lines(raw / name, content.splitlines())
        build(*flags(raw), output=local)
        build(*flags(f"{place.url}/raw"), *place.flags, output=output)
    tree = place.tree("out")
    assert tree.keys() == tree_of(local).keys() and data_of(tree) == data_of(tree_of(local))
    assert len(json.loads(tree["manifest.json"])["runs"]) == 2
    assert "Nothing to do" in build(*flags(f"{place.url}/raw"), *place.flags, output=output).out
    assert "is whole" in command("verify", output, *place.flags).out
    batches = open_dataset(output).numpy("train", 100)
    assert sorted(n for inputs, _ in batches for n in row_numbers(inputs["encoder_inputs"])) == list(range(400))
    assert [name for name in storage.list_folders(output) if name.startswith(".")] == []

    shard = next(name for name in tree if name.startswith("train/"))
    place.put(f"out/{shard}", tree[shard][:-1] + bytes([tree[shard][-1] ^ 1]))
    assert shard in command("verify", output, *place.flags, status=2).err


@on_stores("gs", "azfs", "hdfs")
def test_a_lease_keeps_a_second_run_out_and_a_failed_run_leaves_nothing(place, build, tmp_path):
    flags, output = [*numbered_corpus(tmp_path, 2), *place.flags], f"{place.url}/out"
    with lock.locked(output):
        assert "Another run holds" in build(*flags, output=output, status=3).err
    write_lines(tmp_path / "train.cs", ["x"])
    build(*flags, output=output, status=2)
    assert place.tree("out") == {} and storage.list_folders(output) == []


@thorough
@on_stores(*REMOTE_STORES)
def test_overwriting_and_compacting_give_the_local_files(place, build, command, tmp_path):
    first, second = (numbered_corpus(tmp_path / str(n), 50, first=50 * n) for n in range(2))
    for output in (tmp_path / "local", f"{place.url}/out"):
        build(*first, *place.flags, output=output)
        build(*first, *place.flags, "--overwrite", "--seed=1", output=output)
        build(*second, *place.flags, "--append", "--seed=1", output=output)
        command("compact", output, *place.flags)
        assert "is whole" in command("verify", output, *place.flags).out
    tree, local = place.tree("out"), tree_of(tmp_path / "local")
    assert tree.keys() == local.keys() and data_of(tree) == data_of(local)


@thorough
@on_stores(*REMOTE_STORES)
def test_the_command_builds_in_a_process_of_its_own(place, build, tmp_path):
    flags = [*numbered_corpus(tmp_path, 100), "--no_serving_graph"]
    folders = [f"--output={place.url}/out", f"--temp_location={place.url}/temp"]
    program = [sys.executable, "-m", "beam_pipeline.main"]
    subprocess.run([*program, *flags, *place.flags, *folders], check=True)
    assert data_of(place.tree("out")) == data_of(tree_of(build(*flags).folder)) and not place.tree("temp")
