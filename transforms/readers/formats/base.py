"""What an input format declares about itself, so that no other file needs to know its name."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import ClassVar

from transforms.core.findings import Finding
from transforms.readers.choosing.choice import Choice, choose_fields
from transforms.readers.choosing.columns import Outline
from transforms.readers.description import Description
from transforms.readers.fields import Fields
from transforms.readers.source import Rows
from transforms.readers.text.streams import head_text
from transforms.storage import FileInfo

# These are the ends of names such as log.csv.1, log.csv.2.gz and log.csv-2024-05-01T03.
_ADDED_ENDINGS = re.compile(r"(\.(gz|bz2|xz|zst|zstd|old|bak)|[-._:]\d+(t\d+)?z?)+$")


class Fit(IntEnum):
    """How well a format fits a file. The best fit wins, and of equal fits the first in `FORMATS`."""

    NO = 0
    FALLBACK = 1
    PLAUSIBLE = 2
    LIKELY = 3
    CERTAIN = 4


@dataclass(frozen=True)
class Probe:
    """A file whose format is still unknown, and the fields that are wanted from it."""

    file: FileInfo
    fields: Fields

    @cached_property
    def ending(self) -> str:
        """The ending of the file's name, in lower case and without what compression or rotation has added."""
        return _ADDED_ENDINGS.sub("", self.file.path.lower()).rpartition(".")[2]

    @cached_property
    def text(self) -> str:
        """The file's first lines. They are read only if a format asks for them."""
        return head_text(self.file, self.fields.encoding)


class Format:
    """The base of every input format. An instance is the `Source` of one file, made as `Format(file, fields)`.

    A file that starts with a format's `magic` has that format. Otherwise `fit` decides among the formats that list
    the file's ending, or among all formats if none lists it.

    Every format's module is imported to recognize a file, so a library that is slow to import is imported in the
    function that uses it.
    """

    title: ClassVar[str]  # The name of the format in messages, such as "CSV".
    magic: ClassVar[tuple[bytes, ...]] = ()
    endings: ClassVar[tuple[str, ...]] = ()
    empty_file_is_a_row: ClassVar[bool] = False
    # A format that sets this also serves --source and --target, through a class method `paired(files, encoding)`.
    holds_one_side: ClassVar[bool] = False

    paths: dict[str, str]
    outline: Outline | None = None  # This stays None for a format that has no fields.
    _description: Description | None = None
    _findings: tuple[Finding, ...] = ()

    @classmethod
    def fit(cls, probe: Probe) -> Fit:
        """Say how well this format fits a file. Override this to recognize a file by its text."""
        return Fit.PLAUSIBLE if probe.ending in cls.endings else Fit.NO

    def choose(self, outline: Outline, fields: Fields, path: str) -> Choice:
        """Choose the fields among the file's columns. The description and the findings then tell of that choice."""
        choice = choose_fields(outline, fields, path, self.title)
        # The source travels to the workers, so it keeps no sample, and no column that nothing will ask for.
        kept = outline.columns if fields.rewrite_rows else ()
        self.outline = replace(outline, columns=[replace(column, sample=tuple) for column in kept])
        self._description = choice.description
        self._findings += tuple(choice.findings)
        return choice

    def all_rows(self) -> Iterator[Rows]:
        """Yield the file's rows in one pass, with no temp folder."""
        raise NotImplementedError

    @property
    def description(self) -> Description:
        return replace(self._description or Description(self.title), sides=list(self.paths))

    def report(self, finding: Finding) -> None:
        self._findings += (finding,)

    def findings(self) -> Sequence[Finding]:
        return self._findings
