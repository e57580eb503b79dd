"""Rules see a row's own text, and come before dedup and the vocabulary. What a function removes is stored nowhere."""

import json
import random
from collections import Counter

import pytest

import beam_pipeline
from beam_pipeline import open_dataset
from tests.helpers import SAMPLE, Built, lines_of, tree_of, write_lines

PAIRS = list(zip(lines_of(SAMPLE / "train.en"), lines_of(SAMPLE / "train.cs"), strict=True))
PREFIX = "--source_template=translate English to Czech: {source}"
SECRET = "zqxhunterzqx"


@pytest.fixture
def table(tmp_path):
    def write(name, rows):
        return write_lines(tmp_path / f"{name}.jsonl", [json.dumps({"source": en, "target": cs}) for en, cs in rows])

    return write


@pytest.mark.parametrize("unit", ["token", "word", "char"])
def test_a_template_changes_no_rules_verdict(build, table, unit):
    draws = random.Random(0)
    rows = [tuple(" ".join(side.split()[: draws.randint(1, 9)]) for side in pair) for pair in PAIRS]
    rows += [("Same old text", "Same old text"), ("12:30", "půl jedné")]
    flags = [f"--input={table('rows', rows)}", f"--vocab={SAMPLE}/vocab.en", "--lowercase", "--allow=lost_text"]
    flags += [
        "--drop_untranslated",
        "--clean=no_letters",
        "--max_length_ratio=2.5",
        "--min_length=3",
        f"--length_unit={unit}",
    ]
    plain = build(*flags).reasons()
    assert {"untranslated", "no_letters", "length_ratio", "too_short"} == {reason for _, reason in plain}
    assert build(*flags, PREFIX, "--target_template={target}\xa0(ﬁn)", "--normalize=nfkc").reasons() == plain


def test_a_bad_copy_does_not_take_the_good_one_with_it(build, table):
    rows = [("It costs 45 euros.", "Stojí to 60 eur."), *[("It costs 45 euros.", "Stojí to 45 eur.")] * 2, PAIRS[0]]
    built = build(f"--input={table('rows', rows)}", "--dedup=near", "--clean=numbers", "--output_format=text")
    assert built.reasons() == [(1, "numbers"), (3, "duplicate")] and built.rejects()[1]["kept_line"] == 2


@pytest.mark.parametrize("tokenizer", [None, "wordpiece", "char"])
def test_the_vocabulary_is_that_of_the_rows_that_stay_in_train(table, tmp_path, tokenizer):
    def build(name, **keywords):
        keywords |= {"tokenizer": tokenizer, "vocab_size": 600, "sequence_length": 200, "no_serving_graph": True}
        return beam_pipeline.build(output=tmp_path / name, **keywords)

    valid = [("Ωμέγα is the last of all letters.", "Ωμέγα je poslední ze všech písmen.")]
    rows = [*PAIRS, *[(f"My password is {SECRET}.", "Heslo")] * 40, *[PAIRS[0]] * 99, (valid[0][0], "Jinak.")]
    cleaning = {"filter": {"secret": lambda source: SECRET not in source}, "dedup": "exact", "test_fraction": 0.3}
    result = build("cleaned", input=table("rows", rows), valid_input=table("valid", valid), **cleaning)
    held_out = result.dataset.text("test", "source")
    build("plain", input=table("kept", [pair for pair in PAIRS if pair[0] not in held_out]))
    assert tree_of(tmp_path / "cleaned/tokenizers") == tree_of(tmp_path / "plain/tokenizers")
    assert not [path for path, content in tree_of(tmp_path / "cleaned").items() if SECRET.encode() in content]
    assert Counter(reason for _, reason in Built(tmp_path / "cleaned").reasons())["secret"] == 40


def test_a_filter_sees_each_row_once_in_all_passes(build, table, tmp_path, shrink):
    code = ["def keep(source):", f"    with open({str(tmp_path / 'seen')!r}, 'a') as file:"]
    write_lines(tmp_path / "rules.py", [*code, "        print(source, file=file)", "    return source[-1] != '7'"])
    rows = [(f"{en} {n}", cs) for n in range(10) for en, cs in PAIRS]
    shrink()
    flags = [f"--filter={tmp_path}/rules.py:keep", "--dedup=exact", "--valid_fraction=0.01", "--clean=url"]
    built = build(f"--input={table('rows', rows)}", *flags, "--vocab_size=600")
    assert sorted(lines_of(tmp_path / "seen")) == sorted(en for en, _ in rows)
    assert built.counts()["dropped"]["keep"] == 300 and not list(built.folder.glob(".*"))


