"""How well and how fast misaligned pairs are found: `python -m benchmarks.misalignment [TABLE ...]`."""

import argparse
import csv
import gzip
import json
import time
from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np

from benchmarks import corpora
from benchmarks.measure import DATA, Run, measure
from benchmarks.runs import isolated_peer
from transforms.cleaning.alignment import learn
from transforms.cleaning.noise.numbers import numbers_disagree
from transforms.core.ragged import Ragged
from transforms.core.text import count_characters

SET_ASIDE = ("it", "lt", "ro")  # The model was tuned on bg, cs, de, fi and sv.
DOUBTFUL = (0.01, 0.3)  # A pair below these scores is dropped, one above is kept, and the encoder sees the rest.


def lines_of(path: Path) -> list[str]:
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [line.removesuffix("\r") for line in data.decode().removesuffix("\n").split("\n")]


def write_lines(path: Path, lines: Sequence[str]) -> Path:
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())
    return path


def plant(targets: Sequence[str], share: float) -> tuple[list[str], np.ndarray]:
    """Give a share of the rows the next row's target. Return the targets, and which rows they are."""
    draw = Random(0).random
    planted = np.array([draw() < share for _ in targets])
    return [targets[(row + moved) % len(targets)] for row, moved in enumerate(planted.tolist())], planted


def our_scores(sources: Sequence[str], targets: Sequence[str]) -> np.ndarray:
    pairs = Ragged.of_text(sources), Ragged.of_text(targets)
    return learn(*pairs, seed=0).scores(*pairs)


def peer_scores(
    work: Path, peer: str, name: str, sources: Sequence[str], targets: Sequence[str], *options: str
) -> tuple[np.ndarray, float]:
    """Return a peer's scores and its CPU seconds. They are kept, because the peers are slow."""

    def make(folder: Path) -> None:
        files = write_lines(folder / "source", sources), write_lines(folder / "target", targets), folder / "scores"
        cost = measure(Run(peer, isolated_peer(work, peer, f"{peer}_script.py", *files, *options)))
        (folder / "seconds").write_text(str(cost.cpu))

    folder = corpora.made(work / f"{peer}-{name}", make)
    return np.loadtxt(folder / "scores"), float((folder / "seconds").read_text())


