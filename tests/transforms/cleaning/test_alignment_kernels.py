"""Each kernel of the alignment model beside a plain version of it, on seeded random input."""

import math
import re
from collections import Counter
from random import Random

import numpy as np
import pytest

from transforms.cleaning.alignment.words import MAX_BYTES, characters, shortened, wording, words_of
from transforms.core.ragged import Ragged
from transforms.kernels.alignment.evidence import ENTRY, measure_pairs
from transforms.kernels.alignment.lexicon import count_others, share_out
from transforms.kernels.alignment.weights import fit_weights, weigh
from transforms.kernels.alignment.words import MARK, NAME, NUMBER, PLAIN, number_words

seeds = pytest.mark.parametrize("seed", range(4))
PIECES = [
    "a",
    "Ab",
    "čaj",
    "Čajovna",
    "čajovny",
    "Москва",
    "Moskva",
    "moskvou",
    "0",
    "7",
    "16",
    "000",
    "250",
    ",",
    ".",
    "?",
    "猫",
    "犬",
    "カメラ",
    "แมวดำ",
    "😀",
] + [" "] * 12
IDS = 13


def random_rows(seed, count=40):
    random = Random(seed)
    return ["".join(random.choices(PIECES, k=random.randrange(25))) for _ in range(count)]


def random_words(seed):
    words = words_of(Ragged.of_text(random_rows(seed)))
    words.values["id"] = words.values["key"] % IDS
    return words


def rows_of(words):
    return [words.values[start:stop] for start, stop in zip(words.starts, words.stops, strict=True)]


def plain_words(text):
    """Return each word's stem and kind."""
    found, in_sentence = [], False
    pattern = r"(\d+(?:[., ]\d{3}(?!\d))*)|([a-zčа-я]+|[ァ-ヶ]+|[猫犬])|(?=([ก-๎]{1,3})).|(\S)"
    for number, word, thai, mark in re.findall(pattern, text, re.IGNORECASE):
        kind = NUMBER if number else MARK if mark else NAME if word[:1].isupper() and in_sentence else PLAIN
        found.append((re.sub("[0., ]", "", number) or word.lower()[:4] or thai or mark, kind))
        in_sentence = mark != "." and (in_sentence or not mark)
    return [each for each in found if each[0]]


def likeness(one, other):
    one, other = int(one["sounds"]), int(other["sounds"])
    total = one.bit_count() + other.bit_count()
    return max(0, 4 * (one & other).bit_count() - total - 4) / (total + 1)


def nearness(i, ones, j, others):
    return 2.5 / (1 + 40 * ((i + 0.5) / len(ones) - (j + 0.5) / len(others)) ** 2)


def rough_log(value):
    fraction, exponent = math.frexp(value)
    return exponent + 2 * fraction - 2


@seeds
def test_words_have_the_same_key_exactly_if_they_have_the_same_stem(seed):
    rows = random_rows(seed, 200)
    words, expected = words_of(Ragged.of_text(rows)), [plain_words(row) for row in rows]
    assert [row["kind"].tolist() for row in rows_of(words)] == [[kind for _, kind in row] for row in expected]
    stems, keys = [stem for row in expected for stem, _ in row], words.values["key"].tolist()
    assert len(set(stems)) == len(set(keys)) == len(set(zip(stems, keys, strict=True)))


@pytest.mark.parametrize(
    ("one", "other"), [("16,000", "16 000"), ("2018", "۲۰۱۸"), ("25", "๒๕"), ('"why?"', "«Why？»"), ("Houses", "house")]
)
def test_other_spellings_have_the_same_keys(one, other):
    one, other = rows_of(words_of(Ragged.of_text([one, other])))
    assert one["key"].tolist() == other["key"].tolist() != []


@pytest.mark.parametrize(
    "words", ["Washington Вашингтон window", "democracy δημοκρατία house", "kontakt contact konec"]
)
def test_names_and_borrowed_words_sound_alike_across_scripts(words):
    word, cognate, stranger = words_of(Ragged.of_text([words])).values
    assert likeness(word, cognate) > 0.15 and likeness(word, stranger) < 0.1


def test_no_sound_spills_out_of_its_five_bits():
    assert 0 < characters()["sound"].max() < 32


@seeds
def test_ids_are_places_among_the_keys(seed):
    words = random_words(seed).values
    keys = np.unique(np.append(words["key"][::3], words["key"][::2] + 1))
    number_words(words, keys, np.searchsorted(keys >> 16, np.arange(65_537)).astype(np.uint16))
    places = {key: place for place, key in enumerate(keys.tolist(), 1)}
    assert words["id"].tolist() == [places.get(key, 0) for key in words["key"].tolist()]


