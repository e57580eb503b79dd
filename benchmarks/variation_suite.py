"""Subword sampling and augmentation. `python -m benchmarks.variation_suite DATASET` prints a dataset's speeds."""

import statistics
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

from beam_pipeline import Dataset, open_dataset
from benchmarks import corpora
from benchmarks.corpora import made, sides
from benchmarks.measure import Run, job, output_of
from benchmarks.runs import Tables, isolated_peer

SAMPLED = {"sample_subwords": 0.1}
AUGMENTED = {"augment": {"upper": 0.05, "title": 0.05, "typos": 0.05}}
READINGS = {
    "neither": {"batch_size": 128},
    "`augment`": {"batch_size": 128} | AUGMENTED,
    "`sample_subwords`": {"batch_size": 128} | SAMPLED,
    "both": {"batch_size": 128} | SAMPLED | AUGMENTED,
    "both, with `max_tokens`": {"max_tokens": 4096} | SAMPLED | AUGMENTED,
}
TOKENIZERS = {"byte-pair": [], "unigram": ["--tokenizer=unigram", "--byte_fallback"]}
ROUNDS, PAIRS_IN_A_ROUND = 3, 200_000


def variation(work: Path, pairs: int) -> Tables:
    """Read a quarter of the pairs with sampling and augmentation, beside OpusTrainer followed by SentencePiece."""
    pairs //= 4
    for name, flags in TOKENIZERS.items():
        build = [*sides(corpora.plain(work, pairs)), *flags, "--sequence_length=128", "--no_serving_graph"]
        folder = made(work / f"varied-{name}-{pairs}", partial(_build, build))
        reading = [sys.executable, "-m", "benchmarks.variation_suite", folder]
        print(f"\n{name}\n\n{output_of(reading)}", end="")
        models = [folder / "tokenizers" / f"{side}.model" for side in ("source", "target")]
        peer = isolated_peer(work, "opustrainer", "opustrainer_script.py", corpora.tsv(work, pairs), *models)
        runs = [Run("OpusTrainer and SentencePiece", peer), Run("our reader", [*reading, "both"], cheap=True)]
        yield f"{name}, one epoch of {pairs:,} pairs", runs


def _build(flags: list[str], folder: Path) -> None:
    output_of(job(*flags, f"--output={folder}"))


def _pairs_a_second(data: Dataset, options: dict[str, Any]) -> float:
    """Time whole epochs, since `max_tokens` prepares many batches at once."""
    epochs = -(-PAIRS_IN_A_ROUND // data.manifest["splits"]["train"]["records"])
    batches = data.numpy("train", shuffle=True, repeat=epochs, **options)
    started = time.process_time()
    return sum(len(targets) for _, targets in batches) / (time.process_time() - started)


def main(folder: str, only: str | None = None) -> None:
    data = open_dataset(folder)
    if only:
        print(sum(len(targets) for _, targets in data.numpy("train", shuffle=True, **READINGS[only])), "pairs")
        return
    next(data.numpy("train", **READINGS["both"]))  # This loads the kernels.
    rounds = [[_pairs_a_second(data, options) for options in READINGS.values()] for _ in range(ROUNDS)]
    print("| options | pairs a CPU second |\n|---|--:|")
    for name, rates in zip(READINGS, zip(*rounds, strict=True), strict=True):
        print(f"| {name} | {round(statistics.median(rates), -3):,.0f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
