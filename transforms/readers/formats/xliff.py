"""Localization files in XLIFF 1.2 and 2, with what Trados adds to them."""

import re
import sys
from dataclasses import dataclass, field
from typing import NamedTuple
from xml.parsers import expat

from transforms.readers.formats.xml_text import BREAK, FORBIDDEN, without_marks
from transforms.readers.formats.xml_units import NATIVE_CODE, Unit, UnitHandler, XmlUnits, is_break
from transforms.readers.languages import language_code

_UNITS = ("trans-unit", "segment")
_SIDES = ("source", "target")
_TEXTS = (*_SIDES, "seg-source")
_LANGUAGE_ATTRIBUTES = {"source": ("source-language", "srcLang"), "target": ("target-language", "trgLang")}
_INLINE_CODES = (*NATIVE_CODE, "x", "bx", "ex", "sc", "ec")
_DELETIONS = ("x-sdl-deleted", "x-sdl-feedback-deleted")
_UNCHECKED_STATE = re.compile(r"new|initial|needs-.*")
_UNCHECKED_ORIGIN = re.compile(r"fuzzy-match|[mt]{2}-suggestion|rejected-.*")
_CONFIRMED = ("Translated", "ApprovedTranslation", "ApprovedSignOff")  # These are levels of Trados.


class _Element(NamedTuple):
    tag: str
    attributes: dict[str, str]
    is_translatable: bool
    role: str = ""  # This is "text", "segment", "code" or "original" for an element whose end needs work.
    first_piece: int = 0


@dataclass
class _OpenUnit:
    line: int = 0
    texts: dict[str, str] = field(default_factory=dict)  # by tag
    segments: dict[str, dict[str, str]] = field(default_factory=dict)  # by tag, and then by id
    is_unchecked: bool = False
    unchecked_segments: set[str] = field(default_factory=set)


class _XliffHandler(UnitHandler):
    def __init__(self, parser: expat.XMLParserType) -> None:
        super().__init__(parser)
        self._open = [_Element("", {}, is_translatable=True)]
        self._languages = {side: side for side in _SIDES}  # A side whose language is unknown goes by its own name.
        self._unit = _OpenUnit()
        self._text_tag = ""
        self._break_ids: set[str] = set()  # the inline codes whose markup stands elsewhere, and is a break

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        tag, parent = tag.rpartition(":")[2], self._open[-1]
        translate = attributes.get("translate")
        first_piece = len(self.pieces or ())
        role = self._start_structure(tag, attributes) if self.pieces is None else self._start_inline(tag, attributes)
        self._open.append(
            _Element(tag, attributes, translate != "no" if translate else parent.is_translatable, role, first_piece)
        )

    def _start_structure(self, tag: str, attributes: dict[str, str]) -> str:
        parent = self._open[-1].tag
        if tag in ("xliff", "file"):
            self._note_languages(attributes)
        if tag in ("file", "unit"):
            self._break_ids.clear()
        elif tag in _UNITS:
            self._unit = _OpenUnit(self.parser.CurrentLineNumber, is_unchecked=_is_unchecked(attributes))
            self.declared = self.declared or dict(self._languages)
        elif tag in _TEXTS and parent in _UNITS:  # Suggestions, such as `<alt-trans>`, use the same tags.
            self._unit.is_unchecked |= _is_unchecked(attributes)
            self._text_tag, self.pieces = tag, []
            return "text"
        elif (parent, tag) in (("originalData", "data"), ("tag", "ph")):
            self.pieces = []
            return "original"
        elif (parent, tag) == ("seg-defs", "seg") and attributes.get("conf") not in _CONFIRMED:
            self._unit.unchecked_segments.add(attributes.get("id", "").replace(" ", "_x0020_"))
        return ""

    def _start_inline(self, tag: str, attributes: dict[str, str]) -> str:
        if tag == "cp":
            self.add_text(_character(attributes.get("hex", "")))
        elif tag in _INLINE_CODES:
            if attributes.get("id" if tag == "x" else "dataRef") in self._break_ids:
                self.add_text(BREAK)
            self.start_code(attributes)
            return "code"
        elif attributes.get("mtype") in _DELETIONS or attributes.get("mq:tctype") == "del":
            self.start_code({})
            return "code"
        elif attributes.get("mtype") == "seg":
            return "segment"
        return ""

    def end(self, tag: str) -> None:
        element = self._open.pop()
        if element.role == "code":
            self.end_code()
        elif element.role == "segment":
            segments = self._unit.segments.setdefault(self._text_tag, {})
            text = without_marks("".join((self.pieces or [])[element.first_piece :]))
            segments[element.attributes.get("mid", str(len(segments)))] = text
        elif element.role == "text":
            self._unit.texts[element.tag] = self.take_text()
        elif element.role == "original":
            if is_break({}, self.take_text()):
                self._break_ids.add((element if element.tag == "data" else self._open[-1]).attributes.get("id", ""))
        elif element.tag in _UNITS:
            is_header = element.attributes.get("restype") == "x-gettext-domain-header"
            self._end_unit(is_translatable=element.is_translatable and not is_header)

    def _end_unit(self, *, is_translatable: bool) -> None:
        unit = self._unit
        sources, targets = unit.segments.get("seg-source"), unit.segments.get("target")
        if sources and targets:
            rows = [(text, targets.get(mid, ""), mid in unit.unchecked_segments) for mid, text in sources.items()]
        else:
            rows = [(unit.texts.get("source", ""), unit.texts.get("target", ""), bool(unit.unchecked_segments))]
        for source, target, is_draft in rows:
            fault = "fuzzy" if (unit.is_unchecked or is_draft) and target.strip() else ""
            texts = {self._languages["source"]: source, self._languages["target"]: target}
            self.units.append(Unit(unit.line, texts, fault if is_translatable else "untranslatable"))

    def _note_languages(self, attributes: dict[str, str]) -> None:
        for side, names in _LANGUAGE_ATTRIBUTES.items():
            for name in names:
                if attributes.get(name):
                    self._languages[side] = language_code(attributes[name])
        if self._languages["source"] == self._languages["target"]:
            self._languages["target"] = "target"


def _is_unchecked(attributes: dict[str, str]) -> bool:
    """Return whether a target awaits work. Where it came from counts only if it has no state."""
    if state := attributes.get("state"):
        return _UNCHECKED_STATE.fullmatch(state) is not None
    return _UNCHECKED_ORIGIN.fullmatch(attributes.get("state-qualifier", "")) is not None


def _character(digits: str) -> str:
    """Return the text of `<cp>`, which XLIFF 2 writes for a character that XML cannot hold."""
    if not re.fullmatch("[0-9a-fA-F]{1,6}", digits) or int(digits, 16) > sys.maxunicode:
        return FORBIDDEN
    character = chr(int(digits, 16))
    return BREAK if character.isspace() else character


class Xliff(XmlUnits):
    """Reads a row from each segment, or from each `<trans-unit>` of XLIFF 1.2 whose target has no segments."""

    title = "XLIFF"
    endings = ("xlf", "xliff", "sdlxliff", "mqxliff", "xml")
    root = "xliff"
    handler = _XliffHandler
