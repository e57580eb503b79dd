"""The name of every file that a run writes. Each is made here and recognized here, so that the two cannot drift.

Paths are relative to the dataset's folder. docs/format.md says what the files hold.
"""

import hashlib
import os
import re
from collections.abc import Collection
from typing import Literal

MANIFEST = "manifest.json"
REPORT, STATISTICS = "report.html", "statistics.json"
TFDS_FILES = ("dataset_info.json", "features.json")
GRAPH, GRAPH_FINGERPRINT = "transform_fn/saved_model.pb", "transform_fn/fingerprint.pb"
GRAPH_ASSETS = "transform_fn/assets"
GRAPH_FOLDERS = ("transform_fn/", "transformed_metadata/")
HELD_OUT_KEYS, WORD_RUNS = "state/held-out-rows.bin", "state/held-out-runs.bin"
LEAKS = "state/leaks.bin"  # Workers stage it for the launcher, and it is never published.
TOKENIZERS_FOLDER = "tokenizers/"
REPLACED, REPLACED_LIST = ".replaced", "replaced.json"
VERSIONS = f"{REPLACED}/versions"
SCORES = ".scores"  # No manifest lists these, since they only save time.

# A run keeps these only while it is at work, or for the run after its crash.
WORK, LEASES = ".work", ".lock"
JOURNAL, SPILL, TEMP = f"{WORK}/journal.json", f"{WORK}/spill", f"{WORK}/temp"
# These end the names of files in a staging folder.
RECEIPT, CHECKPOINT, VERDICTS, MODEL = ".receipt", ".checkpoint", ".verdicts", ".model"
FINGERPRINTS_CHECKPOINT = f"fingerprints{CHECKPOINT}"  # Without this, which names the input, no other one counts.
LABELS_CHECKPOINT = f"labels{CHECKPOINT}"
ALIGNMENT_CHECKPOINT = f"alignment{CHECKPOINT}"
VOCABULARIES_CHECKPOINT = f"vocabularies{CHECKPOINT}"
QUOTAS_CHECKPOINT = f"quotas{CHECKPOINT}"
LEARNED_CHECKPOINTS = (LABELS_CHECKPOINT, ALIGNMENT_CHECKPOINT, VOCABULARIES_CHECKPOINT, QUOTAS_CHECKPOINT)
EXAMPLES_CHECKPOINT = f"examples{CHECKPOINT}"

Kind = Literal["shard", "origins", "rejects", "text", "tokenizer", "state", "description", "graph", "temporary"]

_RUN = r"run(\d{4,})-"
_UNIQUE = "[0-9a-f]{32}"  # as `storage.unique_path` names a file
_STAGING = "[0-9a-f]{16}"
_STAGED = rf"{_UNIQUE}(\{RECEIPT})?|[a-z]+\{CHECKPOINT}|\d+-\d+\{VERDICTS}|\d+\{MODEL}"
_HASHES = r"state/hashes-(\d{4,})-of-(\d{4,})(?:\.\d+)?\.bin"
_PATTERNS: dict[Kind, str] = {  # as a first run names them
    "shard": r"(train|valid|test)/part-\d{5,}\.\w+(\.gz)?",
    "origins": r"origins/(train|valid|test)-\d{5,}\.parquet",
    "rejects": r"rejects/(train|valid|test)-\d{12}\.jsonl",
    "text": r"text/(valid|test)(\.\d+)?\.jsonl",
    "tokenizer": r"tokenizers/[\w.]+",
    "state": rf"{_HASHES}|state/(held-out(-rows|-runs)?|alignment-\d{{4,}})\.bin",
    "description": "|".join(map(re.escape, (REPORT, STATISTICS, *TFDS_FILES))),
    "graph": r"transform_fn/((saved_model|fingerprint)\.pb|variables/variables\..+|assets/\w+)"
    r"|transformed_metadata/(schema\.pbtxt|asset_map)",
    "temporary": rf"\.lock/{_UNIQUE}|\.work/((spill/)?{_UNIQUE}|{_STAGING}/({_STAGED})|temp/{_UNIQUE}/.+)",
}
_KINDS = {kind: re.compile(pattern, re.DOTALL) for kind, pattern in _PATTERNS.items()}


def kind_of(path: str) -> Kind | None:
    """Return None for a name that no run gives, and for the manifest, the journal and the list of replaced files.

    >>> kind_of("train/run0002-part-00000.tfrecord"), kind_of("train/part-00000.tfrecord.bak")
    ('shard', None)
    """
    name = without_run(path)
    return next((kind for kind, pattern in _KINDS.items() if pattern.fullmatch(name)), None)


