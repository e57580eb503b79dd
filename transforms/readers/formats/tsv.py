"""Tab-separated rows, in which quotes are text unless a spreadsheet put them there."""

import re
from collections.abc import Iterator

import numpy as np

from transforms.core.errors import InputError
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.readers import decoding
from transforms.readers.base import Fit, Probe
from transforms.readers.fields import Fields
from transforms.readers.formats.csv import QUOTED_CELL, Csv
from transforms.readers.layout import Layout
from transforms.readers.lines import check_line_ends
from transforms.readers.source import Rows
from transforms.readers.staged import LineSource
from transforms.readers.streams import head_text

_SURELY_ALL_QUOTED = 10  # cells


class Tsv(LineSource):
    endings = ("tsv", "tab")

    @classmethod
    def fit(cls, probe: Probe) -> Fit:
        wants_columns = any(probe.fields.named.values()) or len(probe.fields.required) > 1
        if probe.ending in cls.endings or (wants_columns and "\t" in probe.text.lstrip()):
            return Fit.PLAUSIBLE
        return Fit.NO

    def find_sides(self, fields: Fields) -> list[str]:
        head = head_text(self.file, self.encoding)
        check_line_ends(self.file.path, decoding.to_bytes(head))
        if head.strip() and "\t" not in head and len(fields.named) - len(fields.optional) > 1:
            raise InputError(f"{self.file.path} has no tab. If commas or semicolons part its cells, pass --format=csv.")
        self._layout = Layout(
            [line.rstrip("\r").split("\t") for line in head.split("\n")[:500]], fields, self.file.path
        )
        self.skipped_lines = 0 if self._layout.header is None else self._layout.header + 1
        return list(self._layout.columns)

    def parse_lines(self, lines: Ragged, numbers: np.ndarray) -> Iterator[Rows]:
        tabs = np.append(np.flatnonzero(lines.values == ord("\t")), len(lines.values))
        first = tabs.searchsorted(lines.starts)
        count = tabs.searchsorted(lines.stops) - first

        def end_of(cell: int) -> np.ndarray:
            return np.minimum(tabs[np.minimum(first + cell, len(tabs) - 1)], lines.stops)

        columns = {
            side: Ragged(lines.values, np.minimum(end_of(n - 1) + 1, lines.stops) if n else lines.starts, end_of(n))
            for side, n in self._layout.columns.items()
        }
        # Text past the last column means a tab inside a sentence, and then no cell can be trusted.
        beyond = lines.stops - end_of(self._layout.width - 1) > np.maximum(count - self._layout.width + 1, 0)
        malformed, rows = beyond | (count < max(self._layout.columns.values())), count < lines.lengths
        yield Rows(Table(columns).take(rows), numbers[rows], {"malformed": malformed[rows]})


class QuotedTsv(Csv):
    """As Excel and pandas save it."""

    endings = Tsv.endings
    marks = "\t"

    @classmethod
    def fit(cls, probe: Probe) -> Fit:
        return Fit.LIKELY if Tsv.fit(probe) and is_quoted(probe.text) else Fit.NO


def is_quoted(head: str) -> bool:
    """Whether no quote is bare, and either some are doubled within a cell or every cell has them."""
    if '"' not in head or not re.fullmatch(rf'(?:(?:{QUOTED_CELL}|[^"\t\r\n]*+)(?:\t|\r?\n|\Z))*+', head):
        return False
    cells, others = re.findall(QUOTED_CELL, head), re.sub(QUOTED_CELL, "", head)
    return any('""' in cell[1:-1] for cell in cells) or (
        len(cells) >= _SURELY_ALL_QUOTED and not re.search(r"[^\W\d]", others)
    )
