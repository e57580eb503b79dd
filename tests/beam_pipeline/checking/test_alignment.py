"""Files whose sides do not belong together are refused, and other pairs are not."""

import itertools
import json
import random

import numpy as np
import pytest

from tests.helpers import DATA, NTREX, SAMPLE, lines_of, needs_data, tree_of, write_lines
from transforms.core.block import Block
from transforms.core.ragged import Ragged
from transforms.diagnostics.misalignment import AlignmentCheck
from transforms.diagnostics.pair_profile import PairProfile, profile_counts

ENGLISH, CZECH = lines_of(SAMPLE / "train.en"), lines_of(SAMPLE / "train.cs")
UNRELATED = random.Random(0).sample(CZECH[200:], 100)
DELIVERIES = {"unrelated": (ENGLISH[200:], UNRELATED), "swapped": (CZECH[200:], ENGLISH[200:])}


@pytest.fixture
def deliver(tmp_path):
    def write(name, sources, targets):
        write_lines(tmp_path / f"in/{name}.en", sources)
        write_lines(tmp_path / f"in/{name}.cs", targets)
        return [f"--source={tmp_path}/in/*.en", f"--target={tmp_path}/in/*.cs", "--output_format=text", "--append"]

    return write


@pytest.mark.parametrize("as_table", [False, True])
def test_a_shift_is_refused_unless_it_is_allowed(build, command, refused, deliver, tmp_path, as_table):
    shifted = [*CZECH[:100], *CZECH[101:200], "Navíc.", *CZECH[200:]]
    flags = deliver("1", ENGLISH, shifted)[:3]
    if as_table:
        flags[:2] = [
            f"--input={write_lines(tmp_path / 'rows.tsv', map(chr(9).join, zip(ENGLISH, shifted, strict=True)))}"
        ]
    assert "look shifted" in (message := refused(*flags)) and "--allow=misaligned" in message
    assert json.loads(command("plan", *flags, "--json", status=2).out)["findings"][0]["code"] == "misaligned"
    assert build(*flags, "--allow=misaligned").counts()["examples"] == 300


@pytest.mark.parametrize("fault", DELIVERIES)
def test_a_delivery_unlike_the_earlier_rows_is_refused_or_postponed(build, command, deliver, fault):
    flags = deliver("1", ENGLISH[:150], CZECH[:150])
    folder = build(*flags).folder
    before = tree_of(folder)
    deliver("2", *DELIVERIES[fault])
    deliver("3", ENGLISH[150:200], CZECH[150:200])
    message = build(*flags, output=folder, status=2).err
    assert "2.cs: in lines 1 to 100" in message and ("Swap them" in message) == (fault == "swapped")
    assert (
        tree_of(folder) == before and "would be refused" in command("plan", *flags, f"--output={folder}", status=2).out
    )

    postponed = build(*flags, "--skip_bad_files", output=folder)
    assert postponed.counts()["examples"] == 200 and [each["reason"] for each in postponed.manifest["skipped"]] == [
        "bad"
    ]
    deliver("2", ENGLISH[200:], CZECH[200:])
    assert build(*flags, "--skip_bad_files", output=folder).counts()["examples"] == 300


def test_a_dataset_without_statistics_is_known_by_its_input(build, deliver):
    flags = deliver("1", ENGLISH[:150], CZECH[:150])
    folder = build(*flags).folder
    (folder / "statistics.json").unlink()
    deliver("2", *DELIVERIES["swapped"])
    assert "Swap them" in build(*flags, output=folder, status=2).err


def test_answers_and_turns_of_a_talk_are_no_translations(build, deliver):
    answers = random.Random(1).sample(ENGLISH, 300)
    flags = deliver("1", ENGLISH[:150], answers[:150])
    folder = build(*flags).folder
    deliver("2", ENGLISH[150:], answers[150:])
    deliver("3", answers[:-1], answers[1:])
    assert build(*flags, output=folder).counts()["examples"] == 599


