"""The rules of --clean: what they catch, what they spare, and that a row's verdict is its own."""

import json
import random
import re
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import DATA, NTREX, lines_of, needs_data, write_lines
from tests.transforms.cleaning.corruptions import BY_RULE
from transforms.cleaning.noise.mojibake import has_mojibake
from transforms.cleaning.noise.numbers import numbers_disagree
from transforms.cleaning.noise.patterns import has_markup, has_url
from transforms.cleaning.noise.words import has_long_word, has_no_letters, has_repeats
from transforms.core.ragged import Ragged

CHECKS = {
    "markup": has_markup,
    "mojibake": has_mojibake,
    "url": has_url,
    "repeats": has_repeats,
    "long_word": has_long_word,
    "no_letters": has_no_letters,
}
WITHOUT_SPACES = ("jpn", "khm", "tha", "zho-CN")


@cache
def pairs_of(corpus):
    if corpus in NTREX:
        files = [DATA / "ntrex" / f"{language}.txt" for language in ("eng", corpus)]
    else:
        files = [DATA / "multi30k" / f"val.{language}.gz" for language in ("en", corpus)]
    return list(zip(*map(lines_of, files), strict=True))


def verdicts(rule, pairs):
    sources, targets = (Ragged.of_text(side) for side in zip(*pairs, strict=True))
    return numbers_disagree(sources, targets) if rule == "numbers" else CHECKS[rule](sources) | CHECKS[rule](targets)


def numbers_in(text):
    return sorted(map(int, re.findall(r"\d+", text)))


def pairs_to_damage(rule):
    corpora = [name for name in (*NTREX, "cs", "de") if rule != "long_word" or name not in WITHOUT_SPACES]
    if rule != "numbers":
        return [pair for name in corpora for pair in pairs_of(name)[::20]]
    # No rule can tell that a number was changed if the other side spells it out.
    with_numbers = [pair for name in corpora for pair in pairs_of(name) if re.search(r"\d", pair[0])]
    return [(source, target) for source, target in with_numbers if numbers_in(source) == numbers_in(target)]


@needs_data
@pytest.mark.parametrize("rule", BY_RULE)
def test_each_rule_catches_95_percent_of_its_kind(rule):
    noise, pairs, recalls = random.Random(0), pairs_to_damage(rule), {}
    for corrupt in BY_RULE[rule]:
        damaged = [(source, changed) for source, target in pairs if (changed := corrupt(target, noise)) != target]
        assert len(damaged) > 150
        recalls[corrupt.__name__] = verdicts(rule, damaged).mean()
    assert np.mean(list(recalls.values())) >= 0.95 and min(recalls.values()) >= 0.9, recalls


@needs_data
@pytest.mark.parametrize("corpus", [*NTREX, "cs", "de"])
def test_all_rules_together_drop_at_most_2_percent_of_clean_text(corpus):
    """Arabic comes closest, because 28 of its lines really have lost their spaces."""
    dropped = np.any([verdicts(rule, pairs_of(corpus)) for rule in BY_RULE], axis=0)
    assert dropped.mean() <= 0.02


@pytest.mark.parametrize(
    "text",
    [
        "If a < b and b > c, then R&D wins; I <3 you [sic].",
        "Obzvlášť těžší úkol. MUŽŮ je víc. Він і Дід. AMANHÃ É SÁBADO. „Größe“ – «Été» þýðir",
        "Amazon.com fell 2.5%, e.g. in the U.S. and/or the U.K.",
        "It was very, very cold. Bye bye, New York, New York. 1000000000000 ..........",
        "Die Donaudampfschifffahrt und McDonald's iPhone, a state-of-the-art-and-then-some-more-besides thing",
        "திருவனந்தபுரத்திலிருந்து வந்திருக்கிறார்கள்",
    ],
)
def test_text_that_only_resembles_noise_stays(text):
    assert [name for name, check in CHECKS.items() if check(Ragged.of_text([text]))[0]] == []


