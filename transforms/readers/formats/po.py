"""The message catalogs of gettext, parsed as its `msgfmt` does.

Babel and polib both leave octal and hexadecimal escapes in the text, and Babel refuses files that `msgmerge` writes.
"""

import gettext
import re
from collections import Counter
from collections.abc import Collection, Generator, Iterator
from dataclasses import dataclass, field

from transforms.core.errors import InputError
from transforms.readers.choosing.columns import Column, Outline
from transforms.readers.fields import Fields
from transforms.readers.formats.staged import WholeFileSource, read_whole
from transforms.readers.languages import code_in_path, language_code
from transforms.readers.source import Rows
from transforms.readers.tables.cells import Faulty, Record, rows_of_records
from transforms.readers.text import decoding
from transforms.readers.text.spans import Span
from transforms.readers.text.streams import head_text

_DECLARED = {"source": "msgid", "target": "msgstr"}
_CHARSET = re.compile(r"(?m)^[^#\n]*Content-Type:[^\n]*?charset=([\w.-]+)")
# GNOME and KDE ask with these messages for the translators' names.
_CREDITS = ("translator-credits", "translator_credits", "NAME OF TRANSLATORS", "EMAIL OF TRANSLATORS")
_STRING = r'"((?:[^"\\\n]++|\\\r?\n|\\.)*+)"'
_TOKEN = re.compile(
    rf"(?P<comment>#[^\r\n]*)|(?P<key>msgctxt|msgid_plural|msgid|msgstr(?:\s*\[\s*\d+\s*\])?|domain)(?P<text>(?:\s*{_STRING})+)"
    r"|\S"
)
_ESCAPE = re.compile(r"\\(?:([0-7]{1,3})|x([0-9a-fA-F]+)|(\r?\n|.))")
_ESCAPED = dict(zip('ntbrfva\\"', '\n\t\b\r\f\v\a\\"', strict=True)) | {"\n": "", "\r\n": ""}
# Until a message's strings are joined, an escaped byte is a surrogate, since a character may span two strings.
_FIRST_BYTE = 0xDD00
_BYTES = re.compile("[\udd00-\uddff]+")
# For each keyword, these may stand before it. A message starts after "".
_FOLLOWS = {"msgctxt": ("",), "msgid": ("", "msgctxt"), "msgid_plural": ("msgid",), "msgstr": ("msgid",)}


class PoSyntaxError(Exception):
    def __init__(self, problem: str, line: int) -> None:
        super().__init__(problem)
        self.line = line


@dataclass
class PoMessage:
    line: int = 0
    texts: dict[str, str] = field(default_factory=dict)  # by keyword, such as `msgid` or `msgstr[1]`
    is_fuzzy: bool = False
    has_bad_escape: bool = False

    @property
    def is_header(self) -> bool:
        return not self.texts["msgid"] and "msgctxt" not in self.texts

    @property
    def forms(self) -> list[str]:
        return [text for key, text in self.texts.items() if key.startswith("msgstr")]


def messages_of(text: str, encoding: str) -> Iterator[PoMessage]:
    """Yield the messages that are not obsolete. Escaped bytes are in `encoding`."""
    message, line, counted = PoMessage(), 1, 0
    for token in _TOKEN.finditer(text):
        line += text.count("\n", counted, token.start())
        counted = token.start()
        comment, key = token["comment"], "".join((token["key"] or "").split())
        if not (comment or key):
            raise PoSyntaxError("it is no comment, and no keyword with a string in quotes", line)
        if message.forms and not key.startswith("msgstr"):
            yield message
            message = PoMessage()
        if comment and comment.startswith(("#,", "#!")):
            message.is_fuzzy |= "fuzzy" in re.split(r"[\s,]+", comment[2:])
        elif comment and comment.startswith("#~") and not message.texts:
            message.is_fuzzy = False  # That flag was the obsolete message's.
        elif key and key != "domain":
            _check_order(message, key, line)
            message.line = line if key == "msgid" else message.line
            message.texts[key] = _unescaped(token["text"], encoding, message)
    if message.texts and not message.forms:
        raise PoSyntaxError("the last message has no msgstr", line)
    if message.texts:
        yield message


def _check_order(message: PoMessage, key: str, line: int) -> None:
    last = next(reversed(message.texts), "")
    if "msgid_plural" in message.texts:
        is_in_place = key == f"msgstr[{len(message.forms)}]"
    else:
        is_in_place = last in _FOLLOWS.get(key, ())
    if not is_in_place:
        raise PoSyntaxError(f"{key} cannot follow {last}" if last else f"a message cannot start with {key}", line)


