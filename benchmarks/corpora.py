"""The benchmark corpus in its several forms. Each is made once, and kept in the work folder."""

import gzip
import json
import shutil
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pyarrow.parquet

from benchmarks.measure import DATA, output_of, peer

LANGUAGES = ("en", "cs")


def made(folder: Path, make: Callable[[Path], object]) -> Path:
    if not folder.exists():
        partial = folder.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        make(partial)
        partial.rename(folder)
    return folder


def plain(work: Path, pairs: int) -> Path:
    return made(work / f"plain-{pairs}", lambda folder: output_of(peer("make_corpus.py", pairs, folder)))


def gzipped(work: Path, pairs: int) -> Path:
    def make(folder: Path) -> None:
        for name in (f"train.{language}" for language in LANGUAGES):
            with (
                open(plain(work, pairs) / name, "rb") as text,
                gzip.open(folder / name, "wb", compresslevel=1) as packed,
            ):
                shutil.copyfileobj(text, packed)

    return made(work / f"gzip-{pairs}", make)


def in_files(work: Path, pairs: int, files: int) -> Path:
    def make(folder: Path) -> None:
        for language in LANGUAGES:
            with open(plain(work, pairs) / f"train.{language}", "rb") as text:
                for number in range(files):
                    (folder / f"train{number:05d}.{language}").write_bytes(b"".join(islice(text, -(-pairs // files))))

    return made(work / f"files-{pairs}-{files}", make)


def tsv(work: Path, pairs: int) -> Path:
    def make(folder: Path) -> None:
        text = plain(work, pairs)
        with (
            open(text / "train.en", "rb") as en,
            open(text / "train.cs", "rb") as cs,
            open(folder / "train.tsv", "wb") as out,
        ):
            out.writelines(left.rstrip(b"\n") + b"\t" + right for left, right in zip(en, cs, strict=True))

    return made(work / f"tsv-{pairs}", make) / "train.tsv"


def tables(work: Path, pairs: int) -> list[Path]:
    def make(folder: Path) -> None:
        with open(tsv(work, pairs), encoding="utf-8", newline="\n") as rows:
            cells = [row.rstrip("\n").split("\t") for row in rows]
        table = pyarrow.table({language: [row[n] for row in cells] for n, language in enumerate(LANGUAGES)})
        pyarrow.parquet.write_table(table, folder / "train.parquet", row_group_size=100_000)
        with open(folder / "train.jsonl", "w", encoding="utf-8") as out:
            out.writelines(json.dumps({"en": en, "cs": cs}, ensure_ascii=False) + "\n" for en, cs in cells)

    folder = made(work / f"tables-{pairs}", make)
    return [tsv(work, pairs), folder / "train.jsonl", folder / "train.parquet"]


def news(work: Path, pairs: int, language: str) -> tuple[Path, Path]:
    """NTREX's sentences over and over. Each is spliced from two, in the middle of a word as a rule."""

    def make(folder: Path) -> None:
        for name in ("eng", language):
            lines = (DATA / "ntrex" / f"{name}.txt").read_bytes().decode().split("\r\n")[:-1]
            picks = np.random.default_rng(0).integers(len(lines), size=(pairs, 2)).tolist()
            with open(folder / name, "w", encoding="utf-8") as out:
                out.writelines(f"{lines[a][: len(lines[a]) // 2]}{lines[b][len(lines[b]) // 2 :]}\n" for a, b in picks)

    folder = made(work / f"news-{language}-{pairs}", make)
    return folder / "eng", folder / language


def captioned(work: Path, rows: int) -> tuple[Path, list[Path]]:
    """Multi30k's captions over and over, and random embeddings in another order."""

    def make(folder: Path) -> None:
        lines = gzip.decompress((DATA / "multi30k" / "train.cs.gz").read_bytes()).decode().splitlines()
        pyarrow.parquet.write_table(
            pyarrow.table({"caption_multi": list(islice(cycle(lines), rows))}), folder / "captions.parquet"
        )
        random = np.random.default_rng(0)
        schema = pyarrow.schema({"id": pyarrow.int64(), "embedding": pyarrow.list_(pyarrow.float32(), 768)})
        with pyarrow.parquet.ParquetWriter(folder / "embeddings.parquet", schema, use_dictionary=False) as writer:
            for ids in np.array_split(random.permutation(rows), max(1, rows // 10_000)):
                floats = pyarrow.FixedSizeListArray.from_arrays(random.standard_normal(len(ids) * 768, np.float32), 768)
                writer.write_table(pyarrow.table([ids, floats], schema=schema))

    def as_arrow(target: Path) -> None:
        parquet = pyarrow.parquet.ParquetFile(folder / "embeddings.parquet")
        with pyarrow.ipc.new_file(target / "embeddings.arrow", parquet.schema_arrow) as writer:
            for batch in parquet.iter_batches(1000):
                writer.write_batch(batch)

    folder = made(work / f"captioned-{rows}", make)
    arrow = made(work / f"captioned-arrow-{rows}", as_arrow) / "embeddings.arrow"
    return folder / "captions.parquet", [arrow, folder / "embeddings.parquet"]


def word_vectors(work: Path, words: int) -> Path:
    """Random vectors for the words of both vocabularies, among made-up ones."""

    def make(folder: Path) -> None:
        random = np.random.default_rng(0)
        known = {token for path in VOCABULARIES for token in path.read_text().split() if not token.startswith("##")}
        names = [*sorted(known), *(f"word{n}" for n in range(words))][:words]
        numbers = [" ".join(f"{x:.5f}" for x in row) for row in random.normal(0, 0.4, (997, 300))]
        with open(folder / "vectors.txt", "w", encoding="utf-8") as out:
            out.write(f"{words} 300\n")
            out.writelines(f"{names[n]} {numbers[n % 997]}\n" for n in random.permutation(words))

    return made(work / f"vectors-{words}", make) / "vectors.txt"


def sides(folder: Path) -> list[str]:
    return [f"--source={folder}/train*.en", f"--target={folder}/train*.cs"]


VOCABULARIES = [DATA / "vocab" / f"{language}.txt" for language in LANGUAGES]
WORDPIECE = [f"--source_vocab={VOCABULARIES[0]}", f"--target_vocab={VOCABULARIES[1]}", "--lowercase"]