def redact(source, target):
    return {"source": source.replace(SECRET, "NAME"), "target": target.replace(SECRET, "NAME")}


def test_text_that_a_rewrite_redacted_is_stored_nowhere(table, tmp_path):
    rows = [(f"{SECRET}: {en}", f"{SECRET}: {cs}") for en, cs in PAIRS[:60]]
    faults = [(SECRET, ""), (rows[0][0].upper().replace(SECRET.upper(), SECRET), rows[0][1]), (SECRET, "dlouhé " * 99)]
    files = {"input": table("rows", rows[:50] + faults), "test_input": table("test", [*rows[50:], (SECRET, "")])}
    keywords = {"dedup": "near", "valid_fraction": 0.2, "source_template": "to Czech: {source}", "rewrite": redact}
    beam_pipeline.build(**files, **keywords, output=tmp_path / "out")
    assert not [path for path, content in tree_of(tmp_path / "out").items() if SECRET.encode() in content]
    assert open_dataset(tmp_path / "out").text("test", "source") == [*(f"NAME: {en}" for en, _ in PAIRS[50:60]), ""]
    assert {"empty", "near_duplicate"} <= {reason for _, reason in Built(tmp_path / "out").reasons()}


@pytest.mark.parametrize("keep", [lambda source: SECRET not in source, lambda source, scores: SECRET not in source])
def test_no_other_rule_quotes_a_row_that_a_filter_would_refuse(tmp_path, keep):
    rows = [{"source": en, "target": cs, "q": 0.9} for en, cs in [*PAIRS, ("<b>Bold</b> text", "Tučný text")]]
    faults = [{"target": ""}, {"target": "<b>Heslo</b>"}, {"q": 0.1}, {"q": "high"}, {}]
    rows += [{"source": f"It is {SECRET}.", "target": "Heslo je tajné.", "q": 0.9} | fault for fault in faults]
    table = write_lines(tmp_path / "rows.jsonl", map(json.dumps, rows))
    cleaning = {"filter": {"secret": keep}, "clean": "markup", "score_field": "q", "min_score": 0.5, "dedup": "exact"}
    beam_pipeline.build(input=table, **cleaning, output=tmp_path / "out", vocab_size=600, no_serving_graph=True)
    assert not [path for path, content in tree_of(tmp_path / "out").items() if SECRET.encode() in content]
    harmless, *secret = sorted(Built(tmp_path / "out").rejects(), key=lambda reject: reject["line"])
    assert len(secret) == len(faults) and harmless["reason"] == "markup"
    assert ("source" in harmless) == (keep.__code__.co_argcount == 1)


def test_a_dropped_copy_is_not_held_out(build, table):
    rows = [*PAIRS, *((en, f"Jinak: {cs}") for en, cs in PAIRS)]
    built = build(f"--input={table('rows', rows)}", "--dedup=source", "--valid_fraction=0.3", "--output_format=text")
    assert built.counts()["dropped"] == {"same_source": len(PAIRS)}


def test_a_copy_in_a_carved_corpus_does_not_take_the_first_with_it(table, tmp_path):
    corpora = [{"name": "a", "input": table("a", PAIRS)}, {"name": "b", "valid_fraction": 0.3}]
    corpora[1]["input"] = table("b", [*PAIRS, *((f"Also: {en}", f"Také: {cs}") for en, cs in PAIRS)])
    beam_pipeline.build(corpora=corpora, dedup="exact", output_format="text", output=tmp_path / "out")
    assert Built(tmp_path / "out").counts()["dropped"] == {"duplicate": len(PAIRS)}


def test_the_words_of_a_dropped_row_are_not_held_out(build, tmp_path):
    rows = [
        " ".join(f"{letter}{number}" for letter in "abcdefghij") + end for number in range(40) for end in ("", " <br>")
    ]
    flags = [f"--input={write_lines(tmp_path / 'rows.txt', rows)}", "--task=lm", "--tokenizer=byte", "--clean=markup"]
    built = build(*flags, "--valid_fraction=0.3", "--decontaminate_words=8")
    assert built.counts()["dropped"] == {"markup": 40}


def test_spaces_around_a_copy_do_not_make_it_a_translation(build, table):
    rows = [*PAIRS[:9], ("Same old text", " Same old text ")]
    built = build(f"--input={table('rows', rows)}", "--drop_untranslated", "--output_format=text")
    assert built.reasons() == [(10, "untranslated")]
