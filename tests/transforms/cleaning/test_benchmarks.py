import json

import pyarrow
import pyarrow.parquet
import pytest

from tests.helpers import PROJECT, write_lines

LONG = "A farmer has twelve cows and sells five of them at the market on Monday, so how many cows are left?"
MIDDLE, SHORT = "Which river flows through both Vienna and Budapest?", "Name the largest moon of Saturn."
SYSTEM = "You are a careful assistant who answers every question in one short and plain sentence."
QUESTIONS = [
    {"id": 1, "question": LONG, "choices": ["Yes.", "None of these"], "system": SYSTEM},
    {"id": 2, "question": MIDDLE, "choices": [], "system": SYSTEM},
    {"id": 3, "question": SHORT, "choices": [], "system": SYSTEM},
]
TEXTS = [
    "From a forum: a FARMER has twelve cows, and sells five of them at the market. Help!",  # 13 words of it
    "A farmer has twelve cows and sells five of them at the fair.",  # only 12
    f"Quiz night. {MIDDLE} Nobody knew.",
    SHORT.lower(),
    f"We had to {SHORT}",  # So few words may stand in a text by chance.
    "Yes.",
]


def benchmark(folder, ending):
    path = folder / f"quiz.{ending}"
    if ending == "parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(QUESTIONS), path)
    elif ending == "json":
        path.write_text(json.dumps({"version": 1, "data": QUESTIONS}, indent=1))
    elif ending == "csv":
        write_lines(path, [f'"{each["question"]}",A,B' for each in QUESTIONS])
    else:
        write_lines(path, [json.dumps(each) if ending == "jsonl" else each["question"] for each in QUESTIONS])
    return path


@pytest.mark.parametrize("ending", ["jsonl", "json", "csv", "txt", "parquet"])
def test_questions_without_answers_stay_out_of_train_and_become_no_split(build, tmp_path, ending):
    rows = write_lines(tmp_path / "rows.txt", TEXTS)
    built = build("--task=lm", f"--input={rows}", "--tokenizer=char", f"--benchmark={benchmark(tmp_path, ending)}")
    assert built.reasons() == [(line, "contaminated") for line in (1, 3, 4)]
    assert list(built.manifest["splits"]) == ["train"]
    assert [built.rejects()[1][key] for key in ("benchmark", "shared_words")] == [f"quiz.{ending}", MIDDLE]


def test_a_conversation_matches_by_any_message_but_its_system_prompt(build, tmp_path):
    def talk(*texts):
        roles = ["system", *["user", "assistant"] * 2]
        return json.dumps(
            {"messages": [{"role": r, "content": t} for r, t in zip(roles, [SYSTEM, *texts], strict=False)]}
        )

    rows = write_lines(
        tmp_path / "rows.jsonl", [talk("Hi.", "Hello."), talk("Hi.", "Ho.", SHORT, "Titan."), talk("A", "B")]
    )
    flags = ["--task=chat", f"--input={rows}", f"--vocab={PROJECT}/tests/released/model", "--sequence_length=512"]
    assert build(*flags, f"--benchmark={benchmark(tmp_path, 'jsonl')}").reasons() == [(2, "contaminated")]


def test_an_append_needs_the_same_text_wherever_it_is_now(build, tmp_path):
    flags = ["--task=lm", f"--input={tmp_path}/rows*.txt", "--tokenizer=byte", "--append"]
    write_lines(tmp_path / "rows1.txt", TEXTS)
    quiz = benchmark(tmp_path, "txt")
    folder = build(*flags, f"--benchmark={quiz}").folder
    quiz = quiz.rename(tmp_path / "moved.txt")
    write_lines(tmp_path / "rows2.txt", ["Another night.", "And more.", LONG])
    assert build(*flags, f"--benchmark={quiz}", output=folder).counts()["dropped"] == {"contaminated": 4}
    assert build(f"--config={folder}/manifest.json").counts()["dropped"] == {"contaminated": 4}
    write_lines(quiz, [LONG, TEXTS[1]])
    assert "--benchmark was" in build(*flags, f"--benchmark={quiz}", output=folder, status=2).err


def test_a_benchmark_that_would_protect_nothing_is_refused(refused, tmp_path):
    flags = ["--task=lm", f"--input={write_lines(tmp_path / 'rows.txt', TEXTS)}", "--tokenizer=byte"]
    assert "no text of 5 words" in refused(*flags, f"--benchmark={write_lines(tmp_path / 'a.txt', ['Yes.', 'No.'])}")
    assert "b.txt, line 2" in refused(
        *flags, f"--benchmark={write_lines(tmp_path / 'b.txt', [LONG, bytes([200, 65])])}"
    )
    assert "--benchmark" in refused(*flags, f"--benchmark={tmp_path}/missing.txt")
