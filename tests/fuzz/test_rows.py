"""The parsers of conversations, scores, Python rows and added lines."""

import gzip
import json
import math
import pickle

from tests.fuzz import cases
from tests.fuzz.test_files import blocks_of, saved, small_pages  # noqa: F401
from transforms.core.errors import InputError
from transforms.core.messages import Messages, as_given, encoded, with_tools
from transforms.core.ragged import Ragged
from transforms.readers.detection import open_table
from transforms.readers.fields import Fields
from transforms.readers.formats.aligned import AlignedFiles
from transforms.readers.row_functions.new_lines import LineSpan, NewLinesSource
from transforms.readers.row_functions.scores import parse_scores
from transforms.readers.tables.conversations import ConversationShape
from transforms.readers.tables.messages import UnreadableError
from transforms.readers.tables.python_rows import RowEncoder
from transforms.readers.text import prefixes
from transforms.storage.fingerprints import RunningFingerprint

ROLES = ["user", "assistant", "system", "tool", "human", "gpt", "a\nb", ""]
KEYS = ["role", "content", "from", "value", "weight", "tools", "type", "text", "tool_calls"]
SHAPES = [("messages",) * 2, ("conversations",) * 2, ("prompt", "completion"), ("instruction", "output")]


def text(noise):
    return cases.text(noise, 'ab ž\n\n"\\{\ufdd0😀')


def any_json(noise, depth=2):
    if not depth or noise.random() < 0.4:
        return noise.choice([None, True, 0, -1.5, noise.choice(ROLES), text(noise)])
    values = [any_json(noise, depth - 1) for _ in range(noise.randrange(4))]
    return noise.choice([values, {noise.choice(KEYS): value for value in values}])


def messages(noise, role="role", content="content"):
    plain = [{role: noise.choice(ROLES), content: text(noise)} for _ in range(noise.randint(1, 4))]
    return [each | {noise.choice(KEYS[1:]): any_json(noise)} if noise.random() < 0.3 else each for each in plain]


def conversation_row(noise, shape):
    usual = {"messages": messages(noise), "conversations": messages(noise, "from", "value")}
    row = {name: usual.get(name) or noise.choice([text(noise), messages(noise)]) for name in shape}
    odd = noise.sample([*shape, "system", "tools", "history", "input"], noise.choice([0, 0, 1, 2]))
    return row | {name: any_json(noise, 3) for name in odd}


def test_a_column_and_its_transcript_give_the_messages_back():
    def check(noise):
        rows = [with_tools(messages(noise), noise.choice([None, [any_json(noise)]])) for _ in range(3)]
        rows = [[each for each in row if isinstance(each.get("content", ""), str)] for row in rows]
        column = pickle.loads(pickle.dumps(Messages.of(rows, "user")[::-1]))
        assert column.tolist() == rows[::-1] and len(column.shown()) == 3
        for transcript, row in zip(column.text.strings(), rows[::-1], strict=True):
            given = as_given(transcript)
            assert (
                json.loads(given) == row
                if transcript.startswith("\ufdd0")
                else [given] == [row[0]["content"] if row else ""]
            )
            assert isinstance(as_given(cases.mutated(noise, transcript.encode()).decode(errors="ignore")), str)

    cases.run(check)


def test_any_row_is_a_conversation_or_malformed():
    def check(noise):
        shape = noise.choice(SHAPES)
        for _ in range(10):
            try:
                cells = ConversationShape(*shape).messages(conversation_row(noise, shape))
            except UnreadableError:
                continue
            assert list(map(encoded, Messages.of_encoded(cells, "user").tolist())) == cells

    cases.run(check)


def test_damaged_files_of_conversations(tmp_path):
    def check(noise):
        shape = noise.choice(SHAPES)
        rows = [conversation_row(noise, shape) for _ in range(noise.randint(1, 6))]
        name, content = noise.choice([("c.json", json.dumps(rows)), ("c.jsonl", "\n".join(map(json.dumps, rows)))])
        file = saved(tmp_path / name, noise.choice([content.encode(), cases.mutated(noise, content.encode())]))
        try:
            source = open_table(file, Fields({"source": None, "target": None}, takes_conversations=True))
            source.findings()
            source.preview(5000)
            blocks_of(source, tmp_path / "t")
        except InputError as error:
            assert name in str(error)

    cases.run(check)


def test_a_score_is_what_python_reads_or_no_number():
    def check(noise):
        numbers = [repr(noise.uniform(-9, 9) * 10 ** noise.randint(-30, 30)) for _ in range(5)]
        assert parse_scores(cases.scattered(noise, numbers)).tolist() == list(map(float, numbers))
        rows = ["".join(noise.choices("0199.-+eE ,", k=noise.randrange(7))).encode() for _ in range(20)]
        rows += [cases.mutated(noise, number.encode()) for number in numbers]
        for row, score in zip(rows, parse_scores(cases.scattered(noise, rows)), strict=True):
            assert math.isnan(score) or score == float(row)

    cases.run(check)
    two_signs, one_sign = parse_scores(Ragged.of_text(["+-1", "+1"]))
    assert math.isnan(two_signs) and one_sign == 1


def test_a_python_row_becomes_one_line_of_json():
    def check(noise):
        values = [text(noise) + noise.choice(["", "\ud800"]), *(any_json(noise) for _ in range(noise.randrange(4)))]
        fields = {str(number): value for number, value in enumerate(values, 1)}
        for row, width in ((tuple(values), len(values)), (fields, 0)):
            line, found_width = RowEncoder().encode(row)
            assert (json.loads(line), found_width, line.index(b"\n")) == (fields, width, len(line) - 1)

    cases.run(check)


def test_the_lines_that_were_added_to_a_file(tmp_path):
    def check(noise):
        rows = [f"{n}{cases.text(noise, 'abž ')}" for n in range(noise.randint(2, 60))]
        known = noise.randrange(1, len(rows))
        old, new = ("".join(f"{row}\n" for row in part).encode() for part in (rows[:known], rows[known:]))
        stored = noise.choice([bytes, gzip.compress])
        file, prefix = saved(tmp_path / "f", stored(old) + stored(new)), RunningFingerprint()
        prefix.update(old)
        assert prefixes.text_after(file.path, prefix.content()) == new[:1]
        assert prefixes.added_text(file.path, len(old), None) == new
        last = noise.choice([None, noise.randint(known + 1, len(rows))])
        blocks = blocks_of(NewLinesSource(AlignedFiles({"text": file}), LineSpan(known + 1, last)), tmp_path / "t")
        assert [row for block in blocks for row in block.text["text"].strings()] == rows[known:last]

    cases.run(check)
