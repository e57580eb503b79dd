"""The settings that name the input."""

from argparse import ArgumentTypeError
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from beam_pipeline.settings import topics
from transforms.core.flags import Flag, flag, flags_of, number
from transforms.core.row_type import Kind, RowType
from transforms.readers.registry import FORMATS
from transforms.readers.row_functions.templates import parse_template
from transforms.readers.text import decoding

SPLITS = ("train", "valid", "test")
HELD_OUT_SPLITS = SPLITS[1:]
ALIGNED_KINDS = ("source", "target", "label_file")
_TEMPLATED_SIDES = ("source", "target", "text")
_HEADER_CHOICES = ("auto", "yes", "no")
# A corpus adds its own to these flags, so that it never loses one that was meant for all, such as a redaction.
_ADDED_TO = ("rewrite", "filter", "score", "benchmark", "min_score")


def input_flag(split: str, kind: str) -> str:
    """Return the name of the flag that gives a split's files of this kind, such as `valid_source`."""
    return kind if split == "train" else f"{split}_{kind}"


INPUT_FLAGS = [input_flag(split, kind) for split in SPLITS for kind in (*ALIGNED_KINDS, "input", "embeddings")]


def _encoding(name: str) -> str:
    try:
        return decoding.canonical_name(name)
    except LookupError:
        raise ArgumentTypeError(f"{name!r} is no text encoding; try one such as cp1250, latin2 or utf-16-le") from None


def _checked_template(template: str) -> str:
    try:
        parse_template(template)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None
    return template


def _paths(help: str) -> Any:
    """Declare a flag for files. The files shape the output, but the way that they are named does not."""
    return flag((), topics.INPUT, help, metavar="PATH", shapes_output=False)


def _held_out(split: str, kind: str) -> Any:
    return _paths(f"The same as --{kind}, for the {split} split.")


def _field(side: str) -> Any:
    help = f"The field of --input that holds the {side}: a name, a column number from 1, or a dotted path."
    return flag(None, topics.INPUT, help, metavar="FIELD")


def _template(side: str, example: str) -> Any:
    help = f"A template that makes the {side} from the row's fields, such as '{example}'."
    return flag(None, topics.INPUT, help, parse=_checked_template, metavar="TEXT")


def flags_for_fields(fields: RowType) -> dict[str, Flag]:
    """Return the flags that name and make each text of a task, but for the usual sides, which `_Files` has."""
    own = [side for side in fields.sides if side not in _TEMPLATED_SIDES and fields[side] is not Kind.MESSAGES]
    declared = {f"{side}_field": _field(side) for side in own}
    declared |= {f"{side}_template": _template(side, "{title}: {body}") for side in own}
    return {name: each.metadata["flag"] for name, each in declared.items()}


@dataclass(frozen=True, kw_only=True)
class _Files:
    """Holds the files of rows of each split, and how to read them."""

    source: tuple[str, ...] = _paths("Text files with one example on each line, as paths or globs.")
    target: tuple[str, ...] = _paths("The translations of --source, line by line. The files pair up in sorted order.")
    label_file: tuple[str, ...] = _paths("The labels of --source for --task=bert, line by line.")
    input: tuple[str, ...] = _paths(
        "Files that hold whole examples, such as JSONL, CSV, Parquet, TMX or plain text. Use this or --source."
    )
    source_field: str | None = _field("source")
    target_field: str | None = _field("target")
    text_field: str | None = _field("text")
    label_field: str | None = _field("label")
    source_template: str | None = _template("source", "translate English to German: {source}")
    target_template: str | None = _template("target", "{answers.text.0}")
    text_template: str | None = _template("text", "{title}: {body}")
    format: str | None = flag(
        None,
        topics.INPUT,
        "The format of --input. By default it is detected from the content and the name. "
        "With document, each file is one row.",
        choices=FORMATS,
    )
    header: str = flag("auto", topics.INPUT, "Whether TSV and CSV files start with a header.", choices=_HEADER_CHOICES)
    encoding: str | None = flag(
        None,
        topics.INPUT,
        "The encoding of input that is not UTF-8 and has no byte order mark.",
        parse=_encoding,
        metavar="NAME",
    )
    drop_markup_lines: bool = flag(
        False,
        topics.INPUT,
        "Drop every row in which a side is one tag or element, such as <P> or <title>a</title>. "
        "A pair that is nothing but markup is always dropped.",
    )
    valid_source: tuple[str, ...] = _held_out("valid", "source")
    valid_target: tuple[str, ...] = _held_out("valid", "target")
    valid_label_file: tuple[str, ...] = _held_out("valid", "label_file")
    valid_input: tuple[str, ...] = _held_out("valid", "input")
    test_source: tuple[str, ...] = _held_out("test", "source")
    test_target: tuple[str, ...] = _held_out("test", "target")
    test_label_file: tuple[str, ...] = _held_out("test", "label_file")
    test_input: tuple[str, ...] = _held_out("test", "input")

    def has_files(self, split: str) -> bool:
        """Return whether files of rows are given for this split."""
        return any(getattr(self, input_flag(split, kind)) for kind in ("source", "input"))

    def templates(self) -> dict[str, str]:
        """Return the template of each side that has one."""
        given = {side: getattr(self, f"{side}_template") for side in _TEMPLATED_SIDES}
        return {side: template for side, template in given.items() if template}


