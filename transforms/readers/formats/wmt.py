"""The test sets of WMT since 2021, in which each `<doc>` holds its source and its references."""

from xml.parsers import expat

from transforms.readers.formats.base import Fit, Probe
from transforms.readers.formats.xml_units import Unit, UnitHandler, XmlUnits
from transforms.readers.languages import language_code


class _WmtHandler(UnitHandler):
    def __init__(self, parser: expat.XMLParserType) -> None:
        super().__init__(parser)
        self._segments: dict[str, Unit] = {}  # The units of the current document, by the id of their segment.
        self._fields: list[str] = []  # The fields that the current `<src>` or `<ref>` fills.
        self._count = 0
        self._unit = Unit(0, {})
        self._reference_languages: set[str] = set()

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "src":
            self._fields = [language_code(attributes.get("lang", "source"))]
            self._count = 0
            self.declared.setdefault("source", self._fields[0])
        elif tag == "ref":
            self._start_reference(attributes)
        elif tag == "seg" and self._fields:
            self._count += 1
            segment_id = attributes.get("id", str(self._count))
            self._unit = self._segments.setdefault(segment_id, Unit(self.parser.CurrentLineNumber, {}))
            self.pieces = []

    def _start_reference(self, attributes: dict[str, str]) -> None:
        language = language_code(attributes.get("lang", "target"))
        if language == self.declared.get("source"):
            language = "target"
        self._fields = [language]
        if translator := attributes.get("translator"):
            self._fields.append(f"{language}.{language_code(translator)}")
        self._count = 0
        self._reference_languages.add(language)
        if len(self._reference_languages) == 1:
            self.declared["target"] = language
        else:
            self.declared.pop("target", None)

    def end(self, tag: str) -> None:
        if tag == "seg" and self._fields:
            text = self.take_text()
            for field in self._fields:
                self._unit.texts.setdefault(field, text)
        elif tag in ("src", "ref"):
            self._fields = []
        elif tag == "doc":
            self.units += self._segments.values()
            self._segments = {}


class WmtXml(XmlUnits):
    """Reads a row from each segment.

    A language's field holds the first reference, and a field such as `de.B` holds that of one translator. The
    outputs of systems are left out.
    """

    title = "WMT XML"
    endings = ("xml",)
    root = "dataset"
    handler = _WmtHandler

    @classmethod
    def fit(cls, probe: Probe) -> Fit:
        return super().fit(probe) if "<doc" in probe.text else Fit.NO
