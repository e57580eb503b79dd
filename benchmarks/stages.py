"""Run a build, and print its CPU time by stage: `python -m benchmarks.stages OUTPUT FLAGS`."""

import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from beam_pipeline import process

_NAMES = {
    "_hash_pieces": "fingerprinting the input",
    "_count_rows": "counting lines",
    "_read_blocks": "reading and checking lines",
    "_tokenize_block": "tokenizing",
    "_diagnose": "looking for mistakes",
    "_measure": "the report's statistics",
    "_place_examples": "spilling",
    "_Spill": "spilling",
    "_sort_examples": "sorting",
    "_lay_out": "laying out",
    "_WriteRecords": "encoding, hashing and writing",
}


def timed(method: Callable[..., Any], seconds: Counter[str]) -> Callable[..., Any]:
    """The later stages run between a method's outputs, and do not count towards it."""

    def call(stage: Any, element: Any, *side_inputs: Any) -> Iterator[Any]:
        work = getattr(stage._given[0], "__name__", type(stage).__name__)  # the function of a ForEach
        name, started = _NAMES.get(work, ""), time.thread_time()
        for output in method(stage, element, *side_inputs):
            seconds[name] += time.thread_time() - started
            yield output
            started = time.thread_time()
        seconds[name] += time.thread_time() - started

    return call


def floor(output: Path) -> float:
    """The CPU time of reading the input once, and of writing as many bytes as the shards have."""
    from beam_pipeline import open_dataset

    manifest, buffer, started = open_dataset(output).manifest, bytearray(2 << 20), time.process_time()
    for given in (file for item in manifest["inputs"] for file in item["files"].values()):
        with open(given["path"], "rb", buffering=0) as file:
            while file.readinto(buffer):
                pass
    with open(output / "floor", "wb", buffering=0) as file:
        for _ in range(sum(shard["bytes"] for shard in manifest["splits"]["train"]["files"]) // len(buffer)):
            file.write(buffer)
        os.fsync(file.fileno())
    return time.process_time() - started


def main(output: str, *flags: str) -> None:
    process.tune([])
    from beam_pipeline.main import main as run
    from transforms.stages.base import Stage

    seconds: Counter[str] = Counter()
    Stage.process = timed(Stage.process, seconds)
    with redirect_stdout(sys.stderr):
        if run([*flags, f"--output={output}"]):
            sys.exit(1)
    total = time.process_time()
    rows = {name: seconds[name] for name in _NAMES.values()}
    rows |= {"imports, Beam and all else": total - sum(rows.values()), "**in all**": total}
    rows["the floor: reading the input and writing as many bytes"] = floor(Path(output))
    print("\n| stage | CPU s |\n|---|--:|", *(f"| {name} | {cpu:.1f} |" for name, cpu in rows.items()), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
