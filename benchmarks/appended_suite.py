"""Shuffled reading across many runs. `python -m benchmarks.appended_suite DATASET` measures one dataset."""

import json
import resource
import shutil
import sys
import time
from pathlib import Path

import numpy as np

from beam_pipeline import open_dataset
from benchmarks import corpora
from benchmarks.corpora import WORDPIECE, sides
from benchmarks.measure import job, output_of
from benchmarks.runs import Tables

BATCH = 128
SHARDS = 730
SHARDS_OF_RUNS = {
    "one": [SHARDS],
    "one large and 25 more": [480] + [10] * 25,
    "one large and 365 small": [365] + [1] * 365,
    "73 of one size": [10] * 73,
}


def appended(work: Path, pairs: int) -> Tables:
    """Read the same shards shuffled, as one run and as many."""
    out = work / "out"
    print("\n| format | runs | records a CPU second | peak MB | runs in a batch |")
    print("|---|---|--:|--:|--:|")
    flags = [*sides(corpora.plain(work, pairs // 2)), *WORDPIECE, "--no_shuffle", "--row_ids", f"--num_shards={SHARDS}"]
    for output_format in ("tfrecord", "parquet"):
        shutil.rmtree(out, ignore_errors=True)
        output_of(job(*flags, f"--output_format={output_format}", "--no_serving_graph", f"--output={out}"))
        rates = []
        for name, shard_counts in SHARDS_OF_RUNS.items():
            _relabel(out / "manifest.json", shard_counts)
            rate, megabytes, runs = json.loads(output_of([sys.executable, "-m", __name__, out]))
            rates.append(rate)
            speed = f"{round(rate, -3):,.0f} ({rate / rates[0]:.0%})"
            print(f"| {output_format} | {name} | {speed} | {megabytes:,.0f} | {runs:.0f} |", flush=True)
    shutil.rmtree(out)
    yield from ()


def _relabel(path: Path, shard_counts: list[int]) -> None:
    """Assign the shards to runs, so that every row of the table reads the same bytes."""
    manifest = json.loads(path.read_text())
    runs = np.repeat(np.arange(len(shard_counts)), shard_counts).tolist()
    for file, run in zip(manifest["splits"]["train"]["files"], runs, strict=True):
        file["run"] = run + 1
    path.write_text(json.dumps(manifest))


def main(folder: str) -> None:
    data = open_dataset(folder)
    files = data.manifest["splits"]["train"]["files"]
    borders, runs = np.cumsum([file["records"] for file in files]), np.array([file["run"] for file in files])
    runs_in_batch = []
    for inputs, _ in data.numpy("train", BATCH, shuffle=True):  # This pass also loads the kernels.
        runs_in_batch.append(len(set(runs[borders[:-1].searchsorted(inputs["row_ids"], "right")].tolist())))

    started = time.process_time()
    records = sum(len(targets) for _, targets in data.numpy("train", BATCH, shuffle=True))
    rate = records / (time.process_time() - started)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps([rate, megabytes, np.mean(runs_in_batch)]))


if __name__ == "__main__":
    main(sys.argv[1])
