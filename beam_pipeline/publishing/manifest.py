"""manifest.json in its present format. docs/format.md specifies it, and `upgrade` knows the earlier formats."""

import copy
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec
from msgspec import Struct

from beam_pipeline.publishing.task_class import layout_of
from beam_pipeline.publishing.upgrade import upgrade
from transforms import storage
from transforms.core.counts import Counts, total
from transforms.core.dataset_files import MANIFEST, kind_of, shard_stem
from transforms.core.errors import InputError
from transforms.core.features import Feature
from transforms.core.file_names import file_names
from transforms.core.findings import Finding
from transforms.core.text_marks import TextMark
from transforms.storage import FileInfo
from transforms.storage.fingerprints import Content
from transforms.tasks.labels import LabelReading, Labels
from transforms.tokenizers.model_config import ModelConfig
from transforms.tokenizers.specials import SpecialIds
from transforms.tokenizers.templates import SegmentedTemplate, Template
from transforms.writers.base import OutputFormat, ShardFile
from transforms.writers.registry import OUTPUT_FORMATS

FORMAT_VERSION = 2

InputKey = tuple[str | None, ...]


class DamagedManifestError(InputError):
    """The file is there, but it is not a manifest."""


class StoredFile(Struct, kw_only=True):
    path: str  # relative to the dataset's folder
    bytes: int
    sha256: str


class Shard(StoredFile, kw_only=True, omit_defaults=True):
    records: int
    run: int | None = None
    corpus: str | None = None  # It is absent where the shard holds several corpora, or rows of none.
    companions: list[StoredFile] = []  # its further files, such as an index
    origins: StoredFile | None = None  # An earlier release wrote none.

    @property
    def files(self) -> list[StoredFile]:
        return [self, *self.companions, *([self.origins] if self.origins else [])]

    def add(self, file: StoredFile) -> None:
        if kind_of(file.path) == "origins":
            self.origins = file
        else:
            self.companions.append(file)

    @property
    def total_bytes(self) -> int:
        return self.bytes + sum(file.bytes for file in self.companions)

    def within(self, folder: str) -> ShardFile:
        companions = tuple(storage.join(folder, file.path) for file in self.companions)
        return ShardFile(storage.join(folder, self.path), self.records, self.bytes, companions)


@dataclass(kw_only=True)
class SplitEntry(Counts):
    """A split's counts over all runs, and its shards."""

    fill: dict[str, float] = field(default_factory=dict)
    files: list[Shard]

    def renew_fill(self, length: int) -> None:
        """Work out the share of each side's positions that hold a token."""
        self.fill = {side: round(filled / max(self.records * length, 1), 4) for side, filled in self.filled.items()}


class TextEntry(StoredFile, kw_only=True, omit_defaults=True):
    """The text of the rows that one run added to valid or test, or that of several runs which `compact` has joined."""

    split: str
    rows: int
    corpora: dict[str, int]  # the rows of each, in the file's order
    runs: int = 1
    ranges: list[tuple[str | None, int]] = []  # In a joined file, the rows of a corpus need not be consecutive.
    lacks_keys: bool = False  # A removal gave up the hashes of its rows, so appends make them from this text.

    def row_ranges(self) -> list[tuple[str | None, int]]:
        """Return the corpus and the size of each range of the file's rows."""
        return self.ranges or [*self.corpora.items()] or [(None, self.rows)]


class TokenizerEntry(StoredFile, kw_only=True):
    kind: str
    lowercase: bool
    size: int
    learned: bool
    pad: int
    start: int | None
    end: int | None
    unknown: int | None
    config: ModelConfig = ModelConfig()
    template: Template | None = None  # None if the rows have only the start and end tokens
    tag: int | None = None

    def special_ids(self) -> SpecialIds:
        return SpecialIds(self.pad, self.start, self.end, self.unknown)


class CorpusEntry(Struct, kw_only=True):
    """What a corpus's rows were given, by side. This includes what the flags gave to all corpora."""

    tags: dict[str, int]  # their ids
    templates: dict[str, str]
    weight: float


class InputFile(Struct, kw_only=True, omit_defaults=True):
    path: str
    bytes: int
    modified: float
    fingerprint: str
    head: str | None = None  # a hash of the first decompressed bytes, by which a renamed file is found
    text_bytes: int | None = None  # what a compressed file unpacks to
    text_fingerprint: str | None = None

    def is_untouched(self, file: FileInfo | None) -> bool:
        return file is not None and (file.path, file.size, file.modified) == (self.path, self.bytes, self.modified)

    def text(self) -> Content:
        """Return the file's content, decompressed if that was recorded."""
        if self.text_bytes is None or self.text_fingerprint is None:
            return Content(self.bytes, self.fingerprint)
        return Content(self.text_bytes, self.text_fingerprint)


