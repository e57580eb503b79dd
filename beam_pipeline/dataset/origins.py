"""Going from a record to the lines that it was made of, and from a file's name to the inputs that it means."""

import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

import numpy as np

from beam_pipeline import console
from beam_pipeline.dataset.replaced_files import following
from beam_pipeline.publishing.manifest import Manifest, Shard
from transforms import storage
from transforms.core.dataset_files import MANIFEST
from transforms.core.errors import InputError
from transforms.core.origins import ORIGIN, RECORD, SIZE, UNKNOWN, input_and_line
from transforms.core.table import Table
from transforms.storage.globs import WILDCARD
from transforms.writers.origins import read_origins

_RECORDS_AT_A_TIME = 1 << 12


def place_of(manifest: Manifest, origin: int) -> tuple[str, int]:
    """Return the file and the line. Of aligned files, it is the first."""
    number, line = input_and_line(int(origin))
    return str(manifest.inputs[number].paths[0]), line


def without_origins(folder: str, what: str) -> str:
    command = shlex.quote(f"--config={storage.join(folder, MANIFEST)}")
    return (
        f"{what} no origins, because an earlier release or a pipeline with its own Pack wrote them. "
        f"Only rows that were appended since can be traced and removed. To get origins for all, build the dataset "
        f"again into a new folder: {command} repeats its settings."
    )


class SplitOrigins:
    """The origins of some shards' records, which are numbered from 0."""

    def __init__(self, folder: str, manifest: Manifest, shards: Sequence[Shard]) -> None:
        self._folder, self._manifest, self._shards = folder, manifest, shards
        self._firsts = np.cumsum([0, *(shard.records for shard in shards)])
        self._near = lru_cache(maxsize=2)(self._read)

    def __reduce__(self) -> tuple[object, ...]:
        return SplitOrigins, (self._folder, self._manifest, self._shards)

    def shard_of(self, record: int) -> tuple[int, int]:
        """Return the number of a record's shard, and its number in that."""
        if not -self._firsts[-1] <= record < self._firsts[-1]:
            raise IndexError(f"There is no record {record}: the split has {self._firsts[-1]:,}, numbered from 0.")
        record %= self._firsts[-1]
        number = int(self._firsts.searchsorted(record, "right")) - 1
        return number, int(record - self._firsts[number])

    def of(self, record: int) -> list[int] | None:
        """Return the origin of each example, or None if they are not known."""
        number, own = self.shard_of(record)
        if not self._shards[number].origins:
            return None
        entries = self._near(number, own - own % _RECORDS_AT_A_TIME)
        entries = entries.take(slice(*entries[RECORD].searchsorted([own, own + 1])))
        origins = entries[ORIGIN][entries[SIZE] > 0].tolist()
        return None if UNKNOWN in origins else origins

    def known(self, record: int) -> list[int]:
        if (origins := self.of(record)) is None:
            raise ValueError(without_origins(self._folder, f"The rows of record {record} have"))
        return origins

    def _read(self, number: int, first: int) -> Table:
        file, records = self._shards[number].origins, range(first, first + _RECORDS_AT_A_TIME)
        assert file
        tables = following(
            self._folder,
            file,
            lambda place: read_origins(storage.join(place, file.path), records=records, with_tally=False),
        )
        return Table.concatenate(list(tables))


def inputs_named(manifest: Manifest, name: str) -> list[int]:
    """Return the inputs that have a file of this path or glob. The end of a path is enough, if no other has it."""
    whole = storage.absolute(name)
    paths = {path for entry in manifest.inputs for path in entry.paths}
    found = paths & {name, whole} or {path for path in paths if path.endswith(f"/{name}")}
    if len(found) > 1:
        raise InputError(f"{name} may mean several inputs:\n{console.first_few(sorted(found))}Give more of its path.")
    if not found and WILDCARD.search(name):
        found = {path for path in paths if _matches(path, whole)} or {path for path in paths if _matches(path, name)}
    return [number for number, entry in enumerate(manifest.inputs) if found & {*entry.paths}]


def _matches(path: str, glob: str) -> bool:
    """Compare the end of a path with a glob, in which only ** goes over a slash."""
    if "**" in glob:
        return any(fnmatchcase(path, each) for each in (glob, f"*/{glob}", glob.replace("**/", "")))
    names, parts = path.split("/"), glob.split("/")
    return len(names) >= len(parts) and all(map(fnmatchcase, names[-len(parts) :], parts))


def no_such_input(folder: str, manifest: Manifest, name: str) -> InputError:
    paths = list(dict.fromkeys(entry.paths[0] for entry in reversed(manifest.inputs)))
    if not paths:
        return InputError(without_origins(folder, f"The rows of {folder} have"))
    return InputError(f"{name} is no input of {folder}. Its latest inputs are:\n{console.first_few(paths, 5)}".rstrip())