@seeds
def test_rows_have_the_same_wording_exactly_if_they_have_the_same_stems(seed):
    rows = [row[:9] for row in random_rows(seed, 300)]
    stems = [tuple(sorted(stem for stem, kind in plain_words(row) if kind < NUMBER)) for row in rows]
    hashes = wording(words_of(Ragged.of_text(rows))).tolist()
    assert len(rows) > len(set(stems)) == len(set(hashes)) == len(set(zip(stems, hashes, strict=True)))


@seeds
def test_long_pairs_keep_the_same_share_of_each_side_in_whole_characters(seed):
    sides = [[row * 30 for row in random_rows(each)] for each in (seed, seed + 9)]
    expected = [
        tuple(side[: len(side) * MAX_BYTES // max(MAX_BYTES, *map(len, pair))].decode(errors="ignore") for side in pair)
        for pair in zip(*([row.encode() for row in side] for side in sides), strict=True)
    ]
    assert list(zip(*(side.strings() for side in shortened(*map(Ragged.of_text, sides))), strict=True)) == expected


@seeds
def test_a_cell_gets_the_lesser_of_its_shares(seed):
    source, target, random = random_words(seed), random_words(seed + 9), np.random.default_rng(seed)
    counts = random.integers(50, size=(2, IDS))
    cells = random.random((source.lengths * target.lengths).sum(), np.float32)
    before, expected = iter(cells.tolist()), []
    for ones, others in zip(rows_of(source), rows_of(target), strict=True):
        grid = np.empty((len(ones), len(others)))
        for i, j in np.ndindex(grid.shape):
            known = (next(before) + 0.03) / math.sqrt((counts[0, ones[i]["id"]] + 1) * (counts[1, others[j]["id"]] + 1))
            alike = max(ones[i]["key"] == others[j]["key"], likeness(ones[i], others[j]))
            grid[i, j] = (known + 0.3 * alike) * nearness(i, ones, j, others)
        expected.extend((grid / (np.maximum(grid.sum(0), grid.sum(1, keepdims=True)) + 0.05)).flat)
    share_out(cells, source.values, source.lengths, target.values, target.lengths, counts)
    np.testing.assert_allclose(cells, expected, rtol=1e-4)


@seeds
def test_a_cell_counts_the_other_cells_of_its_words_and_words_keep_their_best_partners(seed):
    random = np.random.default_rng(seed)
    words, target_ids = random.integers(IDS, size=60), random.integers(IDS, size=50).astype(np.uint16)
    firsts, widths = random.integers(40, size=60), random.integers(10, size=60)
    lines = np.stack([np.cumsum(widths) - widths, firsts, widths], axis=1)
    links = [(word, other) for word, (_, at, n) in zip(words, lines, strict=True) for other in target_ids[at : at + n]]
    cells, sums = random.random(len(links), np.float32) + np.float32(0.1), np.zeros((IDS, IDS))
    for link, cell in zip(links, cells, strict=True):
        sums[link] += cell
    expected = [sums[link] - cell for link, cell in zip(links, cells, strict=True)]

    counts = np.array([np.bincount(each, minlength=IDS) for each in (words, target_ids)])
    partners, best = count_others(cells, lines[np.argsort(words)], counts, target_ids, 3)
    np.testing.assert_allclose(cells, expected, atol=1e-4)
    sums[0] = sums[:, 0] = 0  # Id 0 stands for any unknown word.
    for side, table in enumerate((sums, sums.T)):
        np.testing.assert_allclose(best[side], -np.sort(-table)[:, :3], atol=1e-4)
        np.testing.assert_allclose(np.take_along_axis(table, partners[side], 1), best[side], atol=1e-4)


def plain_side(words, entries, others, other_entries):
    """Return one side's measures, and its lost numbers."""

    def chances(word, table):
        return dict(zip(table[word["id"]]["partners"].tolist(), table[word["id"]]["chances"] / 255, strict=True))

    def links(ones, table, twos):
        for i, one in enumerate(ones):
            for partner, chance in chances(one, table).items():
                places = [j for j, two in enumerate(twos) if partner and two["id"] == partner]
                if places and not one["kind"] == twos[places[-1]]["kind"] == NUMBER:
                    yield i, places, chance

    given, taken = list(links(words, entries, others)), list(links(others, other_entries, words))
    copies, total = Counter(others["key"].tolist()), Counter()
    for i, word in enumerate(words):
        own, place = list(chances(word, entries).values()), np.float32((i + 0.5) / len(words))
        copied, expected = copies[word["key"]] > 0, sum(own)
        copies[word["key"]] -= 1
        calls = [(chance, nearness(i, words, j, others)) for j, places, chance in taken if i in places]
        found = sum(chance for giver, _, chance in given if giver == i) / (own[0] + 0.05)
        alike = max([0, *(likeness(word, other) for other in others)])
        same = min(1, max(copied, 2.5 * alike))
        lost = 1 - min(1, max(same, math.sqrt(max([found, *(chance for chance, _ in calls)]))))
        if word["kind"] == MARK:
            total.update(lost_marks=(not copied) * expected)
            continue
        if end := "head" if float(place) < 0.4 else "tail" if float(place) > 0.6 else None:
            total.update({end: expected + 0.3, f"covered_{end}": (expected + 0.3) * (1 - lost)})
        if word["kind"] == NUMBER:
            total.update(numbers=int(copied), lost_numbers=lost)
            continue
        support = sum(chance * near for chance, near in calls) + (copied + alike) / 2
        total.update(gain=rough_log(1 + support / max(len(others), 1) * entries[word["id"]]["rarity"]))
        total.update(count=1, same=same, due=expected, missed=lost * expected, surely=lost * expected**2)
        total.update({"names": 1, "lost_names": lost} if word["kind"] == NAME else {})
    count = total["count"] + 1
    return [
        *(total["gain"] / count, total["gain"] / count**0.5),
        *(total["missed"] / (total["due"] + 0.5), total["surely"] / count**0.5),
        min((total[f"covered_{end}"] + 0.25) / (total[end] + 0.5) for end in ("head", "tail")),
        *(total["same"] / count, total["lost_names"] / (total["names"] + 1)),
        *(total["numbers"] ** 0.5, total["lost_numbers"] / (total["lost_numbers"] + 1)),
        *(total["lost_marks"] ** 0.5, rough_log(count)),
    ], total["lost_numbers"]


@seeds
def test_the_measures_of_a_pair(seed):
    source, target, random = random_words(seed), random_words(seed + 9), np.random.default_rng(seed)
    lexicons = np.zeros((3, 2, IDS), ENTRY)
    lexicons["partners"] = random.random((3, 2, IDS, IDS)).argsort()[..., :4]
    lexicons["chances"], lexicons["rarity"] = random.integers(60, size=(3, 2, IDS, 4)), random.random((3, 2, IDS)) * 99
    folds, sizes = random.integers(3, size=len(source)), random.uniform(3, 1500, (2, len(source)))
    expected = []
    for ones, others, (forth, back), (one, other) in zip(
        rows_of(source), rows_of(target), lexicons[folds], sizes.T, strict=True
    ):
        sides, lost = zip(plain_side(ones, forth, others, back), plain_side(others, back, ones, forth), strict=True)
        gap = abs(one - other) / (one + other)
        expected.append([*np.add(*sides), min(lost) / (min(lost) + 1), gap, gap * min(one + other, 2000) ** 0.5])
    measures = measure_pairs(source.values, source.lengths, target.values, target.lengths, sizes, lexicons, folds)
    np.testing.assert_allclose(measures, expected, atol=1e-4)


@seeds
def test_the_weights_are_those_of_newtons_method(seed):
    random = np.random.default_rng(seed)
    good, bad = (random.normal(mean, (1, 10, 0.1, 0), (n, 4)) for mean, n in (((1, 5, 0, 3), 200), ((0, 0, 0, 3), 900)))
    rows, is_good = np.concatenate([good, bad]), np.arange(1100) < 200
    spreads, counts = rows.std(0) + 0.02, np.where(is_good, 1 / 400, 1 / 1800)
    scaled, expected = np.c_[(rows - rows.mean(0)) / spreads, np.ones(1100)], np.zeros(5)
    for _ in range(10):
        chances = 1 / (1 + np.exp(-scaled @ expected))
        curve = scaled.T * counts * chances * (1 - chances) @ scaled + 0.003 * np.eye(5)
        expected -= np.linalg.solve(curve, scaled.T @ (counts * (chances - is_good)) + 0.003 * expected)
    weights = fit_weights(good, bad)
    np.testing.assert_allclose(weights * spreads, expected[:4], atol=0.01)
    np.testing.assert_allclose(weigh(rows, weights), rows @ weights, atol=1e-9)
