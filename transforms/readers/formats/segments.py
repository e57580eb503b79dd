"""The test sets of WMT up to 2020 and of IWSLT: a file for each language, with `<seg>` elements in `<doc>` elements.

They are read with regular expressions, as the scripts of WMT and IWSLT read them. Their sentences hold bare `&` and
`<`, which an XML parser refuses and an HTML parser takes for tags.
"""

import html
import re
from collections.abc import Generator, Mapping
from typing import NamedTuple

from transforms.core.errors import InputError
from transforms.readers.choosing.choice import only_side
from transforms.readers.fields import Fields
from transforms.readers.formats.base import Fit, Probe
from transforms.readers.formats.staged import WholeFileSource, read_whole
from transforms.readers.formats.xml_units import root_element
from transforms.readers.source import Rows
from transforms.readers.tables.cells import rows_of_records
from transforms.readers.text import decoding
from transforms.readers.text.spans import Span
from transforms.storage import FileInfo

_TAG = re.compile(r"<(doc|seg|/seg)(\s[^<>]*)?>", re.IGNORECASE)
_ID = re.compile(r"""\b(?:doc)?id\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s/]+))""", re.IGNORECASE)
_ENTITY = re.compile(r"&(amp|lt|gt|quot|apos|#\d{1,7}|#x[\da-fA-F]{1,6});")


class Segment(NamedTuple):
    document: str
    id: str
    text: str


class SegmentFiles(WholeFileSource):
    """Reads one file, or pairs the segments of several by their ids. A row's line is its number from 1."""

    holds_one_side = True

    @classmethod
    def paired(cls, files: Mapping[str, FileInfo], encoding: str | None) -> "SegmentFiles":
        """Return the source that takes each side from a file of its own."""
        first_side, first_file = next(iter(files.items()))
        source = cls(first_file, Fields({first_side: None}, encoding=encoding))
        source.sides = list(files)
        source.paths = {side: file.path for side, file in files.items()}
        return source

    def find_sides(self, fields: Fields) -> list[str]:
        if len(fields.required) > 1 or any(fields.named.values()):
            raise InputError(
                f"{self.file.path} is {self.title}, which holds one language and has no fields. "
                "Give it as --source, and its translation as --target."
            )
        return [only_side(fields, self.file.path)]

    def parse(self, span: Span | None) -> Generator[Rows, None, None]:
        first_path, *other_paths = self.paths.values()
        first = _read_segments(first_path, self.encoding)
        others = [_in_order_of(first, first_path, _read_segments(path, self.encoding), path) for path in other_paths]
        rows = ([segment.text for segment in row] for row in zip(first, *others, strict=True))
        yield from rows_of_records(enumerate(rows, 1), self.sides)


def _read_segments(path: str, encoding: str | None) -> list[Segment]:
    text = decoding.to_text(read_whole(path, encoding, "a file of segments"))
    segments = []
    document = ""
    opener = None
    for tag in _TAG.finditer(text):
        name = tag[1].lower()
        if (opener is None) == (name == "/seg"):
            raise _unmatched_tag(path, text, opener or tag)
        if opener is not None:
            segments.append(Segment(document, _id_of(opener), _plain(text[opener.end() : tag.start()])))
            opener = None
        elif name == "doc":
            document = _id_of(tag)
        elif tag[0].endswith("/>"):
            segments.append(Segment(document, _id_of(tag), ""))
        else:
            opener = tag
    if opener is not None:
        raise _unmatched_tag(path, text, opener)
    return segments


def _id_of(tag: re.Match[str]) -> str:
    found = _ID.search(tag[2] or "")
    return "".join(found.groups("")) if found else ""


def _plain(content: str) -> str:
    """Return a segment's text on one line, with its entities replaced."""
    one_line = " ".join(line.strip() for line in content.strip().split("\n"))
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), one_line)


def _unmatched_tag(path: str, text: str, tag: re.Match[str]) -> InputError:
    line = text.count("\n", 0, tag.start()) + 1
    return InputError(f"{path}, line {line:,}: {tag[0]} has no matching tag. Fix it there, or download it again.")


def _in_order_of(first: list[Segment], first_path: str, other: list[Segment], other_path: str) -> list[Segment]:
    """Return the partner of each of the first file's segments, or refuse files whose segments differ."""
    keys = [(segment.document, segment.id) for segment in first]
    by_key = {(segment.document, segment.id): segment for segment in other}
    if len(first) == len(other) == len(by_key) and by_key.keys() == set(keys):
        return [by_key[key] for key in keys]
    documents, other_documents = ([segment.document for segment in each] for each in (first, other))
    # Some test sets give a document another name in each language. Only the order can pair those.
    documents_agree = documents == other_documents or set(documents).isdisjoint(other_documents)
    if documents_agree and [segment.id for segment in first] == [segment.id for segment in other]:
        return other
    problem = f"{first_path} has {len(first):,} segments and {other_path} has {len(other):,}, and they do not pair up."
    if unpaired := sorted(by_key.keys() ^ set(keys)):
        document, segment_id = unpaired[0]
        raise InputError(f"{problem} Only one has segment {segment_id} of document {document!r}. Check both files.")
    raise InputError(f"{problem} A segment stands twice, as with several references. Keep one of each.")


class WmtSgm(SegmentFiles):
    title = "WMT SGML"
    endings = ("sgm", "sgml")

    @classmethod
    def fit(cls, probe: Probe) -> Fit:
        if root_element(probe.text) in ("srcset", "refset", "tstset"):
            return Fit.CERTAIN
        return super().fit(probe) if "<seg" in probe.text.lower() else Fit.NO


class IwsltXml(SegmentFiles):
    title = "IWSLT XML"
    endings = ("xml",)

    @classmethod
    def fit(cls, probe: Probe) -> Fit:
        return Fit.CERTAIN if root_element(probe.text) == "mteval" else Fit.NO
