"""What a command has left to do, given the dataset that its output folder holds."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import msgspec

from beam_pipeline import console
from beam_pipeline.changes.diff import Changed, Diff, Grown, Held, New, diff
from beam_pipeline.changes.growth import (
    LineCounter,
    finished_parts,
    known_bytes,
    lost_line_findings,
    lost_lines,
    new_lines,
    with_waiting_lines,
)
from beam_pipeline.changes.lost_rows import lost_row_findings
from beam_pipeline.changes.removed import without_removed
from beam_pipeline.changes.repeats import without_repeats
from beam_pipeline.changes.setting_changes import adopted_hashes, setting_changes, vocabulary_changes
from beam_pipeline.inputs.appended_fields import check_field_flags
from beam_pipeline.inputs.corpora import in_corpus_order, with_earlier_corpora
from beam_pipeline.inputs.defaults import settled
from beam_pipeline.inputs.files import Input
from beam_pipeline.inputs.postponing import Postponer
from beam_pipeline.inputs.rebuilding import id_findings, keeps_labels, kept_learned_sides, origin_of
from beam_pipeline.publishing.manifest import InputEntry, Manifest, Removal, SkippedInput
from beam_pipeline.settings.build import Settings
from beam_pipeline.settings.checks import check_shares
from beam_pipeline.settings.functions import FUNCTION_FLAGS
from transforms.core.errors import InputError
from transforms.core.findings import Finding
from transforms.core.row_type import Kind
from transforms.joins.captions import CAPTIONS
from transforms.readers.checking import FILE_ERRORS
from transforms.readers.row_functions.new_lines import LineSpan
from transforms.readers.text.prefixes import hash_of_head, head_of
from transforms.tasks.registry import TASKS
from transforms.tokenizers.base import Tokenizer

_LITTLE_CHANGE = 0.02


@dataclass(frozen=True)
class PendingRun:
    """The inputs to build, and the dataset that they are added to, if any. No inputs means nothing to do."""

    settings: Settings  # as `settled` gives them
    given: Mapping[str, Tokenizer]  # the tokenizer of each side that needs no learning
    inputs: list[Input]
    base: Manifest | None = None
    findings: list[Finding] = field(default_factory=list)  # to report before the work begins
    skipped: list[SkippedInput] = field(default_factory=list)
    origin: Manifest | None = None  # the dataset that is built again from its manifest
    is_repeated: bool = False  # whether it replaces a dataset that has the same input and settings
    removals: Sequence[Removal] = ()  # those of the dataset that it adds to, replaces or repeats

    @property
    def labelled_as(self) -> Manifest | None:
        """Return the dataset whose labels hold for this run, if they are not to be inferred."""
        return self.base or (self.origin if self.origin and keeps_labels(self.settings, self.origin) else None)

    @property
    def takes_rows_again(self) -> bool:
        """Return whether its rows are duplicates that come back. They were checked with the rest of their files."""
        return any(item.lines and item.lines.only is not None for item in self.inputs)

    def without_removed(self, stored: Manifest | None) -> "PendingRun":
        """Keep out what was removed from the dataset in the output folder, or from the one that is built again."""
        removals = stored.removals if stored else []
        removals = removals + [each for each in (self.origin.removals if self.origin else ()) if each not in removals]
        if not removals:
            return self
        inputs, findings = without_removed(
            self.inputs, removals, self.settings, self.base.readings if self.base else ()
        )
        return replace(self, inputs=inputs, findings=[*self.findings, *findings], removals=removals)

    def recorded_inputs(self) -> list[Input]:
        """Return the inputs that get an entry in the manifest. Every append reads the captions, which have one."""
        captions = {entry.paths for entry in self.base.inputs if entry.split == CAPTIONS} if self.base else ()
        return [item for item in self.inputs if item.split != CAPTIONS or item.paths not in captions]

    def input_numbers(self) -> dict[str, list[int]]:
        """Return the number that the manifest will give each input of each split."""
        numbers = defaultdict(list)
        for number, item in enumerate(self.recorded_inputs(), len(self.base.inputs) if self.base else 0):
            if item.split != CAPTIONS:
                numbers[item.split].append(number)
        return dict(numbers)

    @property
    def not_learned(self) -> set[str]:
        """Return the sides whose vocabulary the user gave. One that a rebuild keeps still counts as learned."""
        return self.given.keys() - (kept_learned_sides(self.given, self.origin) if self.origin else set())


def first_work(
    command: Settings,
    inputs: list[Input],
    postponer: Postponer,
    findings: Sequence[Finding] = (),
    *,
    like: Manifest | None = None,
) -> PendingRun:
    """Return the work of building a dataset from nothing, with the defaults of the dataset `like` if there is one.

    The inputs have passed `Postponer.ready`.
    """
    if not (command.has_files("train") or command.corpora):
        raise InputError(
            f"{command.output} holds no dataset to add held-out files to. Give --source and --target, or --input, too."
        )
    settings, given = settled(command, inputs, like)
    origin = origin_of(settings)
    if settings.append:
        inputs = finished_parts(inputs, settings, (), postponer)
    elif origin:  # The manifest shows which files are logs.
        logs = {entry.key for entry in origin.inputs if entry.first_line}
        inputs = [
            part
            for item in inputs
            for part in (finished_parts([item], settings, (), postponer) if item.key in logs else [item])
        ]
    taken, repeated = without_repeats(postponer.readable(inputs, ()), settings, postponer)
    taken = postponer.with_rows(taken, ())
    left_splits = {entry.split for entry in postponer.skipped}
    if "train" in left_splits and not any(item.split == "train" for item in taken):
        postponer.wait_for_all("no input is left for train")
        taken = []
    elif left_splits - {"train"} and settings.decontaminate_words:
        postponer.wait_for_all("--decontaminate_words needs all of valid and test from the start")
        taken = []
    found = [*findings, *repeated, *(id_findings(settings, given, origin) if origin else ())]
    return PendingRun(settings, given, _joinable(taken, settings, postponer), None, found, postponer.skipped, origin)


def _joinable(inputs: list[Input], settings: Settings, postponer: Postponer) -> list[Input]:
    """Return the inputs, or none if embeddings could miss their captions for good because a file was skipped."""
    if TASKS.load(settings.task).fields.has(Kind.VECTOR) and any(
        entry.reason != "empty" for entry in postponer.skipped
    ):
        postponer.wait_for_all("embeddings and captions must come in together")
        return []
    return inputs


def work_to_do(
    command: Settings,
    inputs: list[Input],
    manifest: Manifest,
    postponer: Postponer | None = None,
    find_damage: Callable[[], list[Finding]] = list,
) -> PendingRun:
    """Compare a command with a dataset. `find_damage` is asked only if --overwrite would otherwise do nothing."""
    settings, given = settled(command, inputs, manifest)
    postponer = postponer or Postponer(settings)
    if settings.append:
        inputs = with_waiting_lines(inputs, manifest.inputs, settings)
    inputs = postponer.ready(inputs, manifest)
    differences = [*setting_changes(settings, manifest), *vocabulary_changes(given, manifest, settings)]
    found = diff(
        inputs,
        manifest,
        # Only an append needs the new rows, and only its flags are sure to be those that can read them.
        can_grow=lambda item: not settings.append or LineCounter.of(item, settings, manifest.readings) is not None,
        trusts_times=bool(differences) or not settings.overwrite,
    )
    differences += _file_changes(found, settings)
    fresh = [verdict.item for verdict in found.verdicts if isinstance(verdict, New | Grown)]
    findings = list(_other_names(found))
    if not differences:
        fresh, repeated = _takeable(found, settings, manifest, postponer)
        findings += repeated
    if not settings.append:
        differences += _listing_changes(fresh, found, postponer)

    if settings.overwrite:
        # Nothing shows whether a file or a model that the user's function reads has changed.
        runs_functions = bool(settings.functions(*FUNCTION_FLAGS))
        damage = [] if differences or runs_functions else find_damage()
        if differences or runs_functions or damage:
            like = None if differences else manifest
            work = first_work(command, inputs, postponer, [*damage, *lost_row_findings(found)], like=like)
            return replace(work, is_repeated=not differences)
    if differences:
        only_new_files = not settings.append and len(differences) == len(fresh)
        raise _built_otherwise(settings, differences, only_new_files=only_new_files)

    with_rows = postponer.with_rows([item for item in fresh if item.split != CAPTIONS], manifest.readings)
    captions = [item for item in inputs if item.split == CAPTIONS]  # New embeddings may join old captions.
    whole = with_earlier_corpora(settings, manifest)
    check_shares(whole)
    new = in_corpus_order(_joinable(with_rows and captions + with_rows, settings, postponer), whole)
    without_end = lost_lines(found.absent)
    errors = [*lost_line_findings(without_end), *_written_mix(whole, new)]
    findings += [*_partly_known(found, new, settings), *adopted_hashes(settings, manifest)]
    findings += errors if new else [replace(each, level="warning") for each in errors]
    entries = [msgspec.structs.replace(each, last_line=None) if each in without_end else each for each in found.entries]
    renewed = {
        name: value for name, value in whole.shaping().items() if name in ("corpora", "benchmark", *FUNCTION_FLAGS)
    }
    base = msgspec.structs.replace(manifest, inputs=entries, settings=manifest.settings | renewed)
    return PendingRun(settings, given, new, base, findings, postponer.skipped)


def _takeable(
    found: Diff, settings: Settings, manifest: Manifest, postponer: Postponer
) -> tuple[list[Input], list[Finding]]:
    """Return the new inputs and lines that are finished and readable, and that repeat no other file."""
    earlier = manifest.readings
    if settings.append:
        check_field_flags(settings, [each.item for each in found.verdicts if not isinstance(each, Changed)], manifest)
    fresh, known = [], {}
    for verdict in found.verdicts:
        match verdict:
            case New(item):
                fresh.append(item)
            case Changed(item, error=InputError() as error):
                postponer.skip_or_raise(item, error)
            case Grown(item, entry):
                if entry.last_line is None:  # A line that waits is among the known bytes, but not among the rows.
                    known[item.key] = known_bytes(entry)
                fresh += _added_part(verdict, settings, manifest, postponer)
    if settings.append:
        fresh = finished_parts(fresh, settings, earlier, postponer)
    readable = postponer.readable(fresh, earlier)
    return without_repeats(readable, settings, postponer, entries=found.entries, earlier=earlier, known_bytes=known)


def _added_part(grown: Grown, settings: Settings, manifest: Manifest, postponer: Postponer) -> list[Input]:
    if not settings.append:
        return [replace(grown.item, lines=LineSpan(1))]
    try:
        part = new_lines(grown, settings, manifest.readings)
    except FILE_ERRORS as error:
        postponer.skip_or_raise(grown.item, error if isinstance(error, InputError) else InputError(str(error)))
        return []
    return [part] if part else []


def _file_changes(found: Diff, settings: Settings) -> Iterator[str]:
    changed = [path for verdict in found.verdicts if isinstance(verdict, Changed) for path in verdict.paths]
    yield from (f"{path} has changed since it was taken in" for path in dict.fromkeys(changed))
    if not settings.append:
        return
    uses = defaultdict(list)
    for entry in found.entries:
        for path in () if entry.removed else entry.paths:
            uses[path].append(entry)
    named = {corpus.name for corpus in settings.corpora}
    left_out = {
        entry.paths: entry
        for entry in found.absent
        if entry.corpus not in named and "source" in entry.files and not entry.removed
    }
    for item in (verdict.item for verdict in found.verdicts if isinstance(verdict, New)):
        names = " and ".join(item.paths)
        # Corpora may share a file within a split, as the two directions of a language pair do.
        old = [
            path for path in item.paths for use in uses[path] if use.corpus == item.corpus or use.split != item.split
        ]
        if old:  # The globs have slipped.
            yield f"{names} now pair up, but {old[0]} was taken in with another partner or split"
        if renamed := left_out.get(item.paths):
            yield f"{names} are new in {item.corpus}, but were taken in as the corpus {renamed.corpus}"


def _listing_changes(fresh: list[Input], found: Diff, postponer: Postponer) -> Iterator[str]:
    """Describe what only an append may do: add files and rows, and leave out the old files."""
    grown = {verdict.item.key for verdict in found.verdicts if isinstance(verdict, Grown)}
    for item in fresh:
        has_grown = item.key in grown or item.lines
        yield (
            f"{item.paths[0]} has grown since it was taken in"
            if has_grown
            else f"{item.paths[0]} is new in {item.split}"
        )
    skipped = {path for entry in postponer.skipped for path in entry.paths}
    gone = {
        entry.key: entry for entry in found.absent if skipped.isdisjoint(entry.paths) and not entry.removed
    }.values()
    yield from (f"{entry.paths[0]} is no longer in {entry.split}" for entry in gone)


def _built_otherwise(settings: Settings, differences: list[str], *, only_new_files: bool) -> InputError:
    if settings.append:
        way_out = "To append, undo these differences. Or use another --output, or --overwrite in place of --append"
    elif only_new_files:
        way_out = "Pass --append to add the new files, or --overwrite"
    else:
        way_out = "Use another --output, or pass --overwrite"
    return InputError(
        f"{settings.output} holds a dataset that was built otherwise:\n"
        f"{console.first_few(differences)}{way_out} to replace the dataset."
    )


def _other_names(found: Diff) -> Iterator[Finding]:
    held = [each for each in found.verdicts if isinstance(each, Held) and each.item.key != each.entry.key]
    lines = [
        f"{each.item.paths[0]} was taken in as {each.entry.paths[0]} by run {each.entry.run}"
        for each in held
        if each.item.size and each.item.split != CAPTIONS
    ]
    if lines:
        listed = console.first_few(lines, 3).rstrip()
        message = f"The dataset already holds these files under other names, so they are not taken again:\n{listed}"
        yield Finding.warning("repeated_file", message)


def _partly_known(found: Diff, new: list[Input], settings: Settings) -> Iterator[Finding]:
    """Tell of the inputs that are taken though the dataset holds their start under another name, or their source."""
    spans = {item.key: item.lines for item in new}
    for verdict in (each for each in found.verdicts if each.item.key in spans):
        span = spans[verdict.item.key]
        match verdict:
            case Grown(item, entry) if span and item.key != entry.key:
                start = f"The start of {' and '.join(item.paths)} was taken in as {entry.paths[0]}"
                yield Finding.warning("repeated_file", f"{start}, so lines from {span.first:,} on are added.")
            case New(item, InputEntry() as entry) if not (span and span.first > 1):
                yield _second_target(item, entry, settings)


def _second_target(item: Input, entry: InputEntry, settings: Settings) -> Finding:
    """Refuse a corrected copy of a delivery. A second translation of its source differs more, and is taken."""
    known = f"{item.paths[0]} has the same bytes as {entry.paths[0]} of run {entry.run}"
    old, target = entry.files["target"], item.files["target"]
    is_alike = abs(target.size - old.bytes) <= _LITTLE_CHANGE * old.bytes
    if is_alike and not settings.dedups and old.head == hash_of_head(head_of(target.path)):
        return Finding.error(
            "repeated_file",
            f"{known}, and {target.path} is nearly {old.path}, so most rows would be taken twice. "
            "To correct the dataset, put it in the old file's place and build again with --overwrite.",
        )
    both = "The dataset now has both targets. If the new one corrects the old, build again with --overwrite."
    return Finding.warning("repeated_file", f"{known}. {both}")


def _written_mix(settings: Settings, new: list[Input]) -> Iterator[Finding]:
    if settings.mix_on_read or not any(item.split == "train" for item in new):
        return
    if settings.has_quotas:
        yield Finding.error(
            "share",
            f"{'--token_budget' if settings.token_budget else 'The shares'} cannot hold for the whole dataset after an "
            "append, because the earlier rows keep the repeats that they got. Build it again from all of its input, "
            "with --overwrite in place of --append. With --mix_on_read and no budget, later appends will work.",
        )
    elif settings.temperature != 1 and len(settings.corpora) > 1:
        yield Finding.error(
            "temperature",
            f"--temperature={settings.temperature:g} cannot hold for the whole dataset after an append, because the "
            "earlier rows keep the repeats that they got. Build it again from all of its input, with --overwrite in "
            "place of --append. Add --mix_on_read to that, and later appends will work.",
        )
