"""The suites for --clean, --drop_misaligned and the language check."""

from pathlib import Path

from benchmarks import corpora
from benchmarks.corpora import WORDPIECE, sides
from benchmarks.measure import Run, peer
from benchmarks.runs import Tables, isolated_peer, ours


def clean(work: Path, pairs: int) -> Tables:
    """Measure what --clean=all adds to a build, and compare it with OpusFilter on an eightieth of the pairs."""
    flags = [*sides(corpora.plain(work, pairs)), *WORDPIECE]
    yield f"{pairs:,} pairs", [ours(work, "the defaults", *flags), ours(work, "`--clean=all`", *flags, "--clean=all")]

    pairs //= 80
    corpus, out = corpora.plain(work, pairs), work / "out"
    files = (corpus / "train.en", corpus / "train.cs")
    theirs = Run(
        "OpusFilter", isolated_peer(work, "opusfilter", "opusfilter_script.py", *files, out, "noise"), fresh=[out]
    )
    yield f"{pairs:,} pairs", [theirs, ours(work, "`--clean=all`", *sides(corpus), *WORDPIECE, "--clean=all")]


def misaligned(work: Path, pairs: int) -> Tables:
    """Measure what --drop_misaligned adds to a build, on a quarter of the pairs and on all."""
    for count in (pairs // 4, pairs):
        flags = [*sides(corpora.plain(work, count)), *WORDPIECE]
        runs = [ours(work, "the defaults", *flags), ours(work, "`--drop_misaligned`", *flags, "--drop_misaligned")]
        yield f"{count:,} pairs", runs


def language(work: Path, pairs: int) -> Tables:
    """Compare the language check with py3langid's own loop, on a twentieth of the pairs."""
    pairs //= 20
    corpus = corpora.plain(work, pairs)
    theirs = Run("py3langid", peer("langid_script.py", corpus / "train.en", "en", corpus / "train.cs", "cs"))
    flags = [*sides(corpus), *WORDPIECE, "--source_language=en", "--target_language=cs"]
    yield f"{pairs:,} pairs", [theirs, ours(work, "the whole build, with both language flags", *flags)]
