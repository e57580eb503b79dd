"""The base for XML formats whose rows are units with a text in each of several languages.

Expat parses them as a stream. It loads no outside entity, and bounds the expansion of inner ones.
"""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from html.entities import html5
from typing import Any, ClassVar, NamedTuple
from xml.parsers import expat

from transforms.core.errors import InputError, file_error
from transforms.readers.choosing.columns import Column, Outline
from transforms.readers.fields import Fields
from transforms.readers.formats import xml_text
from transforms.readers.formats.base import Fit, Probe
from transforms.readers.formats.staged import ParserInput, RecordSource
from transforms.readers.languages import code_in_path, grouped_by_form, language_code, without_variant, written_form
from transforms.readers.tables.cells import Faulty, Record
from transforms.readers.tables.whole_rows import encoded_row

NATIVE_CODE = ("bpt", "ept", "it", "ph", "ut")  # These elements hold the original's markup, and not its text.
_BREAK_TYPE = re.compile(r"(?i)(xlf:|x-(html-)?)?([lpc]b|br|tab|(line|soft)-?break)")
_BREAK_CODE = re.compile(r"(?i)\s+|\s*(</?(\w+:)?(br|tab|cr|line-break)\b[^<>]*>|\\(n|r\\n|t|line|par|tab)|&nbsp;)\s*")
_ANGULAR_VALUE = re.compile(r"(INTERPOLATION|ICU|PH)(_\d+)?")
_MARKUP = re.compile(r"\s*[<\[]|(START|CLOSE|TAG|LINE)_[A-Z_\d]+$")
_SAMPLED_UNITS = 1000
_ROOT = re.compile(r"(?s)(?:\s++|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*+(?:\[.*?\]\s*)?>)*+<(?:\w+:)?([\w.-]+)")


class Unit(NamedTuple):
    line: int
    texts: dict[str, str]  # by language
    fault: str = ""  # the reason to drop it, if the file gives one


def root_element(head: str) -> str:
    """Return the name of the first element of a document that starts with `head`, or "" if it is not markup."""
    found = _ROOT.match(head)
    return found[1].lower() if found else ""


def is_break(attributes: Mapping[str, str], native_code: str) -> bool:
    """Return whether an inline code stands for a line break or a tab, by its type or by the markup that it holds."""
    kinds = (attributes.get(name, "") for name in ("type", "ctype", "subType"))
    codes = (native_code, attributes.get("equiv-text", ""), attributes.get("equiv", ""))
    return any(map(_BREAK_TYPE.fullmatch, kinds)) or any(map(_BREAK_CODE.fullmatch, codes))


class UnitHandler(ABC):
    """Receives a document's elements and text, and appends each finished unit to `units`."""

    def __init__(self, parser: expat.XMLParserType) -> None:
        self.parser = parser
        self.units: list[Unit] = []
        self.declared: dict[str, str] = {}  # The language of each side, as far as the document says it.
        self.pieces: list[str] | None = None  # While this is a list, the document's text is appended to it.
        self._hidden: list[tuple[list[str] | None, Mapping[str, str]]] = []
        parser.StartElementHandler = self.start
        parser.EndElementHandler = self.end
        parser.CharacterDataHandler = self.add_text
        parser.SkippedEntityHandler = self._undeclared_entity
        parser.UseForeignDTD(True)  # An undeclared entity is then no error. Nothing is loaded.

    @abstractmethod
    def start(self, tag: str, attributes: dict[str, str]) -> None: ...

    @abstractmethod
    def end(self, tag: str) -> None: ...

    def add_text(self, text: str) -> None:
        if self.pieces is not None:
            self.pieces.append(text)

    def _undeclared_entity(self, name: str, is_parameter: bool) -> None:
        self.add_text(html5.get(f"{name};", xml_text.FORBIDDEN))

    def take_text(self) -> str:
        """Stop gathering text, and return what was gathered."""
        text = "".join(self.pieces or ())
        self.pieces = None
        return xml_text.without_marks(text)

    def start_code(self, attributes: Mapping[str, str]) -> None:
        """Leave out the text up to the matching `end_code`."""
        self._hidden.append((self.pieces, attributes))
        self.pieces = []

    def end_code(self) -> None:
        native_code = self.take_text()
        self.pieces, attributes = self._hidden.pop()
        if is_break(attributes, native_code):
            self.add_text(xml_text.BREAK)
        else:
            self.add_text(_placeholder(attributes))


def _placeholder(attributes: Mapping[str, str]) -> str:
    """Return the text for an inline code that stands for words, without which its sentence would have a gap."""
    if _ANGULAR_VALUE.fullmatch(name := attributes.get("equiv") or attributes.get("id", "")):
        return f"{{{name}}}"  # Its equivalent text is program code.
    equivalent = attributes.get("equiv-text") or attributes.get("equiv", "")
    return "" if _MARKUP.match(equivalent) else equivalent


