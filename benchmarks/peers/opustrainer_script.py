#!/usr/bin/env python3
"""OpusTrainer with its case and typo modifiers, piped into SentencePiece's sampling encoder, for one epoch.

Usage: opustrainer_script.py TSV SOURCE_MODEL TARGET_MODEL

It neither pads nor batches the ids, so it flatters the peer. OpusTrainer's modifiers run in its own process and on
large chunks, which takes less CPU time than its defaults do.
"""

import itertools
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import sentencepiece

BATCH = 4096


def encode(*models):
    processors, pairs = [sentencepiece.SentencePieceProcessor(model_file=model) for model in models], 0
    while batch := [line.rstrip("\n").split("\t") for line in itertools.islice(sys.stdin, BATCH)]:
        for processor, side in zip(processors, zip(*batch, strict=True), strict=True):
            processor.encode(list(side), enable_sampling=True, alpha=0.1, nbest_size=-1, num_threads=1)
        pairs += len(batch)
    print(pairs, "pairs")


def main(tsv, *models):
    config = {
        "datasets": {"all": tsv},
        "stages": ["only"],
        "only": ["all 1.0", "until all 1"],
        "modifiers": [{"UpperCase": 0.05}, {"TitleCase": 0.05}, {"Typos": 0.05}],
        "seed": 1,
        "num_fields": 2,
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "config.yml")
        path.write_text(json.dumps(config))
        options = ["--config", path, "--workers=0", "--batch-size=1000", "--chunk-size=1000"]
        trainer = [sys.executable, __file__, "--encode", *models]
        subprocess.run([Path(sys.executable).with_name("opustrainer-train"), *options, *trainer], check=True)


if __name__ == "__main__":
    encode(*sys.argv[2:]) if sys.argv[1] == "--encode" else main(*sys.argv[1:])
