"""The text of an XML file, in the encoding that it declares, and such that one bad character costs only its row.

XML's parsers must stop at the first such character. So each is replaced by a mark before the parser sees it. The marks
are noncharacters, which Unicode reserves for such use.
"""

import re
from collections.abc import Iterable, Iterator

from transforms.core.errors import InputError
from transforms.readers.text import decoding
from transforms.readers.text.compression import open_decompressed

FORBIDDEN = "\ufdd0"  # stands for a character that XML does not allow
BREAK = "\ufdd1"  # stands for an inline code that parts two words
_BAD_BYTES = "\ufdd2"
_AMPERSAND = "\ufdd3"
_NOT_XML = frozenset(map(chr, [*range(32), 0xFFFE, 0xFFFF])) - set("\t\n\r")
_LONGEST_REFERENCE = 128
_ODD_AMPERSAND = re.compile(r"&(?:#(\d{1,16});|#x([\da-fA-F]{1,16});|(?![^\W\d][\w.-]{0,100};))", re.ASCII)
_DECLARATION = re.compile(rb"""<\?xml[^>]*?\sencoding\s*=\s*["']([\w.:-]+)""")
# Windows writes the larger encoding under the name of the smaller.
_LARGER = {"shift_jis": "cp932", "gb2312": "gb18030", "gbk": "gb18030", "euc_kr": "cp949"}


def declared_encoding(path: str) -> str | None:
    with open_decompressed(path) as stream:
        found = _DECLARATION.match(stream.read(1024))
    if not found:
        return None
    given = found[1].decode().lower()
    try:
        name = decoding.canonical_name("cp932" if given == "windows-31j" else given)
    except LookupError:
        raise InputError(
            f"{path}, line 1: unknown encoding: {found[1].decode()}. Fix the declaration, or pass --encoding."
        ) from None
    # A declaration that could be read a byte at a time is not in UTF-16, whatever it says.
    return None if name.startswith(("utf-16", "utf-32")) else _LARGER.get(name, name)


def with_marks(utf8: Iterable[bytes]) -> Iterator[str]:
    """Yield the text of these chunks, with a mark for each character at which a parser would stop."""
    held = ""
    for chunk in decoding.to_text_chunks(utf8):
        text = held + chunk
        last = text.rfind("&", -_LONGEST_REFERENCE)  # A reference may go on in the next chunk.
        text, held = (text, "") if last < 0 else (text[:last], text[last:])
        yield _marked(text)
    yield _marked(held)


def _marked(text: str) -> str:
    for character in _NOT_XML:  # These searches are faster than one for a class of characters.
        text = text.replace(character, FORBIDDEN)
    text = text.replace(decoding.BAD_BYTES, _BAD_BYTES)
    return _ODD_AMPERSAND.sub(_marked_ampersand, text)


def _marked_ampersand(found: re.Match[str]) -> str:
    if found[0] == "&":
        return _AMPERSAND
    number = int(found[1]) if found[1] else int(found[2], 16)
    is_character = number <= 0x10FFFF and not 0xD800 <= number <= 0xDFFF
    return found[0] if is_character and chr(number) not in _NOT_XML else FORBIDDEN


def without_marks(text: str) -> str:
    """Return a text as its row gets it. `FORBIDDEN` stays, and a break is a space where two words would touch."""
    if BREAK not in text and _AMPERSAND not in text and _BAD_BYTES not in text:
        return text
    text = re.sub(rf"(?<=[^\s{BREAK}]){BREAK}++(?=\S)", " ", text).replace(BREAK, "")
    return text.replace(_AMPERSAND, "&").replace(_BAD_BYTES, decoding.BAD_BYTES)
