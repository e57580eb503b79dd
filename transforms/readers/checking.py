"""Reading a source to its end, only to find out whether a build could read it."""

from collections import Counter
from dataclasses import dataclass, field

from transforms import storage
from transforms.core.activity import current_activity
from transforms.core.block import Origin, Split
from transforms.core.errors import IncompleteFileError, InputError
from transforms.readers.plan import ReadTask, drop_unreadable
from transforms.readers.source import Source

UNREADABLE_REASONS = ("bad_encoding", "malformed")
FILE_ERRORS = (InputError, PermissionError, FileNotFoundError)  # Any other error is not the fault of the file.


@dataclass(frozen=True)
class CheckResult:
    error: str | None = None
    ends_early: bool = False
    rows: int = 0
    unreadable: Counter[tuple[str, str]] = field(default_factory=Counter)  # rows, by the reason and the file

    @classmethod
    def of_error(cls, error: Exception) -> "CheckResult":
        return cls(str(error), ends_early=isinstance(error, IncompleteFileError))


def check_source(source: Source, temp_folder: str) -> CheckResult:
    folder = storage.unique_path(temp_folder)
    try:
        row_ranges = source.row_ranges([scan.run(folder) for scan in source.scans()])
        split = Split("train", sum(row_range.rows for row_range in row_ranges))
        origin = Origin(0, source.paths)
        unreadable: Counter[tuple[str, str]] = Counter()
        for row_range in row_ranges:
            current_activity().check()
            for block in ReadTask(split, [(origin, row_range)]).blocks():
                for rejects in drop_unreadable(block).rejects:
                    if rejects.reason in UNREADABLE_REASONS:
                        unreadable[rejects.reason, origin.file_of(rejects.side)] += len(rejects.rows)
        return CheckResult(rows=split.rows, unreadable=unreadable)
    except FILE_ERRORS as error:
        if isinstance(error, OSError) and str(error.filename).startswith(folder):
            raise
        return CheckResult.of_error(error)
    finally:
        storage.delete_tree(folder)
