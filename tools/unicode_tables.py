"""Write transforms/kernels/unicode_tables.json. Run it with Python 3.11, which knows Unicode 14.0.

The tables are frozen so that a worker's Python version cannot change an id.
"""

import json
import string
import sys
import unicodedata
from collections.abc import Callable
from pathlib import Path

TARGET = Path(__file__).resolve().parent.parent / "transforms" / "kernels" / "unicode_tables.json"

# keras_nlp splits with a regex engine that knows Unicode 15, which added these.
NEWER_FORMAT = [(0x13439, 0x1343F)]
NEWER_PUNCTUATION = [(0x11B00, 0x11B09), (0x11F43, 0x11F4F)]
IDEOGRAPHS = [(0x3400, 0x4DBF), (0x4E00, 0x9FFF), (0xF900, 0xFAFF)]
IDEOGRAPHS += [(0x20000, 0x2A6DF), (0x2A700, 0x2CEAF), (0x2F800, 0x2FA1F)]


def within(char: str, spans: list[tuple[int, int]]) -> bool:
    return any(first <= ord(char) <= last for first, last in spans)


def separates(char: str) -> bool:
    return char == " " or unicodedata.category(char) in ("Cc", "Cf") or within(char, NEWER_FORMAT)


def stands_alone(char: str) -> bool:
    punctuation = char in string.punctuation or unicodedata.category(char).startswith("P")
    return punctuation or within(char, NEWER_PUNCTUATION + IDEOGRAPHS)


def alphanumeric(char: str) -> bool:
    return unicodedata.category(char)[0] in "LN"


def letter(char: str) -> bool:
    return unicodedata.category(char)[0] in "LM"


# Python does not expose the two properties behind the final sigma, so they are read off its behaviour.
def cased(char: str) -> bool:
    return f"{char}Σ".lower().endswith("ς")


def case_ignorable(char: str) -> bool:
    return not cased(char) and f"a{char}Σ".lower().endswith("ς")


def spans_of(test: Callable[[str], bool]) -> list[list[int]]:
    spans: list[list[int]] = []
    for code in range(sys.maxunicode + 1):
        if not test(chr(code)):
            continue
        if spans and spans[-1][1] == code - 1:
            spans[-1][1] = code
        else:
            spans.append([code, code])
    return spans


def main() -> None:
    if unicodedata.unidata_version != "14.0.0":
        sys.exit("Run this with Python 3.11: other versions know other letters.")
    tests = (separates, stands_alone, cased, case_ignorable, str.isspace, alphanumeric, letter)
    tables = {test.__name__: spans_of(test) for test in tests}
    lowered = ((code, ord(chr(code).lower()[0])) for code in range(sys.maxunicode + 1))
    tables["lower"] = [[code, lower] for code, lower in lowered if code != lower]
    rows = (f'"{name}":{json.dumps(table, separators=(",", ":"))}' for name, table in tables.items())
    TARGET.write_text("{\n" + ",\n".join(rows) + "\n}\n")


if __name__ == "__main__":
    main()