class InputEntry(Struct, kw_only=True):
    """Files that hold rows together, by the kind of flag that named each.

    Files that have grown have one more entry for each time that they gave new rows. Its `files` are as they were then.
    """

    split: str
    corpus: str | None = None
    files: dict[str, InputFile]
    run: int
    rows: int | None = None  # None if they are not known
    first_line: int | None = None  # It is set if an earlier entry holds the lines before it.
    last_line: int | None = None  # It is set if the line after it was unfinished, and waits.
    removed: bool = False  # whether `remove` has taken out all of its rows
    returning: str = ""  # the lines that were duplicates of removed rows, and that the next append takes again

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(file.path for file in self.files.values())

    @property
    def first_file(self) -> InputFile:
        return next(iter(self.files.values()))

    @property
    def role(self) -> InputKey:
        """Return what inputs have in common whose rows could be the same ones."""
        return self.split, self.corpus, *self.files

    @property
    def key(self) -> InputKey:
        """Return what the entries of the same files have in common."""
        return *self.role, *self.paths

    @property
    def has_rows(self) -> bool:
        """Return whether the dataset holds or lists rows of this entry."""
        return self.rows != 0 and not self.removed

    @property
    def is_empty(self) -> bool:
        """Return whether the files have never given a row."""
        return self.rows == 0 and self.first_line is None


SkipReason = Literal["young", "arriving", "bad", "empty", "unfinished_line"]


class SkippedInput(Struct, kw_only=True):
    """Files that a run left for a later one."""

    split: str
    corpus: str | None = None
    paths: tuple[str, ...]
    reason: SkipReason
    message: str

    @property
    def summary(self) -> str:
        return f"{self.reason}: {self.message.splitlines()[0]}"


class RunEntry(Struct, kw_only=True):
    run: int
    command: Literal["build", "compact", "remove"] | None = None  # None if an earlier release made it, without origins
    versions: dict[str, str]
    splits: dict[str, Counts]  # what this run added
    removed: dict[str, int] = {}  # the rows that it took out of each split's shards


class Removal(Struct, kw_only=True, omit_defaults=True):
    """What no later run may take in: some lines of files with this content, all of them, or rows with a text."""

    files: dict[str, InputFile] = {}
    lines: str | None = None
    text: TextMark | None = None  # With `files`, it says that these lines were found by that text.

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(file.path for file in self.files.values())


