"""What users stored with a release opens whole, and can be added to."""

import json
import shutil
from pathlib import Path

import pytest

from beam_pipeline import open_dataset
from tests.helpers import SAMPLE, Built, lines_of, tree_of, write_lines
from tests.released import cases

EARLIEST = Path(__file__).parent / "earliest"
EARLIEST_FLAGS = [
    "--lowercase",
    "--vocab_size=200",
    "--sequence_length=48",
    "--dedup=near",
    "--decontaminate",
    "--pack",
]


def as_released(batches):
    """Leave out what a packed batch has gained for FlashAttention."""
    for batch in batches:
        if isinstance(batch, dict):
            batch = {name: each for name, each in batch.items() if not name.startswith(("cu_seq_lens", "max_length"))}
        yield batch


@pytest.mark.parametrize(("release", "name"), cases.STORED)
def test_it_verifies_and_gives_the_batches_that_it_gave(release, name, unpacked, recorded, command):
    folder = unpacked(release) / name
    assert "is whole" in command("verify", folder).out
    assert "record 1" in command("inspect", folder).out
    data = open_dataset(folder)
    assert data.manifest == json.loads((folder / "manifest.json").read_text())
    for reading, options in cases.readings_for(release, name).items():
        then = recorded[release]["readings"][name][reading]
        assert cases.digest_of(as_released(data.numpy("train", **options))) == then["batches"]
        assert cases.digest_of(as_released(data.numpy("train", **options, state=then["state"]))) == then["resumed"]


@pytest.mark.parametrize(("release", "name"), cases.STORED)
def test_it_is_up_to_date_and_takes_an_append_as_the_release_would(
    release, name, stored, corpus, recorded, build, command
):
    folder, flags = stored(release, name), cases.flags_for(cases.DATASETS_OF[release][name], corpus)
    if name in cases.APPENDED_TO:
        cases.write_night(corpus, 2)
    before = tree_of(folder)
    assert "Nothing to do" in build(*flags, output=folder).out and tree_of(folder) == before
    for night in (2, 3):
        cases.write_night(corpus, night)
    appended = build(*flags, "--append", "--allow=overlap,lost_text", output=folder)  # as the releases did
    assert cases.lasting(cases.hashes_in(folder)) == cases.lasting(recorded[release]["appended"][name])
    assert appended.manifest["format_version"] == 2
    rewritten = {path for path, content in before.items() if tree_of(folder)[path] != content}
    assert rewritten <= {"manifest.json", "dataset_info.json", "report.html", "statistics.json"}
    assert "is whole" in command("verify", folder).out
    assert "Nothing to do" in build(*flags, "--append", output=folder).out


@pytest.mark.parametrize("release", cases.DATASETS_OF)
def test_an_append_keeps_the_rows_of_a_stored_valid_out_of_train(release, stored, corpus, build):
    cases.write_night(corpus, 2)
    flags = cases.flags_for(cases.DATASETS["translation"], corpus)
    appended = build(*flags[:2], *flags[4:], "--append", output=stored(release, "translation"))
    assert [each for each in appended.reasons() if each[1] != "empty"] == [(64, "contaminated")]


@pytest.mark.parametrize(
    ("release", "name"), [("0.1.0", "translation"), ("0.2.0", "translation-packed"), ("0.2.0", "lm-concatenated")]
)
def test_it_gets_versions_and_its_new_rows_get_origins(release, name, stored, corpus, build, command):
    folder, flags = stored(release, name), cases.flags_for(cases.DATASETS_OF[release][name], corpus)
    old, first = open_dataset(folder), open_dataset(folder).manifest["inputs"][0]
    path, batches = next(iter(first["files"].values()))["path"], cases.digest_of(old.numpy("train", 4))
    for arguments in (["trace", "--record=0"], ["remove", f"--file={path}"], ["remove", "--text=in the"]):
        assert "no origins" in command(arguments[0], folder, *arguments[1:], status=2).err
    for night in (2, 3):
        cases.write_night(corpus, night)
    new = build(*flags, "--append", "--allow=lost_text", output=folder).manifest["inputs"][-1]
    assert cases.digest_of(open_dataset(folder, version=old.version).numpy("train", 4)) == batches
    command("compact", folder)
    assert "Removed rows: " in command("remove", folder, f"--file={next(iter(new['files'].values()))['path']}").out
    assert Built(folder).counts()["dropped"]["removed"] == new["rows"]
    command("verify", folder)
    command("rollback", folder, f"--to={old.version}")
    assert cases.digest_of(open_dataset(folder).numpy("train", 4)) == batches
    command("verify", folder)


