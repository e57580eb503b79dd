"""Leaving inputs for a later run: those that are young, still arriving, bad or empty."""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from beam_pipeline import console
from beam_pipeline.errors import JobError
from beam_pipeline.findings import judged
from beam_pipeline.inputs.alignment import alignment_check
from beam_pipeline.inputs.corpora import with_earlier_corpora
from beam_pipeline.inputs.descriptions import describe_inputs
from beam_pipeline.inputs.dropped_rows import dropped_row_findings
from beam_pipeline.inputs.files import Input, changed_file, is_young
from beam_pipeline.inputs.sources import sources_by_split
from beam_pipeline.publishing.manifest import DamagedManifestError, Manifest, SkippedInput, SkipReason, read_manifest
from beam_pipeline.settings.build import Settings
from transforms import storage
from transforms.core.errors import IncompleteFileError, InputError, file_error
from transforms.core.findings import Finding, messages_of
from transforms.diagnostics.misalignment import AlignmentCheck
from transforms.readers.checking import FILE_ERRORS, CheckResult, SourceCheck, check_source
from transforms.readers.source import BLOCK_BYTES, Source
from transforms.readers.text.prefixes import HEAD_BYTES, head_of

Readings = Sequence[Mapping[str, Any]]
Checker = Callable[[Sequence[SourceCheck]], list[CheckResult]]

_MOST_BYTES_WITHOUT_ROWS = 1 << 20  # A header or a schema takes less.


def is_small(sources: Sequence[SourceCheck]) -> bool:
    """Return whether reading the sources takes less time than starting a pipeline."""
    return sum(source.nbytes for source in sources) <= BLOCK_BYTES


def check_if_small(sources: Sequence[SourceCheck]) -> list[CheckResult]:
    """Check the sources in this process, unless they are large. Then they pass unread."""
    if not is_small(sources):
        return [CheckResult()] * len(sources)
    with tempfile.TemporaryDirectory(prefix="beam_pipeline-") as folder:
        return [check_source(source, folder) for source in sources]


def bad_inputs(inputs: Sequence[Input], settings: Settings, earlier: Readings, check: Checker) -> dict[int, InputError]:
    """Return the error of each input that cannot be read, by its number."""
    bad: dict[int, InputError] = {}
    alignment = _alignment_check(settings, inputs)
    while True:
        good = {number: item for number, item in enumerate(inputs) if number not in bad}
        errors, first_tables = _check_once(good, settings, earlier, check, alignment)
        # A corpus's first table decides the fields of the others. If it is bad, they must be judged without it.
        if not errors.keys() & first_tables:
            return dict(sorted((bad | errors).items()))
        bad |= {number: errors[number] for number in errors.keys() & first_tables}


def _alignment_check(settings: Settings, inputs: Sequence[Input]) -> Callable[[Input], AlignmentCheck | None]:
    """Give an input the check that the build would give it."""
    stored = None
    with suppress(DamagedManifestError):
        stored = read_manifest(storage.absolute(settings.output)) if settings.output else None
    whole = with_earlier_corpora(settings, stored if settings.append else None)
    check = alignment_check(whole, inputs, stored)
    if check and check.is_of_this_run:  # The files of train that it would go by are not checked yet.
        check = AlignmentCheck()
    numbers: dict[str | None, int] = {corpus.name: number for number, corpus in enumerate(whole.corpora)} or {None: 0}
    return lambda item: check and check.of_corpus(numbers.get(item.corpus))


def _check_once(
    inputs: Mapping[int, Input],
    settings: Settings,
    earlier: Readings,
    check: Checker,
    alignment: Callable[[Input], AlignmentCheck | None],
) -> tuple[dict[int, InputError], set[int]]:
    readings = list(earlier)
    with_fields = {reading["corpus"] for reading in readings if reading["flag"] == "input" and reading["fields"]}
    first_tables = set()
    sources: dict[int, Source] = {}
    results: dict[int, CheckResult] = {}
    for number, item in inputs.items():
        try:
            opened = sources_by_split([item], settings, readings)
        except FILE_ERRORS as error:
            results[number] = CheckResult.of_error(error)
            continue
        (sources[number],) = opened[item.split]
        if item.corpus not in with_fields and "input" in item.files and sources[number].description.fields:
            readings += describe_inputs([item], opened)
            with_fields.add(item.corpus)
            first_tables.add(number)
    results |= zip(
        sources,
        check([SourceCheck(source, alignment(inputs[number])) for number, source in sources.items()]),
        strict=True,
    )
    errors = {
        number: _error_of(inputs[number], sources.get(number), result, settings) for number, result in results.items()
    }
    return {number: error for number, error in errors.items() if error}, first_tables


def _error_of(item: Input, source: Source | None, result: CheckResult, settings: Settings) -> InputError | None:
    if changed := changed_file([item]):
        return IncompleteFileError(f"{changed} changed while it was being read.")
    if result.error:
        return file_error(result.error, ends_early=result.ends_early)
    sources = [source] if source else []
    found = [
        *(source.findings() if source else ()),
        *dropped_row_findings(result.drops, sources, settings),
        *result.findings,
    ]
    errors = messages_of(judged(found, settings.allowed), "error")
    return InputError(errors[0]) if errors else None


