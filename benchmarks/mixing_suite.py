"""Mixing on read, and batches by tokens. `python -m benchmarks.mixing_suite DATASET` measures one dataset."""

import json
import resource
import shutil
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from beam_pipeline import Dataset, open_dataset
from benchmarks import corpora
from benchmarks.corpora import WORDPIECE, sides
from benchmarks.measure import job, output_of
from benchmarks.runs import Tables

CORPORA = 100
BATCH = 128
MAX_TOKENS = 4096


def _config(work: Path, pairs: int) -> Path:
    files = sorted(corpora.in_files(work, pairs, CORPORA).glob("*.en"))
    entries = [{"name": file.stem, "source": str(file), "target": str(file.with_suffix(".cs"))} for file in files]
    path = work / "mixing.yaml"
    path.write_text(json.dumps({"mix_on_read": True, "corpora": entries}))
    return path


def mixing(work: Path, pairs: int) -> Tables:
    """Read 100 corpora mixed and as one, at two sizes, and measure how full batches by tokens are."""
    out = work / "out"
    print("\n| pairs | corpora | records a CPU second | peak MB | real tokens with `max_tokens` |")
    print("|--:|--:|--:|--:|--:|")
    for size in (pairs // 10, pairs):
        forms = {1: sides(corpora.plain(work, size)), CORPORA: [f"--config={_config(work, size)}"]}
        rates = []
        for count, flags in forms.items():
            shutil.rmtree(out, ignore_errors=True)
            output_of(job(*flags, *WORDPIECE, "--no_serving_graph", f"--output={out}"))
            rate, megabytes, fill = json.loads(output_of([sys.executable, "-m", "benchmarks.mixing_suite", out]))
            rates.append(rate)
            speed = f"{round(rate, -3):,.0f} ({rate / rates[0]:.0%})"
            print(f"| {size:,} | {count} | {speed} | {megabytes:,.0f} | {fill:.1%} |", flush=True)
    shutil.rmtree(out)
    yield from ()


def _records_a_second(data: Dataset, options: dict[str, Any]) -> float:
    started = time.process_time()
    records = sum(len(targets) for _, targets in data.numpy("train", BATCH, shuffle=True, **options))
    return records / (time.process_time() - started)


def _fill(data: Dataset, options: dict[str, Any]) -> float:
    """Return the share of real tokens in the sources and targets of the first thousand batches."""
    real = places = 0
    batches = data.numpy("train", max_tokens=MAX_TOKENS, shuffle=True, **options)
    for _, (inputs, targets) in zip(range(1000), batches, strict=False):
        real += np.count_nonzero(inputs["encoder_inputs"]) + np.count_nonzero(targets)
        places += inputs["encoder_inputs"].size + targets.size
    return real / places


def main(folder: str) -> None:
    data = open_dataset(folder)
    # The shares differ fourfold, so some corpora are repeated and others are read in part.
    shares = {name: 1 + number % 4 for number, name in enumerate(data.manifest["corpora"])}
    options = {"mix": shares} if shares else {}
    rate = max(_records_a_second(data, options) for _ in range(3))  # The first pass also loads the kernels.
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps([rate, megabytes, _fill(data, options)]))


if __name__ == "__main__":
    main(sys.argv[1])
