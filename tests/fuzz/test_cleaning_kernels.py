"""The kernels of the cleaning rules, against plain versions or against the same rows alone."""

import re

import numpy as np
import pytest

from tests.fuzz import cases
from transforms.cleaning.noise import mojibake, numbers, words
from transforms.core.line_breaks import on_one_line
from transforms.core.ragged import Ragged
from transforms.kernels import unicode, word_runs
from transforms.kernels.language import WEIGHT_SCALE, language_scores
from transforms.kernels.line_breaks import find_line_breaks
from transforms.kernels.noise import marks

pytestmark = cases.slow
NOISY = cases.CHARACTERS + "AAaa  <=>&[{/.,0129۲Ã©â€™Ðð\ufffd"


def rows_of(noise, characters=NOISY):
    return [cases.text(noise, characters) * noise.choice([1, 1, 3]) for _ in range(noise.randrange(12))]


def arrays_of(column):
    return column.values, column.starts, column.stops


def test_marks_and_line_breaks():
    def check(noise):
        rows = rows_of(noise, NOISY + "\n\v\f\r\x1e\x1f\u2027\u2028\u2029")
        column = cases.scattered(noise, rows)
        for kernel, pattern in (
            (marks.find_markup_marks, r"[<=>&\[{]"),
            (marks.find_address_marks, r"/|\.[\x41-\x7a]"),
        ):
            assert kernel(*arrays_of(column)).tolist() == [bool(re.search(pattern, row)) for row in rows]
        lines = [f"{row}x".splitlines() for row in rows]
        assert find_line_breaks(*arrays_of(column)).tolist() == [len(each) > 1 for each in lines]
        assert on_one_line(column).strings() == [" ".join(each)[:-1] for each in lines]

    cases.run(check)


def test_the_search_for_mojibake_misses_no_row_that_the_pattern_matches():
    pattern = re.compile(re.sub(r"\\x\{(\w+)\}", lambda code: f"\\u{code[1]:0>4}", mojibake._pattern()))

    def check(noise):
        rows = rows_of(noise)
        rows += [row.encode().decode(noise.choice(mojibake._PAGES), "ignore")[: noise.randrange(40)] for row in rows]
        found = mojibake.has_mojibake(cases.scattered(noise, rows))
        assert found.tolist() == [bool(pattern.search(row)) for row in rows]

    cases.run(check)


@pytest.mark.parametrize("rule", [words.has_no_letters, words.has_long_word, words.has_repeats])
def test_a_row_is_judged_as_it_would_be_alone(rule):
    def check(noise):
        rows = rows_of(noise) * 2
        assert rule(cases.scattered(noise, rows)).tolist() == [rule(Ragged.of_text([row]))[0] for row in rows]

    cases.run(check)


def test_numbers_agree_with_themselves_and_do_not_depend_on_other_rows():
    def check(noise):
        rows = [*rows_of(noise, "0011239۲ ,.\u202fa😀"), "1 " * noise.randrange(250, 262), "9" * noise.randrange(40)]
        others = noise.sample(rows, len(rows))
        assert not numbers.numbers_disagree(cases.scattered(noise, rows), cases.scattered(noise, rows)).any()
        alone = [numbers.numbers_disagree(*map(Ragged.of_text, zip(pair))) for pair in zip(rows, others, strict=True)]
        found = numbers.numbers_disagree(cases.scattered(noise, rows), cases.scattered(noise, others))
        assert found.tolist() == np.concatenate(alone).tolist()

    cases.run(check)


def test_equal_runs_of_words_and_no_others_have_equal_hashes():
    def check(noise):
        rows, length = rows_of(noise, "aAbžŽ1  \t.中"), noise.randrange(1, 6)
        split = [row.lower().replace(".", "").replace("中", " 中 ").split() for row in rows]
        runs = [
            [tuple(row[n : n + length]) for n in range(max(len(row) - length + 1, 1))] if row else [] for row in split
        ]
        flat = [run for row in runs for run in row]
        hashes, _, counts = word_runs.hash_runs(*arrays_of(cases.scattered(noise, rows)), unicode.properties(), length)
        assert counts.tolist() == list(map(len, split))
        assert len(set(zip(flat, hashes.tolist(), strict=True))) == len(set(flat)) == len(set(hashes.tolist()))

        known, bits = np.unique(hashes[:: noise.randrange(1, 99)]), np.zeros(1 << noise.randrange(6), np.uint8)
        word_runs.mark_hashes(known, bits)
        sizes, is_known = np.array(list(map(len, runs)), np.int64), np.isin(hashes, known)
        spans = zip(sizes.cumsum() - sizes, sizes.cumsum(), strict=True)
        expected = [next((n for n in range(*span) if is_known[n]), -1) for span in spans]
        assert word_runs.first_known(hashes, sizes, known, bits).tolist() == expected

    cases.run(check)


def test_language_scores_with_any_automaton():
    def check(noise):
        draw, states, languages = np.random.default_rng(noise.getrandbits(32)).integers, 9, noise.choice([1, 3, 40])
        moves, move_rows = draw(states, size=4 * 256, dtype=np.uint16), draw(4, size=states, dtype=np.uint16)
        features, weights = draw(-1, 5, states, np.int32), draw(-999, 999, (5, languages), np.int16)
        rows = rows_of(noise)
        counts = np.zeros((len(rows), 6))  # The last column is for the states that find nothing.
        for number, row in enumerate(rows):
            state = 0
            for byte in row.encode():
                state = moves[256 * int(move_rows[state]) + byte]
                counts[number, features[state]] += 1
        text = arrays_of(cases.scattered(noise, rows))
        scores = language_scores(*text, moves, move_rows, features, weights.ravel(), languages)
        np.testing.assert_allclose(scores, np.log1p(counts[:, :5]) @ weights / WEIGHT_SCALE, atol=1e-3)

    cases.run(check)
