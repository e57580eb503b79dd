import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from transforms.core.errors import InputError
from transforms.core.ragged import Ragged
from transforms.tokenizers.wordpiece import WordPiece


def tokenizer_of(tokens, **options):
    return WordPiece("\n".join(tokens).encode(), **options)


def plain_wordpiece(text, tokens):
    ids = {token: number for number, token in enumerate(tokens)}
    result = []
    for word in text.replace(".", " . ").replace("\0", " ").split():
        pieces, prefix, fits = [], "", len(word.encode()) <= 100
        while word and fits:
            size = max((n for n in range(1, len(word) + 1) if prefix + word[:n] in ids), default=0)
            pieces, fits = [*pieces, ids.get(prefix + word[:size])], size > 0
            word, prefix = word[size:], "##"
        result += pieces if fits else [ids["[UNK]"]]
    return result


PIECES = st.builds("{}{}".format, st.sampled_from(["", "##"]), st.text("abž.", min_size=1, max_size=4))
WORDS = st.text("abžŽA.\0", max_size=9) | st.text("až", min_size=14, max_size=70)


@given(st.lists(PIECES, max_size=25), st.lists(st.lists(WORDS, max_size=20).map(" ".join), max_size=20), st.booleans())
def test_the_kernel_equals_a_plain_version_with_a_cold_and_a_warm_cache(pieces, rows, lowercase):
    tokens = ["[UNK]", "a", "##a", "##ž", *pieces]
    tokenizer = tokenizer_of(tokens, lowercase=lowercase)
    expected = [plain_wordpiece(row.lower() if lowercase else row, tokens) for row in rows]
    assert tokenizer.encode(Ragged.of_text(rows)).tolist() == expected
    assert tokenizer.encode(Ragged.of_text(rows)[::-1]).tolist() == expected[::-1]


def test_a_word_may_have_100_bytes():
    ids = tokenizer_of(["[UNK]", "ž", "##ž"]).encode(Ragged.of_text(["ž" * 50, "ž" * 51]))
    assert ids.tolist() == [[1] + [2] * 49, [0]]


@pytest.mark.parametrize(
    "saved", [b"[UNK]\r\na\r\n##b\r\n", b"\xef\xbb\xbf[UNK]\na \n##b", "[UNK]\na\n##b\n".encode("utf-16")]
)
def test_a_vocabulary_as_people_save_it_is_the_clean_one(saved):
    assert WordPiece(saved).model == b"[UNK]\na\n##b\n"


def test_ids_stay_line_numbers_past_repeated_and_empty_lines():
    tokenizer = pickle.loads(pickle.dumps(tokenizer_of(["[UNK]", "a", "", "a", "b"])))
    assert tokenizer.encode(Ragged.of_text(["a b"])).tolist() == [[3, 4]]


def test_a_vocabulary_that_is_not_utf8_is_refused_with_the_line():
    with pytest.raises(InputError, match=r"v\.txt, line 3: .* not UTF-8"):
        WordPiece("[UNK]\na\nž\n".encode("cp1250"), name="v.txt")
