"""The files of a build, by split."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from beam_pipeline.settings.build import Settings
from beam_pipeline.settings.inputs import ALIGNED_KINDS, SPLITS, input_flag
from transforms import storage
from transforms.core.block import CAPTIONS
from transforms.readers.files import find_files, pair_files
from transforms.storage import FileInfo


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


def changed_file(inputs: list[Input]) -> str | None:
    """A file that is no longer as it was when it was found."""
    files = [file for given in inputs for file in given.files.values()]
    now = storage.for_each(storage.info, [file.path for file in files])
    return next((before.path for before, after in zip(files, now, strict=True) if not before.is_like(after)), None)
