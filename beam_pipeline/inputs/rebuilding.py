"""What a build from a manifest keeps of that manifest's dataset: its vocabularies and its labels."""

import hashlib
import os
from collections.abc import Iterator, Mapping

from beam_pipeline import console
from beam_pipeline.publishing.manifest import Manifest, TokenizerEntry, require_manifest
from beam_pipeline.settings.build import Settings
from transforms import storage
from transforms.core.dataset_files import MANIFEST
from transforms.core.findings import Finding
from transforms.tokenizers.base import Tokenizer


def folder_of_origin(settings: Settings) -> str | None:
    folder, _, name = storage.absolute(settings.config).rpartition("/") if settings.config else ("", "", "")
    return folder if name == MANIFEST else None


def origin_of(settings: Settings) -> Manifest | None:
    """Return the manifest that --config names, if it names one."""
    folder = folder_of_origin(settings)
    return require_manifest(folder) if folder else None


def kept_learned_sides(given: Mapping[str, Tokenizer], origin: Manifest) -> set[str]:
    return {side for side, entry in origin.tokenizers.items() if entry.learned and _is_kept(given.get(side), entry)}


def _is_kept(tokenizer: Tokenizer | None, entry: TokenizerEntry) -> bool:
    return tokenizer is not None and hashlib.sha256(tokenizer.model).hexdigest() == entry.sha256


def keeps_labels(settings: Settings, origin: Manifest) -> bool:
    return "new_vocabulary" not in settings.allowed and not _label_changes(settings, origin)


def _label_changes(settings: Settings, origin: Manifest) -> list[str]:
    now = settings.shaping()
    changed = [name for name in ("task", "label_field", "label_names") if now[name] != origin.settings[name]]
    return [name for name in changed if name != "label_names" or now[name] != origin.labels]


def id_findings(settings: Settings, given: Mapping[str, Tokenizer], origin: Manifest) -> Iterator[Finding]:
    """Refuse other ids in the dataset's own folder, where a model that was trained on it looks for them."""
    folders = [folder_of_origin(settings) or "", storage.absolute(settings.output or ".")]
    if len({folder.rstrip("/") if storage.is_remote(folder) else os.path.realpath(folder) for folder in folders}) > 1:
        return
    changes = []
    for side, entry in origin.tokenizers.items():
        if not _is_kept(given.get(side), entry) or given[side].kind != entry.kind:
            changes.append(f"the {side} would get another vocabulary than {entry.path}")
        elif given[side].lowercase != entry.lowercase:
            changes.append(f"--lowercase would change the ids of the {side}")
    if origin.labels:
        changes += [f"--{name} would change the labels" for name in _label_changes(settings, origin)]
    if changes:
        yield Finding.error(
            "new_vocabulary",
            f"This rebuild would change the ids of {settings.output}, so a model that was trained on it would no "
            f"longer fit:\n{console.first_few(changes)}"
            "Leave out the flags that ask for that, or choose another --output.",
        )
