"""What the report shows beyond the manifest, summed over the runs and kept in statistics.json."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from transforms import storage
from transforms.diagnostics.statistics import Statistics, merged
from transforms.writers.staging import WrittenFile

NAME = "statistics.json"
_KEPT_WORDS, _SAMPLE_REJECTS = 1000, 4


@dataclass(frozen=True)
class Facts:
    counts: dict[str, Counter[str]] = field(default_factory=dict)  # as in `Statistics`
    rows: list[dict[str, Any]] = field(default_factory=list)
    rejects: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # by reason
    runs: int = 0  # how many of the last runs they cover

    def under(self, prefix: str) -> dict[str, Counter[str]]:
        return {name.partition("/")[2]: each for name, each in self.counts.items() if name.startswith(f"{prefix}/")}

    def encoded(self) -> bytes:
        return json.dumps(vars(self)).encode() + b"\n"


def read(folder: str) -> Facts:
    """The shards do not depend on the file, so without a sound one the charts start anew."""
    path = storage.join(folder, NAME)
    try:
        stored = json.loads(storage.read(path)) if storage.info(path) else {"counts": {}}
        return Facts(**stored | {"counts": {name: Counter(each) for name, each in stored["counts"].items()}})
    except (ValueError, KeyError, TypeError, AttributeError):
        return Facts()


def with_run(earlier: Facts, results: Sequence[Any]) -> Facts:
    """Counts add up, and new samples replace the old."""
    whole = merged([Statistics(earlier.counts), *(result for result in results if isinstance(result, Statistics))])
    counts = {name: _in_order(name, each) for name, each in sorted(whole.counts.items())}
    rejects = earlier.rejects | dict(_sample_rejects([result for result in results if isinstance(result, WrittenFile)]))
    rows = sorted(whole.rows, key=lambda row: row["row"]) or earlier.rows
    return Facts(counts, rows, dict(sorted(rejects.items())), earlier.runs + 1)


def _in_order(name: str, counts: Counter[str]) -> Counter[str]:
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    return Counter(dict(ranked[:_KEPT_WORDS] if name.startswith("unknown/") else ranked))


def _sample_rejects(written: list[WrittenFile]) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    files = sorted(written, key=lambda file: (file.split.name != "train", file.path))
    for key in {key for file in files for key in file.tally if key.startswith("dropped/")}:
        reason = key.removeprefix("dropped/")
        lines = (line for file in files if key in file.tally for line in _lines_with(file.staged, reason))
        yield reason, list(map(json.loads, islice(lines, _SAMPLE_REJECTS)))


def _lines_with(path: str, reason: str) -> Iterator[bytes]:
    mark = f', "reason": {json.dumps(reason)}, '.encode()  # within a string, its quotes would be escaped
    with storage.open_stream(path) as stream:
        yield from (line for line in stream if mark in line)
