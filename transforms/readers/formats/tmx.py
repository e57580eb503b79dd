"""Translation memories. Expat loads no outside entity, and bounds the expansion of inner ones."""

import re
from collections.abc import Iterator
from itertools import islice
from xml.parsers import expat

from transforms.core.errors import InputError
from transforms.readers import decoding
from transforms.readers.base import Fit, Probe
from transforms.readers.cells import Record
from transforms.readers.compression import open_decompressed
from transforms.readers.fields import Fields
from transforms.readers.records import Feed, RecordSource

_NATIVE_CODE = ("bpt", "ept", "it", "ph", "ut")  # these hold the original's markup, not its text
Unit = tuple[int, dict[str, list[str]]]


def _language(code: str) -> str:
    return code.strip().lower().replace("_", "-")


class _Units:
    def __init__(self, encoding: str | None) -> None:
        self.parser = expat.ParserCreate(encoding)
        self.parser.StartElementHandler, self.parser.EndElementHandler = self._start, self._end
        self.parser.CharacterDataHandler = self._text
        self.done: list[Unit] = []
        self._unit: Unit = (0, {})
        self._language, self._in_segment, self._hidden = "", False, 0

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "tu":
            self._unit = (self.parser.CurrentLineNumber, {})
        elif tag == "tuv":
            self._language = _language(attributes.get("xml:lang") or attributes.get("lang", ""))
        elif tag == "seg" and self._language not in self._unit[1]:
            self._in_segment, self._unit[1][self._language] = True, []
        self._hidden += tag in _NATIVE_CODE

    def _end(self, tag: str) -> None:
        self._hidden -= tag in _NATIVE_CODE
        self._in_segment &= tag != "seg"
        if tag == "tu":
            self.done.append(self._unit)

    def _text(self, text: str) -> None:
        if self._in_segment and not self._hidden:
            self._unit[1].setdefault(self._language, []).append(text)


class Tmx(RecordSource):
    endings = ("tmx", "xml")

    @classmethod
    def fit(cls, probe: Probe) -> Fit:
        return Fit.CERTAIN if re.search(r"<tmx[\s>]", probe.text.lstrip()[:2000]) else super().fit(probe)

    def find_sides(self, fields: Fields) -> list[str]:
        regional = {_language(name) for name in fields.named.values() if name and "-" in _language(name)}
        seen = (code for _, texts in islice(self._units(self.feed()), 1000) for code in texts)
        codes = list(dict.fromkeys(code if code in regional else code.partition("-")[0] for code in seen))
        named = {side: name and _language(name) for side, name in fields.named.items()}
        chosen = Fields(named, fields.optional).choose(codes, [True] * len(codes), self.file.path)
        self._codes = [codes[column] for column in chosen.values()]
        return list(chosen)

    def _units(self, feed: Feed) -> Iterator[Unit]:
        with open_decompressed(self.file.path) as stream:
            recoded = decoding.encoding_of(stream.read(4), self.encoding) != "utf-8"
        units = _Units("utf-8" if recoded else None)  # else the file's own declaration holds
        try:
            for chunk in feed.chunks():
                units.parser.Parse(chunk)
                if units.done:
                    feed.note_row(units.done[-1][0])
                yield from units.done
                units.done.clear()
            units.parser.Parse(b"", True)
        except LookupError as error:
            raise InputError(f"{self.file.path}, line 1: {error}. Mend the declaration, or pass --encoding.") from None
        except (expat.ExpatError, ValueError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(
                f"{self.file.path} is not sound XML: {error}. Mend it there, or export it again."
            ) from None
        yield from units.done

    def records(self, feed: Feed) -> Iterator[Record]:
        return ((line, [self._text_in(texts, code) for code in self._codes]) for line, texts in self._units(feed))

    def _text_in(self, texts: dict[str, list[str]], code: str) -> str:
        variants = (
            parts for other, parts in texts.items() if other.partition("-")[0] == code and other not in self._codes
        )
        return "".join(texts.get(code) or next(variants, ()))
