"""Held-out text never reaches train: in one build, across nights, and in datasets of earlier releases."""

import json
import random
import shutil

import numpy as np
import pytest

from beam_pipeline import open_dataset
from tests.helpers import DATA, SAMPLE, lines_of, needs_data, write_lines

EN, CS = lines_of(SAMPLE / "train.en"), lines_of(SAMPLE / "train.cs")
PAIRS = [(en, cs) for en, cs in zip(EN, CS, strict=True) if min(len(en.split()), len(cs.split())) >= 6]
BYTES = ["--tokenizer=byte", "--sequence_length=256"]
TEXT = "--output_format=text"
SYSTEM = "You are the help desk of a small ferry company, and you answer briefly."


@pytest.fixture
def table(tmp_path):
    """Write pairs, texts or dicts as JSONL."""

    def write(name, rows):
        keys = ("source", "target")
        rows = [dict(zip(keys, row, strict=True)) if isinstance(row, tuple) else row for row in rows]
        rows = [{"text": row} if isinstance(row, str) else row for row in rows]
        return write_lines(tmp_path / f"{name}.jsonl", map(json.dumps, rows))

    return write


@pytest.fixture
def chat(tmp_path):
    template = tmp_path / "chat.jinja"
    template.write_text(
        "{% for m in messages %}[{{ m.role }}] {{ m.content }}{{ eos_token }}\n\n{% endfor %}"
        "{% if add_generation_prompt %}[assistant] {% endif %}"
    )
    return [
        "--task=chat",
        "--sequence_length=1024",
        f"--vocab={SAMPLE.parents[1]}/tests/released/model",
        f"--chat_template={template}",
    ]


def talk(*turns, system=SYSTEM):
    messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(turns)]
    return {"messages": [{"role": "system", "content": system}, *messages] if system else messages}


def noisy(text):
    return "  ".join(text.upper().rstrip(".").split()) + " !"


def contaminated(built, name=""):
    return sorted(each["line"] for each in built.rejects() if each["reason"] == "contaminated" and name in each["file"])


def overlap(built):
    return [(each["level"], each["message"]) for each in built.manifest["findings"] if each["code"] == "overlap"]


def train_pairs(built):
    sides = [
        [line for path in built.shards() for line in lines_of(path.with_suffix(end))] for end in (".source", ".target")
    ]
    return list(zip(*sides, strict=True))


def test_matching_rows_are_dropped_unless_allowed(build, table):
    (en, cs), (other_en, other_cs) = PAIRS[:2]
    train = [(en, cs), (cs, en), (noisy(en), noisy(cs)), (en, "Jiné."), ("Other.", noisy(en)), ("ano", "yes!")]
    train += [("Yes.", "Jistě."), (other_en, other_cs), (f"{en} And more.", "Jiné."), *PAIRS[2:9]]
    flags = [f"--input={table('train', train)}", f"--test_input={table('test', [(en, cs), ('Yes.', 'Ano.')])}", TEXT]
    built = build(*flags)
    assert contaminated(built) == [1, 2, 3, 4, 5, 6] and sorted(train_pairs(built)) == sorted(train[6:])
    assert [(level, "6 rows" in message) for level, message in overlap(built)] == [("warning", True)]
    assert contaminated(build(*flags, "--decontaminate")) == [1, 2, 3, 4, 5, 6, 7]
    kept = build(*flags, "--allow=overlap")
    assert sorted(train_pairs(kept)) == sorted(train) and "keeps 6 rows" in overlap(kept)[0][1]
    assert kept.manifest["state"] == built.manifest["state"] != []


def test_pairs_of_bert_may_share_a_side(build, table):
    train = [(EN[0], noisy(EN[1])), (EN[1], EN[0]), (EN[0], EN[2]), (EN[3], EN[4]), (EN[5], EN[6])]
    flags = ["--task=bert", f"--input={table('train', train)}", f"--test_input={table('t', [(EN[0], EN[1])])}", *BYTES]
    assert contaminated(build(*flags)) == [1, 2]