def findings_on(sources, targets, earlier=None):
    profiles = {0: PairProfile.of(profile_counts(*map(Ragged.of_text, earlier)))} if earlier else {}
    return [
        each for each in AlignmentCheck(profiles)(Block.of(source=sources, target=targets)) if each.level == "error"
    ]


@needs_data
@pytest.mark.parametrize("language", [name for name in NTREX if name != "eng"])
def test_real_deliveries_are_told_apart(language):
    english, other = (lines_of(DATA / f"ntrex/{name}.txt") for name in ("eng", language))
    earlier = english[:500], other[:500]
    for first in range(500, 1900, 100):
        sources, targets = english[first : first + 100], other[first : first + 100]
        assert not findings_on(sources, targets, earlier) and not findings_on(sources[:12], targets[:12], earlier)
        assert findings_on(targets, sources, earlier)
        assert findings_on(sources, random.Random(first).sample(targets, 100), earlier)
    by_length = sorted(zip(english, other, strict=True), key=lambda pair: len(pair[0]))
    assert not findings_on(*zip(*by_length[900:1100], strict=True), earlier)


@needs_data
def test_a_new_language_pair_is_not_taken_for_a_fault():
    text = {name: lines_of(DATA / f"ntrex/{name}.txt") for name in ("eng", "ces", "deu", "fra", "tur", "ukr")}
    for new in itertools.permutations(text, 2):
        if new != ("ces", "eng"):
            assert not findings_on(*(text[name][500:900] for name in new), (text["eng"][:500], text["ces"][:500])), new


@pytest.mark.parametrize("noise", [0.1, 0.4, 3])
def test_chance_alone_shows_no_shift(noise):
    draws = np.random.default_rng(0)
    source = draws.normal(4, 0.5, 200_000)
    sides = [
        ["x" * int(length) for length in np.exp(each).clip(1, 300)] for each in (source, draws.normal(source, noise))
    ]
    assert not findings_on(*sides)


@pytest.mark.parametrize("shift", [4, -10, 60])
def test_a_far_shift_is_refused_in_a_first_build(refused, deliver, shift):
    assert "look shifted" in refused(*deliver("1", ENGLISH, np.roll(CZECH, shift).tolist()))


def test_a_copy_of_the_source_is_no_translation(build, deliver):
    folder = build(*(flags := deliver("1", ENGLISH[:150], CZECH[:150]))).folder
    deliver("2", ENGLISH[200:], ENGLISH[200:])
    assert "the target is a copy of the source" in build(*flags, output=folder, status=2).err


def test_an_overwrite_takes_no_delivery_that_an_append_would_refuse(build, deliver, tmp_path):
    folder = build(*(flags := deliver("1", ENGLISH[:150], CZECH[:150]))).folder
    deliver("2", *DELIVERIES["swapped"])
    assert "Swap them" in build(*flags[:3], "--overwrite", output=folder, status=2).err
    rebuilt = build(*flags[:3], "--overwrite", "--skip_bad_files", "--seed=1", output=folder)
    assert (rebuilt.counts()["read"], len(rebuilt.manifest["skipped"])) == (150, 1)
    reverse = [f"--source={tmp_path}/in/1.cs", f"--target={tmp_path}/in/1.en", flags[2]]
    assert build(*reverse, "--overwrite", output=folder).counts()["read"] == 150


def test_a_swapped_test_set_is_refused_and_both_directions_in_train_are_not(build, refused, deliver, tmp_path):
    flags = deliver("1", ENGLISH, CZECH)[:3]
    assert "Swap them" in refused(*flags, f"--test_source={SAMPLE}/test.cs", f"--test_target={SAMPLE}/test.en")
    deliver("2", CZECH, ENGLISH)
    assert build(*flags, f"--test_source={SAMPLE}/test.cs", f"--test_target={SAMPLE}/test.en").counts()["read"] == 600


def test_a_corrected_copy_of_a_delivery_is_refused(build, deliver):
    folder = build(*(flags := deliver("1", ENGLISH, CZECH))).folder
    deliver("2", ENGLISH, [*CZECH[:250], f"{CZECH[250]} Opraveno.", *CZECH[251:]])
    assert "most rows would be taken twice" in build(*flags, output=folder, status=2).err
