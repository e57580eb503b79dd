"""How a command differs from the dataset that its output folder holds."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from beam_pipeline.inputs.files import Input
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.settings.build import Settings
from transforms.core.block import CAPTIONS
from transforms.core.errors import InputError
from transforms.storage import FileInfo
from transforms.tokenizers.base import Tokenizer

_SHOWN = 8


@dataclass(frozen=True)
class Work:
    """The inputs to build, and the dataset that they are added to, if any."""

    inputs: list[Input]
    base: Manifest | None = None


def work_to_do(
    settings: Settings, inputs: list[Input], given: Mapping[str, Tokenizer], manifest: Manifest | None
) -> Work | None:
    """None if the dataset is what the command would build."""
    if manifest is None:
        return Work(inputs)
    differences = _setting_changes(settings, manifest) + _vocabulary_changes(given, manifest, frozen=settings.append)
    recorded = {identity_of(entry): entry for entry in manifest["inputs"]}
    fresh = [item for item in inputs if item.identity not in recorded]
    if not differences or not settings.overwrite:
        differences += _file_changes(inputs, recorded)
    if settings.append:
        differences += _repairings(fresh, manifest)
    else:
        differences += _listing_changes(inputs, fresh, list(recorded))
    if not differences:
        return Work(added, manifest) if (added := to_append(inputs, manifest)) else None
    if settings.overwrite:
        return Work(inputs)
    listed = differences[:_SHOWN] + ([f"and {len(differences) - _SHOWN:,} more"] if len(differences) > _SHOWN else [])
    only_new = len(differences) == len(fresh) and not settings.append
    way_out = (
        "Pass --append to add the new files, or --overwrite"
        if only_new
        else "Use another --output, or pass --overwrite"
    )
    instead = " in place of --append" if settings.append else ""
    raise InputError(
        f"{settings.output} holds a dataset that was built otherwise:\n"
        + "".join(f"  {line}\n" for line in listed)
        + f"{way_out}{instead} to replace the dataset."
    )


def to_append(inputs: list[Input], manifest: Manifest) -> list[Input]:
    """The inputs with rows that the dataset lacks, after all captions: new embeddings may join old ones."""
    taken = set(map(identity_of, manifest["inputs"]))
    fresh = [item for item in inputs if item.identity not in taken and item.split != CAPTIONS]
    return fresh and [item for item in inputs if item.split == CAPTIONS] + fresh


def identity_of(entry: Mapping[str, Any]) -> tuple[str, ...]:
    return (entry["split"], *(file["path"] for file in entry["files"].values()))


def _setting_changes(settings: Settings, manifest: Manifest) -> list[str]:
    before = Settings().shaping() | manifest["settings"]  # a setting added since then had its default
    return [
        f"--{name} was {before[name]}, and is now {now}"
        for name, now in settings.shaping().items()
        if now != before[name]
    ]


def _vocabulary_changes(given: Mapping[str, Tokenizer], manifest: Manifest, *, frozen: bool) -> list[str]:
    changes = []
    for side, entry in manifest["tokenizers"].items():
        if side in given and hashlib.sha256(given[side].model).hexdigest() != entry["sha256"]:
            changes.append(f"the {side} vocabulary, {given[side].name}, is another than {entry['path']}")
        elif side not in given and not entry["learned"] and not frozen:
            changes.append(f"the {side} vocabulary was given, and would now be learned")
    return changes


def _file_changes(inputs: list[Input], recorded: Mapping[tuple[str, ...], Any]) -> list[str]:
    known = [item for item in inputs if item.identity in recorded]
    pairs = [(file, recorded[item.identity]["files"][kind]) for item in known for kind, file in item.files.items()]
    return [f"{file.path} has changed since it was taken in" for file, entry in pairs if not _is_same(file, entry)]


def _is_same(file: FileInfo, entry: Mapping[str, Any]) -> bool:
    if file.size != entry["bytes"] or file.modified == entry["modified"]:
        return file.size == entry["bytes"]
    from transforms.storage.fingerprints import fingerprint  # only a file that was touched is read again

    return fingerprint(file) == entry["fingerprint"]


def _listing_changes(inputs: list[Input], fresh: list[Input], recorded: list[tuple[str, ...]]) -> list[str]:
    now = {item.identity for item in inputs}
    changes = [f"{item.identity[1]} is new in {item.split}" for item in fresh]
    changes += [f"{identity[1]} is no longer in {identity[0]}" for identity in sorted(set(recorded) - now)]
    return changes


def _repairings(fresh: list[Input], manifest: Manifest) -> list[str]:
    """A file that was taken in and now has another partner means that the globs have slipped."""
    taken = {file["path"] for entry in manifest["inputs"] for file in entry["files"].values()}
    return [
        f"{' and '.join(item.identity[1:])} now pair up, but {old[0]} was taken in with another partner or split"
        for item in fresh
        if (old := [file.path for kind, file in item.files.items() if file.path in taken])
    ]
