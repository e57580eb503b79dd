"""statistics.json: what the report shows beyond the manifest, added up over the runs."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from beam_pipeline.publishing.manifest import Manifest, input_names, read_manifest
from beam_pipeline.publishing.upgrade import upgrade_statistics
from beam_pipeline.publishing.versions import current_statistics
from transforms import storage
from transforms.core.rejects import as_json
from transforms.diagnostics.scores import ScoreSummary
from transforms.diagnostics.statistics import Statistics, merged
from transforms.writers.staging import WrittenFile

_KEPT_WORDS, _SAMPLE_REJECTS = 1000, 4


@dataclass(frozen=True)
class ReportData:
    counts: dict[str, Counter[str]] = field(default_factory=dict)  # as in `Statistics`
    rows: list[dict[str, Any]] = field(default_factory=list)
    rejects: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # by reason
    runs: int = 0  # how many of the last runs the counts cover
    tokenizer_lines: list[str] = field(default_factory=list)  # The last build said these.
    scores: list[ScoreSummary] = field(default_factory=list)

    def under(self, prefix: str) -> dict[str, Counter[str]]:
        """Return the counts that are named "PREFIX/SIDE", by side."""
        return {name.partition("/")[2]: each for name, each in self.counts.items() if name.startswith(f"{prefix}/")}

    def without_text(self) -> "ReportData":
        """Return the counts alone. Nothing says which row an unknown word came from."""
        counts = {name: Counter() if name.startswith("unknown/") else each for name, each in self.counts.items()}
        return replace(
            self, counts=counts, rows=[], rejects={}, scores=[replace(each, near=[]) for each in self.scores]
        )

    def to_bytes(self) -> bytes:
        return json.dumps(vars(self), default=vars).encode() + b"\n"


def read(folder: str) -> ReportData:
    return parse(current_statistics(folder), lambda: read_manifest(folder))


def parse(content: bytes, manifest: Callable[[], Manifest | None]) -> ReportData:
    if not content:
        return ReportData()
    stored = upgrade_statistics(json.loads(content), lambda: input_names(manifest()))
    stored["counts"] = {name: Counter(each) for name, each in stored["counts"].items()}
    stored["scores"] = [ScoreSummary(**each) for each in stored.get("scores", ())]
    return ReportData(**{key: value for key, value in stored.items() if key in vars(ReportData())})


def with_run(
    earlier: ReportData,
    statistics: Sequence[Statistics],
    written: Sequence[WrittenFile],
    *,
    tokenizer_lines: list[str],
) -> ReportData:
    """Add a run's counts, and let its samples and messages replace the old ones."""
    whole = merged([Statistics(earlier.counts, scores=earlier.scores), *statistics])
    counts = {name: _most_frequent_first(name, each) for name, each in sorted(whole.counts.items())}
    rejects = earlier.rejects | dict(_sample_rejects(written))
    rows = sorted(whole.rows, key=lambda row: row["row"]) or earlier.rows
    return ReportData(counts, rows, dict(sorted(rejects.items())), earlier.runs + 1, tokenizer_lines, whole.scores)


def _most_frequent_first(name: str, counts: Counter[str]) -> Counter[str]:
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    return Counter(dict(ranked[:_KEPT_WORDS] if name.startswith("unknown/") else ranked))


def _sample_rejects(written: Sequence[WrittenFile]) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    files = sorted(written, key=lambda file: (file.split != "train", file.path))
    for reason in {reason for file in files for reason in file.counts.dropped}:
        lines = (line for file in files if reason in file.counts.dropped for line in _lines_with(file.staged, reason))
        yield reason, list(map(json.loads, islice(lines, _SAMPLE_REJECTS)))


def _lines_with(path: str, reason: str) -> Iterator[bytes]:
    mark = f', "reason": {as_json(reason)}, '.encode()  # Within a string, these quotes would be escaped.
    with storage.open_stream(path) as stream:
        yield from (line for line in stream if mark in line)
