"""The files of a build, by split."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from beam_pipeline import console
from beam_pipeline.settings import SPLITS, Settings, input_flag
from transforms import storage
from transforms.readers.aligned import AlignedFiles
from transforms.readers.files import pair_files
from transforms.readers.source import Source
from transforms.storage import FileInfo


@dataclass(frozen=True)
class Input:
    """Files that hold rows together, by the flag's kind: "source" and "target"."""

    split: str
    files: Mapping[str, FileInfo]

    @property
    def identity(self) -> tuple[str, ...]:
        return (self.split, *(file.path for file in self.files.values()))

    def entry(self, fingerprints: Mapping[str, str]) -> dict[str, Any]:
        """How the manifest records it."""
        files = {
            kind: {"path": f.path, "bytes": f.size, "modified": f.modified, "fingerprint": fingerprints[f.path]}
            for kind, f in self.files.items()
        }
        return {"split": self.split, "files": files}


def find_inputs(settings: Settings) -> list[Input]:
    inputs = []
    for split in SPLITS:
        patterns = {f"--{input_flag(split, kind)}": settings.patterns(split, kind) for kind in ("source", "target")}
        if any(patterns.values()):
            inputs += [
                Input(split, dict(zip(("source", "target"), pair.values(), strict=True)))
                for pair in pair_files(patterns)
            ]
    return inputs


def warn_of_likely_mistakes(inputs: list[Input]) -> None:
    uses = Counter(file.path for given in inputs for file in given.files.values())
    same = [given for given in inputs if len({file.path for file in given.files.values()}) < len(given.files)]
    if same:
        console.warn(
            f"Source and target are the same file, {same[0].files['source'].path}. Is one of the flags mistyped?"
        )
    elif repeated := [path for path, times in uses.items() if times > 1]:
        console.warn(f"{repeated[0]} is read {uses[repeated[0]]} times. Do two of the globs overlap?")


def sources_by_split(inputs: list[Input], settings: Settings) -> dict[str, list[Source]]:
    sources: dict[str, list[Source]] = {}
    for given in inputs:
        sources.setdefault(given.split, []).append(AlignedFiles(given.files, encoding=settings.encoding))
    return sources


def changed_file(inputs: list[Input]) -> str | None:
    """A file that is no longer as it was when it was found."""
    files = [file for given in inputs for file in given.files.values()]
    now = storage.for_each(storage.info, [file.path for file in files])
    return next((before.path for before, after in zip(files, now, strict=True) if not before.is_like(after)), None)
