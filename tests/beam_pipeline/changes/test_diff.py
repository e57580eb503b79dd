"""A file is known by its content as well as by its path, so no row is taken twice or lost unnoticed."""

import gzip
import json
import os
import random
import shutil

import pytest

from beam_pipeline.changes.diff import Changed, Grown, Held, New, diff
from beam_pipeline.inputs.files import Input
from beam_pipeline.publishing.manifest import require_manifest
from tests.beam_pipeline.inputs.nights import Nights, table
from tests.helpers import numbered_corpus, row_numbers, tree_of, write_lines
from transforms import storage


def pointing_at(flags, folder):
    return [flag.replace("/in/", f"/{folder}/") for flag in flags]


def rows_of(built):
    return sorted(row_numbers(built.records()["encoder_inputs"]))


@pytest.mark.parametrize("how", [shutil.move, shutil.copytree, os.symlink])
def test_files_under_another_name_are_not_taken_again(build, flags, tmp_path, how):
    built = build(*flags)
    before = tree_of(built.folder)
    how(tmp_path / "in", tmp_path / "elsewhere")
    for file in tmp_path.glob("elsewhere/*"):
        os.utime(file, (1, 1))
    flags = pointing_at(flags, "elsewhere")
    for more in ([], ["--append"], ["--overwrite"]):
        again = build(*flags, *more, output=built.folder)
        assert (
            "Nothing to do" in again.out and f"elsewhere/night1.en was taken in as {tmp_path}/in/night1.en" in again.err
        )
    assert tree_of(built.folder) == before

    numbered_corpus(tmp_path / "elsewhere", 50, first=50, name="night2")
    assert rows_of(build(*flags, "--append", output=built.folder)) == list(range(100))
    assert [entry["files"]["source"]["path"] for entry in built.manifest["inputs"]] == [
        f"{tmp_path}/elsewhere/night{night}.en" for night in (1, 2)
    ]
    assert "other names" not in build(*flags, "--append", output=built.folder).err


def test_a_file_that_is_delivered_twice_is_taken_once_and_plan_agrees(build, command, flags, tmp_path):
    built = build(*flags)
    for language in ("en", "cs"):
        shutil.copy(tmp_path / f"in/night1.{language}", tmp_path / f"in/night2.{language}")
    assert "Nothing to do" in command("plan", *flags, "--append", f"--output={built.folder}").out
    assert "night2.en was taken in as" in build(*flags, "--append", output=built.folder).err
    assert rows_of(built) == list(range(50))
    assert "Nothing to do" in build(*flags, "--overwrite", output=built.folder).out


def test_a_file_of_the_same_size_with_other_text_is_new(build, flags, tmp_path):
    built = build(*flags)
    for language in ("en", "cs"):
        text = (tmp_path / f"in/night1.{language}").read_text()
        (tmp_path / f"in/night2.{language}").write_text(text.replace("0 0 0 0 ", "0 0 0 1 ", 1))
    assert build(*flags, "--append", output=built.folder).counts()["examples"] == 100


def test_an_old_source_with_a_new_target_gets_a_warning(build, flags, tmp_path):
    built = build(*flags)
    shutil.move(tmp_path / "in", tmp_path / "moved")
    write_lines(tmp_path / "moved/night1.cs", ["x"] * 50)
    appended = build(*pointing_at(flags, "moved"), "--append", output=built.folder)
    assert f"moved/night1.en has the same bytes as {tmp_path}/in/night1.en of run 1" in appended.err


@pytest.mark.parametrize("recorded_rows", [True, False])
def test_overwrite_counts_the_rows_of_archived_files(build, flags, tmp_path, recorded_rows):
    numbered_corpus(tmp_path / "in", 7, first=50, name="night2")
    built = build(*flags)
    numbered_corpus(tmp_path / "in", 30, first=57, name="night3")
    build(*flags, "--append", output=built.folder)
    if not recorded_rows:  # as in a manifest of the first release
        manifest = built.manifest
        manifest["inputs"] = [
            {key: value for key, value in each.items() if key != "rows"} for each in manifest["inputs"]
        ]
        (built.folder / "manifest.json").write_text(json.dumps(manifest))
    for language in ("en", "cs"):
        (tmp_path / f"in/night1.{language}").unlink()
        (tmp_path / f"in/night2.{language}").rename(tmp_path / f"in/renamed.{language}")
    error = build(*flags, "--overwrite", output=built.folder, status=2).err
    assert f"--overwrite would destroy {'50 ' * recorded_rows}rows" in error
    assert "night1.en and " in error and "night2" not in error and "night3" not in error


def test_each_input_gets_the_verdict_of_what_was_done_to_it_in_any_order(tmp_path):
    nights = Nights(tmp_path)
    nights.read_tables()
    texts = {f"{n}.tsv": table("tsv", range(100 * n, 100 * n + (3, 90)[n % 2])) for n in range(6)}
    for name, text in texts.items():
        nights.add(name, text)
    nights.run()
    manifest, before = require_manifest(str(nights.output)), tree_of(nights.output)
    for seed in range(100):
        draw, expected, absent = random.Random(seed), {}, set()
        shutil.rmtree(nights.input)
        nights.input.mkdir()
        for number, (name, text) in enumerate(texts.items()):
            more = text + table("tsv", [1000 + number], header=False)
            other = table("tsv", range(2000 + 10 * number, 2005 + 10 * number))
            files = draw.choice(
                [
                    {},
                    {name: (text, Held)},
                    {name: (more, Grown)},
                    {name: (other, Changed)},
                    {f"{name}.gz": (gzip.compress(text), Held)},
                    {f"moved-{name}": (more, Grown)},
                    {name: (text, Held), f"copy-{name}": (text, Held), f"new-{name}": (other, New)},
                    {name: (more, Grown), f"snapshot-{name}": (more, Held)},
                    {name: (other, New), f"{name}.1": (more, Grown)},
                ]
            )
            expected |= {str(nights.add(each, data)): kind for each, (data, kind) in files.items()}
            absent |= set() if files else {str(nights.input / name)}
        listing = [Input("train", {"input": storage.info(path)}) for path in draw.sample([*expected], len(expected))]
        found = diff(listing, manifest, can_grow=lambda item: True)
        assert [(each.item, type(each)) for each in found.verdicts] == [(i, expected[i.paths[0]]) for i in listing]
        assert {entry.paths[0] for entry in found.absent} == absent
        assert len({entry.key for entry in found.entries}) == len(texts)
        assert [entry.first_file.text() for entry in found.entries] == [e.first_file.text() for e in manifest.inputs]
    assert manifest == require_manifest(str(nights.output)) and tree_of(nights.output) == before
