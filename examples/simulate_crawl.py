"""Make three small corpora from the bundled sample, on which examples/three_corpora.yaml can be tried.

    python -m examples.simulate_crawl FOLDER

A pair of the crawl is two of the sample's sentences. In a tenth, one is not translated, and some have HTML entities.
"""

import random
import sys
from pathlib import Path

from beam_pipeline.sample import FOLDER as SAMPLE


def write_table(path, header, rows):
    path.write_text("".join("\t".join(row) + "\n" for row in [header, *rows]), encoding="utf-8")


def main(folder):
    folder, draw = Path(folder), random.Random(0)
    folder.mkdir(parents=True, exist_ok=True)
    sides = [(SAMPLE / f"train.{side}").read_text(encoding="utf-8").splitlines() for side in ("en", "cs")]
    pairs = list(zip(*sides, strict=True))
    write_table(folder / "clean.tsv", ["en", "cs"], pairs[:200])

    crawl = []
    for _ in range(2000):
        first, second, other = draw.sample(pairs[:250], 3)
        source, target = f"{first[0]} {second[0]}", f"{first[1]} {(other if draw.random() < 0.1 else second)[1]}"
        site = draw.choices(["news.example", "shop.example"], [20, 1])[0]
        crawl.append([source.replace("?", "&#63;"), target, f"https://{site}/{len(crawl)}"])
    write_table(folder / "crawl.tsv", ["en", "cs", "url"], crawl)

    # A translation model gives each made-up source a log-probability.
    back = [[*pair, f"{-draw.expovariate(2):.2f}"] for pair in pairs[250:]]
    write_table(folder / "back.tsv", ["en", "cs", "logprob"], back)


if __name__ == "__main__":
    main(*sys.argv[1:])
