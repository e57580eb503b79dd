"""The settings that name the input."""

from argparse import ArgumentTypeError
from dataclasses import dataclass, replace
from typing import Any, Self

from transforms.core.flags import flag, number
from transforms.readers import decoding
from transforms.readers.registry import FORMATS

SPLITS = ("train", "valid", "test")
ALIGNED_KINDS = ("source", "target", "label_file")
_INPUT = "input"


def input_flag(split: str, kind: str) -> str:
    return kind if split == "train" else f"{split}_{kind}"


INPUT_FLAGS = [input_flag(split, kind) for split in SPLITS for kind in (*ALIGNED_KINDS, "input", "embeddings")]


def _encoding(name: str) -> str:
    try:
        return decoding.canonical_name(name)
    except LookupError:
        raise ArgumentTypeError(f"{name!r} is no text encoding; try one such as cp1250, latin2 or utf-16-le") from None


def _paths(help: str) -> Any:
    return flag((), _INPUT, help, metavar="PATH", shapes_output=False)  # the files count, not how they are named


def _field(holds: str) -> Any:
    return flag(
        None,
        _INPUT,
        f"the column of --input that holds {holds}: a name, a number from 1 or a.dotted.path",
        metavar="FIELD",
    )


@dataclass(frozen=True, kw_only=True)
class _Files:
    """The files of train, and how to read them."""

    source: tuple[str, ...] = _paths("line-aligned text for train: paths or globs. Files pair up in sorted order")
    target: tuple[str, ...] = _paths("the other side of --source")
    label_file: tuple[str, ...] = _paths("for bert, a label a line, aligned with --source")
    input: tuple[str, ...] = _paths("files of whole rows: text, TSV, CSV, JSON, JSONL, Parquet, Arrow, TMX")
    source_field: str | None = _field("the source")
    target_field: str | None = _field("the target")
    text_field: str | None = _field("the text")
    label_field: str | None = _field("the label")
    format: str | None = flag(
        None,
        _INPUT,
        "of --input; `document` makes a whole file one row (default: by content and name)",
        choices=FORMATS,
    )
    header: str = flag("auto", _INPUT, "whether TSV and CSV files have one", choices=("auto", "yes", "no"))
    encoding: str | None = flag(
        None, _INPUT, "of input that is not UTF-8 and has no byte order mark", parse=_encoding, metavar="NAME"
    )


@dataclass(frozen=True, kw_only=True)
class Corpus(_Files):
    """An entry of a config file's `corpora`. What it leaves open about its files is as in the settings."""

    name: str = flag("", _INPUT, "for the manifest's counts")
    weight: float = flag(1, _INPUT, "how often each row is written", parse=number(float, 0, 1000))
    tag: str | None = flag(None, _INPUT, "a token to put before the source")
    header: str = flag(None, _INPUT, "as --header", choices=("auto", "yes", "no"))


@dataclass(frozen=True, kw_only=True)
class InputSettings(_Files):
    embeddings: tuple[str, ...] = _paths("for distill, rows of id and embedding, or a .npy matrix")
    valid_source: tuple[str, ...] = _paths("as --source, for the split valid")
    valid_target: tuple[str, ...] = _paths("as --target, for the split valid")
    valid_label_file: tuple[str, ...] = _paths("as --label_file, for the split valid")
    valid_input: tuple[str, ...] = _paths("as --input, for the split valid")
    valid_embeddings: tuple[str, ...] = _paths("as --embeddings, for the split valid")
    test_source: tuple[str, ...] = _paths("as --source, for the split test")
    test_target: tuple[str, ...] = _paths("as --target, for the split test")
    test_label_file: tuple[str, ...] = _paths("as --label_file, for the split test")
    test_input: tuple[str, ...] = _paths("as --input, for the split test")
    test_embeddings: tuple[str, ...] = _paths("as --embeddings, for the split test")
    corpora: tuple[Corpus, ...] = ()  # only a config file can give these
    temperature: float = flag(
        1, _INPUT, "above 1, repeats the smaller of a config's corpora", parse=number(float, 1, 1000), metavar="T"
    )

    def patterns(self, split: str, kind: str) -> tuple[str, ...]:
        return getattr(self, input_flag(split, kind))

    def all_patterns(self) -> list[str]:
        return [
            pattern for each in (self, *self.corpora) for name in INPUT_FLAGS for pattern in getattr(each, name, ())
        ]

    def tags(self) -> list[str]:
        return list(dict.fromkeys(corpus.tag for corpus in self.corpora if corpus.tag))

    def of_corpus(self, corpus: Corpus) -> Self:
        """The settings of a build of this corpus alone."""
        own: dict[str, Any] = {name: value for name, value in vars(corpus).items() if value and hasattr(self, name)}
        return replace(self, corpora=(), **dict.fromkeys(INPUT_FLAGS, ()) | own)  # type: ignore[arg-type]
