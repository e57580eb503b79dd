"""The suites for --clean and the language check."""

from pathlib import Path

from benchmarks import corpora
from benchmarks.corpora import WORDPIECE, sides
from benchmarks.measure import Run
from benchmarks.runs import Tables, isolated_peer, ours


def _beside_opusfilter(work: Path, pairs: int, rules: str, *flags: str) -> list[Run]:
    corpus, out = corpora.plain(work, pairs), work / "out"
    files = (corpus / "train.en", corpus / "train.cs")
    theirs = isolated_peer(work, "opusfilter", "opusfilter_script.py", *files, out, rules)
    return [
        Run("OpusFilter", theirs, fresh=[out]),
        ours(work, f"`{' '.join(flags)}`", *sides(corpus), *WORDPIECE, *flags),
    ]


def clean(work: Path, pairs: int) -> Tables:
    """Measure what --clean=all adds to a build, and compare it with OpusFilter on a fortieth of the pairs."""
    flags = [*sides(corpora.plain(work, pairs)), *WORDPIECE]
    yield f"{pairs:,} pairs", [ours(work, "the defaults", *flags), ours(work, "`--clean=all`", *flags, "--clean=all")]
    yield f"{pairs // 40:,} pairs", _beside_opusfilter(work, pairs // 40, "noise", "--clean=all")


def language(work: Path, pairs: int) -> Tables:
    """Compare the language check with OpusFilter's, which also uses py3langid, on a fortieth of the pairs."""
    flags = ("--source_language=en", "--target_language=cs")
    yield f"{pairs // 40:,} pairs", _beside_opusfilter(work, pairs // 40, "language", *flags)
