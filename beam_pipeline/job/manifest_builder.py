"""Making the manifest from what the workers wrote."""

import copy
import hashlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from importlib import metadata
from typing import Any

from beam_pipeline.errors import JobError
from beam_pipeline.inputs.changes import identity_of
from beam_pipeline.publishing.manifest import FORMAT_VERSION, Manifest
from beam_pipeline.publishing.names import name_in_run
from beam_pipeline.settings.build import Settings
from beam_pipeline.settings.inputs import SPLITS
from beam_pipeline.version import __version__
from transforms.tasks.base import Task
from transforms.tokenizers.base import Tokenizer
from transforms.writers.staging import STATE_SPLIT, WrittenFile

_LIBRARIES = ("apache-beam", "pyarrow", "rensa", "sentencepiece", "tokenizers")


def start_manifest(
    settings: Settings, task: Task, tokenizers: Mapping[str, Tokenizer], *, given: Collection[str], run: int
) -> Manifest:
    labels = getattr(task, "labels", None)
    return {
        "format_version": FORMAT_VERSION,
        "task": task.name,
        "features": {name: {"dtype": f.dtype, "shape": list(f.shape)} for name, f in task.features().items()},
        "splits": {},
        "tokenizers": {
            side: _entry_of(tokenizer, name_in_run(f"tokenizers/{side}{tokenizer.suffix}", run))
            | {"learned": side not in given, **asdict(task.specials[side])}
            for side, tokenizer in tokenizers.items()
        },
        "labels": list(labels.names) if labels and labels.names else None,
        "settings": settings.shaping(),
        "inputs": [],
        "runs": [],
        "rejects": [],
        "state": [],
        "other_files": [],
    }


def _entry_of(tokenizer: Tokenizer, path: str) -> dict[str, Any]:
    file = {"path": path, "bytes": len(tokenizer.model), "sha256": hashlib.sha256(tokenizer.model).hexdigest()}
    return {"kind": tokenizer.kind, **file, "lowercase": tokenizer.lowercase, "size": len(tokenizer)}


def with_run(
    earlier: Manifest,
    written: Sequence[WrittenFile],
    paths: Mapping[str, str],
    inputs: list[dict[str, Any]],
    *,
    run: int,
) -> Manifest:
    """The manifest after one more run. It is refused unless every row that was counted is accounted for."""
    manifest = copy.deepcopy(earlier)
    tallies: dict[str, Counter[str]] = {}
    for file in sorted(written, key=lambda file: (SPLITS.index(file.split.name), file.path)):
        if file.split != STATE_SPLIT:
            tallies.setdefault(file.split.name, Counter()).update(file.tally)
        entry = {"path": paths[file.path], "bytes": file.size, "sha256": file.sha256}
        folder = file.path.partition("/")[0]
        if folder in ("rejects", "state"):
            manifest[folder].append(entry)
        else:
            split = manifest["splits"].setdefault(folder, {"files": []})
            split["files"].append({"path": entry["path"], "records": file.tally["records"], "run": run} | entry)
    added = {name: _counts(tally, manifest) for name, tally in tallies.items()}
    _check_balance(added, written)
    for name, counts in added.items():
        files = manifest["splits"][name].pop("files")
        totals = _summed(counts, manifest["splits"][name])
        manifest["splits"][name] = totals | {"fill": _fill(totals, manifest), "files": files}
    known = set(map(identity_of, manifest["inputs"]))
    manifest["inputs"] += [given | {"run": run} for given in inputs if identity_of(given) not in known]
    versions = {"beam-pipeline": __version__} | {name: metadata.version(name) for name in _LIBRARIES}
    manifest["runs"].append({"run": run, "versions": versions, "splits": added})
    return manifest


def _counts(tally: Counter[str], manifest: Manifest) -> dict[str, Any]:
    def under(prefix: str) -> dict[str, int]:
        return {key.partition("/")[2]: value for key, value in sorted(tally.items()) if key.startswith(f"{prefix}/")}

    return {
        "read": tally["examples"] + sum(under("dropped").values()),
        "examples": tally["examples"],
        "dropped": under("dropped"),
        "records": tally["records"],
        "cut": tally["cut"],
        "tokens": under("tokens"),
        "unknown": under("unknown"),
        "filled": under("filled"),
        "corpora": {
            corpus["name"]: {name: tally[f"corpus/{n}/{name}"] for name in ("examples", "dropped", "repeats")}
            for n, corpus in enumerate(manifest["settings"]["corpora"] if under("corpus") else ())
        },
    }


def _check_balance(added: Mapping[str, dict[str, Any]], written: Sequence[WrittenFile]) -> None:
    splits = {file.split for file in written} - {STATE_SPLIT}
    carved = sum(added[split.name]["read"] for split in splits if split.share < 1)
    for split in (split for split in splits if split.share == 1):
        if (accounted := added[split.name]["read"] + carved * (split.name == "train")) != split.rows:
            raise JobError(f"{split.name} has {split.rows:,} rows, but {accounted:,} were written or rejected.")


def _summed(one: Mapping[str, Any], other: Mapping[str, Any]) -> dict[str, Any]:
    def add(left: Any, right: Any) -> Any:
        if not isinstance(left, dict):
            return left + right
        return left | right | {key: add(left[key], right[key]) for key in left if key in right}

    return {key: add(value, other[key]) if key in other else value for key, value in one.items()}


def _fill(counts: Mapping[str, Any], manifest: Manifest) -> dict[str, float]:
    """The share of each side's places that hold a token."""
    places = counts["records"] * manifest["settings"]["sequence_length"]
    return {side: round(filled / max(places, 1), 4) for side, filled in counts["filled"].items()}
