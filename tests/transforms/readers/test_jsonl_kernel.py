"""The kernel that takes strings out of JSONL gives what Python's parser gives, or gives up."""

import json
import random

import pytest

from tests.transforms.readers.reading import read, saved
from transforms.core.ragged import Ragged
from transforms.readers.formats.jsonl import strings_at

PATHS = {"text": ("text",), "source": ("pair", "en"), "target": ("pair", "č"), "again": ("text",)}
PIECES = ["a", "word " * 9, "\n", '"', "\\", "/", "\t", "\x00", "\x7f", "ž", "語", "😀", "\uffff", "{", "]", ","]


def text(draw):
    return "".join(draw.choices(PIECES, k=draw.randint(0, 6)))


def other(draw, depth=0):
    values = [text(draw), None, True, False, 0, -12, 1.5e-30, 1e25]
    if depth < 3 and draw.random() < 0.4:
        inner = [other(draw, depth + 1) for _ in range(draw.randint(0, 3))]
        values = [inner, dict(zip(("text", "en", "pair"), inner, strict=False))]
    return draw.choice(values)


def some_of(draw, fields):
    return dict(draw.sample(list(fields.items()), draw.randint(0, len(fields))))


def line(draw):
    pair = some_of(draw, {"en": text(draw), "č": draw.choice([text(draw), None]), "text": other(draw)})
    row = some_of(draw, {"text": text(draw), "pair": draw.choice([pair, pair, None]), "": 1, "texts": other(draw)})
    separators = draw.choice([(",", ":"), (", ", ": "), (" , ", " : ")])
    return json.dumps(row, ensure_ascii=draw.random() < 0.5, separators=separators)


def by_python(lines):
    rows = list(map(json.loads, lines))
    pairs = [row.get("pair") or {} for row in rows]
    cells = {side: [each.get(path[-1]) for each in (rows, pairs)[len(path) - 1]] for side, path in PATHS.items()}
    return {side: ["" if cell is None else cell for cell in column] for side, column in cells.items()}


def by_kernel(lines):
    found = strings_at(Ragged.of_text(lines), PATHS)
    return found and {side: column.strings() for side, column in found.items()}


def test_ordinary_lines_give_the_strings_that_python_gives():
    draw = random.Random(1)
    for _ in range(300):
        lines = [line(draw) for _ in range(draw.randint(1, 9))]
        assert by_kernel(lines) == by_python(lines)


def test_a_damaged_line_is_never_read_otherwise_than_by_python():
    draw, taken = random.Random(2), 0
    for _ in range(8000):
        whole = line(draw)
        at = draw.randrange(len(whole))
        damaged = whole[:at] + draw.choice(["", *'{}[]",:\\0-.eu d\t']) + whole[at + draw.randint(0, 2) :]
        if found := by_kernel([damaged]):
            taken += 1
            assert found == by_python([damaged]), damaged
    assert 500 < taken < 6000


@pytest.mark.parametrize(
    "odd",
    [
        '{"text": "a", "text": "b"}',
        '{"pair": {"en": "a"}, "pair": {}}',
        r'{"text": "\ud83d"}',
        r'{"text": "\ude00\ud83d"}',
        '{"text": 1}',
        '{"pair": ["a"]}',
        '{"a": 01}',
        '{"a": [1,]}',
        '{"a": ' + "[" * 99 + "]" * 99 + "}",
        "{}{}",
    ],
)
def test_the_kernel_gives_up_at_what_is_odd(odd):
    assert by_kernel(['{"text": "a"}', odd]) is None


def test_odd_lines_among_many_ordinary_ones_are_still_read_or_listed(tmp_path):
    texts = [f"Row\n{number}" * 50 for number in range(6000)]
    lines = [json.dumps({"text": each}) for each in texts]
    lines[300:304] = ['{"text": 7}', '{"text": "a", "x": NaN}', '{"text": "cut', r'{"text": "\ud83d"}']
    result = read("lm", input=saved(tmp_path, "t.jsonl", "\n".join(lines)))
    assert [each for (each,) in result.pairs()] == [*texts[:300], "7", "a", *texts[304:]]
    assert result.dropped == [(303, "malformed"), (304, "bad_encoding")]
