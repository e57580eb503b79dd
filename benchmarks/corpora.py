"""The benchmark corpus in its several forms. Each is made once, and kept in the work folder."""

import gzip
import json
import shutil
import sysconfig
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pyarrow.parquet
import sentencepiece

from benchmarks.measure import DATA, output_of, peer

LANGUAGES = ("en", "cs")


def made(folder: Path, make: Callable[[Path], object]) -> Path:
    """Return the folder, after letting `make` fill it if it does not exist yet."""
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
    """Repeat NTREX's sentences. Each line is spliced from two, usually in the middle of a word."""

    def make(folder: Path) -> None:
        for name in ("eng", language):
            lines = (DATA / "ntrex" / f"{name}.txt").read_bytes().decode().split("\r\n")[:-1]
            picks = np.random.default_rng(0).integers(len(lines), size=(pairs, 2)).tolist()
            with open(folder / name, "w", encoding="utf-8") as out:
                out.writelines(f"{lines[a][: len(lines[a]) // 2]}{lines[b][len(lines[b]) // 2 :]}\n" for a, b in picks)

    folder = made(work / f"news-{language}-{pairs}", make)
    return folder / "eng", folder / language


def both_sides_twice(work: Path, pairs: int) -> Path:
    def make(folder: Path) -> None:
        with open(folder / "text.txt", "wb") as out:
            for language in LANGUAGES * 2:
                with open(plain(work, pairs) / f"train.{language}", "rb") as text:
                    shutil.copyfileobj(text, out)

    return made(work / f"twice-{pairs}", make) / "text.txt"


def source_code(work: Path, lines: int) -> Path:
    """Collect up to so many lines of the Python files that are installed here, without the blank ones."""

    def make(folder: Path) -> None:
        paths = sorted(Path(sysconfig.get_path("purelib")).rglob("*.py"))
        found = (line for path in paths for line in path.read_text("utf-8", "replace").split("\n") if line.strip())
        with open(folder / "code.txt", "w", encoding="utf-8") as out:
            out.writelines(f"{line}\n" for line in islice(found, lines))

    return made(work / f"code-{lines}", make) / "code.txt"


def first_lines(work: Path, text: Path, lines: int) -> Path:
    def make(folder: Path) -> None:
        with open(text, "rb") as rows:
            (folder / text.name).write_bytes(b"".join(islice(rows, lines)))

    return made(work / f"first-{lines}-{text.parent.name}", make) / text.name


def random_words(work: Path, pairs: int) -> Path:
    """Make pairs of ten random words of nine letters each, so that as good as no word comes twice."""

    def make(folder: Path) -> None:
        random = np.random.default_rng(0)
        for language in LANGUAGES:
            with open(folder / f"train.{language}", "wb") as out:
                for first in range(0, pairs, 100_000):
                    rows = random.integers(ord("a"), ord("z") + 1, (min(100_000, pairs - first), 100), np.uint8)
                    rows[:, 9::10] = ord(" ")
                    rows[:, -1] = ord("\n")
                    out.write(rows.tobytes())

    return made(work / f"random-{pairs}", make)


def byte_pair_model(work: Path, *texts: Path) -> Path:
    """Learn a SentencePiece model of 16,000 pieces from the start of each text."""

    def make(folder: Path) -> None:
        lines = []
        for text in texts:
            with open(text, encoding="utf-8") as rows:
                lines += islice(rows, 50_000)
        with open(folder / "bpe.model", "wb") as out:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(lines), model_writer=out, model_type="bpe", vocab_size=16_000,
                hard_vocab_limit=False, minloglevel=2,
            )  # fmt: skip

    return made(work / f"bpe-{texts[0].parent.name}", make) / "bpe.model"


def captioned(work: Path, rows: int) -> tuple[Path, list[Path]]:
    """Repeat Multi30k's captions, and make random embeddings for them in another order."""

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
    """Make random vectors for the words of both vocabularies, among made-up words."""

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
