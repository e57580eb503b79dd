import json
import shutil

import pytest

import beam_pipeline
from beam_pipeline import InputError, open_dataset
from tests.beam_pipeline.publishing.test_replaced import wait  # noqa: F401
from tests.helpers import SPECIALS, dataset_of, numbered_corpus, replacing, row_numbers, write_lines


def rows_of(batches):
    return [row for inputs, _ in batches for row in row_numbers(inputs["encoder_inputs"])]


def statuses(folder):
    return [each.status for each in beam_pipeline.versions(folder).versions]


@pytest.fixture
def nights(build, flags, tmp_path):
    """Append one more night of 30 rows, and give the folder."""
    flags, count = [*flags, "--append", "--dedup=exact", "--valid_fraction=0.1"], [1]
    folder = build(*flags).folder

    def night():
        count[0] += 1
        numbered_corpus(tmp_path / "in", 30, first=100 * count[0], name=f"night{count[0]}")
        return build(*flags, output=folder).folder

    night.flags = flags
    return night


def test_a_pinned_run_reads_the_same_batches_whatever_happens_meanwhile(build, command, nights, tmp_path, wait):  # noqa: F811
    folder, options = nights(), {"batch_size": 4, "shuffle": True, "repeat": 3}
    data = open_dataset(folder, version=open_dataset(folder).version)
    expected, batches = rows_of(data.numpy("train", **options)), data.numpy("train", **options)
    read = rows_of(next(batches) for _ in range(5))
    state, text, origins = json.loads(json.dumps(batches.state())), data.text("valid"), data.origins("train", 50)

    nights()
    wait(10 * 86_400)  # Appends alone never end a version.
    nights()
    command("compact", folder)
    assert read + rows_of(open_dataset(folder).numpy("train", **options, state=state)) == expected
    other = write_lines(tmp_path / "other", [*SPECIALS, *"x9876543210"])
    build(
        *replacing([each for each in nights.flags if each != "--append"], f"--vocab={other}"),
        "--overwrite",
        output=folder,
    )
    again = open_dataset(folder, version=2)
    assert read + rows_of(batches) == read + rows_of(again.numpy("train", **options, state=state)) == expected
    assert (again.version, again.text("valid"), again.vocabulary()[4]) == (2, text, "0")
    assert again.origins("train", 50) == origins
    assert beam_pipeline.trace(folder, version=2, file=origins[0][0], line=origins[0][1]).rows[0].records == [50]
    for unfit in (open_dataset(folder), open_dataset(folder, version=3)):
        with pytest.raises(ValueError, match=r"version=2\)"):
            unfit.numpy("train", **options, state=state)
    assert statuses(folder) == ["kept"] * 5 + ["current"]

    wait(86_401)
    command("compact", folder)
    assert statuses(folder) == ["gone"] * 5 + ["current"] and not list(folder.glob(".*"))
    with pytest.raises(InputError, match=r"Version 2 of .* is gone"):
        open_dataset(folder, version=2)
    assert "is gone" in command("rollback", folder, status=2).err


def test_a_rollback_restores_every_file_and_the_next_append_takes_the_undone_ones_again(
    build, command, nights, tmp_path
):
    folder = nights()
    second = dataset_of(folder)
    nights()
    everything, running = sorted(rows_of(open_dataset(folder).numpy())), open_dataset(folder)
    command("compact", folder)
    assert "from version 4 to 3" in command("rollback", folder).out
    assert "night3.en" in command("rollback", folder).out
    now = dataset_of(folder)
    assert json.loads(now.pop("manifest.json")) == json.loads(second.pop("manifest.json")) | {"last_undone": 4}
    assert now == second and open_dataset(folder).version == 2
    assert "Nothing to do" in command("rollback", folder, "--to=2").out

    appended = build(*nights.flags, output=folder)
    assert sorted(rows_of(open_dataset(folder).numpy())) == everything and not appended.counts()["dropped"]
    assert sorted(rows_of(running.numpy())) == everything  # No name of an undone shard was given again.
    listed = json.loads(command("versions", folder, "--json").out)["versions"]
    assert [(each["command"], each["is_undone"]) for each in listed] == [
        ("build", False),
        ("append", False),
        ("append", True),
        ("compact", True),
        ("append", False),
    ]
    assert listed[4]["inputs"] == [f"{tmp_path}/in/night3.en"] and sum(listed[4]["added"].values()) == 30
    assert beam_pipeline.rollback(folder, to=4).examples == {
        name: split["examples"] for name, split in appended.manifest["splits"].items()
    }
    beam_pipeline.verify(folder)


def test_a_rollback_undoes_an_overwrite_with_its_vocabulary_and_its_serving_graph(build, flags, tmp_path):
    folder = build(*flags, serving=True).folder
    first = dataset_of(folder)
    other = write_lines(tmp_path / "other", [*SPECIALS, *"x9876543210"])
    build(*replacing(flags, f"--vocab={other}"), "--overwrite", output=folder, serving=True)
    second = dataset_of(folder)
    for to, expected in ((None, first), (2, second), (1, first)):
        beam_pipeline.rollback(folder, to=to)
        now = dataset_of(folder)
        assert all(now[path] == content for path, content in expected.items() if path != "manifest.json")
        beam_pipeline.verify(folder)
    assert open_dataset(folder, version=2).vocabulary()[4] == "x"
    with pytest.raises(InputError, match="first version"):
        beam_pipeline.rollback(folder)


def test_a_new_dataset_does_not_inherit_the_hidden_versions_of_a_deleted_one(build, nights):
    folder = nights()
    for path in folder.glob("[!.]*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    build(*nights.flags, output=folder)
    assert statuses(folder) == ["current"] and not list(folder.glob(".*"))