def _unescaped(strings: str, encoding: str, message: PoMessage) -> str:
    def character(escape: re.Match[str]) -> str:
        octal, hexadecimal, other = escape.groups()
        if other is None:
            return chr(_FIRST_BYTE + (int(octal, 8) if octal else int(hexadecimal, 16)) % 256)
        message.has_bad_escape |= other not in _ESCAPED
        return _ESCAPED.get(other, escape[0])

    def decoded(run: re.Match[str]) -> str:
        return bytes(ord(each) - _FIRST_BYTE for each in run[0]).decode(encoding, decoding.MARK_BAD_BYTES)

    return _BYTES.sub(decoded, "".join(_ESCAPE.sub(character, each) for each in re.findall(_STRING, strings)))


class Po(WholeFileSource):
    """Reads a row from each message, and a second from its plural."""

    title = "PO"
    endings = ("po",)

    def find_sides(self, fields: Fields) -> Collection[str]:
        self.encoding = self.encoding or self._declared_encoding()
        header = next((message.forms[0] for message in self._messages() if message.is_header), "")
        self._form_numbers = _form_numbers(header)
        columns = [
            Column("msgid", ("msgid",)),
            Column("msgstr", ("msgstr",), declared_language=self._language(header)),
            Column("msgctxt", ("msgctxt",), is_text=False),
        ]
        self._choice = self.choose(Outline(columns, declared=_DECLARED), fields, self.file.path)
        return self._choice.sides

    def _declared_encoding(self) -> str | None:
        declared = _CHARSET.search(re.sub(r'"\s*\n\s*"', "", head_text(self.file, None)))
        if not declared or declared[1].upper() in ("CHARSET", "ASCII"):  # Templates say these, and hold UTF-8.
            return None
        try:
            return decoding.canonical_name(declared[1])
        except LookupError:
            raise InputError(f"{self.file.path} declares the unknown charset {declared[1]}. Pass --encoding.") from None

    def _language(self, header: str) -> str:
        """Return the header's language, or the path's where that adds to it. gettext itself goes only by the path."""
        found = re.search(r"(?m)^Language: *([\w@-]+)", header)
        stated, in_path = language_code(found[1]) if found else "", code_in_path(self.file.path)
        return in_path if not stated or in_path.startswith(f"{stated}-") else stated

    def parse(self, span: Span | None) -> Generator[Rows, None, None]:
        messages = (message for message in self._messages() if not message.is_header)
        yield from rows_of_records((record for message in messages for record in self._records(message)), self.sides)

    def _messages(self) -> Iterator[PoMessage]:
        text = decoding.to_text(read_whole(self.file.path, self.encoding, "a PO file"))
        try:
            yield from messages_of(text, self.encoding or decoding.UTF8)
        except PoSyntaxError as error:
            problem = f"{self.file.path}, line {error.line:,}: this is not valid PO ({error}). Fix it there."
            raise InputError(problem) from None

    def _records(self, message: PoMessage) -> Iterator[Record]:
        texts, forms, fault = message.texts, message.forms, _fault_of(message)
        pairs = [(texts["msgid"], forms[0])]
        if "msgid_plural" in texts:
            if not self._form_numbers and len(forms) > 2:
                fault = fault or "malformed"  # Nothing says which form is which.
            numbers = self._form_numbers or (0, 1)
            one, many = (forms[number] if 0 <= number < len(forms) else "" for number in numbers)
            pairs = [(texts["msgid"], one), (texts["msgid_plural"], many)]
        for msgid, msgstr in pairs:
            cells = self._choice.cells({"msgid": msgid, "msgstr": msgstr, "msgctxt": texts.get("msgctxt")}) or ()
            yield message.line, Faulty(cells, fault) if fault else cells


def _fault_of(message: PoMessage) -> str:
    if message.texts["msgid"] in _CREDITS or message.texts.get("msgctxt") in _CREDITS:
        return "untranslatable"
    if message.is_fuzzy:
        return "fuzzy"
    return "malformed" if message.has_bad_escape else ""


def _form_numbers(header: str) -> tuple[int, int] | None:
    """Return the form for 1, and the one that most numbers up to 100 take, if the header has a formula for them."""
    found = re.search(r"\bplural *=([^;\n]+)", header)
    try:
        form_of = gettext.c2py(found[1] if found else "")
        return form_of(1), Counter(map(form_of, range(2, 101))).most_common(1)[0][0]
    except (ValueError, ZeroDivisionError):
        return None
