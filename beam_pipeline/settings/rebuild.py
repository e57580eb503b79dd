"""The settings that build a dataset again, taken from its manifest."""

from collections.abc import Mapping
from typing import Any

from beam_pipeline import console
from beam_pipeline.publishing.manifest import Manifest, require_manifest
from beam_pipeline.settings.inputs import INPUT_FLAGS, Corpus, input_flag
from transforms import storage
from transforms.core.block import CAPTIONS
from transforms.core.errors import InputError
from transforms.tasks.registry import TASKS
from transforms.tokenizers.model_config import ModelConfig, stored_config_path
from transforms.tokenizers.registry import TOKENIZERS

# Whoever gives one of these beside the manifest asks for another vocabulary than the one that was learned.
_LEARNING_FLAGS = {"vocab", "tokenizer", "vocab_size", "shared_vocab", "lowercase", "normalize", "fold_spaces", "task"}


def settings_to_rebuild(folder: str, flags: Mapping[str, Any]) -> dict[str, Any]:
    """Return the recorded settings and files. `flags` are those that the command line gives beside them.

    An append keeps the vocabulary and the labels of the first run. Learning them again from all files would give
    other ids, so a dataset that was appended to is rebuilt with the stored ones.
    """
    manifest = require_manifest(folder)
    values = {name: value for name, value in manifest.settings.items() if value is not None}
    corpora = {corpus["name"]: dict(corpus) for corpus in values.pop("corpora", ())}
    for entry in manifest.inputs:
        holder = corpora.get(entry.corpus, values)
        for kind, file in entry.files.items():
            name = kind if entry.split == CAPTIONS else input_flag(entry.split, kind)
            holder[name] = (*holder.get(name, ()), file.path)
    if corpora:
        values["corpora"] = tuple(Corpus(**corpus) for corpus in corpora.values())

    changed = {name for name, value in flags.items() if value != values.get(name)}
    keeps_learned = len(manifest.runs) > 1 and not changed & {*INPUT_FLAGS, "task"}
    if keeps_learned and manifest.labels and "label_field" not in changed:
        values["label_names"] = tuple(manifest.labels)
    return values | _vocabularies(folder, manifest, keeps_learned=keeps_learned and not changed & _LEARNING_FLAGS)


def _vocabularies(folder: str, manifest: Manifest, *, keeps_learned: bool) -> dict[str, str]:
    stored = {
        side: entry
        for side, entry in manifest.tokenizers.items()
        if TOKENIZERS.load(entry.kind).needs_vocabulary and (keeps_learned or not entry.learned)
    }
    if any(entry.learned for entry in stored.values()):
        console.note("The dataset was appended to, so its stored vocabulary is used and none is learned.")
    paths = {side: storage.join(folder, entry.path) for side, entry in stored.items()}
    for side, entry in stored.items():
        if entry.config != ModelConfig() and storage.info(stored_config_path(paths[side])) is None:
            raise InputError(
                f"{stored_config_path(paths[side])} is missing, and it names the special tokens. Restore it."
            )
    if "source_vocab" in TASKS.load(manifest.task).input_flags and not manifest.settings.get("shared_vocab"):
        return {f"{side}_vocab": path for side, path in paths.items()}
    if len({entry.sha256 for entry in stored.values()}) > 1:
        raise InputError(f"{folder} has a vocabulary for each side, and a rebuild can take only one. Give --vocab.")
    return {"vocab": next(iter(paths.values()))} if paths else {}
