"""--decontaminate_words, against a plain comparison of tuples of words."""

import json
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import SAMPLE, lines_of, write_lines
from transforms.cleaning import word_runs
from transforms.cleaning.word_runs import KnownRuns, WordRuns, shared_text_pattern
from transforms.core.block import Block, Origin, Split
from transforms.core.messages import Messages
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.kernels import unicode
from transforms.kernels.word_runs import hash_runs

QUESTION = "Natalia sold clips to 48 of her friends in April, and then she sold half as many clips in May."
ACCENTED = "Příliš žluťoučký kůň úpěl ďábelské ódy, když měsíc svítil"
FILLER = lines_of(SAMPLE / "train.en")[:20]


def block_of(texts):
    rows = np.arange(len(texts))
    origins = (Origin(0, {"text": "file"}),)
    return Block(Split("train", len(texts)), 0, origins, rows, rows + 1, Table({"text": Ragged.of_text(texts)}))


def kept(runs, train, held_out):
    known = KnownRuns(np.sort(runs.hashes(block_of(held_out))[0]))
    return runs.drop_matching(block_of(train), known).text["text"].strings()


def plain_runs(text, length):
    spaced = unicodedata.normalize("NFC", text).lower().replace("中", " 中 ")
    words = ["".join(c for c in word if unicodedata.category(c)[0] in "LM" or c.isdigit()) for word in spaced.split()]
    words = [word for word in words if word]
    return {tuple(words[at : at + length]) for at in range(max(len(words) - length + 1, 1))} - {()}


TEXTS = st.lists(
    st.lists(st.sampled_from([*"aAzžŽ\u030c1中,-", " ", " ", "\n", "\xa0"]), max_size=14).map("".join), max_size=8
)


@given(TEXTS, TEXTS, st.integers(2, 4))
def test_a_row_goes_just_if_it_shares_a_run(train, held_out, length):
    known = set().union(*(plain_runs(text, length) for text in held_out))
    expected = [text for text in train if not plain_runs(text, length) & known]
    assert kept(WordRuns(("text",), length), train, held_out) == expected


def test_batches_do_not_change_the_result(monkeypatch):
    monkeypatch.setattr(word_runs, "_BATCH_BYTES", 100)
    assert kept(WordRuns(("text",), 5), [*FILLER, QUESTION, *FILLER], [QUESTION[8:]]) == FILLER * 2


def test_the_stored_runs_of_text_that_was_not_composed_still_match():
    apart = unicodedata.normalize("NFD", ACCENTED)
    runs = WordRuns(("text",), 4, earlier_state="held-out-runs.bin")
    text = Ragged.of_text([apart])
    stored = hash_runs(text.values, text.starts, text.stops, unicode.properties(), 4)[0]
    left = runs.drop_matching(block_of([apart, QUESTION]), KnownRuns(np.sort(stored)))
    assert left.text["text"].strings() == [QUESTION]


@pytest.mark.parametrize("forms", [("NFC", "NFD"), ("NFD", "NFC")])
@pytest.mark.parametrize(
    ("flags", "around"),
    [
        (["--test_input={}"], "{}"),
        (["--test_input={}", "--decontaminate_words=6"], "A {} b"),
        (["--benchmark={}"], "A {} b"),
    ],
)
def test_held_out_text_is_found_however_its_accents_are_encoded(build, tmp_path, flags, around, forms):
    in_train, in_test = (unicodedata.normalize(form, ACCENTED) for form in forms)
    train = write_lines(tmp_path / "train.txt", [*FILLER, around.format(in_train)])
    test = write_lines(tmp_path / "test.txt", [in_test])
    built = build("--task=lm", "--tokenizer=byte", f"--input={train}", *(flag.format(test) for flag in flags))
    assert built.reasons() == [(21, "contaminated")]


@pytest.mark.parametrize("packing", [[], ["--concatenate", "--sequence_length=64"]])
def test_a_late_test_set_is_found_however_its_accents_are_encoded(build, tmp_path, packing):
    document = f"{ACCENTED} {ACCENTED[::-1]}"
    train = write_lines(tmp_path / "train.txt", [*FILLER, document])
    test = write_lines(tmp_path / "test.txt", [unicodedata.normalize("NFD", document)])
    flags = ["--task=lm", "--tokenizer=byte", f"--input={train}", "--append", *packing]
    built = build(*flags)
    assert build(*flags, f"--test_input={test}", output=built.folder).reasons() == [(len(FILLER) + 1, "contaminated")]


def test_what_all_rows_share_does_not_count():
    def asked(question):
        return Messages.of(
            [[{"role": "system", "content": QUESTION}, {"role": "user", "content": question}]], "user"
        ).text.strings()[0]

    runs = WordRuns(("text",), 4, shared_text_pattern([], has_transcripts=True))
    assert kept(runs, [asked("One two"), asked("So: a b c d?")], [asked("a b c d e")]) == [asked("One two")]
    runs = WordRuns(("text",), 4, shared_text_pattern(["Put this (in Czech): {text}"], has_transcripts=False))
    assert kept(runs, ["Put this (in Czech): A cat"], ["Put this (in Czech): A dog"]) == ["Put this (in Czech): A cat"]


def test_a_build_and_its_appends_drop_documents_that_quote_the_test_set(build, tmp_path):
    thirteen = "NATALIA sold clips to 48 of her friends in April and then she"
    write_lines(tmp_path / "train1.txt", [*FILLER, f"We read: “{thirteen}…”", thirteen[8:] + " left", "why", "So why?"])
    test = write_lines(tmp_path / "test.txt", [QUESTION, "Why?"])
    flags = ["--task=lm", "--tokenizer=byte", f"--input={tmp_path}/train*.txt", f"--test_input={test}", "--append"]
    assert build(*flags, "--decontaminate").reasons() == [(23, "contaminated")]

    built = build(*flags, "--decontaminate_words=13")
    assert [(each["line"], each.get("shared_words")) for each in built.rejects()] == [(21, thirteen + "…”"), (23, None)]
    assert "In 1 row of valid and test, a side has fewer than 13 words" in built.err
    write_lines(tmp_path / "train2.txt", ["Something new", f"Again, {QUESTION}"])
    build(*flags, "--decontaminate_words=13", output=built.folder)
    assert built.counts()["dropped"] == {"contaminated": 3} and built.counts()["examples"] == 23


def test_carved_splits_are_compared_too_and_too_much_of_them_is_refused(build, tmp_path, monkeypatch):
    rows = [json.dumps({"text": f"{number} {QUESTION}"}) for number in range(20)]
    flags = ["--task=lm", "--tokenizer=byte", f"--input={tmp_path}/a.jsonl"]
    flags += ["--valid_fraction=0.3", "--decontaminate_words=13"]
    write_lines(tmp_path / "a.jsonl", [*rows, *(json.dumps({"text": line}) for line in FILLER)])
    built = build(*flags)
    assert 5 < built.counts()["dropped"]["contaminated"] < 20 and max(line for line, _ in built.reasons()) <= 20
    assert built.counts()["examples"] + built.counts("valid")["examples"] == 40 - len(built.reasons())
    monkeypatch.setattr(word_runs, "MAX_HELD_OUT_RUNS", 10)
    assert "takes at most 10. Hold out less text" in build(*flags, status=2).err
