"""The benchmark corpus in its several forms. Each is made once, and kept in the work folder."""

import gzip
import shutil
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from benchmarks.measure import DATA, peer, prepare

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
    return made(work / f"plain-{pairs}", lambda folder: prepare(peer("make_corpus.py", pairs, folder)))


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


def sides(folder: Path) -> list[str]:
    return [f"--source={folder}/train*.en", f"--target={folder}/train*.cs"]


VOCABULARIES = [DATA / "vocab" / f"{language}.txt" for language in LANGUAGES]
WORDPIECE = [f"--source_vocab={VOCABULARIES[0]}", f"--target_vocab={VOCABULARIES[1]}", "--lowercase"]