def shard_stem(split: str, number: int) -> str:
    """Return a shard's path without the extension, which its format gives."""
    return f"{split}/part-{number:05d}"


def origins(split: str, number: int) -> str:
    return f"origins/{split}-{number:05d}.parquet"


def rejects(split: str, first_row: int) -> str:
    return f"rejects/{split}-{first_row:012d}.jsonl"


def split_of_rejects(path: str) -> str:
    return without_run(path).removeprefix("rejects/").partition("-")[0]


def holds_rows_of(path: str, splits: Collection[str]) -> bool:
    """Return whether `WriteShards`, whose splits may have any name, could have written a file for one of these."""
    found = re.fullmatch(r"(.+)/part-\d+\.[\w.]+|rejects/(.+?)-\d{12}(?:-\d+)?\.jsonl", path)
    return found is not None and (found[1] or found[2]) in splits


def _part(number: int | None) -> str:
    """A removal may rewrite the files that several runs wrote under one name, and tells them apart by a number."""
    return "" if number is None else f".{number}"


def held_out_text(split: str, part: int | None = None) -> str:
    return f"text/{split}{_part(part)}.jsonl"


def tokenizer(side: str, suffix: str) -> str:
    return f"{TOKENIZERS_FOLDER}{side}{suffix}"


def hashes(group: int, groups: int, part: int | None = None) -> str:
    return f"state/hashes-{group:04d}-of-{groups:04d}{_part(part)}.bin"


def group_of_hashes(path: str) -> tuple[int, int] | None:
    """Return what `hashes` was given for a path, which may be a whole one."""
    found = re.search(f"{_HASHES}$", without_run(path))
    return (int(found[1]), int(found[2])) if found else None


def version(number: int) -> str:
    return f"{VERSIONS}/{number:04d}.gz"


def number_of_version(path: str) -> int | None:
    found = re.fullmatch(rf"\{VERSIONS}/(\d{{4,}})\.gz", path)
    return int(found[1]) if found else None


def alignment_model(corpus: int) -> str:
    return f"state/alignment-{corpus:04d}.bin"


def stored_scores(digest: str, text_hash: str) -> str:
    return f"{SCORES}/{digest}-{text_hash[:32]}"


def digest_of_scores(path: str) -> str | None:
    found = re.fullmatch(rf"\{SCORES}/([0-9a-f]+)-{_UNIQUE}", path)
    return found[1] if found else None


def verdicts(first_row: int, rows: int) -> str:
    return f"{first_row}-{rows}{VERDICTS}"


def in_run(path: str, run: int) -> str:
    """Put the number of any run but the first before a file's name, so that no run takes a name that is in use.

    >>> in_run("train/part-00000.tfrecord", 1), in_run("train/part-00000.tfrecord", 2)
    ('train/part-00000.tfrecord', 'train/run0002-part-00000.tfrecord')
    """
    return path if run == 1 else with_run(path, run)


def with_run(path: str, run: int) -> str:
    folder, _, name = path.rpartition("/")
    return f"{folder}/run{run:04d}-{name}"


def without_run(path: str) -> str:
    return re.sub(f"/{_RUN}(?=[^/]+$)", "/", path)


def as_first_named(path: str) -> str:
    """Return the name that a first run gives the same text or state.

    >>> as_first_named("text/run0007-valid.3.jsonl")
    'text/valid.jsonl'
    """
    return re.sub(r"\.\d+(?=\.\w+$)", "", without_run(path))


def run_of(path: str) -> int:
    found = re.search(f"/{_RUN}[^/]+$", path)
    return int(found[1]) if found else 1


def numbering_of(shard_paths: list[str]) -> str | None:
    """Return the pattern that gives every shard's path from its index, if there is one.

    >>> numbering_of(["train/part-00000.tfrecord", "train/part-00001.tfrecord"])
    'train/part-{:05d}.tfrecord'
    """
    if not shard_paths:
        return None
    pattern = shard_paths[0].replace("part-00000", "part-{:05d}")
    return pattern if all(path == pattern.format(index) for index, path in enumerate(shard_paths)) else None


def is_work_folder(path: str) -> bool:
    return bool(re.fullmatch(rf"\.work(/{_STAGING}|/spill|/temp(/{_UNIQUE})?)?", path))


def outside_folders(dataset: str) -> tuple[str, str]:
    """Name what stands for TEMP and SPILL in a --temp_location, so that the next run finds what a killed one left."""
    name = f"beam_pipeline-{hashlib.sha256(os.fsencode(dataset)).hexdigest()[:16]}"
    return name, f"{name}-spill"