class Manifest(Struct, kw_only=True):
    format_version: int
    task: str
    features: dict[str, Feature]
    splits: dict[str, SplitEntry]
    tokenizers: dict[str, TokenizerEntry]
    labels: list[str] | None
    settings: dict[str, Any]
    defaults: dict[str, Any] = {}  # what a command that leaves a setting out means here, where a new build differs
    inputs: list[InputEntry]
    runs: list[RunEntry]
    rejects: list[StoredFile]
    state: list[StoredFile]
    other_files: list[str]
    other_checksums: list[StoredFile] = []  # of `other_files`, as far as they are known
    segmented_template: SegmentedTemplate | None = None
    label_reading: LabelReading = LabelReading()
    readings: list[dict[str, Any]] = []  # how each kind of input was read
    corpora: dict[str, CorpusEntry] = {}  # by name, in the order of `settings["corpora"]`
    texts: list[TextEntry] = []
    skipped: list[SkippedInput] = []  # by the last run that added rows
    findings: list[Finding] = []  # those of that run
    allowed: list[str] = []  # what --allow has named in any run
    removals: list[Removal] = []
    last_undone: int = 0  # Names that the runs up to this one gave may be missing here, and must not be given again.

    @property
    def version(self) -> int:
        return self.runs[-1].run

    @property
    def last_run(self) -> int:
        """Return the highest number that a run has had. After a rollback it is above the version."""
        return max(self.version, self.last_undone)

    @property
    def sequence_length(self) -> int:
        return self.settings["sequence_length"]

    @property
    def sides(self) -> list[str]:
        """Return the names of a row's texts. A dataset without tokenizers has a feature for each."""
        return list(self.tokenizers or self.features)

    def added_by_last(self, runs: int) -> dict[str, Counts]:
        parts = [run.splits for run in self.runs[-runs:]]
        names = dict.fromkeys(name for part in parts for name in part)
        return parts[0] if runs == 1 else {name: total(part[name] for part in parts if name in part) for name in names}

    def lacks_origins(self, entry: InputEntry) -> bool:
        """Return whether an earlier release took the input in."""
        return any(run.run == entry.run and run.command is None for run in self.runs)

    def functions(self, flag: str) -> list[str]:
        """Return the user's functions that a flag has named for any corpus, each once and as NAME@HASH."""
        holders = [self.settings, *self.settings["corpora"]]
        return list(dict.fromkeys(each for values in holders for each in values.get(flag, ())))

    def output_format(self) -> OutputFormat:
        kind = OUTPUT_FORMATS.load(self.settings["output_format"])
        return kind(self.settings["compression"])

    def stored_labels(self) -> Labels | None:
        name = layout_of(self.settings).values.get("label")
        if name is None or name not in self.features:
            return None
        return Labels(self.features[name].dtype, tuple(self.labels or ()) or None, self.label_reading)

    def shards(self) -> Iterator[Shard]:
        for split in self.splits.values():
            yield from split.files

    def row_ranges(self, split: str) -> list[tuple[str | None, int]]:
        """Return the corpus and the size of each range of the split's rows, in the order in which `row_ids` counts."""
        if split == "train":
            return [(entry.corpus, entry.rows or 0) for entry in self.inputs if entry.split == split]
        return [each for text in self.texts if text.split == split for each in text.row_ranges()]

    def run_files(self) -> list[StoredFile]:
        """Return the files whose names no later run takes."""
        return [*(file for shard in self.shards() for file in shard.files), *self.rejects, *self.texts, *self.state]

    def checksummed_files(self) -> list[StoredFile]:
        return [*self.run_files(), *self.tokenizers.values(), *self.other_checksums]

    def owned_paths(self) -> set[str]:
        """Return every file that the job wrote, except the manifest itself."""
        return {file.path for file in self.checksummed_files()} | set(self.other_files)

    def to_bytes(self) -> bytes:
        stored = msgspec.to_builtins(self, enc_hook=str)  # A `JoinedPath` is stored as its name.
        for feature in stored["features"].values():
            if not feature.get("ragged"):
                feature.pop("ragged", None)
        try:  # Python's own indenting is slow, which shows after many runs.
            return msgspec.json.format(json.dumps(stored).encode(), indent=1) + b"\n"
        except msgspec.DecodeError:  # It takes no infinity, and no escapes of a file name that is not UTF-8.
            return json.dumps(stored, indent=1).encode() + b"\n"

    def copy(self) -> "Manifest":
        """Return a copy that a run can add to. The entries that pile up with the runs are shared, to save time."""
        entries = [*self.shards(), *self.inputs, *self.runs, *self.rejects, *self.state, *self.texts, *self.removals]
        return copy.deepcopy(self, memo={id(entry): entry for entry in entries})


def parse_manifest(content: bytes, path: str) -> Manifest:
    # Python's own parser is used because msgspec's refuses the escapes of a file name that is not UTF-8.
    try:
        stored = json.loads(content)
        version = msgspec.convert(stored, _Versioned).format_version
        manifest = msgspec.convert(upgrade(stored), Manifest) if version <= FORMAT_VERSION else None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise DamagedManifestError(
            f"{path} is damaged, or is not this job's manifest ({error}). "
            "Restore it from a copy, use another folder, or build the dataset again from all of its input, "
            "with --overwrite and without --append."
        ) from None
    if manifest is None:
        raise InputError(
            f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade beam-pipeline."
        )
    if outside := [name for name in manifest.owned_paths() if name.startswith("/") or ".." in name.split("/")]:
        raise InputError(f"{path} names a file outside its folder, {outside[0]}. Restore it, or use another folder.")
    return manifest


class _Versioned(Struct):
    format_version: int


def read_manifest(folder: str) -> Manifest | None:
    path = storage.join(folder, MANIFEST)
    return parse_manifest(storage.read(path), path) if storage.info(path) else None


def require_manifest(folder: str) -> Manifest:
    return parse_manifest(manifest_bytes(folder), storage.join(folder, MANIFEST))


def manifest_bytes(folder: str) -> bytes:
    path = storage.join(folder, MANIFEST)
    if storage.info(path) is None:
        if storage.info(storage.join(folder, shard_stem("train", 0) + ".tfrecord")):
            raise InputError(
                f"{folder} has shards but no {MANIFEST}, which says how to read them. If WriteShards wrote them, put "
                "beam_pipeline.WriteDataset in its place: it writes the same shards, with a manifest. "
                "If a build did, wait for it to end, or run it again."
            )
        raise InputError(
            f"There is no dataset in {folder}: it has no {MANIFEST}. Check the path, or wait for the build to end."
        )
    return storage.read(path)


def input_names(manifest: Manifest | None, new: Iterable[str] = ()) -> dict[str, str]:
    """Return the name of each input file by its path. `new` are the paths of a run that the manifest lacks so far."""
    by_run: dict[int, list[str]] = {}
    for entry in manifest.inputs if manifest else ():
        by_run.setdefault(entry.run, []).extend(entry.paths)
    return file_names([*(by_run[run] for run in sorted(by_run)), new])
