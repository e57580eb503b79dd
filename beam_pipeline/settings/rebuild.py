"""The settings that build a dataset again, taken from its manifest."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from beam_pipeline import console
from beam_pipeline.findings import report
from beam_pipeline.publishing.manifest import InputEntry, InputFile, Manifest, require_manifest
from beam_pipeline.settings.build import Settings
from beam_pipeline.settings.functions import with_functions_given_again
from beam_pipeline.settings.inputs import Corpus, input_flag
from transforms import storage
from transforms.core.errors import InputError
from transforms.core.findings import Finding
from transforms.joins.captions import CAPTIONS
from transforms.readers.text.prefixes import text_after
from transforms.storage import FileInfo
from transforms.storage.fingerprints import fingerprint
from transforms.tasks.registry import TASKS
from transforms.tokenizers.model_config import ModelConfig, stored_config_path
from transforms.tokenizers.registry import TOKENIZERS

# Whoever gives one of these beside the manifest asks for another vocabulary than the one that was learned.
_LEARNING_FLAGS = {
    *("tokenizer", "vocab_size", "shared_vocab", "vocab_temperature", "byte_fallback", "spare_tags"),
    *("lowercase", "task"),
}
_ALLOWED_ONCE = ("lost_rows", "new_vocabulary", "removed_rows")  # These were about the dataset that a run replaced.


def settings_to_rebuild(folder: str, flags: Mapping[str, Any]) -> dict[str, Any]:
    """Return the recorded settings and files. `flags` are those that the command line gives beside them.

    Learning a vocabulary again may give other ids, so the stored one is used unless a flag asks for another.
    """
    manifest = require_manifest(folder)
    allowed = Settings(allow=flags.get("allow", ())).allowed
    values = _recorded_values(folder, manifest, flags)
    values = _with_files(values, _entries_with_files(folder, manifest, flags, allowed))

    if altered := list(_altered_inputs(manifest, flags)):
        message = (
            f"Some input has changed since {folder} was built, so the new dataset will have other rows:\n"
            f"{console.first_few(altered)}To get the same rows, stop this run and restore these files."
        )
        report([Finding.warning("changed_input", message)])

    if "vocab" in flags:
        return values
    changed = {name for name, value in flags.items() if value != values.get(name)}
    if {entry.kind for entry in manifest.tokenizers.values()} == {flags.get("tokenizer")}:
        changed -= {"tokenizer"}
    keeps_learned = not changed & _LEARNING_FLAGS and "new_vocabulary" not in allowed
    vocabularies = _vocabularies(folder, manifest, keeps_learned=keeps_learned)
    _check_vocabularies(folder, manifest, {path for name, path in vocabularies.items() if name not in flags})
    return values | vocabularies


def settings_to_append(folder: str, manifest: Manifest, entries: Sequence[InputEntry]) -> dict[str, Any]:
    """Return the recorded settings, with the files of these entries alone."""
    values = _recorded_values(folder, manifest, {})
    values["corpora"] = [each for each in values["corpora"] if each["name"] in {entry.corpus for entry in entries}]
    return _with_files(values, entries) | _vocabularies(folder, manifest, keeps_learned=False)


def _recorded_values(folder: str, manifest: Manifest, flags: Mapping[str, Any]) -> dict[str, Any]:
    values = {name: value for name, value in manifest.settings.items() if value is not None}
    values |= {
        "defaults": manifest.defaults,
        "allow": tuple(code for code in manifest.allowed if code not in _ALLOWED_ONCE),
    }
    values = with_functions_given_again(folder, values, flags)
    return values | {
        name: () for name, value in values.items() if value == []
    }  # A repeatable flag's default is a tuple.


def _with_files(values: dict[str, Any], entries: Sequence[InputEntry]) -> dict[str, Any]:
    corpora = {corpus["name"]: dict(corpus) for corpus in values.pop("corpora", ())}
    for entry in entries:
        holder = corpora.get(entry.corpus, values)
        for kind, file in entry.files.items():
            name = _flag_of(entry, kind)
            holder[name] = (*holder.get(name, ()), file.path)
    if corpora:
        values["corpora"] = tuple(Corpus.of(corpus) for corpus in corpora.values())
    return values


def _flag_of(entry: InputEntry, kind: str) -> str:
    return kind if entry.split == CAPTIONS else input_flag(entry.split, kind)


def _entries_with_files(
    folder: str, manifest: Manifest, flags: Mapping[str, Any], allowed: Collection[str]
) -> list[InputEntry]:
    """Return one entry for each set of files. Files that are gone are refused, or left out if that is allowed."""
    entries = {entry.key: entry for entry in manifest.inputs if not entry.removed}
    gone = {
        key: file.path
        for key, entry in entries.items()
        for kind, file in entry.files.items()
        if _flag_of(entry, kind) not in flags and storage.info(file.path) is None
    }
    with_rows = {entry.key for entry in manifest.inputs if entry.rows != 0}
    if lost := [path for key, path in gone.items() if key in with_rows]:
        message = (
            f"Some input of {folder} does not exist any more, so a rebuild would lack its rows:\n"
            f"{console.first_few(lost)}Restore the files, or name all of the input where it is now."
        )
        report([Finding.error("lost_rows", message)], allowed)
    return [entry for key, entry in entries.items() if key not in gone]


def _altered_inputs(manifest: Manifest, flags: Mapping[str, Any]) -> Iterator[str]:
    """Describe each recorded file that has other bytes now. A file whose size and time are the same is not read."""
    for entry in {entry.key: entry for entry in manifest.inputs if not entry.removed}.values():
        for kind, known in entry.files.items():
            is_replaced = _flag_of(entry, kind) in flags
            found = None if is_replaced else storage.info(known.path)
            if found is None:
                continue
            if found.size != known.bytes and not _has_same_text(found, known):
                yield f"{known.path} had {known.bytes:,} bytes, and has {found.size:,}."
            elif (
                found.modified != known.modified
                and fingerprint(found) != known.fingerprint
                and not _has_same_text(found, known)
            ):
                yield f"{known.path} has the same size, but other bytes."


def _has_same_text(found: FileInfo, known: InputFile) -> bool:
    return text_after(found.path, known.text()) == b""


def _check_vocabularies(folder: str, manifest: Manifest, used_paths: set[str]) -> None:
    """Refuse a stored vocabulary that is damaged, since it would give other ids and then pass for whole."""
    for entry in manifest.tokenizers.values():
        path = storage.join(folder, entry.path)
        if path in used_paths and (storage.info(path) is None or storage.sha256(path) != entry.sha256):
            raise InputError(
                f"{path} is missing or damaged, so a rebuild would not give the dataset's ids. "
                "Restore it from a copy, or build a new dataset from the command that made this one."
            )


def _vocabularies(folder: str, manifest: Manifest, *, keeps_learned: bool) -> dict[str, str]:
    stored = {
        side: entry
        for side, entry in manifest.tokenizers.items()
        if TOKENIZERS.load(entry.kind).needs_vocabulary and (keeps_learned or not entry.learned)
    }
    if any(entry.learned for entry in stored.values()):
        console.note("The dataset's stored vocabulary is used, so that its ids stay.")
    paths = {side: storage.join(folder, entry.path) for side, entry in stored.items()}
    for side, entry in stored.items():
        if entry.config != ModelConfig() and storage.info(stored_config_path(paths[side])) is None:
            raise InputError(
                f"{stored_config_path(paths[side])} is missing, and it names the special tokens. Restore it."
            )
    if "source_vocab" in TASKS.load(manifest.task).shared_flags and not manifest.settings["shared_vocab"]:
        return {f"{side}_vocab": path for side, path in paths.items()}
    if len({entry.sha256 for entry in stored.values()}) > 1:
        raise InputError(f"{folder} has a vocabulary for each side, and a rebuild can take only one. Give --vocab.")
    return {"vocab": next(iter(paths.values()))} if paths else {}