def test_a_short_line_of_a_document_is_no_leak(build, tmp_path):
    train = write_lines(tmp_path / "train.txt", ["Chapter one", noisy(PAIRS[0][0]), *EN[20:24], "", *EN[30:34]])
    test = write_lines(tmp_path / "test.txt", ["Chapter one", PAIRS[0][0], "", *EN[40:44]])
    assert contaminated(build("--task=bert", "--pretraining", f"--input={train}", f"--test_input={test}", *BYTES)) == [
        2
    ]


def test_a_templates_text_makes_no_side_long_and_hides_no_copy(build, table):
    def rows(*pairs):
        return [{"question": question, "answer": answer} for question, answer in pairs]

    train, test = rows(("Yes.", "Jistě."), (noisy(PAIRS[0][0]), "Jiné."), *PAIRS[1:4]), rows(("Yes.", "Ano."), PAIRS[0])
    template = "--source_template=Please translate this text into Czech: {question} Thank you very much."
    flags = [f"--input={table('train', train)}", f"--test_input={table('test', test)}", "--target_field=answer"]
    assert contaminated(build(*flags, template, TEXT)) == [2]


def test_carving_ignores_case_direction_templates_and_tags(build, table, tmp_path):
    reverse = [(noisy(cs), noisy(en)) for en, cs in PAIRS]
    corpora = [
        {"name": "there", "input": str(table("a", PAIRS)), "source_template": "to Czech: {source}", "tag": "<2cs>"},
        {"name": "back", "input": str(table("b", reverse)), "source_template": "to English: {source}", "tag": "<2en>"},
    ]
    (tmp_path / "config.json").write_text(json.dumps({"corpora": corpora}))
    built = build(f"--config={tmp_path}/config.json", "--test_fraction=0.2", TEXT)
    there, back = (
        open_dataset(built.folder).text("test", side, corpus=name)
        for side, name in (("source", "there"), ("target", "back"))
    )
    assert list(map(noisy, there)) == back and len(back) > 10 and not contaminated(built)


@needs_data
def test_no_test_target_of_two_language_pairs_is_in_train(build, table):
    en, cs, de = (lines_of(DATA / f"multi30k/val.{end}.gz") for end in ("en", "cs", "de"))
    rows = [*zip(cs, en, strict=True), *zip(de, en, strict=True)]
    built = build(f"--input={table('rows', rows)}", "--test_fraction=0.05", TEXT)
    held_out, train = set(open_dataset(built.folder).text("test")), train_pairs(built)
    assert len(held_out) > 80 and not held_out & {target for _, target in train}
    assert len(train) == sum(target not in held_out for _, target in rows)


def test_a_row_that_a_rule_drops_is_not_held_out(build, table):
    rows = [*PAIRS, *((en, "www.example.com/spam") for en, _ in PAIRS)]
    built = build(f"--input={table('rows', rows)}", "--clean=url", "--test_fraction=0.3", TEXT)
    assert built.counts()["dropped"] == {"url": len(PAIRS)}


def test_no_carved_conversation_is_the_start_of_a_training_one(build, table, chat):
    turns = [["Hi", "Hello, what can I do for you?", *PAIRS[n], *PAIRS[n + 1]] for n in range(0, 120, 2)]
    rows = [talk(*each[:stop]) for each in turns for stop in (4, 6)]
    built = build(*chat, f"--input={table('rows', rows)}", "--test_fraction=0.3")
    held_out = open_dataset(built.folder).text("test")
    assert 16 < len(held_out) < 60 and not built.rejects()
    assert all((each[3] in held_out) == (each[5] in held_out) for each in turns)


