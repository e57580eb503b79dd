"""Finding the input files of a build, by split."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from beam_pipeline import console
from beam_pipeline.inputs.partners import pairs_by_name, unpaired
from beam_pipeline.publishing.manifest import InputKey
from beam_pipeline.settings.build import Settings
from beam_pipeline.settings.inputs import ALIGNED_KINDS, SPLITS, input_flag
from transforms import storage
from transforms.cleaning.removed import WithoutRemoved
from transforms.core.errors import InputError
from transforms.core.findings import Finding
from transforms.core.row_type import Kind
from transforms.joins.captions import CAPTIONS
from transforms.readers.files import DamagedArchives, find_files, pair_files
from transforms.readers.row_functions.new_lines import LineSpan
from transforms.storage import FileInfo
from transforms.tasks.registry import TASKS

_RECENT_SECONDS = 3600


@dataclass(frozen=True)
class Input:
    """Files that hold rows together, by the kind of flag that named each."""

    split: str
    files: Mapping[str, FileInfo]
    corpus: str | None = None
    lines: LineSpan | None = None  # the new ones, if the dataset holds the others
    incomplete: str | None = None  # why there is nothing to read yet: a partner is missing, or an archive is damaged
    is_unpaired: bool = False  # whether the names of the files do not belong together
    removed: WithoutRemoved | None = None  # It drops the rows that were removed from the dataset.

    @property
    def role(self) -> InputKey:
        """Return what `InputEntry.role` gives for these files."""
        return self.split, self.corpus, *self.files

    @property
    def key(self) -> InputKey:
        return *self.role, *self.paths

    def is_recent(self) -> bool:
        """Return whether a file was written so lately that its writer may still be at work."""
        return any(time.time() - file.modified < _RECENT_SECONDS for file in self.files.values())

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files.values())

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(file.path for file in self.files.values())


def is_young(file: FileInfo, settings: Settings) -> bool:
    return bool(settings.min_age) and time.time() - file.modified < settings.min_age


def find_inputs(settings: Settings) -> list[Input]:
    """Return the inputs, each once. For a scheduled run they include `incomplete` ones, which `Postponer` judges."""
    inputs = []
    for corpus in settings.corpora:
        inputs += [replace(found, corpus=corpus.name) for found in find_inputs(settings.of_corpus(corpus))]
    for split in SPLITS:
        damaged: DamagedArchives | None = {} if settings.is_scheduled else None
        if kinds := [kind for kind in ALIGNED_KINDS if settings.patterns(split, kind)]:
            inputs += _aligned_inputs(split, kinds, settings, damaged)
        for kind in ("input", "embeddings"):
            holds_captions = kind == "input" and TASKS.load(settings.task).fields.has(Kind.VECTOR)
            role = f"--{input_flag(split, kind)}"
            files = find_files(settings.patterns(split, kind), role=role, damaged=damaged, output=settings.output)
            inputs += [Input(CAPTIONS if holds_captions else split, {kind: file}) for file in files]
        inputs += [Input(split, {"input": file}, incomplete=str(error)) for file, error in (damaged or {}).items()]
    return list({item.key: item for item in inputs}.values())  # Globs may overlap.


def _aligned_inputs(
    split: str, kinds: list[str], settings: Settings, damaged: DamagedArchives | None
) -> Iterator[Input]:
    """Pair the files up in order. Their names decide only where they show that this order is wrong."""
    kind_of = {f"--{input_flag(split, kind)}": kind for kind in kinds}
    patterns = {flag: settings.patterns(split, kind) for flag, kind in kind_of.items()}
    try:
        pairs = pair_files(patterns, damaged, settings.output)
    except InputError:
        pairs = pairs_by_name(patterns, damaged, settings.output) if settings.is_scheduled else []
        if not pairs:
            raise
    are_unpaired = unpaired(patterns, pairs)
    if any(are_unpaired) and "unpaired_names" not in settings.allowed:
        by_name = pairs_by_name(patterns, damaged, settings.output)
        # The sides may sort differently. Or each lacks another file, which these two flags can wait for.
        if len(by_name) == len(pairs) or (by_name and (settings.min_age or settings.skip_bad_files)):
            pairs, are_unpaired = by_name, unpaired(patterns, by_name)
    for pair, is_unpaired in zip(pairs, are_unpaired, strict=True):
        item = Input(split, {kind_of[flag]: file for flag, file in pair.items()}, is_unpaired=is_unpaired)
        if missing := " and ".join(flag for flag in kind_of if flag not in pair):
            problem = f"The sides have different numbers of files: {item.paths[0]} has no partner in {missing}."
            item = replace(item, incomplete=problem)
        yield item


def listing_findings(inputs: list[Input]) -> Iterator[Finding]:
    """Find the mistakes that show in the names of the files."""
    if slipped := [" with ".join(item.paths) for item in inputs if item.is_unpaired]:
        yield Finding.error(
            "unpaired_names",
            f"The order of the files pairs up some whose names do not belong together:\n{console.first_few(slipped)}"
            "Add the files that are missing, or give the partners the same name.",
        )
    if same := [item for item in inputs if len(set(item.paths)) < len(item.paths)]:
        message = f"Source and target are the same file, {same[0].paths[0]}. Is one of the flags mistyped?"
        yield Finding.warning("repeated_file", message)
    # Within a split, a file may rightly come again in another corpus or with another partner: as the other
    # direction of its language pair, or as the English side of several.
    splits = defaultdict(set)
    for item in inputs:
        for path in item.paths if item.split != CAPTIONS else ():
            splits[path].add(item.split)
    if shared := next((path for path, names in splits.items() if len(names) > 1), None):
        listed = " and ".join(split for split in SPLITS if split in splits[shared])
        message = f"{shared} is read {len(splits[shared])} times, for {listed}. Do two of the globs overlap?"
        yield Finding.warning("repeated_file", message)


def changed_file(inputs: list[Input]) -> str | None:
    """Return a file that is no longer as it was when it was found, if there is one."""
    files = [file for item in inputs for file in item.files.values()]
    now = storage.for_each(storage.info, [file.path for file in files])
    return next((before.path for before, after in zip(files, now, strict=True) if not before.is_like(after)), None)
