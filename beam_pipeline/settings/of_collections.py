"""The settings of a build whose rows are collections. Each collection takes the place of a flag's file."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from beam_pipeline.settings.build import Settings, build_flags
from beam_pipeline.settings.checks import checked
from beam_pipeline.settings.inputs import INPUT_FLAGS, SPLITS, Corpus, input_flag
from transforms.core.errors import InputError
from transforms.core.row_type import Kind
from transforms.joins.captions import CAPTIONS
from transforms.storage.joined import JoinedPath
from transforms.tasks.registry import TASKS

_FROM_COLLECTIONS = "its rows come from the collections that it is applied to"
_FOR_FILES = "it says how files are read, and WriteDataset reads none"
_FOR_THE_LAUNCHER = "the pipeline is yours, and so are its options and its log"
_REFUSED = {
    **dict.fromkeys(INPUT_FLAGS, _FROM_COLLECTIONS),
    **dict.fromkeys(("format", "header", "encoding", "drop_markup_lines", "min_age", "skip_bad_files"), _FOR_FILES),
    **dict.fromkeys(("json", "verbose", "runner_option"), _FOR_THE_LAUNCHER),
    "pretraining": "a PCollection has no order, so the lines of a document would not stay together",
    "no_shuffle": "a PCollection has no order that could be kept",
}


def check_values(values: Mapping[str, Any]) -> None:
    """Refuse the flags that have no meaning without files or without a launcher."""
    flags = build_flags()
    in_corpora = [item for corpus in values.get("corpora", ()) for item in vars(corpus).items() if item[1]]
    for name, value in [*values.items(), *in_corpora]:
        if name in _REFUSED and value != flags[name].default:
            raise InputError(f"{name} is not for WriteDataset: {_REFUSED[name]}. Leave it out.")


def settings_for(values: Mapping[str, Any], keys: Collection[str]) -> Settings:
    """Return checked settings in which an empty file stands for the collection of each key."""
    task = TASKS.load(values.get("task", Settings.task))
    corpora: tuple[Corpus, ...] = values.get("corpora", ())
    kind = "embeddings" if task.fields.has(Kind.VECTOR) else "input"
    flags = {split: input_flag(split, kind) for split in SPLITS}
    known = [*(key for corpus in corpora for key in _flags_of(corpus)), *SPLITS[1:]] if corpora else [*SPLITS]
    known += [CAPTIONS] if task.fields.has(Kind.VECTOR) else []
    if unknown := [key for key in keys if key not in known]:
        raise InputError(f"WriteDataset got a collection named {unknown[0]!r}. Name each one of {', '.join(known)}.")
    if missing := [key for key in [corpus.name for corpus in corpora] or ["train"] if key not in keys]:
        raise InputError(f'WriteDataset got no collection for {missing[0]}. Apply it to {{"{missing[0]}": rows, ...}}.')

    files: dict[str, Any] = _empty_files(flags, keys)
    if task.fields.has(Kind.VECTOR):  # Without a collection of captions, each row brings its own.
        with_captions = [CAPTIONS] if CAPTIONS in keys else [split for split in SPLITS if split in keys]
        files["input"] = tuple(map(empty_file, with_captions))
    if corpora:
        files["corpora"] = tuple(replace(corpus, **_empty_files(_flags_of(corpus), keys)) for corpus in corpora)
    return checked({**values, **files, "no_serving_graph": True})


def _flags_of(corpus: Corpus) -> dict[str, str]:
    """Return the flag for each of a corpus's keys, such as `en-cs` and `en-cs/valid`."""
    held_out = {f"{corpus.name}/{split}": input_flag(split, "input") for split in SPLITS[1:]}
    return {corpus.name: "input", **held_out}


def _empty_files(flags: Mapping[str, str], keys: Collection[str]) -> dict[str, Any]:
    return {flag: (empty_file(key),) for key, flag in flags.items() if key in keys}


def empty_file(key: str) -> JoinedPath:
    return JoinedPath(f"collection:{key}.jsonl")


def with_files(settings: Settings, files: Mapping[str, JoinedPath]) -> Settings:
    """Return the settings with each collection's file, given by its key, in place of the empty one."""
    true_files: dict[str, str] = {empty_file(key): file for key, file in files.items()}

    def changes(holder: Settings | Corpus) -> dict[str, Any]:
        given = {name: getattr(holder, name) for name in INPUT_FLAGS if getattr(holder, name, ())}
        return {name: tuple(true_files[path] for path in paths) for name, paths in given.items()}

    corpora = tuple(replace(corpus, **changes(corpus)) for corpus in settings.corpora)
    return replace(settings, **changes(settings), corpora=corpora)
