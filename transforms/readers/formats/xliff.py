"""Localization files in XLIFF 1.2 and 2."""

from xml.parsers import expat

from transforms.readers.xml_units import NATIVE_CODE, UnitHandler, XmlUnits, language_code

_UNITS = ("trans-unit", "segment")
_SIDES = ("source", "target")
_LANGUAGE_ATTRIBUTES = {"source": ("source-language", "srcLang"), "target": ("target-language", "trgLang")}


class _XliffHandler(UnitHandler):
    def __init__(self, parser: expat.XMLParserType) -> None:
        super().__init__(parser)
        self._open_tags: list[str] = []
        self._languages = {side: side for side in _SIDES}  # A side whose language is unknown goes by its own name.
        self._line = 0
        self._texts: dict[str, str] = {}

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        if tag in ("xliff", "file"):
            self._note_languages(attributes)
        elif tag in _UNITS:
            self._line = self.parser.CurrentLineNumber
            self._texts = dict.fromkeys(self._languages.values(), "")
            self.declared = self.declared or dict(self._languages)
        elif self._is_side(tag):
            self.pieces = []
        elif tag in NATIVE_CODE:
            self.hidden_depth += 1
        self._open_tags.append(tag)

    def end(self, tag: str) -> None:
        tag = self._open_tags.pop()
        if tag in _UNITS:
            self.units.append((self._line, self._texts))
        elif self._is_side(tag):
            self._texts[self._languages[tag]] = self.take_text()
        elif tag in NATIVE_CODE:
            self.hidden_depth -= 1

    def _is_side(self, tag: str) -> bool:
        """Return whether an element is a unit's own text. Suggestions, such as `<alt-trans>`, use the same tags."""
        return tag in _SIDES and bool(self._open_tags) and self._open_tags[-1] in _UNITS

    def _note_languages(self, attributes: dict[str, str]) -> None:
        for side, names in _LANGUAGE_ATTRIBUTES.items():
            for name in names:
                if attributes.get(name):
                    self._languages[side] = language_code(attributes[name])
        if self._languages["source"] == self._languages["target"]:
            self._languages["target"] = "target"


class Xliff(XmlUnits):
    """Reads a row from each `<trans-unit>` of XLIFF 1.2, or each `<segment>` of XLIFF 2."""

    title = "XLIFF"
    endings = ("xlf", "xliff", "xml")
    root = "xliff"
    handler = _XliffHandler