@pytest.mark.parametrize(
    ("source", "target", "disagree"),
    [
        ("1,234.5 on 03/04", "4. 3.: 1 234,5", False),
        ("in 2018", "ในปี ๒๐๑๘", False),
        ("in 2018", "در ۲۰۱۷", True),
        ("85 miles at 3 p.m.", "137 km v 15:00", False),
        ("85 miles", "95 mil", True),
        ("5 and 5", "5 a 7", True),
        ("won 1-0", "vyhráli 1:2", True),
        ("the 1980s", "osmdesátá léta", False),
        ("9" * 5000, "9" * 4999 + "8", True),
        ("1 " * 5000, "2 " * 5000, False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_numbers(source, target, disagree):
    assert verdicts("numbers", [(source, target)])[0] == verdicts("numbers", [(target, source)])[0] == disagree


PIECES = [
    "dog ",
    "runs on ",
    "a",
    " ",
    ".",
    "com",
    "<",
    "b>",
    "Ã",
    "©",
    "犬が",
    "😀",
    "1",
    "٣",
    ",000",
    "Ab",
    "x" * 14,
    "\0",
]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=24).map("".join), min_size=1, max_size=6))
def test_a_verdict_does_not_depend_on_the_rows_around(rows):
    pairs = list(zip(rows, rows[::-1], strict=True))
    for rule in BY_RULE:
        assert verdicts(rule, pairs).tolist() == [verdicts(rule, [pair])[0] for pair in pairs], rule


def test_only_the_named_rules_run_and_only_on_train(build, tmp_path):
    source = write_lines(tmp_path / "en", ["a <b>dog</b>", "see www.dog.cz", "3 dogs", "a dog"])
    target = write_lines(tmp_path / "cs", ["pes", "viz", "4 psi", "???"])
    flags = [f"--source={source}", f"--target={target}", "--tokenizer=byte"]
    flags += [f"--valid_source={source}", f"--valid_target={target}", "--allow=overlap"]
    built = build(*flags, "--clean=no_letters,markup")
    assert [(each["file"], each["reason"]) for each in built.rejects()] == [
        ("en", "markup"),
        ("cs", "no_letters"),
    ]
    assert built.counts("valid")["examples"] == 4
    assert "Nothing to do" in build(*flags, "--clean=markup,no_letters", output=built.folder).out


def test_numbers_are_compared_only_between_translations(build, refused, tmp_path):
    one = write_lines(tmp_path / "one", ["3 dogs", "<p>"])
    other = write_lines(tmp_path / "other", ["4 cats", "none"])
    text = ["--task=lm", f"--input={one}"]
    assert build(*text, "--clean=all").reasons() == [(2, "markup")]
    assert build("--task=bert", f"--source={one}", f"--target={other}", "--clean=all").reasons() == [(2, "markup")]
    assert "this input has one" in refused(*text, "--clean=numbers")
    assert "'html' is not one of markup" in refused(*text, "--clean=html")


def test_plan_shows_what_each_rule_would_drop(command, tmp_path):
    text = write_lines(tmp_path / "text", ["fine", "<p>one", "", "www.a.cz", *["<p>more"] * 4])
    flags = ["plan", "--task=lm", f"--input={text}", "--clean=markup"]
    printed = command(*flags).out
    assert "  62.50% as markup\n    text, line 2: <p>one\n    text, line 5: <p>more\n" in printed
    assert "--clean=url would also drop:\n  12.50% as url\n    text, line 4: www.a.cz\n" in printed
    planned = json.loads(command(*flags, "--json").out)
    assert [example["line"] for example in planned["drop_examples"]["markup"]] == [2, 5, 6]
    example = {"file": str(text), "line": 4, "text": {"text": "www.a.cz"}, "scores": {}}
    assert planned["further_drops"] == {"url": {"share": 0.125, "examples": [example]}}