def test_conversations_match_by_their_starts(build, table, chat):
    question, answer = PAIRS[0]
    test = [talk("2 + 2?", "4"), talk("Hi", "Hello", "Is it far?", "Yes."), talk(question, answer, system=None)]
    train = [talk("2+2", "4.", "And 3?", "7"), talk("hi", "hello"), talk("2 + 2?", "4", system="Be exact.")]
    train += [talk(question, "No.", "Why?", "So."), talk("Hi", "Hello", "Is it near?", "Yes."), talk("2 - 2?", "4")]
    train += [talk("Is it far?", "No."), *(talk(*pair) for pair in PAIRS[1:4])]
    assert contaminated(build(*chat, f"--input={table('train', train)}", f"--test_input={table('t', test)}")) == [
        1,
        2,
        3,
        4,
    ]


def test_later_nights_are_compared_with_held_out_rows_also_after_compact(build, command, table):
    first = [f"--input={table('night1', PAIRS[:9])}", f"--valid_input={table('valid', PAIRS[10:12])}"]
    built = build(*first, TEXT)
    build(
        f"--test_input={table('test', PAIRS[12:14])}",
        f"--input={table('night2', PAIRS[20:24])}",
        TEXT,
        "--append",
        output=built.folder,
    )
    command("compact", built.folder)
    assert len(built.manifest["state"]) == 1
    night = [PAIRS[10][::-1], (noisy(PAIRS[13][0]), "Jiné."), *PAIRS[30:34]]
    build(f"--input={table('night3', night)}", TEXT, "--append", output=built.folder)
    assert contaminated(built) == [1, 2] and "is whole" in command("verify", built.folder).out


def test_a_night_does_not_carve_what_an_earlier_train_holds(build, table):
    flags = ["--test_fraction=0.2", TEXT, "--append"]
    built = build(f"--input={table('night1', PAIRS[:100])}", *flags)
    (built.folder.parent / "night1.jsonl").unlink()
    first_test = open_dataset(built.folder).text("test")
    night = [(en, f"Jinak: {cs}") for en, cs in PAIRS[:160]]
    build(f"--input={table('night2', night)}", *flags, output=built.folder)
    held_out = open_dataset(built.folder).text("test", "source")
    assert len(held_out) > len(first_test)
    assert sorted(en for en, _ in train_pairs(built)) == sorted(
        en for en, _ in [*PAIRS[:100], *night] if en not in held_out
    )


DOCUMENTS = [" ".join(EN[first : first + 6]) for first in range(0, 180, 6)]
LEARNED = "--vocab_size=600"
STORED_FORMS = {
    "padded": (PAIRS, [LEARNED, "--source_template=translate English to Czech: {source}", "--source_tag=<2cs>"]),
    "cut": (PAIRS, ["--tokenizer=byte", "--sequence_length=64", "--overlong=truncate", "--output_format=parquet"]),
    "packed": (PAIRS, [LEARNED, "--tokenizer=wordpiece", "--pack", "--layout=seqio", "--sequence_length=128"]),
    "unpadded": (PAIRS, [*BYTES, "--layout=huggingface"]),
    "text": (PAIRS, [TEXT, "--source_tag=<2cs>"]),
    "bert": (PAIRS, ["--task=bert", LEARNED]),
    "lm": (EN, ["--task=lm", "--pack", *BYTES]),
    "split": (DOCUMENTS, ["--task=lm", "--tokenizer=byte", "--sequence_length=128"]),
    "concatenated": (DOCUMENTS, ["--task=lm", "--concatenate", *BYTES]),
    "megatron": (DOCUMENTS, ["--task=lm", "--tokenizer=byte", "--output_format=megatron"]),
    "pretraining": (DOCUMENTS, ["--task=bert", "--pretraining", "--no_next_sentence", *BYTES]),
    "chat": (PAIRS, ["--pack"]),
}


