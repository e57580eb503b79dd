"""The files of a build, by split."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from beam_pipeline.settings import Settings
from beam_pipeline.settings.inputs import ALIGNED_KINDS, SPLITS, input_flag
from transforms import storage
from transforms.captions import CAPTIONS
from transforms.errors import InputError
from transforms.readers.aligned import AlignedFiles
from transforms.readers.fields import NOT_PROSE, VECTOR, Fields
from transforms.readers.files import find_files, pair_files
from transforms.readers.formats import is_empty, open_table
from transforms.readers.source import Source
from transforms.storage import FileInfo
from transforms.tasks import task_class


@dataclass(frozen=True)
class Input:
    """Files that hold rows together, by the kind of flag that named each."""

    split: str
    files: Mapping[str, FileInfo]
    corpus: str | None = None

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files.values())

    @property
    def identity(self) -> tuple[str, ...]:
        return (self.split, *(file.path for file in self.files.values()))

    def entry(self, fingerprints: Mapping[str, str]) -> dict[str, Any]:
        """How the manifest records it."""
        files = {
            kind: {"path": f.path, "bytes": f.size, "modified": f.modified, "fingerprint": fingerprints[f.path]}
            for kind, f in self.files.items()
        }
        return {"split": self.split, "corpus": self.corpus, "files": files}


def find_inputs(settings: Settings) -> list[Input]:
    inputs = [
        replace(found, corpus=each.name) for each in settings.corpora for found in find_inputs(settings.of_corpus(each))
    ]
    for split in SPLITS:
        if kinds := [kind for kind in ALIGNED_KINDS if settings.patterns(split, kind)]:
            pairs = pair_files({f"--{input_flag(split, kind)}": settings.patterns(split, kind) for kind in kinds})
            inputs += [Input(split, dict(zip(kinds, pair.values(), strict=True))) for pair in pairs]
        for kind in ("input", "embeddings"):
            holds = CAPTIONS if (settings.task, kind) == ("distill", "input") else split
            files = find_files(settings.patterns(split, kind), role=f"--{input_flag(split, kind)}")
            inputs += [Input(holds, {kind: file}) for file in files]
    return inputs


def likely_mistakes(inputs: list[Input]) -> Iterator[str]:
    uses = Counter(file.path for given in inputs for file in given.files.values() if given.split != CAPTIONS)
    same = [given for given in inputs if len({file.path for file in given.files.values()}) < len(given.files)]
    if same:
        yield f"Source and target are the same file, {same[0].identity[1]}. Is one of the flags mistyped?"
    elif repeated := [path for path, times in uses.items() if times > 1]:
        yield f"{repeated[0]} is read {uses[repeated[0]]} times. Do two of the globs overlap?"


def sources_by_split(inputs: list[Input], settings: Settings) -> dict[str, list[Source]]:
    by_corpus = {each.name: settings.of_corpus(each) for each in settings.corpora}
    opened = [_source_of(given, by_corpus.get(given.corpus or "", settings)) for given in inputs]
    firsts: dict[bool, Source] = {}
    for given, source in zip(inputs, opened, strict=True):
        if source and source.paths.keys() != (first := firsts.setdefault(given.split == CAPTIONS, source)).paths.keys():
            holds = (f"{next(iter(each.paths.values()))} gives {', '.join(each.paths)}" for each in (first, source))
            raise InputError(f"{' but '.join(holds)}. All input must give the same fields; build the others apart.")
    sources: dict[str, list[Source]] = {}
    for given, source in zip(inputs, opened, strict=True):
        sources.setdefault(given.split, []).append(
            source or _no_rows(given, firsts.get(given.split == CAPTIONS), settings)
        )
    return sources


def _no_rows(given: Input, other: Source | None, settings: Settings) -> Source:
    """An empty file shows no fields, so it gets those of another."""
    task = task_class(settings.task)
    sides = other.paths if other else [side for side in task.fields if side not in task.optional_fields]
    return AlignedFiles(dict.fromkeys(sides, given.files["input"]))


def _source_of(given: Input, settings: Settings) -> Source | None:
    """None for an empty table. An empty document is a row, and is listed in the rejects."""
    if "embeddings" in given.files:
        return open_table(given.files["embeddings"], Fields({"id": None, VECTOR: None}, frozenset(["id"])))
    sides, optional = task_class(settings.task).fields, task_class(settings.task).optional_fields
    if "input" in given.files:
        if settings.format != "document" and is_empty(given.files["input"]):
            return None
        named = {side: getattr(settings, f"{side}_field", None) for side in sides}
        return open_table(
            given.files["input"],
            Fields(named, frozenset(optional), settings.header, settings.encoding),
            settings.format,
        )
    side_of = {"source": sides[0], "target": "target", "label_file": "label"}
    return AlignedFiles({side_of[kind]: file for kind, file in given.files.items()}, encoding=settings.encoding)


def text_sources(sources: Mapping[str, list[Source]]) -> list[Source]:
    """What a vocabulary is learned from."""
    return sources.get(CAPTIONS) or sources.get("train") or next(iter(sources.values()))


def tokenized_sides(sources: Mapping[str, list[Source]]) -> list[str]:
    return [side for side in text_sources(sources)[0].paths if side not in NOT_PROSE]


def changed_file(inputs: list[Input]) -> str | None:
    """A file that is no longer as it was when it was found."""
    files = [file for given in inputs for file in given.files.values()]
    now = storage.for_each(storage.info, [file.path for file in files])
    return next((before.path for before, after in zip(files, now, strict=True) if not before.is_like(after)), None)
