"""The suite for killed runs. `python -m benchmarks.resume_suite OUT SHARDS COMMAND` kills a build while it writes."""

import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from benchmarks import corpora
from benchmarks.corpora import WORDPIECE, sides
from benchmarks.measure import Run, job
from benchmarks.runs import Tables

_SHARDS = 32


def resume(work: Path, pairs: int) -> Tables:
    """Measure the rerun of a build that was killed while it wrote, on two and a half times the pairs."""
    pairs, out = pairs * 5 // 2, work / "out"
    for title, vocabulary in (("given vocabularies", WORDPIECE), ("learned vocabularies", ["--lowercase"])):
        flags = [*sides(corpora.plain(work, pairs)), *vocabulary, f"--num_shards={_SHARDS}", "--no_serving_graph"]
        command = job(*flags, f"--output={out}")
        runs = [Run("an unbroken run", command, fresh=[out])]
        for when, shards in (("as it begins to write", 0), ("with half of its shards written", _SHARDS // 2)):
            killing = [sys.executable, "-m", "benchmarks.resume_suite", out, shards, *command]
            runs.append(Run(f"a run that is killed {when}", killing))
            runs.append(Run(f"its rerun, with {shards} shards kept", command, check=partial(shutil.rmtree, out)))
        yield f"{pairs:,} pairs, {title}", runs


def kill_while_writing(out: Path, shards: int, command: list[str]) -> None:
    def has_come_far_enough() -> bool:
        saved = any(path.stat().st_size for path in out.glob(".work/*/examples.checkpoint"))
        return saved and len(list(out.glob(".work/*/*.receipt"))) >= shards

    with subprocess.Popen(command) as process:
        while not has_come_far_enough():
            if process.poll() is not None:
                sys.exit("The run ended before it could be killed.")
            time.sleep(0.05)
        process.kill()


if __name__ == "__main__":
    kill_while_writing(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