class XmlUnits(RecordSource):
    """A format whose fields are language codes. `en` stands for `en-US` too, unless the file has another English."""

    root: ClassVar[str]
    handler: ClassVar[type[UnitHandler]]

    @classmethod
    def fit(cls, probe: Probe) -> Fit:
        if root_element(probe.text) == cls.root:
            return Fit.CERTAIN
        return Fit.NO if probe.ending == "xml" else super().fit(probe)

    def find_sides(self, fields: Fields) -> Collection[str]:
        self.encoding = self.encoding or xml_text.declared_encoding(self.file.path)
        named = {side: name and language_code(name) for side, name in fields.named.items()}
        earlier = fields.earlier.fields.values() if fields.earlier else ()
        units, declared = self._find_languages(named.values(), earlier, len(fields.required))
        named = {side: name and declared.get(name, name) for side, name in named.items()}
        codes_of = _fields(units, {*named.values(), *earlier}, len(fields.required))
        declared_fields = {side: name for side, code in declared.items() if (name := _field_of(code, codes_of))}
        columns = [
            Column(name, (name,), declared_language=self._language_of(codes)) for name, codes in codes_of.items()
        ]
        choice = self.choose(Outline(columns, declared=declared_fields), replace(fields, named=named), self.file.path)
        self._codes = [codes_of[str(name)] for (name,) in choice.paths.values()]
        self._whole_row = codes_of if choice.keeps_row else None
        self._known_codes = {code for codes in codes_of.values() for code in codes}
        return choice.sides

    def _language_of(self, codes: list[str]) -> str:
        code = max(codes, key=len).partition(".")[0]
        return {"source": "", "target": code_in_path(self.file.path)}.get(code, code)

    def _find_languages(
        self, named: Collection[str | None], earlier: Collection[str], count: int
    ) -> tuple[list[tuple[str, ...]], dict[str, str]]:
        """Return the languages of the first units, and the declared ones. Read on while a wanted one is missing."""
        missing = {name for name in named if name and not name.isdecimal()}
        if not missing:
            missing = {name for name in earlier if re.fullmatch(r"[a-z]{2,3}(-\w+)*", name)}
        handler = self.handler(expat.ParserCreate())
        units: dict[tuple[str, ...], None] = {}
        seen: set[str] = set()
        for number, (_, texts, _) in enumerate(self._units(self.feed(), handler), 1):
            if number <= _SAMPLED_UNITS or not seen.issuperset(texts):
                units[tuple(texts)] = None
            seen.update(texts)
            missing -= {*texts, *map(without_variant, texts), *handler.declared}
            if number >= _SAMPLED_UNITS and not missing and len(seen) >= count:
                break
        if not seen:
            raise InputError(
                f"{self.file.path} has no text that {self.title} would hold. If it is another format, pass --format."
            )
        return list(units), handler.declared

    def records(self, feed: ParserInput) -> Iterator[Record]:
        for line, texts, fault in self._units(feed, self.handler(expat.ParserCreate())):
            cells: list[Any] = [texts.get(codes[0]) or self._text_of(texts, codes) for codes in self._codes]
            # If no field is chosen yet, any of them may be.
            if xml_text.FORBIDDEN in "".join(cells or texts.values()):
                cells, fault = list(map(_without_forbidden, cells)), "malformed"
            if self._whole_row:
                row = {name: self._text_of(texts, codes) for name, codes in self._whole_row.items()}
                row |= {code: text for code, text in texts.items() if code not in self._known_codes}
                cells.append(encoded_row({name: _without_forbidden(text) for name, text in row.items()}))
            yield line, Faulty(cells, fault) if fault else cells

    def _text_of(self, texts: dict[str, str], codes: list[str]) -> str:
        """Return the text under one of a field's codes, or under a new code for the very same form."""
        for code, text in texts.items():
            if code in codes or (code not in self._known_codes and written_form(code) in map(written_form, codes)):
                return text
        return ""

    def _units(self, feed: ParserInput, handler: UnitHandler) -> Iterator[Unit]:
        for text in xml_text.with_marks(feed.chunks()):
            self._parse(handler, text, is_last=False)
            if handler.units:
                feed.note_row(handler.units[-1].line)
            yield from handler.units
            handler.units.clear()
        self._parse(handler, "", is_last=True)
        yield from handler.units

    def _parse(self, handler: UnitHandler, text: str, *, is_last: bool) -> None:
        try:
            handler.parser.Parse(text, is_last)
        except expat.ExpatError as error:
            raise file_error(f"{self.file.path} is not valid XML: {error}. Fix it there.", ends_early=is_last) from None


def _without_forbidden(text: str) -> str:
    return text.replace(xml_text.FORBIDDEN, "\ufffd")


def _field_of(code: str, codes_of: Mapping[str, list[str]]) -> str | None:
    """Return the field of a declared language. A header may say `en-US` where the units say `en`."""
    short = without_variant(code)
    return next((name for name, codes in codes_of.items() if code in codes), short if short in codes_of else None)


def _fields(units: list[tuple[str, ...]], asked_for: Collection[str | None], count: int) -> dict[str, list[str]]:
    """Return the codes that each field has in these units. A language in one form only goes by its short code."""
    codes = list(dict.fromkeys(code for unit in units for code in unit))
    # A field such as `de.a` holds one of several translations. The only one is the same as `de`.
    translators = Counter(code.partition(".")[0] for code in codes if "." in code)
    codes = [code for code in codes if code in asked_for or "." not in code or translators[code.partition(".")[0]] > 1]
    groups = grouped_by_form(codes, units)
    if len(groups) < count:
        groups = [[code] for code in codes]
    forms = Counter(without_variant(group[0]) for group in groups)

    def name_of(group: list[str]) -> str:
        short = without_variant(group[0])
        usual = short if forms[short] == 1 else max(group, key=len)
        return next((code for code in group if code in asked_for), usual)

    return {name_of(group): group for group in groups}
