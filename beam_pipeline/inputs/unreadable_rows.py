"""Judging a file by how many of its rows could not be read."""

from collections import Counter

from beam_pipeline.settings.build import Settings
from transforms.core.errors import InputError

_FEW_ROWS = 10
UNREADABLE_ADVICE = {
    "bad_encoding": "are not UTF-8. Name the file's encoding, as in --encoding=cp1250",
    "malformed": "are malformed. Check the file, --format and the field flags",
}


def unreadable_advice(reason: str, settings: Settings) -> str:
    """Return the end of a sentence about rows that were dropped for this reason, with what to check."""
    has_scores = settings.score_field or any(corpus.score_field for corpus in settings.corpora)
    if reason == "malformed" and has_scores:
        return (
            "are malformed, or have no number such as 0.5 in --score_field. A decimal comma is not read. "
            "Check the file, --format and the field flags"
        )
    return UNREADABLE_ADVICE[reason]


def too_many_unreadable(unreadable: Counter[tuple[str, str, int]], settings: Settings) -> InputError | None:
    """Return the error of the first file over the limit. The rows are counted by reason, path and the file's rows."""
    for (reason, path, total), rows in sorted(unreadable.items()):
        are_many = rows >= _FEW_ROWS or rows > max(2, total // 2)
        if are_many and rows > settings.max_unreadable * total:
            return InputError(
                f"{path}: {rows:,} of its {total:,} rows {unreadable_advice(reason, settings)}. "
                "To drop them, raise --max_unreadable."
            )
    return None
