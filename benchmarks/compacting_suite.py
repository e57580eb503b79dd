"""The suite that shows what `compact` costs beside a build, and that its memory is flat."""

import shlex
from functools import partial
from pathlib import Path

from benchmarks import corpora
from benchmarks.corpora import WORDPIECE, made, sides
from benchmarks.measure import Run, job, output_of
from benchmarks.runs import Tables, ours

_NIGHTS = 4
_FLAGS = [*WORDPIECE, "--dedup=exact", "--no_serving_graph"]


def compact(work: Path, pairs: int) -> Tables:
    """Compact four nights beside building their rows anew, and compact a quarter as many pairs."""
    build = ours(work, "the build of all rows", *sides(corpora.plain(work, pairs)), *_FLAGS)
    yield f"{pairs:,} pairs", [build, _compaction(work, pairs), _compaction(work, pairs // 4)]


def _compaction(work: Path, pairs: int) -> Run:
    nights, out = made(work / f"nights-{pairs}", partial(_append_nights, work, pairs)), work / "out"
    steps = (["cp", "-rl", nights, out], job("compact", out))  # Links are enough, since no file is changed in place.
    command = " && ".join(shlex.join(map(str, step)) for step in steps)
    return Run(f"`compact` of {pairs:,} pairs", ["sh", "-c", command], fresh=[out])


def _append_nights(work: Path, pairs: int, folder: Path) -> None:
    for source in sorted(corpora.in_files(work, pairs, _NIGHTS).glob("*.en")):
        night = [f"--source={source}", f"--target={source.with_suffix('.cs')}"]
        output_of(job(*night, *_FLAGS, "--append", f"--output={folder}"))