def test_a_stored_filter_is_known_by_its_name_until_an_append_records_its_hash(stored, corpus, build):
    folder, flags = stored("0.2.0", "filtered"), cases.flags_for(cases.DATASETS_OF["0.2.0"]["filtered"], corpus)
    functions = corpus / "functions.py"
    source = functions.read_text()
    functions.write_text(source + "other = is_short\n")
    cases.write_night(corpus, 2)
    renamed = [flag.replace("is_short", "other") for flag in flags]
    assert "--filter was ['is_short@" in build(*renamed, "--append", output=folder, status=2).err
    assert "has no hash of --filter is_short" in build(*flags, "--append", output=folder).out
    cases.write_night(corpus, 3)
    functions.write_text(source.replace("60", "600"))
    assert "--filter was ['is_short@" in build(*flags, "--append", output=folder, status=2).err
    functions.write_text(source)
    assert "has no hash" not in build(*flags, "--append", output=folder).out


@pytest.mark.parametrize("name", ["learned-wordpiece", "carved", "translation-model", "lm-concatenated", "chat-packed"])
def test_a_rebuild_from_its_manifest_gives_its_shards(name, stored, build):
    """These are the datasets whose commands now write other bytes."""
    old = Built(stored("0.2.0", name))
    assert build(f"--config={old.folder}/manifest.json", "--allow=overlap").hashes() == old.hashes()


@pytest.mark.parametrize("release", cases.DATASETS_OF)
def test_a_run_that_was_killed_while_it_published_is_finished(release, stored, corpus, build, command):
    folder, flags = stored(release, "interrupted"), cases.flags_for(cases.DATASETS["translation-packed"], corpus)
    assert (folder / ".work/journal.json").exists() and Built(folder).counts()["read"] == 64
    cases.write_night(corpus, 2)
    undisturbed = build(*flags, "--append", output=stored(release, "translation-packed"))
    assert build(*flags, "--append", output=folder).hashes() == undisturbed.hashes()
    assert "is whole" in command("verify", folder).out and [each.name for each in folder.glob(".*")] == [".replaced"]


def test_the_earliest_dataset_opens_and_takes_an_append(build, command, tmp_path):
    """It holds the sample's test split as train, and its valid split."""
    old = Built(shutil.copytree(EARLIEST, tmp_path / "old"))
    before, data = tree_of(old.folder), open_dataset(old.folder)
    decoded = data.decode(next(data.numpy("valid", 1))[1][0])
    assert decoded.replace(" ", "") == lines_of(SAMPLE / "valid.cs")[0].lower().replace(" ", "")
    flags = []
    for side, language in (("source", "en"), ("target", "cs")):
        rows = [lines_of(SAMPLE / f"{split}.{language}")[0] for split in ("train", "test", "valid")]
        flags.append(f"--{side}={write_lines(tmp_path / language, [*rows, rows[1] + '!'])}")
    build(*flags, *EARLIEST_FLAGS, "--append", output=old.folder)
    assert old.reasons() == [(2, "duplicate"), (3, "contaminated"), (4, "near_duplicate")]
    assert old.counts()["examples"] == 31
    assert {path for path, content in before.items() if tree_of(old.folder)[path] != content} == {"manifest.json"}
    command("verify", old.folder)


def test_the_same_input_still_gives_the_earliest_shards(build):
    train = [f"--source={SAMPLE}/test.en", f"--target={SAMPLE}/test.cs"]
    valid = [f"--valid_source={SAMPLE}/valid.en", f"--valid_target={SAMPLE}/valid.cs"]
    assert (
        build(*train, *valid, *EARLIEST_FLAGS, "--tokenizer=wordpiece", "--overlong=truncate").hashes()
        == Built(EARLIEST).hashes()
    )
