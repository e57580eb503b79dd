"""Write transforms/kernels/subwords/classes.json: `python -m tools.subword_tables`.

Run it with Python 3.11, which knows Unicode 14.0, and with tokenizers 0.22, whose BERT steps know an older Unicode
and can be called one by one. tests/parity/test_fast_path.py compares the result with each supported version.
"""

import json
import string
import sys
import unicodedata
from pathlib import Path

import tokenizers

from tools.unicode_tables import spans_of

TARGET = Path(__file__).resolve().parent.parent / "transforms" / "kernels" / "subwords" / "classes.json"

# These are no marks or format characters, but Unicode's Annex 29 lets them share a grapheme with a neighbour.
OTHER_EXTENDERS = [0x0E33, 0x0EB3, 0xFF9E, 0xFF9F, *range(0x1F3FB, 0x1F400)]
OTHER_PREFIXES = [0x0D4E, 0x111C2, 0x111C3, 0x1193F, 0x11941, 0x11A3A, *range(0x11A84, 0x11A8A), 0x11D46]
HANGUL_VOWELS_AND_FINALS = [*range(0x1161, 0x1176), *range(0x11A8, 0x11C3)]


def letter(char: str) -> bool:
    return unicodedata.category(char)[0] == "L"


def number(char: str) -> bool:
    return unicodedata.category(char)[0] == "N"


def whitespace(char: str) -> bool:
    return char.isspace() and char not in "\x1c\x1d\x1e\x1f"


def punctuation(char: str) -> bool:
    return char in string.punctuation or unicodedata.category(char)[0] == "P"


def unassigned(char: str) -> bool:
    return unicodedata.category(char) in ("Cn", "Cs")


def control(char: str) -> bool:
    """Return whether BERT's normalizer removes the character."""
    return char == "\ufffd" or (unicodedata.category(char) in ("Cc", "Cf", "Co") and char not in "\t\n\r")


def nonspacing(char: str) -> bool:
    return unicodedata.category(char) == "Mn"


def decomposes(char: str) -> bool:
    return unicodedata.normalize("NFD", char) != char


def joins_previous(char: str) -> bool:
    return unicodedata.category(char) in ("Mn", "Mc", "Me", "Cf") or ord(char) in OTHER_EXTENDERS


def joins_next(char: str) -> bool:
    return unicodedata.category(char) == "Cf" or ord(char) in OTHER_PREFIXES


def second_halves() -> set[str]:
    """Return the characters that NFC can compose with the one before."""
    halves = set(map(chr, HANGUL_VOWELS_AND_FINALS))
    for char in map(chr, range(sys.maxunicode + 1)):
        parts = unicodedata.decomposition(char).split()
        if len(parts) == 2 and not parts[0].startswith("<") and unicodedata.normalize("NFC", char) == char:
            halves.add(chr(int(parts[1], 16)))
    return halves


def uncertain_in_bert(char: str) -> bool:
    """Return whether the library treats the character otherwise than Unicode 14.0 says, or could reorder it."""
    if unassigned(char) or (unicodedata.combining(char) and not nonspacing(char)):
        return True
    stripped = "".join(part for part in unicodedata.normalize("NFD", char) if not nonspacing(part))
    words = 2 if whitespace(char) else 3 if punctuation(char) else 1
    return (
        (CLEAN.normalize_str(char) == "") != control(char)
        or STRIP.normalize_str(char) != stripped
        or LOWER.normalize_str(char) != char.lower()
        or len(SPLIT.pre_tokenize_str(f"a{char}a")) != words
    )


if unicodedata.unidata_version != "14.0.0" or not tokenizers.__version__.startswith("0.22."):
    sys.exit("Run this with Python 3.11 and tokenizers 0.22: other versions know other characters.")
NOTHING = {"clean_text": False, "handle_chinese_chars": False, "strip_accents": False, "lowercase": False}
CLEAN, STRIP, LOWER = (
    tokenizers.normalizers.BertNormalizer(**NOTHING | {step: True})
    for step in ("clean_text", "strip_accents", "lowercase")
)
SPLIT = tokenizers.pre_tokenizers.BertPreTokenizer()


def main() -> None:
    halves = second_halves()
    tests = (letter, number, whitespace, punctuation, unassigned, control, nonspacing, decomposes)
    tables = {test.__name__: spans_of(test) for test in (*tests, joins_previous, joins_next, uncertain_in_bert)}
    tables["changes_in_nfc"] = spans_of(lambda char: char in halves or unicodedata.normalize("NFC", char) != char)
    tables["changes_in_nfkc"] = spans_of(lambda char: unicodedata.normalize("NFKC", char) != char)
    combining = ([code, unicodedata.combining(chr(code))] for code in range(sys.maxunicode + 1))
    tables["combining"] = [pair for pair in combining if pair[1]]
    categories = [unicodedata.category(chr(code)) for code in range(sys.maxunicode + 1)]
    tables["categories"] = [
        [code, name] for code, name in enumerate(categories) if not code or name != categories[code - 1]
    ]
    rows = (f'"{name}":{json.dumps(table, separators=(",", ":"))}' for name, table in tables.items())
    TARGET.write_text("{\n" + ",\n".join(rows) + "\n}\n")


if __name__ == "__main__":
    main()
