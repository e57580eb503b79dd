"""What an input format declares about itself, so that no other file needs to know its name."""

import re
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import ClassVar

from transforms.readers.fields import Fields
from transforms.readers.streams import head_text
from transforms.storage import FileInfo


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
        """The ending of the file's name, in lower case and without that of its compression."""
        name = re.sub(r"\.(gz|bz2|xz|zst|zstd)$", "", self.file.path.lower())
        return name.rpartition(".")[2]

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

    magic: ClassVar[tuple[bytes, ...]] = ()
    endings: ClassVar[tuple[str, ...]] = ()
    empty_file_is_a_row: ClassVar[bool] = False

    @classmethod
    def fit(cls, probe: Probe) -> Fit:
        """Say how well this format fits a file. Override this to recognize a file by its text."""
        return Fit.PLAUSIBLE if probe.ending in cls.endings else Fit.NO
