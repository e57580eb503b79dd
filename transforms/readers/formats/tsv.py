"""Tab-separated rows, in which quotes are text unless a spreadsheet put them there."""

import codecs
import re
from collections.abc import Iterator

import numpy as np

from transforms.core.errors import InputError
from transforms.core.findings import Finding
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.readers.choosing.columns import has_letter
from transforms.readers.fields import LABEL, ROW, Fields
from transforms.readers.formats.base import Fit, Probe
from transforms.readers.formats.csv import QUOTED_CELL, Csv
from transforms.readers.formats.grid import LAYOUT_ROWS, find_layout
from transforms.readers.formats.staged import LineSource
from transforms.readers.source import Rows
from transforms.readers.tables.whole_rows import row_column
from transforms.readers.text import decoding
from transforms.readers.text.lines import check_line_ends
from transforms.readers.text.streams import head_text

_MIN_QUOTED_CELLS = 10  # Fewer cells than this might all be speech.


class Tsv(LineSource):
    """Reads TSV with array operations, so that no row needs a Python object."""

    title = "TSV"
    endings = ("tsv", "tab")

    @classmethod
    def fit(cls, probe: Probe) -> Fit:
        """Also take a file of another name for TSV, if the task can use columns and the file has them."""
        if probe.ending in cls.endings:
            return Fit.PLAUSIBLE
        fields = probe.fields
        if any(fields.named.values()) or len(fields.required) > 1:
            has_columns = "\t" in probe.text.lstrip()
        else:
            has_columns = (LABEL in fields.named or not fields.named) and _nearly_all_hold("\t", probe.text)
        return Fit.PLAUSIBLE if has_columns else Fit.NO

    def find_sides(self, fields: Fields) -> list[str]:
        head = head_text(self.file, self.encoding)
        check_line_ends(self.file.path, decoding.to_bytes(head))
        if head.strip() and "\t" not in head:
            self._complain_of_one_column(head, fields)
        rows = [line.rstrip("\r").split("\t") for line in head.split("\n")[:LAYOUT_ROWS]]
        self._layout = find_layout(self, rows, fields, self.file.path)
        self.skipped_lines = self._layout.header_row
        self._header_line = decoding.to_bytes("\t".join(rows[self.skipped_lines - 1])) if self.skipped_lines else b""
        return self._layout.sides

    def _complain_of_one_column(self, head: str, fields: Fields) -> None:
        message = f"{self.file.path} has no tab. If commas or semicolons separate its cells, pass --format=csv."
        if len(fields.required) > 1:
            raise InputError(message)
        first_line = head.partition("\n")[0]
        if any(separator in first_line and _nearly_all_hold(separator, head) for separator in ",;"):
            is_like_first = fields.earlier and len(fields.earlier.columns) == 1
            level = Finding.warning if is_like_first else Finding.error
            self.report(level("unclear_format", f"{message} If each line is one text, pass --format=text."))

    def parse_lines(self, lines: Ragged, numbers: np.ndarray) -> Iterator[Rows]:
        tabs = np.append(np.flatnonzero(lines.values == ord("\t")), len(lines.values))
        first_tab = tabs.searchsorted(lines.starts)
        tab_count = tabs.searchsorted(lines.stops) - first_tab

        def end_of(cell: int) -> np.ndarray:
            return np.minimum(tabs[np.minimum(first_tab + cell, len(tabs) - 1)], lines.stops)

        def start_of(cell: int) -> np.ndarray:
            return np.minimum(end_of(cell - 1) + 1, lines.stops) if cell else lines.starts

        layout = self._layout
        columns = {side: Ragged(lines.values, start_of(cell), end_of(cell)) for side, cell in layout.columns.items()}
        bytes_past_last_cell = lines.stops - end_of(layout.width - 1)
        tabs_past_last_cell = np.maximum(tab_count - layout.width + 1, 0)
        malformed = (bytes_past_last_cell > tabs_past_last_cell) | (tab_count < max(layout.columns.values(), default=0))
        if layout.keys is not None:
            cells = (line.split("\t") for line in lines.strings(decoding.MARK_BAD_BYTES))
            columns[ROW] = row_column(Ragged.of_text(map(layout.whole, cells)))
        has_text = tab_count < lines.lengths
        faults = {"malformed": malformed[has_text], "repeated_header": self._is_header(lines, numbers)[has_text]}
        yield Rows(Table(columns).take(has_text), numbers[has_text], faults)

    def _is_header(self, lines: Ragged, numbers: np.ndarray) -> np.ndarray:
        mask = np.zeros(len(lines), bool)
        if header := self._header_line:
            extra = lines.lengths - len(header)
            places = np.flatnonzero((extra == 0) | (extra == len(codecs.BOM_UTF8)))
            last_bytes = [name[-1] for name in header.split(b"\t") if name]
            places = places[np.isin(lines.values[lines.stops[places] - 1], last_bytes)]
            mask[places] = [
                self._layout.is_header(line.split("\t"), self.file.path, number)
                for line, number in zip(lines[places].strings("replace"), numbers[places].tolist(), strict=True)
            ]
        return mask


class QuotedTsv(Csv):
    """Reads TSV as Excel and pandas save it."""

    title = "TSV with quotes"
    endings = Tsv.endings
    separators = "\t"

    @classmethod
    def fit(cls, probe: Probe) -> Fit:
        return Fit.LIKELY if Tsv.fit(probe) and _is_quoted(probe.text) else Fit.NO


def _nearly_all_hold(separator: str, head: str) -> bool:
    """Return whether a separator stands inside nearly every line."""
    lines = [line.strip() for line in head.split("\n") if line.strip()]
    return sum(separator in line for line in lines) > 0.9 * len(lines)


def _is_quoted(head: str) -> bool:
    """Return whether no quote is bare, and something shows that they are not text.

    That is so if some are doubled within a cell, if only they make the rows equally wide, or if every cell has them.
    """
    if '"' not in head or not re.fullmatch(rf'(?:(?:{QUOTED_CELL}|[^"\t\r\n]*+)(?:\t|\r?\n|\Z))*+', head):
        return False
    cells = re.findall(QUOTED_CELL, head)
    if any('""' in cell[1:-1] for cell in cells):
        return True
    if _is_even(re.sub(QUOTED_CELL, "x", head)) and not _is_even(head):
        return True
    return len(cells) >= _MIN_QUOTED_CELLS and not has_letter(re.sub(QUOTED_CELL, "", head))


def _is_even(text: str) -> bool:
    """Return whether all lines have the same number of tabs."""
    return len({line.count("\t") for line in text.split("\n") if line.strip()}) == 1