@pytest.mark.parametrize("form", STORED_FORMS)
def test_a_late_test_set_takes_its_rows_out_of_train(build, table, chat, tmp_path, form):
    rows, flags = STORED_FORMS[form]
    copies = [rows[3], tuple(map(str.lower, rows[7])) if rows is PAIRS else rows[7].lower()]
    if form in ("packed", "bert"):  # A WordPiece vocabulary may lack the lower case of a name.
        copies[1] = tuple(side.replace(" ", "  ").rstrip(".") for side in rows[7])
    train, new = rows[:-8], rows[-8:]
    if form == "cut":  # Rows that start alike are the same once they are cut.
        new = [tuple(" ".join(side.split()[::-1]) for side in row) for row in new]
    if form == "chat":
        train, new, copies = ([talk(*pair) for pair in each] for each in (train, new, copies))
        train[3], flags = talk(*rows[3], "Why?", "So."), [*chat, *flags]
    path = table("train", train)
    built = build(f"--input={path}", *flags)
    path.unlink()
    late = [*flags, "--append", f"--test_input={table('late', [*new[:4], *copies])}"]
    if form == "text":
        allowed = build(*late, "--allow=overlap", output=shutil.copytree(built.folder, tmp_path / "allowed"))
        assert overlap(allowed)[0][0] == "warning" and not contaminated(allowed)
    assert "of the earlier rows out of train" in build(*late, output=built.folder).err
    assert built.counts("test")["examples"] == 6
    if form == "pretraining":  # A record does not show which of its lines matches.
        assert {4, 8} <= {*contaminated(built)} <= {3, 4, 5, 7, 8, 9}
    else:
        assert contaminated(built) == [4, 8]


def test_a_late_test_set_matches_by_the_same_rule(build, table):
    built = build(f"--input={table('train', [*PAIRS[:9], ('Yes.', 'Ano.')])}", *BYTES)
    harmless = [("Yes.", "Jistě."), (PAIRS[0][0][:-6], PAIRS[0][1][:-6])]
    late = table("late", [*harmless, ("ANO", "yes"), ("Jiné.", noisy(PAIRS[1][0])), PAIRS[2][::-1]])
    build(f"--test_input={late}", *BYTES, "--append", output=built.folder)
    assert contaminated(built) == [2, 3, 10] and built.counts("test")["examples"] == 5


def test_a_row_of_distill_is_its_embedding(build, table):
    vectors = np.random.default_rng(0).random((12, 4), np.float32).tolist()

    def embeddings(name, numbers):
        return table(name, [{"id": n, "embedding": vectors[n]} for n in numbers])

    captions = table("captions", [{"id": n, "text": "A dog runs over the green grass."} for n in range(12)])
    flags = ["--task=distill", f"--input={captions}", *BYTES, f"--embeddings={embeddings('train', range(8))}"]
    built = build(*flags, f"--valid_embeddings={embeddings('valid', [2, 9])}")
    assert contaminated(built) == [3]
    late = f"--test_embeddings={embeddings('test', [10, 5])}"
    assert contaminated(build(*flags, late, "--append", output=built.folder)) == [3, 6]


@pytest.mark.parametrize("seed", range(2))
def test_train_is_exactly_the_rows_that_match_no_held_out_one(build, table, shrink, seed):
    draws = random.Random(seed)
    texts = [" ".join(draws.choices("abcdefg", k=draws.choice([2, 4, 5, 6]))) for _ in range(400)]
    rows = [tuple(draws.sample(texts, 2)) for _ in range(2000)]
    written = [tuple(draws.choice([side, noisy(side)]) for side in row) for row in rows]
    shrink()
    built = build(f"--input={table('rows', written)}", "--valid_fraction=0.02", TEXT, "--direct_num_workers=2")
    held_out = set(zip(*(open_dataset(built.folder).text("valid", side) for side in ("source", "target")), strict=True))
    held = [set(row) for row, text in zip(rows, written, strict=True) if text in held_out]
    long_sides = {side for row in held for side in row if len(side.split()) >= 5}
    expected = [
        text for row, text in zip(rows, written, strict=True) if set(row) not in held and not long_sides & set(row)
    ]
    assert sorted(train_pairs(built)) == sorted(expected) and contaminated(built)