def print_table(title: str, columns: Sequence[str], rows: dict[str, Sequence[str]]) -> None:
    print(f"\n{title}\n\n| | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def judged_pairs(language: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return ParaCrawl's sources and targets, and the labels that people gave them."""
    rows = csv.reader(
        lines_of(DATA / "paracrawl" / f"en-{language}.tsv.gz")[1:], delimiter="\t", quoting=csv.QUOTE_NONE
    )
    sources, targets, _, labels = np.array(list(rows), object).T
    return sources, targets, labels


def broken_rules(sources: Sequence[str], targets: Sequence[str]) -> np.ndarray:
    """Return which pairs `--clean=numbers --max_length_ratio=2 --length_unit=char` drops."""
    pairs = Ragged.of_text(sources), Ragged.of_text(targets)
    shorter, longer = np.sort([count_characters(side) for side in pairs], axis=0)
    return numbers_disagree(*pairs) | (longer > 2 * shorter)


def crawl(work: Path, languages: Sequence[str] = SET_ASIDE) -> None:
    """Compare the methods on ParaCrawl, in languages that the model was not tuned on."""
    results: dict[str, list[tuple[float, float]]] = {}
    asked, cuts = [], []
    for language in languages:
        sources, targets, labels = judged_pairs(language)
        rows = np.isin(labels, ["A", "V"])
        ours = our_scores(sources, targets)[rows]
        eflomal = peer_scores(work, "eflomal", language, sources, targets)[0][rows]
        encoder = peer_scores(work, "encoder", language, sources[rows], targets[rows])[0]
        ruled, valid = broken_rules(sources, targets)[rows], labels[rows] == "V"
        both = encoder + 0.15 * np.log(np.maximum(ours, DOUBTFUL[0]))  # The two terms vary about as much.
        second = np.select([ours < DOUBTFUL[0], ours < DOUBTFUL[1]], [-2, both], 2)
        drops = {"the rules alone": ruled}
        drops |= {f"ours, `--false_drop_rate={rate}`": ruled | (ours < rate) for rate in (0.02, 0.05)}
        ranked = {"ours": ours, "eflomal": eflomal, "LaBSE": encoder, "ours, then LaBSE on the doubtful": second}
        for name, scores in ranked.items():
            cut = np.quantile(np.where(ruled, -np.inf, scores)[valid], 0.05, method="lower")
            drops[f"{name}, cut by the labels"] = ruled | (scores < cut)
        asked.append((~ruled & (abs(second) < 2)).mean())
        cuts.append(f"{cut:.2f}")
        for name, dropped in drops.items():
            results.setdefault(name, []).append((dropped[~valid].mean(), dropped[valid].mean()))
    cells = {name: [f"{a:.0%} ({b:.1%})" for a, b in [*each, np.mean(each, axis=0)]] for name, each in results.items()}
    print_table("Misaligned pairs caught (and valid pairs lost), with the rules", [*languages, "mean"], cells)
    print(f"\n{np.mean(asked):.0%} were doubtful. Their cosine + 0.15 ln(score) was cut at {', '.join(cuts)}.")


def planted(work: Path) -> None:
    """Show the good pairs lost and the planted ones caught, where some targets come from the next line."""
    sides = {"Multi30k, cs": ("multi30k/train.en.gz", "multi30k/train.cs.gz")}
    sides["Multi30k, de"] = ("multi30k/train.en.gz", "multi30k/train.de.gz")
    sides["WMT, de, which has noise of its own"] = ("opennmt/src-train.txt", "opennmt/tgt-train.txt")
    for language in ("ces", "deu", "fra", "ukr", "arb", "hin", "kor", "zho-CN", "jpn", "tha", "khm"):
        sides[f"NTREX, {language}"] = ("ntrex/eng.txt", f"ntrex/{language}.txt")
    shares, rows = (0, 0.1, 0.4), {}
    for name, (source, target) in sides.items():
        rows[name] = []
        for share in shares:
            targets, bad = plant(lines_of(DATA / target), share)
            scores = our_scores(lines_of(DATA / source), targets)
            for dropped in (scores < 0.02, scores < 0.05):
                lost = f"({dropped[~bad].mean():.1%})"
                rows[name].append(f"{dropped[bad].mean():.0%} {lost}" if share else lost)
    columns = [f"{share:.0%} planted, rate {rate}" for share in shares for rate in (0.02, 0.05)]
    print_table("Planted pairs caught (and others lost), without the rules", columns, rows)


def speed(work: Path, pairs: int = 200_000) -> None:
    """Count the pairs that each method scores in a CPU second."""
    sources, targets = (lines_of(corpora.plain(work, pairs) / f"train.{each}") for each in corpora.LANGUAGES)
    our_scores(sources[:2000], targets[:2000])  # This compiles the kernels.
    sides, started = (Ragged.of_text(sources), Ragged.of_text(targets)), time.process_time()
    model, learned = learn(*sides, seed=0), time.process_time()
    model.scores(*sides)
    rates = {f"ours, after {learned - started:.1f} s of learning": pairs / (time.process_time() - learned)}
    for name, peer, count, options in (
        ("eflomal at its fastest", "eflomal", pairs // 2, ["fastest"]),
        ("LaBSE, with its start", "encoder", pairs // 200, []),
    ):
        rates[name] = count / peer_scores(work, peer, f"speed-{count}", sources[:count], targets[:count], *options)[1]
    print_table("Speed", ["pairs a CPU second"], {name: [f"{rate:,.0f}"] for name, rate in rates.items()})


def noisy_multi30k(work: Path) -> None:
    """Write a config of German to English Multi30k, in which 40% of the training targets come from the next line."""
    targets, _ = plant(lines_of(DATA / "multi30k/train.en.gz"), 0.4)
    corpus = {"name": "de-en", "source": DATA / "multi30k/train.de.gz"}
    corpus |= {"target": write_lines(work / "noisy-multi30k.en", targets)}
    corpus |= {"test_source": DATA / "multi30k/test.de.gz", "test_target": DATA / "multi30k/test.en.gz"}
    config = {
        "tokenizer": "sentencepiece",
        "shared_vocab": True,
        "vocab_size": 4000,
        "corpora": [corpus | {"tag": "<2en>"}],
    }
    (work / "noisy-multi30k.yaml").write_text(json.dumps(config, default=str, indent=2))
    print(
        f"Build {work / 'noisy-multi30k.yaml'} with and without --drop_misaligned, and run examples.translate on each."
    )


def main() -> None:
    tables = {each.__name__: each for each in (crawl, planted, speed, noisy_multi30k)}
    listed = "\n".join(f"  {name:<15} {each.__doc__}" for name, each in tables.items())
    parser = argparse.ArgumentParser(epilog=f"tables:\n{listed}", formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="*", default=["crawl", "planted", "speed"], metavar="TABLE")
    parser.add_argument("--work", type=Path, default=Path("output/benchmarks"), help="where corpora are kept")
    flags = parser.parse_args()
    if unknown := set(flags.tables) - set(tables):
        parser.error(f"no such table: {', '.join(unknown)}")
    flags.work.mkdir(parents=True, exist_ok=True)
    for name in flags.tables:
        tables[name](flags.work.resolve())


if __name__ == "__main__":
    main()