@dataclass(frozen=True, kw_only=True)
class Corpus(_Files):
    """An entry of a config file's `corpora`. Whatever it leaves open about its files is taken from the settings."""

    name: str = flag("", topics.INPUT, "The name of the corpus in the manifest's counts.")
    weight: float = flag(1, topics.INPUT, "How often each row is written.", parse=number(float, 0, 1000))
    share: float | None = flag(
        None, topics.INPUT, "Its share of the tokens of train, beside the others'.", parse=number(float, 0, 10**15)
    )
    tag: str | None = flag(None, topics.INPUT, "The same as --source_tag, for this corpus.")
    target_tag: str | None = flag(None, topics.INPUT, "The same as --target_tag, for this corpus.")
    header: str = flag(None, topics.INPUT, "The same as --header, for this corpus.", choices=_HEADER_CHOICES)
    cleaning: Mapping[str, Any] = field(default_factory=dict)  # the values that it gives to cleaning flags

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "Corpus":
        """Make a corpus from its keys, as a config or a manifest has them."""
        own = {name: value for name, value in values.items() if name in flags_of(cls)}
        cleaning = {name: tuple(each) if isinstance(each, list) else each for name, each in values.items()}
        return cls(**own, cleaning={name: value for name, value in cleaning.items() if name not in own})

    def shaping(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name, declared in flags_of(self).items() if declared.shapes_output}
        return own | dict(sorted(self.cleaning.items()))

    def overrides(self) -> dict[str, Any]:
        """Return the values that take the place of a flag's for this corpus, by that flag's name."""
        without_flags = ("name", "weight", "share")
        own = {name: getattr(self, name) for name in flags_of(self) if name not in (*INPUT_FLAGS, *without_flags)}
        own["source_tag"] = own.pop("tag")
        given = {name: value for name, value in own.items() if value is not None and value is not False}
        return given | {name: value for name, value in self.cleaning.items() if name not in _ADDED_TO}


def with_corpus(shared: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values that hold for a corpus, of the cleaning flags that it sets itself.

    >>> with_corpus({"filter": ["a"], "min_score": ["a=1", "b=2"]}, {"filter": ["b"], "min_score": ["a=3"]})
    {'filter': ('a', 'b'), 'min_score': ('a=3', 'b=2')}
    """
    values = {name: (*shared[name], *value) if name in _ADDED_TO else value for name, value in own.items()}
    if "min_score" in own:
        replaced = {cut.rpartition("=")[0] for cut in own["min_score"]}
        others = [cut for cut in shared["min_score"] if cut.rpartition("=")[0] not in replaced]
        values["min_score"] = (*own["min_score"], *others)
    return values


@dataclass(frozen=True, kw_only=True)
class InputSettings(_Files):
    """Holds all input: the files that belong to no corpus, or the corpora and how they are mixed."""

    embeddings: tuple[str, ...] = _paths(
        "The embeddings for --task=distill, as rows with an id and an embedding, or as .npy files."
    )
    valid_embeddings: tuple[str, ...] = _held_out("valid", "embeddings")
    test_embeddings: tuple[str, ...] = _held_out("test", "embeddings")
    corpora: tuple[Corpus, ...] = ()  # Only a config file can give these.
    corpus: tuple[str, ...] = flag(
        (), topics.CORPORA, "Build only these of the config file's corpora.", metavar="NAME", shapes_output=False
    )
    temperature: float = flag(
        1,
        topics.CORPORA,
        "The sampling temperature. At 1 the corpora keep their sizes, and a higher value repeats the smaller ones.",
        parse=number(float, 1, 1000),
        metavar="T",
    )
    token_budget: int | None = flag(
        None,
        topics.CORPORA,
        "The number of tokens in the records of train. Rows are left out or repeated to reach it.",
        parse=number(int, 1, 10**15),
        metavar="N",
    )
    mix_on_read: bool = flag(
        False,
        topics.CORPORA,
        "Give each corpus its own shards and repeat no row, so that the corpora are mixed when they are read.",
    )
    shares_by: str = "task"  # With "rows", readers mix by rows in every task, and torch_records mixes only if asked.

    @property
    def has_shares(self) -> bool:
        return any(corpus.share is not None for corpus in self.corpora)

    @property
    def has_quotas(self) -> bool:
        """Return whether the build must write a certain number of tokens, and so has to count them first."""
        return bool(self.token_budget or self.has_shares) and not self.mix_on_read

    def patterns(self, split: str, kind: str) -> tuple[str, ...]:
        """Return the paths and globs that were given for a split's files of this kind."""
        return getattr(self, input_flag(split, kind))

    def all_patterns(self) -> list[str]:
        """Return every path and glob of the input, those of the corpora included."""
        return [
            pattern for each in (self, *self.corpora) for name in INPUT_FLAGS for pattern in getattr(each, name, ())
        ]

    def tags(self) -> list[str]:
        """Return the distinct tags of the corpora."""
        return list(dict.fromkeys(tag for corpus in self.corpora for tag in (corpus.tag, corpus.target_tag) if tag))
