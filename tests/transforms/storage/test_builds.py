"""Whole builds with input, temporary files and output on each store."""

import json

from beam_pipeline import open_dataset
from tests.helpers import numbered_corpus, row_numbers, tree_of, write_lines
from tests.transforms.storage.places import REMOTE_STORES, on_stores
from transforms import storage


def data_of(tree):
    """Leave out the files that name the input, whose paths differ."""
    return {path: content for path, content in tree.items() if path.startswith(("train/", "tokenizers/", "state/"))}


@on_stores(*REMOTE_STORES)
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
