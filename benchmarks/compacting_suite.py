"""The suites that show what `compact` and `remove` cost beside a build, and that their memory is flat."""

import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path

import beam_pipeline
from benchmarks import corpora
from benchmarks.corpora import VOCABULARIES, WORDPIECE, made, sides
from benchmarks.measure import Run, job, output_of
from benchmarks.runs import Tables, ours

_NIGHTS, _DELIVERIES = 4, 100
_FLAGS = [*WORDPIECE, "--dedup=exact", "--no_serving_graph"]


def compact(work: Path, pairs: int) -> Tables:
    """Compact four nights beside building their rows anew, and compact a quarter as many pairs."""
    build = ours(work, "the build of all rows", *sides(corpora.plain(work, pairs)), *_FLAGS)
    yield f"{pairs:,} pairs", [build, _compaction(work, pairs), _compaction(work, pairs // 4)]


def removal(work: Path, pairs: int) -> Tables:
    """Remove one delivery of a hundred, and one text, beside building all rows anew."""
    build = ours(work, "the build of all rows", *sides(corpora.plain(work, pairs)), *WORDPIECE, "--no_serving_graph")
    dataset = made(work / f"deliveries-{pairs}", partial(_append_deliveries, work, pairs))
    runs = [_on_a_copy(work, dataset, "remove", flag) for flag in ("--file=train00050.en", "--text=two young men")]
    yield f"{pairs:,} pairs", [build, *runs, _on_a_copy(work, dataset, "rollback")]


def _compaction(work: Path, pairs: int) -> Run:
    nights = made(work / f"nights-{pairs}", partial(_append_nights, work, pairs))
    return replace(_on_a_copy(work, nights, "compact"), name=f"`compact` of {pairs:,} pairs")


def _on_a_copy(work: Path, dataset: Path, command: str, *flags: str) -> Run:
    out = work / "out"
    steps = (["cp", "-rl", dataset, out], job(command, out, *flags))  # Links do, since no file is changed in place.
    script = " && ".join(shlex.join(map(str, step)) for step in steps)
    return Run(f"`{shlex.join([command, *flags])}`", ["sh", "-c", script], fresh=[out])


def _append_deliveries(work: Path, pairs: int, folder: Path) -> None:
    for source in sorted(corpora.in_files(work, pairs, _DELIVERIES).glob("*.en")):
        beam_pipeline.build(
            source=source,
            target=source.with_suffix(".cs"),
            source_vocab=VOCABULARIES[0],
            target_vocab=VOCABULARIES[1],
            lowercase=True,
            no_serving_graph=True,
            append=True,
            output=folder,
        )


def _append_nights(work: Path, pairs: int, folder: Path) -> None:
    for source in sorted(corpora.in_files(work, pairs, _NIGHTS).glob("*.en")):
        night = [f"--source={source}", f"--target={source.with_suffix('.cs')}"]
        output_of(job(*night, *_FLAGS, "--append", f"--output={folder}"))