def inputs_of_empty_splits(inputs: Sequence[Input], settings: Settings, earlier: Readings) -> Iterator[Input]:
    """Yield the inputs of each split in which no input has a row."""
    for split in dict.fromkeys(item.split for item in inputs):
        of_split = [item for item in inputs if item.split == split]
        if all(_has_no_rows(item, settings, earlier) for item in of_split):
            yield from of_split


def _has_no_rows(item: Input, settings: Settings, earlier: Readings) -> bool:
    if item.size > _MOST_BYTES_WITHOUT_ROWS:
        return False
    try:
        heads = [head_of(path) for path in item.paths]
        if "input" in item.files and len(heads[0]) < HEAD_BYTES and b"".join(heads[0].split()) in (b"", b"[]"):
            return True
        if "input" not in item.files and not item.lines and all(head.strip(b"\xef\xbb\xbf") for head in heads):
            return False  # Any line of aligned text is a row.
        (result,) = check_if_small([*map(SourceCheck, sources_by_split([item], settings, earlier)[item.split])])
    except FILE_ERRORS:
        return False  # The build reports it.
    return not result.error and not result.rows


_RUN_LATER = "Run the same command again later."


class Postponer:
    """Sorts out the inputs that this run cannot take, and lists them in `skipped`."""

    def __init__(self, settings: Settings, check: Checker = check_if_small) -> None:
        self._settings = settings
        self._check = check
        self._skipped: dict[tuple[object, ...], SkippedInput] = {}

    @property
    def skipped(self) -> list[SkippedInput]:
        return list(self._skipped.values())

    def skip(self, item: Input, reason: SkipReason, message: str) -> None:
        entry = SkippedInput(split=item.split, corpus=item.corpus, paths=item.paths, reason=reason, message=message)
        self._skipped[item.key] = entry

    def skip_or_raise(self, item: Input, error: InputError) -> None:
        """Leave a bad input for a later run, or raise if the flags do not allow that."""
        if not self._settings.skip_bad_files:
            raise error
        is_arriving = isinstance(error, IncompleteFileError) and item.is_recent()
        self.skip(item, "arriving" if is_arriving else "bad", str(error))

    def ready(self, inputs: Sequence[Input], manifest: Manifest | None) -> list[Input]:
        """Return the inputs that are old enough and have all their files. What the dataset holds is never young."""
        held = _held_files(manifest)
        ready = []
        for item in inputs:
            new = [file for file in item.files.values() if (file.path, file.size, file.modified) not in held]
            if young := [file for file in new if is_young(file, self._settings)]:
                self.skip(item, "young", f"{young[0].path} is younger than --min_age={self._settings.min_age}.")
            elif not item.incomplete:
                ready.append(item)
            elif new:
                self.skip_or_raise(item, IncompleteFileError(item.incomplete))
            elif not self._settings.skip_bad_files:  # Its rows are in, and its partner was archived away.
                raise InputError(item.incomplete)
        return ready

    def readable(self, inputs: Sequence[Input], earlier: Readings) -> list[Input]:
        """Return the inputs without the bad ones, if these may be skipped."""
        if not self._settings.skip_bad_files:
            return list(inputs)
        for item in inputs:  # An earlier verdict went by the fields of a dataset that is now replaced.
            if item.key in self._skipped and self._skipped[item.key].reason in ("bad", "arriving"):
                del self._skipped[item.key]
        bad = bad_inputs(inputs, self._settings, earlier, self._check)
        for number, error in bad.items():
            self.skip_or_raise(inputs[number], error)
        return [item for number, item in enumerate(inputs) if number not in bad]

    def with_rows(self, inputs: Sequence[Input], earlier: Readings) -> list[Input]:
        """Return the inputs without those of a split to which an append would add no row."""
        empty = list(inputs_of_empty_splits(inputs, self._settings, earlier)) if self._settings.append else []
        for item in empty:
            self.skip(item, "empty", f"There are no {'new ' if item.lines else ''}rows in {' and '.join(item.paths)}.")
        empty_splits = {item.split for item in empty}
        return [item for item in inputs if item.split not in empty_splits]

    def wait_for_all(self, why: str) -> None:
        """Raise unless a later run is likely to get the skipped inputs, which this run cannot do without."""
        lasting = [entry for entry in self.skipped if entry.reason == "bad"]
        if lasting:
            raise InputError(f"{lasting[0].message}\nThis file cannot be skipped, because {why}.")
        if not self._settings.append:
            raise JobError(f"Nothing was built, because {why}:\n{listed(self.skipped)}", _RUN_LATER)


def _held_files(manifest: Manifest | None) -> set[tuple[str, int, float]]:
    """Return the path, size and time of every file that the dataset holds."""
    entries = manifest.inputs if manifest else []
    return {(file.path, file.bytes, file.modified) for entry in entries for file in entry.files.values()}


def still_arriving(error: InputError) -> JobError:
    return JobError(
        str(error),
        "This input was written within the last hour, so it seems to be still arriving. "
        f"{_RUN_LATER} --min_age or --skip_bad_files lets the other files go ahead.",
    )


def listed(skipped: Sequence[SkippedInput]) -> str:
    return console.first_few([entry.summary for entry in skipped]).rstrip()


def skip_findings(skipped: Sequence[SkippedInput]) -> Iterator[Finding]:
    """Warn of the files that somebody must mend. The others come in by themselves."""
    if bad := [entry for entry in skipped if entry.reason == "bad"]:
        yield Finding.warning(
            "bad_file", f"Some input is bad, and every run will skip it until it is mended:\n{listed(bad)}"
        )
