"""Files that a dataset no longer names, and that stay for a while for running readers and for `rollback`.

All but tokenizers move into a hidden folder, where no glob finds them and our readers do. They are listed in a file of
their own, because the manifest holds no time.
"""

import json
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import UTC, datetime

from beam_pipeline.publishing.manifest import Manifest, read_manifest
from transforms import storage
from transforms.core import dataset_files
from transforms.core.dataset_files import REPLACED, REPLACED_LIST, kind_of
from transforms.core.errors import InputError
from transforms.tokenizers.model_config import stored_config_path


def _may_be_kept(path: str) -> bool:
    """Return whether a version needs a file, and no later run takes its name."""
    kind = kind_of(path)
    return kind in ("shard", "origins", "text", "rejects", "state") or (kind == "tokenizer" and _has_run(path))


def is_ours(path: str) -> bool:
    """Return whether a run can have put a file into the hidden folder."""
    return bool(dataset_files.number_of_version(path)) or _may_be_kept(path.removeprefix(f"{REPLACED}/"))


def _has_run(path: str) -> bool:
    return dataset_files.without_run(path) != path


def kept_files(folder: str) -> dict[str, float]:
    """Return when each kept file is due to be deleted. A list that is not ours, or is damaged, names none."""
    path = storage.join(folder, REPLACED_LIST)
    if storage.info(path) is None:
        return {}
    with suppress(ValueError, TypeError, LookupError, AttributeError, FileNotFoundError):
        by_time = json.loads(storage.read(path))["kept_until"]
        kept = {name: datetime.fromisoformat(due).timestamp() for due, names in by_time.items() for name in names}
        return {name: due for name, due in kept.items() if _may_be_kept(name.removeprefix(f"{REPLACED}/"))}
    return {}


def to_bytes(kept: Mapping[str, float]) -> bytes:
    by_time: dict[str, list[str]] = {}
    for path in sorted(kept, key=lambda path: (kept[path], path)):
        by_time.setdefault(datetime.fromtimestamp(kept[path], UTC).isoformat(), []).append(path)
    return json.dumps({"kept_until": by_time}, indent=1).encode() + b"\n"


def places_to_keep(obsolete: Collection[str]) -> dict[str, str]:
    """Return those of the files that an earlier version needs, by the path at which each is kept."""
    paths = sorted(filter(_may_be_kept, obsolete))
    return {path if kind_of(path) == "tokenizer" else f"{REPLACED}/{path}": path for path in paths}


def due_in(seconds: float) -> float:
    return time.time() + seconds


def tokenizer_copies(in_use: Collection[str], manifest: Manifest) -> dict[str, str]:
    """Map a new name to each tokenizer of a first run that is being replaced. Every run reuses its present name."""
    tokenizers = {path for path in in_use if kind_of(path) == "tokenizer"}
    if any(map(_has_run, tokenizers)):
        return {}
    staying = {entry.path for entry in manifest.tokenizers.values()}
    models = tokenizers - set(map(stored_config_path, tokenizers))
    return {dataset_files.with_run(path, 1): path for path in models - staying}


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
