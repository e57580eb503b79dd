"""The message catalogs of gettext."""

import gettext
import re
from collections import Counter
from collections.abc import Collection, Generator, Iterator

from transforms.core.errors import InputError
from transforms.readers import decoding
from transforms.readers.cells import Faulty, Record, rows_of_records
from transforms.readers.choosing.columns import Column, Outline
from transforms.readers.fields import Fields
from transforms.readers.languages import code_in_path, language_code
from transforms.readers.po_syntax import Message, PoSyntaxError, messages_of
from transforms.readers.source import Rows
from transforms.readers.spans import Span
from transforms.readers.streams import head_text
from transforms.readers.whole import WholeFileSource, read_whole

_DECLARED = {"source": "msgid", "target": "msgstr"}
_CHARSET = re.compile(r"(?m)^[^#\n]*Content-Type:[^\n]*?charset=([\w.-]+)")
# GNOME and KDE ask with these messages for the translators' names.
_CREDITS = ("translator-credits", "translator_credits", "NAME OF TRANSLATORS", "EMAIL OF TRANSLATORS")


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

    def _messages(self) -> Iterator[Message]:
        text = decoding.to_text(read_whole(self.file.path, self.encoding, "a PO file"))
        try:
            yield from messages_of(text, self.encoding or decoding.UTF8)
        except PoSyntaxError as error:
            problem = f"{self.file.path}, line {error.line:,}: this is not valid PO ({error}). Fix it there."
            raise InputError(problem) from None

    def _records(self, message: Message) -> Iterator[Record]:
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


def _fault_of(message: Message) -> str:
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
