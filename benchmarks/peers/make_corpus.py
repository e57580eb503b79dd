#!/usr/bin/env python3
"""Write a large English-Czech benchmark corpus: make_corpus.py PAIRS FOLDER.

Pairs are drawn from real captions and news. Real corpora keep bringing unseen words, so about 3% of
words are spliced from two others; without that, a word cache would look better than it is.
"""

import gzip
import os
import random
import sys
from pathlib import Path

DATA = Path(os.environ.get("BEAM_PIPELINE_DATA") or Path(__file__).resolve().parents[3] / "shared" / "data")
NOVEL_WORD_RATE = 0.03


def sentences(captions: str, news: str) -> list[list[str]]:
    caption_lines = gzip.decompress((DATA / "multi30k" / captions).read_bytes()).decode().split("\n")
    news_lines = (DATA / "ntrex" / news).read_bytes().decode().split("\r\n")
    return [line.split(" ") for line in caption_lines[:-1] + news_lines[:-1] * 15]


def main(pairs: int, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    sides = {"en": sentences("train.en.gz", "eng.txt"), "cs": sentences("train.cs.gz", "ces.txt")}
    for language, pool in sides.items():
        picks, noise = random.Random(0), random.Random(language)
        words = sorted({word for sentence in pool for word in sentence if len(word) > 3})
        with open(folder / f"train.{language}", "w", encoding="utf-8", newline="\n") as out:
            for _ in range(pairs):
                sentence = list(picks.choice(pool))
                for _ in range(int(len(sentence) * NOVEL_WORD_RATE + noise.random())):
                    head, tail = noise.choice(words), noise.choice(words)
                    sentence[noise.randrange(len(sentence))] = head[:4] + tail[-4:]
                out.write(" ".join(sentence) + "\n")


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
