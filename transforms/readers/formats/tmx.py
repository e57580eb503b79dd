"""Translation memories in TMX."""

from xml.parsers import expat

from transforms.readers.formats.base import Fit, Probe
from transforms.readers.formats.xml_units import NATIVE_CODE, Unit, UnitHandler, XmlUnits
from transforms.readers.languages import language_code


class _TmxHandler(UnitHandler):
    def __init__(self, parser: expat.XMLParserType) -> None:
        super().__init__(parser)
        self._line = 0
        self._texts: dict[str, str] = {}
        self._language = ""

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if attributes.get("srclang", "*all*") != "*all*":
            self.declared.setdefault("source", language_code(attributes["srclang"]))
        if tag == "tu":
            self._line = self.parser.CurrentLineNumber
            self._texts = {}
        elif tag == "tuv":
            self._language = language_code(attributes.get("xml:lang") or attributes.get("lang", ""))
        elif tag == "seg":
            self.pieces = []
        elif tag in NATIVE_CODE:
            self.start_code(attributes)

    def end(self, tag: str) -> None:
        if tag == "tu":
            self.units.append(Unit(self._line, self._texts))
        elif tag == "seg":
            self._texts.setdefault(self._language, self.take_text())
        elif tag in NATIVE_CODE:
            self.end_code()


class Tmx(XmlUnits):
    """Reads a row from each `<tu>`. The language that `srclang` names is the source."""

    title = "TMX"
    endings = ("tmx", "xml")
    root = "tmx"
    handler = _TmxHandler

    @classmethod
    def fit(cls, probe: Probe) -> Fit:
        """Also take an .xml file that no other format fits, since its units may stand under another root."""
        return Fit.FALLBACK if probe.ending == "xml" and not super().fit(probe) else super().fit(probe)
