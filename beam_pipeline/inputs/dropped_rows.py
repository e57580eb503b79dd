"""Judging each input by how many of its rows were dropped."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from beam_pipeline.publishing.task_class import task_class
from beam_pipeline.settings.build import Settings
from transforms.core.drops import FileDrops
from transforms.core.findings import Finding
from transforms.core.row_type import Kind
from transforms.readers.source import Source

_FEW_ROWS = 10
_UNREADABLE = {
    "bad_encoding": "are not UTF-8. Name the file's encoding, as in --encoding=cp1250",
    "malformed": "are malformed. Check the file, --format and the field flags",
}
# The reasons that need no flag, with what to do about many such rows. Any other reason comes from a rule of the user's.
_UNASKED = {
    "bad_shape": "Give embeddings of one width.",
    "contaminated": "Its rows also stand in valid, test or a --benchmark. Check that the globs name the right files.",
    "empty": "Check the file, and that the field flags name the fields which hold its text.",
    "equal_answers": "Check that chosen and rejected hold different answers.",
    "fuzzy": "The file marks those translations as unchecked.",
    "image": "A record has no place for images. Remove those rows.",
    "markup": "Those rows hold nothing but markup.",
    "missing_caption": "Check that --input has the captions with these ids.",
    "missing_label": "Check the file and --label_field.",
    "no_loss": "Check that the answers are not all marked against training, or raise --sequence_length.",
    "not_finite": "Those embeddings hold a NaN or an infinity.",
    "template_error": "The chat template refuses those conversations. The command plan shows some.",
    "too_long": "Raise --sequence_length, or pass --overlong=truncate to cut them.",
    "unknown_label": "Those rows have labels that the dataset cannot hold.",
    "unknown_token": "The vocabulary cannot encode them. Give one that fits the text.",
    "unproved_loss": (
        "The chat template does not write those answers after the prompt that it serves. The command plan shows some."
    ),
}
_PLAIN_FORMATS, _CATALOG_FORMATS = ("text", "documents"), ("PO", "XLIFF")


def dropped_row_findings(
    drops: Iterable[FileDrops], sources: Iterable[Source], settings: Settings
) -> Iterator[Finding]:
    """Refuse an input that lost so many rows that a flag or the file itself must be wrong."""
    plain = blank_line_files(sources)
    by_input: dict[tuple[str, int, str, int], list[FileDrops]] = defaultdict(list)
    for each in drops:
        by_input[each.split, each.corpus, each.input, each.of].append(each)
    for (_, corpus, path, rows), own in sorted(by_input.items()):
        if unreadable := _unreadable(own, rows, settings):
            yield unreadable
            continue
        dropped = by_reason(own)
        rows -= dropped.pop("empty", 0) if path in plain else 0
        # A copy of the test set among train's files is rightly dropped whole, and so is one catalog of drafts.
        rows -= dropped.pop("contaminated", 0) + dropped.pop("fuzzy", 0)
        unasked = not_asked_for(dropped, settings.of_corpora[corpus])
        if unasked.total() > max(2, rows // 2):  # Among many files, one of a row or two may well be lost whole.
            yield mostly_dropped(path, unasked, rows)


def blank_line_files(sources: Iterable[Source]) -> set[str]:
    """Return the files whose empty rows are no fault: the blank lines of a text, or messages not yet translated."""
    return {
        path
        for each in sources
        if each.description.format in (_PLAIN_FORMATS if len(each.paths) == 1 else ()) + _CATALOG_FORMATS
        for path in each.paths.values()
    }


def by_reason(drops: Iterable[FileDrops]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for each in drops:
        counts[each.reason] += each.rows
    return counts


def not_asked_for(dropped: Mapping[str, int], settings: Settings) -> Counter[str]:
    """Return the rows that were dropped for reasons that no flag of the command names."""
    values, of_corpora = settings.values(), [each.values() for each in settings.of_corpora]
    asked = {
        "contaminated": settings.decontaminate,
        "markup": any(each["drop_markup_lines"] or each["clean"] for each in of_corpora),
        "too_long": any(each["max_length"] for each in of_corpora)
        or ("overlong" in settings.stated and settings.overlong != "truncate"),
        "unknown_label": values["label_names"],
        **dict.fromkeys(_UNREADABLE, settings.max_unreadable > Settings.max_unreadable),
        **({"empty": True} if task_class(values).fields.has(Kind.LINE) else {}),
    }
    unasked = {*_UNASKED, *_UNREADABLE} - {reason for reason, is_asked in asked.items() if is_asked}
    return Counter({reason: rows for reason, rows in sorted(dropped.items()) if reason in unasked})


def mostly_dropped(name: str, dropped: Counter[str], rows: int) -> Finding:
    reasons = ", ".join(f"{count:,} as {reason}" for reason, count in dropped.most_common())
    main_reason = dropped.most_common(1)[0][0]
    advice = _UNASKED.get(main_reason, "Check the file and the flags.")
    if main_reason in _UNREADABLE:
        advice = f"They {_UNREADABLE[main_reason]}."
    lost = f"{dropped.total():,} of its {rows:,} rows would be dropped ({reasons})"
    return Finding.error("mostly_dropped", f"{name}: {lost}. {advice}")


def _unreadable(drops: Sequence[FileDrops], total: int, settings: Settings) -> Finding | None:
    for reason, path in sorted({(each.reason, each.path) for each in drops if each.reason in _UNREADABLE}):
        rows = by_reason(each for each in drops if each.path == path)[reason]
        are_many = rows >= _FEW_ROWS or rows > max(2, total // 2)
        if are_many and rows > settings.max_unreadable * total:
            problem = f"{path}: {rows:,} of its {total:,} rows {_advice(reason, settings)}"
            return Finding.error("max_unreadable", f"{problem}. To drop them, raise --max_unreadable.")
    return None


def _advice(reason: str, settings: Settings) -> str:
    has_scores = any(each.values()["score_field"] for each in settings.of_corpora)
    if reason == "malformed" and has_scores:
        return (
            "are malformed, or have no number such as 0.5 in --score_field. A decimal comma is not read. "
            "Check the file, --format and the field flags"
        )
    return _UNREADABLE[reason]
