"""The kernels of `alnum` and of normalization, against plain versions."""

import re
import unicodedata
from itertools import groupby

from tests.fuzz import cases
from transforms import detokenize, load_tokenizer, tokenize
from transforms.cleaning.normalization import Normalization
from transforms.tokenizers.mapped import model_of

INVISIBLE = "[\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufeff]"
ODD_SPACE = "[\0-\t\v-\x1f\x7f-\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]"
COMPOSING = "eá=\n\u0323\u0316\u0305\u0338\u094d\u093cक\u1100\u1161\u11a8가ｶﾞﬁ…\u200b\u2064\u202f"


def normalized(row, form, fold_spaces):
    row = re.sub(ODD_SPACE, " ", re.sub(INVISIBLE, "", row)) if fold_spaces else row
    return unicodedata.normalize(form.upper(), row) if form else row


def test_normalizing_stretches_equals_normalizing_rows():
    def check(noise):
        form, fold_spaces = noise.choice([None, "nfc", "nfkc"]), noise.random() < 0.5
        rows = [cases.text(noise, cases.CHARACTERS + COMPOSING) for _ in range(noise.randrange(6))]
        rewritten = Normalization(form=form, fold_spaces=fold_spaces).rewrite(cases.scattered(noise, rows))
        assert rewritten.strings() == [normalized(row, form, fold_spaces) for row in rows]

    cases.run(check)


def test_no_character_that_changes_is_overlooked():
    rows = [f"e\u0316{chr(code)}\u0323 a{chr(code)}" for code in range(0x30000) if not 0xD800 <= code < 0xE000]
    rewritten = Normalization(form="nfkc", fold_spaces=True).rewrite(cases.Ragged.of_text(["".join(rows)]))
    assert rewritten.strings() == [normalized("".join(rows), "nfkc", True)]


def runs_of(row):
    runs = ["".join(run) for _, run in groupby(row, lambda char: unicodedata.category(char)[0] in "LN")]
    return [run for place, run in enumerate(runs) if run != " " or place in (0, len(runs) - 1)]


def test_alnum_splits_as_tensor2tensor_does(tmp_path):
    tokens = ["<pad>", "<unk>", "a", "aa", "ž", " ", "  ", ".", "中", "\ud800"]
    (tmp_path / "words.json").write_bytes(model_of(tokens))
    tokenizer = load_tokenizer(str(tmp_path / "words.json"))

    def check(noise):
        rows = [cases.text(noise) for _ in range(noise.randrange(6))]
        expected = [[tokens.index(run) if run in tokens else 1 for run in runs_of(row)] for row in rows]
        assert tokenizer.encode(cases.scattered(noise, rows)).tolist() == expected
        for row in (*rows, "a\ud800"):
            assert tokenize(row) == runs_of(row) and detokenize(tokenize(row)) == row

    cases.run(check)
