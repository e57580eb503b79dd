"""Opening input as a build does, and reading its rows without Beam."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from beam_pipeline.inputs.descriptions import describe_inputs, description_lines, reading_findings
from beam_pipeline.inputs.files import find_inputs
from beam_pipeline.inputs.sources import sources_by_split
from beam_pipeline.settings.build import Settings
from transforms.core import text
from transforms.core.findings import messages_of

CASES = Path(__file__).parent / "cases"
_PATH_FLAGS = ("input", "source", "target", "label_file")


@dataclass
class Read:
    rows: dict  # By split, a dict of text by side for each row that is kept.
    dropped: list  # The line and the reason of each other row.
    entries: list
    lines: list
    findings: list

    @property
    def warnings(self):
        return messages_of(self.findings, "warning")

    @property
    def errors(self):
        return messages_of(self.findings, "error")

    def pairs(self, split="train"):
        return [tuple(row.values()) for row in self.rows[split]]


def settings_of(task="translation", **flags):
    """A path is taken from the folder of cases, unless it is absolute."""
    paths = {name: (str(CASES / value),) for name, value in flags.items() if name.endswith(_PATH_FLAGS)}
    return Settings(task=task, **flags | paths)


def read(task="translation", *, earlier=(), **flags):
    settings = settings_of(task, **flags)
    inputs = find_inputs(settings)
    sources = sources_by_split(inputs, settings, earlier)
    entries = describe_inputs(inputs, sources)
    result = Read({}, [], entries, description_lines(entries, task), reading_findings(inputs, sources))
    for split, each in sources.items():
        kept = result.rows.setdefault(split, [])
        for source in each:
            source.preview(1000)
            for rows in _rows_of(source):
                _sort_rows(rows, kept, result.dropped)
    return result


def _rows_of(source):
    with tempfile.TemporaryDirectory() as folder:
        row_ranges = source.row_ranges([scan.run(folder) for scan in source.scans()])
        return [rows for row_range in row_ranges for rows in row_range.read()]


def _sort_rows(rows, kept, dropped):
    columns = rows.text.texts().columns
    masks = list(rows.faults.items())
    masks += [("bad_encoding", text.is_invalid(column)) for column in columns.values()]
    masks += [("empty", text.is_blank(column)) for column in columns.values()]
    strings = {side: column.strings("replace") for side, column in columns.items()}
    for number, line in enumerate(rows.lines.tolist()):
        if reasons := [reason for reason, mask in masks if mask[number]]:
            dropped.append((line, reasons[0]))
        else:
            kept.append({side: cells[number] for side, cells in strings.items()})


def saved(folder, name, content):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
