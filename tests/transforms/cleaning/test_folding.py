"""Which texts count as the same."""

import random
import unicodedata

import pytest

from transforms.cleaning.folding import folded
from transforms.core.ragged import Ragged


def fold(*rows, **options):
    return folded(Ragged.of_text(rows), **options).text.strings()


@pytest.mark.parametrize("seed", range(3))
def test_case_spaces_and_punctuation_make_no_difference(seed):
    draws = random.Random(seed)
    for _ in range(300):
        letters = draws.choices("abZžŘßıςσДя中あก😀", k=draws.randrange(1, 30))
        marks = ["", "", " ", "\xa0", "\t", "\u200b", *".,!?'\"“„-—()。`_"]
        copy = "".join(draws.choice([each, each.upper()]) + draws.choice(marks) for each in letters)
        plain, noisy, longer = fold("".join(letters), copy, copy + "x")
        assert plain == noisy != longer


def test_the_way_that_an_accent_is_encoded_makes_no_difference():
    rows = [
        "Příliš žluťoučký kůň",
        "Tiếng Việt rất đẹp",
        "오늘은 날씨가 좋다",
        "ありがとうございます",
        "a ≠ b",
        "plain",
    ]
    composed, apart = (
        folded(Ragged.of_text(unicodedata.normalize(form, row) for row in rows)) for form in ("NFC", "NFD")
    )
    assert apart.text.strings() == composed.text.strings() and apart.words.tolist() == composed.words.tolist()
    assert fold("ku\u030an\u030c", "kun") == ["kůň", "kun"]


def test_sums_code_and_bare_punctuation_stay_apart():
    rows = [
        "12 + 3",
        "12 - 3",
        "1 - 23",
        "12 * 3",
        "12 / 3",
        "123",
        "12.3",
        "1.23",
        "-123",
        "123%",
        "$123",
        "१२३",
        "१२४",
    ]
    rows += ["a + b", "a - b", "(a + b) * c", "a + b * c", "a = b", "a != b", "a < b", "a > b", "x = -y", "x = y"]
    rows += ["?", "!", "...", ":-)", "😀", "😢"]
    assert len(set(fold(*rows))) == len(rows)
    assert fold("What is 12+3 ?", "? !") == fold("what is 12 + 3", "?!")
    assert fold("return -x", "return x", as_formula=True) == ["return-x", "returnx"]


@pytest.mark.parametrize(
    ("text", "is_long"),
    [
        ("Yes , it is . . .", False),
        ("It's a well-known fact.", False),
        ("He has 2 red hats", True),
        ("好的，谢谢你。", False),
        ("两个孩子在花园里踢足球。", True),
        ("ありがとうございました。", False),
        ("二人の子供が庭でサッカーをしている。", True),
        ("ขอบคุณมากครับ", False),
        ("เด็กสองคนกำลังเล่นฟุตบอลอยู่ในสวน", True),
    ],
)
def test_five_words_in_any_script(text, is_long):
    assert (folded(Ragged.of_text([text])).words[0] >= 5) == is_long
