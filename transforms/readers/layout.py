"""The header and the columns of a TSV or CSV file."""

import re
from collections import Counter
from collections.abc import Sequence

from transforms.readers.fields import Fields, find_column, folded

_HEADER_ROWS = 20  # a header is looked for this far down
_COLUMN_NAME = re.compile(
    r"(source|target|src|tgt|trg|text|sentence|question|label|caption|translation|premise|hypothesis|score|idx?|index)"
    r"([ _-]?\w{1,8})?|english|czech|german|french|spanish|italian|russian|chinese|japanese"
    r"|(en|cs|de|fr|es|it|pt|nl|pl|sk|ru|uk|zh|ja|ko|ar|hi|tr|sv|fi|hu|ro|el|vi|eng|ces|deu|fra|spa)([_-][a-z]{2})?"
)


def width_of(cells: Sequence[str]) -> int:
    return max((n for n, cell in enumerate(cells, 1) if cell.strip()), default=0)


def commonest_width(rows: Sequence[Sequence[str]]) -> int:
    widths = Counter(width_of(cells) for cells in rows if width_of(cells))
    return max(widths, key=lambda width: (widths[width], width), default=0)


class Layout:
    """Where the header is, how wide a row should be, and which column holds each side."""

    def __init__(self, rows: Sequence[Sequence[str]], fields: Fields, path: str) -> None:
        self.width = commonest_width(rows)
        self.header = self._find_header(rows, fields)
        names = [""] * self.width if self.header is None else list(rows[self.header][: width_of(rows[self.header])])
        self.width, body = len(names), rows[0 if self.header is None else self.header + 1 :]
        prose = [
            not body or any(re.search(r"[^\W\d]", cells[n]) for cells in body if n < len(cells))
            for n in range(len(names))
        ]
        if len(names) <= sum(side not in fields.optional for side in fields.named):
            prose = [True] * len(names)
        self.columns = fields.choose(names, prose, path)
        self.width = max(self.width, max(self.columns.values()) + 1)

    def _find_header(self, rows: Sequence[Sequence[str]], fields: Fields) -> int | None:
        top = list(enumerate(rows[:_HEADER_ROWS]))
        names = [name for name in fields.named.values() if name and not name.isdecimal()]
        naming = (n for n, cells in top if names and all(find_column(name, cells) is not None for name in names))
        found = next(naming, None)
        full = next((n for n, cells in top if width_of(cells) >= self.width), None)
        if fields.header == "no" or found is not None or full is None:
            return None if fields.header == "no" else found
        known = sum(bool(_COLUMN_NAME.fullmatch(folded(cell))) for cell in rows[full])
        return full if names or fields.header == "yes" or known >= min(2, self.width) else None
