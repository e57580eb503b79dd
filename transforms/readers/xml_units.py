"""The base for XML formats whose rows are units with a text in each of several languages.

Expat parses them as a stream. It loads no outside entity, and bounds the expansion of inner ones.
"""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import ClassVar
from xml.parsers import expat

from transforms.core.errors import InputError, file_error
from transforms.readers import decoding
from transforms.readers.base import Fit, Probe
from transforms.readers.cells import Record
from transforms.readers.columns import Column
from transforms.readers.compression import open_decompressed
from transforms.readers.fields import Fields
from transforms.readers.records import ParserInput, RecordSource

NATIVE_CODE = ("bpt", "ept", "it", "ph", "ut")  # These elements hold the original's markup, and not its text.
_SAMPLED_UNITS = 1000
_ROOT = re.compile(r"(?s)(?:\s++|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*+(?:\[.*?\]\s*)?>)*+<(?:\w+:)?([\w.-]+)")

Unit = tuple[int, dict[str, str]]  # A unit is its line, and its text by language.


def root_element(head: str) -> str:
    """Return the name of the first element of a document that starts with `head`, or "" if it is not markup."""
    found = _ROOT.match(head)
    return found[1].lower() if found else ""


def language_code(code: str) -> str:
    return code.strip().lower().replace("_", "-")


def _without_region(code: str) -> str:
    return code if "." in code else code.partition("-")[0]


class UnitHandler(ABC):
    """Receives a document's elements and text, and appends each finished unit to `units`."""

    def __init__(self, parser: expat.XMLParserType) -> None:
        self.parser = parser
        self.units: list[Unit] = []
        self.declared: dict[str, str] = {}  # The language of each side, as far as the document says it.
        self.pieces: list[str] | None = None  # While this is a list, the document's text is appended to it.
        self.hidden_depth = 0  # While this is above 0, text is left out.
        parser.StartElementHandler = self.start
        parser.EndElementHandler = self.end
        parser.CharacterDataHandler = self._text

    @abstractmethod
    def start(self, tag: str, attributes: dict[str, str]) -> None: ...

    @abstractmethod
    def end(self, tag: str) -> None: ...

    def _text(self, text: str) -> None:
        if self.pieces is not None and not self.hidden_depth:
            self.pieces.append(text)

    def take_text(self) -> str:
        """Stop gathering text, and return what was gathered."""
        text = "".join(self.pieces or ())
        self.pieces = None
        return text


class XmlUnits(RecordSource):
    """A format whose fields are language codes. `en` stands for `en-US` too, unless the regions are the sides."""

    root: ClassVar[str]
    handler: ClassVar[type[UnitHandler]]

    @classmethod
    def fit(cls, probe: Probe) -> Fit:
        if root_element(probe.text) == cls.root:
            return Fit.CERTAIN
        return Fit.NO if probe.ending == "xml" else super().fit(probe)

    def find_sides(self, fields: Fields) -> list[str]:
        named = {side: name and language_code(name) for side, name in fields.named.items()}
        earlier = fields.earlier.fields.values() if fields.earlier else ()
        seen, declared = self._find_languages(named.values(), earlier, len(fields.required))
        named = {side: name and declared.get(name, name) for side, name in named.items()}
        asked_for = {*named.values(), *earlier}
        field_of = {code: code if code in asked_for else _without_region(code) for code in seen}
        variants = Counter(code.partition(".")[0] for code in seen if "." in code)
        for code in seen:
            # A field such as `de.a` holds one of several translations. The only one is the same as `de`.
            if "." in code and variants[code.partition(".")[0]] == 1 and code not in asked_for:
                del field_of[code]
        if len(set(field_of.values())) < len(fields.required):
            field_of = {code: code for code in field_of}
        names = list(dict.fromkeys(field_of.values()))
        declared_fields = {side: field_of[code] for side, code in declared.items() if code in field_of}
        columns = [Column(name, declared_language=name) for name in names]
        chosen = self.choose(columns, replace(fields, named=named), self.file.path, declared=declared_fields)
        self._codes = [names[number] for number in chosen.values()]
        self._declared_codes = list(declared.values())
        return list(chosen)

    def _find_languages(
        self, named: Collection[str | None], earlier: Collection[str], count: int
    ) -> tuple[list[str], dict[str, str]]:
        """Return the languages of the first units, and the declared ones. Read on while a wanted one is missing."""
        missing = {name for name in named if name and not name.isdecimal()}
        if not missing:
            missing = {name for name in earlier if re.fullmatch(r"[a-z]{2,3}(-\w+)*", name)}
        handler = self._new_handler()
        seen: dict[str, None] = {}
        for number, (_, texts) in enumerate(self._units(self.feed(), handler), 1):
            seen |= dict.fromkeys(texts)
            missing -= {*texts, *map(_without_region, texts), *handler.declared}
            if number >= _SAMPLED_UNITS and not missing and len(seen) >= count:
                break
        if not seen:
            raise InputError(
                f"{self.file.path} has no text that {self.title} would hold. If it is another format, pass --format."
            )
        return list(seen), handler.declared

    def records(self, feed: ParserInput) -> Iterator[Record]:
        for line, texts in self._units(feed, self._new_handler()):
            yield line, [texts.get(code) or self._regional_text(texts, code) for code in self._codes]

    def _regional_text(self, texts: dict[str, str], language: str) -> str:
        """Return the text in some region's form of a language, unless that form is another side."""
        for code in (*self._declared_codes, *texts):
            if code in texts and _without_region(code) == language and code not in self._codes:
                return texts[code]
        return ""

    def _new_handler(self) -> UnitHandler:
        with open_decompressed(self.file.path) as stream:
            is_recoded = decoding.encoding_of(stream.read(4), self.encoding) != decoding.UTF8
        # The encoding that the document declares holds only if its bytes reach the parser as they are.
        return self.handler(expat.ParserCreate(decoding.UTF8 if is_recoded else None))

    def _units(self, feed: ParserInput, handler: UnitHandler) -> Iterator[Unit]:
        for chunk in feed.chunks():
            self._parse(handler, chunk, is_last=False)
            if handler.units:
                feed.note_row(handler.units[-1][0])
            yield from handler.units
            handler.units.clear()
        self._parse(handler, b"", is_last=True)
        yield from handler.units

    def _parse(self, handler: UnitHandler, chunk: bytes, *, is_last: bool) -> None:
        try:
            handler.parser.Parse(chunk, is_last)
        except LookupError as error:
            raise InputError(f"{self.file.path}, line 1: {error}. Fix the declaration, or pass --encoding.") from None
        except (expat.ExpatError, ValueError) as error:
            raise file_error(
                f"{self.file.path} is not valid XML: {error}. Fix it there, or pass --encoding if it is not UTF-8.",
                ends_early=is_last,
            ) from None
