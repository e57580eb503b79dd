"""Files that a dataset no longer names, and that stay for a while for the training jobs that still read them.

They are listed in a file of their own, because the manifest holds no time.
"""

import json
import re
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import UTC, datetime

from beam_pipeline.publishing.manifest import Manifest, read_manifest
from beam_pipeline.publishing.tokenizers import kept_tokenizer_path
from transforms import storage
from transforms.core.errors import InputError

NAME = "replaced.json"
# These are the files that readers open. No later run takes any of their names.
_KEPT = re.compile(
    r"(train|valid|test)/(run\d{4,}-)?part-\d{5,}\.[\w.]+|text/(run\d{4,}-)?(valid|test)\.jsonl|tokenizers/run\d{4,}-[\w.]+"
)
_TOKENIZER = re.compile(r"tokenizers/(source|target|text)\.(txt|json|model)")


def kept_files(folder: str) -> dict[str, float]:
    """Return when each kept file is due to be deleted. A list that is not ours, or is damaged, names none."""
    path = storage.join(folder, NAME)
    if storage.info(path) is None:
        return {}
    with suppress(ValueError, TypeError, LookupError, AttributeError, FileNotFoundError):
        by_time = json.loads(storage.read(path))["kept_until"]
        kept = {name: datetime.fromisoformat(due).timestamp() for due, names in by_time.items() for name in names}
        return {name: due for name, due in kept.items() if _KEPT.fullmatch(name)}
    return {}


def to_bytes(kept: Mapping[str, float]) -> bytes:
    by_time: dict[str, list[str]] = {}
    for path in sorted(kept, key=lambda path: (kept[path], path)):
        by_time.setdefault(datetime.fromtimestamp(kept[path], UTC).isoformat(), []).append(path)
    return json.dumps({"kept_until": by_time}, indent=1).encode() + b"\n"


def to_keep(obsolete: Collection[str], seconds: float) -> dict[str, float]:
    """Return those of the files that a reader may still open, with the time at which they are due."""
    return dict.fromkeys(filter(_KEPT.fullmatch, obsolete), time.time() + seconds)


def tokenizer_copies(in_use: Collection[str], manifest: Manifest) -> dict[str, str]:
    """Map a new name to each tokenizer of a first run that is being replaced. Every run reuses its present name."""
    if any(path.startswith("tokenizers/run") for path in in_use):
        return {}
    staying = {entry.path for entry in manifest.tokenizers.values()}
    return {kept_tokenizer_path(path): path for path in filter(_TOKENIZER.fullmatch, {*in_use} - staying)}


def due_files(kept: Mapping[str, float]) -> set[str]:
    now = time.time()
    return {path for path, due in kept.items() if due <= now}


def deletable(folder: str, paths: set[str]) -> set[str] | None:
    """Return the paths without those that a restored manifest names again, or None if that cannot be known."""
    try:
        manifest = read_manifest(folder)
    except InputError:
        return None
    return paths - manifest.owned_paths() if manifest else None


def glob_warning(folder: str, manifest: Manifest) -> str | None:
    """Return a warning if kept shards lie beside the dataset's own."""
    owned = manifest.owned_paths()
    kept = {path: due for path, due in kept_files(folder).items() if "part-" in path and path not in owned}
    if not kept:
        return None
    split = min((path.partition("/")[0] for path in kept), key=lambda name: (name != "train", name))
    until = datetime.fromtimestamp(max(kept.values()), UTC).strftime("%Y-%m-%d %H:%M:%S UTC")
    shards = manifest.splits[split].files if split in manifest.splits else []
    starts = {shard.path.partition("part-")[0] for shard in shards}
    narrower = f", or read {starts.pop()}part-*" if len(starts) == 1 else ""
    return (
        f"Replaced shards stay in {folder} until the first run after {until}. Until then, a glob such as {split}/* "
        f"finds them beside the dataset's own. Start new training jobs from the manifest{narrower}."
    )
