"""Every setting of a build, declared once: the flags, --help and docs/flags.md come from here."""

import codecs
from argparse import ArgumentTypeError
from dataclasses import dataclass, replace
from typing import Any

from beam_pipeline.flags import flag, flags_of, number
from transforms.errors import InputError

SPLITS = ("train", "valid", "test")
_INPUT, _TOKENS, _RECORDS, _OUTPUT, _RUNNING = "input", "tokenizing", "records", "output", "running"
_CLEANING, _GATES = "cleaning and splitting", "gates"

_DEFAULTS_BY_TASK: dict[str, dict[str, Any]] = {
    "translation": {"sequence_length": 64, "overlong": "truncate"},
    "bert": {"sequence_length": 128, "overlong": "truncate", "shared_vocab": True},
    "distill": {"sequence_length": 32, "overlong": "drop"},
    "lm": {"sequence_length": 256, "overlong": "split"},
}
ALIGNED_KINDS = ("source", "target", "label_file")
_TASKS_BY_FLAG = {
    **dict.fromkeys(("target", "source_field", "target_field"), ("translation", "bert")),
    **dict.fromkeys(("label_file", "label_field"), ("bert",)),
    **dict.fromkeys(("source_vocab", "target_vocab", "end_source"), ("translation",)),
    **dict.fromkeys(("pack", "layout"), ("translation", "lm")),
    **dict.fromkeys(("source", "dedup", "decontaminate", "corpora"), ("translation", "bert", "lm")),
    "text_field": ("distill", "lm"),
    "embeddings": ("distill",),
}


def _encoding(name: str) -> str:
    try:
        b"a".decode(name, "ignore")
    except LookupError:
        raise ArgumentTypeError(f"{name!r} is no text encoding; try one such as cp1250, latin2 or utf-16-le") from None
    return codecs.lookup(name).name


def _paths(help: str) -> Any:
    return flag((), _INPUT, help, metavar="PATH", shapes_output=False)  # the files count, not how they are named


def _count(help: str) -> Any:
    return flag(None, _CLEANING, help, parse=number(int, 1, 10**9), metavar="N")


def _share(default: float | None, group: str, help: str, **details: Any) -> Any:
    return flag(default, group, help, parse=number(float, 0, 1), metavar="SHARE", **details)


def _field(holds: str) -> Any:
    return flag(
        None,
        _INPUT,
        f"the column of --input that holds {holds}: a name, a number from 1 or a.dotted.path",
        metavar="FIELD",
    )


def _vocabulary(help: str) -> Any:
    return flag(None, _TOKENS, help, metavar="PATH", shapes_output=False)  # likewise its content


_FORMATS = ("text", "document", "tsv", "csv", "jsonl", "json", "tmx", "parquet", "arrow")


@dataclass(frozen=True, kw_only=True)
class Corpus:
    """An entry of a config file's `corpora`. What it leaves open about its files is as in the settings."""

    name: str = flag("", _INPUT, "for the manifest's counts")
    weight: float = flag(1, _INPUT, "how often each row is written", parse=number(float, 0, 1000))
    tag: str | None = flag(None, _INPUT, "a token to put before the source")
    source: tuple[str, ...] = _paths("as --source")
    target: tuple[str, ...] = _paths("as --target")
    label_file: tuple[str, ...] = _paths("as --label_file")
    input: tuple[str, ...] = _paths("as --input")
    source_field: str | None = _field("the source")
    target_field: str | None = _field("the target")
    text_field: str | None = _field("the text")
    label_field: str | None = _field("the label")
    format: str | None = flag(None, _INPUT, "as --format", choices=_FORMATS)
    header: str | None = flag(None, _INPUT, "as --header", choices=("auto", "yes", "no"))
    encoding: str | None = flag(None, _INPUT, "as --encoding", parse=_encoding)

    def within(self, settings: "Settings") -> "Settings":
        """The settings of a build of this corpus alone."""
        own = {name: value for name, value in vars(self).items() if value and hasattr(settings, name)}
        return replace(settings, corpora=(), **dict.fromkeys(INPUT_FLAGS, ()) | own)  # type: ignore[arg-type]


@dataclass(frozen=True, kw_only=True)
class Settings:
    task: str = flag("translation", _INPUT, "what to build", choices=tuple(_DEFAULTS_BY_TASK))
    source: tuple[str, ...] = _paths("line-aligned text for train: paths or globs. Files pair up in sorted order")
    target: tuple[str, ...] = _paths("the other side of --source")
    label_file: tuple[str, ...] = _paths("for bert, a label a line, aligned with --source")
    input: tuple[str, ...] = _paths("files of whole rows: text, TSV, CSV, JSON, JSONL, Parquet, Arrow, TMX")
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
    source_field: str | None = _field("the source")
    target_field: str | None = _field("the target")
    text_field: str | None = _field("the text")
    label_field: str | None = _field("the label")
    format: str | None = flag(
        None,
        _INPUT,
        "of --input; `document` makes a whole file one row (default: by content and name)",
        choices=_FORMATS,
    )
    header: str = flag("auto", _INPUT, "whether TSV and CSV files have one", choices=("auto", "yes", "no"))
    encoding: str | None = flag(
        None, _INPUT, "of input that is not UTF-8 and has no byte order mark", parse=_encoding, metavar="NAME"
    )

    vocab: str | None = _vocabulary(
        "for both sides: a vocabulary file, a SentencePiece .model, a tokenizer.json or hf:NAME "
        "(default: learned from train)"
    )
    source_vocab: str | None = _vocabulary("as --vocab, for the source alone")
    target_vocab: str | None = _vocabulary("as --vocab, for the target alone")
    tokenizer: str | None = flag(
        None,
        _TOKENS,
        "the kind (default: by the vocabulary's form, else char for lm and wordpiece for the rest)",
        choices=("wordpiece", "sentencepiece", "huggingface", "alnum", "char", "byte"),
    )
    vocab_size: int = flag(16000, _TOKENS, "size of a learned vocabulary", parse=number(int, 8, 500_000), metavar="N")
    shared_vocab: bool = flag(False, _TOKENS, "learn one vocabulary for both sides")
    lowercase: bool = flag(False, _TOKENS, "apply Python's str.lower() before tokenizing")
    pad_token: str | None = flag(None, _TOKENS, "pads, in place of the tokenizer's own", metavar="TOKEN")
    start_token: str | None = flag(None, _TOKENS, "starts a sequence, likewise", metavar="TOKEN")
    end_token: str | None = flag(None, _TOKENS, "ends a sequence, likewise", metavar="TOKEN")

    normalize: str | None = flag(None, _CLEANING, "Unicode normalization", choices=("nfc", "nfkc"))
    fold_spaces: bool = flag(
        False, _CLEANING, "turn odd spaces and control characters into spaces, and remove invisible ones"
    )
    min_length: int | None = _count("drop rows with a shorter side")
    max_length: int | None = _count("drop rows with a longer side")
    max_length_ratio: float | None = flag(
        None,
        _CLEANING,
        "drop pairs whose lengths differ by more than this factor",
        parse=number(float, 1, 10**6),
        metavar="X",
    )
    length_unit: str = flag("token", _CLEANING, "of those three", choices=("token", "word", "char"))
    drop_untranslated: bool = flag(False, _CLEANING, "drop pairs whose sides are equal")
    max_unknown_share: float | None = _share(
        None, _CLEANING, "drop rows with a side that has a larger share of unknown tokens"
    )
    source_language: str | None = flag(
        None, _CLEANING, "drop rows whose source, or only text, is not in it", metavar="CODE"
    )
    target_language: str | None = flag(None, _CLEANING, "likewise for the target", metavar="CODE")
    dedup: str = flag(
        "none", _CLEANING, "keep only the first of rows that are alike", choices=("none", "exact", "near")
    )
    decontaminate: bool = flag(False, _CLEANING, "drop rows of train with a side that also stands in valid or test")
    valid_fraction: float = _share(0, _CLEANING, "carve valid out of train, by a hash of the text")
    test_fraction: float = _share(0, _CLEANING, "likewise test")

    sequence_length: int = flag(
        None,
        _RECORDS,
        "tokens in a record (default: 64; bert 128, distill 32, lm 256)",
        parse=number(int, 2, 1 << 18),
        metavar="N",
    )
    overlong: str = flag(
        None,
        _RECORDS,
        "what becomes of a longer row (default: truncate; distill drop, lm split)",
        choices=("truncate", "drop", "split"),
    )
    pack: bool = flag(False, _RECORDS, "put several examples in one record")
    layout: str = flag("keras", _RECORDS, "whose feature names to use", choices=("keras", "seqio"))
    end_source: bool = flag(False, _RECORDS, "put the end token after the source too, as T5 does")
    no_shuffle: bool = flag(False, _RECORDS, "keep train in input order")
    seed: int = flag(0, _RECORDS, "of the shuffle", parse=number(int, 0, (1 << 63) - 1), metavar="N")
    num_shards: int | None = flag(
        None, _RECORDS, "shards of train (default: one for about 64 MiB)", parse=number(int, 1, 99_999), metavar="N"
    )

    output: str = flag(None, _OUTPUT, "the dataset's folder", metavar="FOLDER", shapes_output=False)
    append: bool = flag(False, _OUTPUT, "add the input files that were not seen before", shapes_output=False)
    overwrite: bool = flag(False, _OUTPUT, "replace a dataset that was built otherwise", shapes_output=False)
    no_serving_graph: bool = flag(False, _OUTPUT, "skip the tf.Transform output", shapes_output=False)

    max_unreadable: float = _share(
        0.1, _GATES, "fail if more of a file is malformed or badly encoded", shapes_output=False
    )
    max_dropped: float = _share(1, _GATES, "fail if more of train's new rows are dropped", shapes_output=False)
    max_unknown_rate: float = _share(1, _GATES, "fail if more of a side's new tokens are unknown", shapes_output=False)
    min_rows: int = flag(
        0, _GATES, "fail if train gets fewer new rows", parse=number(int, 0, 10**15), metavar="N", shapes_output=False
    )

    config: str | None = flag(
        None,
        _RUNNING,
        "a YAML file with the same keys, or a manifest.json to rebuild; flags win",
        metavar="PATH",
        shapes_output=False,
    )
    json: bool = flag(False, _RUNNING, "print the summary as JSON", shapes_output=False)
    runner_option: tuple[str, ...] = flag(
        (), _RUNNING, "an option that only the runner's job server knows", metavar="NAME=VALUE", shapes_output=False
    )
    verbose: bool = flag(False, _RUNNING, "show Beam's log, and the traceback of a failure", shapes_output=False)

    def patterns(self, split: str, kind: str) -> tuple[str, ...]:
        return getattr(self, input_flag(split, kind))

    def all_patterns(self) -> list[str]:
        return [
            pattern for each in (self, *self.corpora) for name in INPUT_FLAGS for pattern in getattr(each, name, ())
        ]

    def tags(self) -> list[str]:
        return list(dict.fromkeys(corpus.tag for corpus in self.corpora if corpus.tag))

    def special_tokens(self) -> dict[str, str]:
        named = {"pad": self.pad_token, "start": self.start_token, "end": self.end_token}
        return {role: token for role, token in named.items() if token is not None}

    def shaping(self) -> dict[str, Any]:
        """The settings on which the dataset's bytes depend."""
        return _shaping(self) | {"corpora": list(map(_shaping, self.corpora))}


def _shaping(values: Any) -> dict[str, Any]:
    return {name: getattr(values, name) for name, (declared, _) in flags_of(values).items() if declared.shapes_output}


def input_flag(split: str, kind: str) -> str:
    return kind if split == "train" else f"{split}_{kind}"


INPUT_FLAGS = [input_flag(split, kind) for split in SPLITS for kind in (*ALIGNED_KINDS, "input", "embeddings")]


def checked(given: dict[str, Any]) -> Settings:
    """Settings with the task's defaults filled in, or an error for flags that do not go together."""
    settings = Settings(**given)
    settings = replace(settings, **{k: v for k, v in _DEFAULTS_BY_TASK[settings.task].items() if k not in given})
    if not settings.output:
        raise InputError("--output is missing. Name the folder for the dataset.")
    _check_task(settings, given)
    _check_input(settings)
    _check_corpora(settings)
    if settings.append and settings.overwrite:
        raise InputError("--append and --overwrite exclude each other. Give one.")
    sided = settings.source_vocab or settings.target_vocab
    if settings.vocab and sided:
        raise InputError("--vocab is for both sides. Give it alone, or give --source_vocab and --target_vocab.")
    if settings.shared_vocab and sided:
        raise InputError("--shared_vocab learns one vocabulary for both sides. To use one that you have, give --vocab.")
    return settings


def _check_task(settings: Settings, given: dict[str, Any]) -> None:
    for name, value in given.items():
        tasks = _TASKS_BY_FLAG.get(name.removeprefix("valid_").removeprefix("test_"), (settings.task,))
        if settings.task not in tasks and value != getattr(Settings, name):
            raise InputError(f"--{name} is for --task={' or '.join(tasks)}, not {settings.task}. Leave it out.")
    if settings.overlong == "split" and settings.task != "lm":
        raise InputError("--overlong=split is for --task=lm. Choose truncate or drop.")


def _check_input(settings: Settings) -> None:
    needs = [("target", "source"), ("label_file", "source"), *[("source", "target")] * (settings.task == "translation")]
    for split in SPLITS:
        for one, other in needs:
            if settings.patterns(split, one) and not settings.patterns(split, other):
                raise InputError(f"--{input_flag(split, one)} needs --{input_flag(split, other)} beside it.")
    for split in SPLITS[1:]:
        if getattr(settings, f"{split}_fraction") and any(
            settings.patterns(split, kind) for kind in ("source", "input", "embeddings")
        ):
            raise InputError(
                f"--{split}_fraction carves {split} out of train, but {split} also has files. Give one or the other."
            )
    if settings.valid_fraction + settings.test_fraction >= 1:
        raise InputError("--valid_fraction and --test_fraction leave nothing for train. Lower them.")
    if settings.task == "distill" and not (settings.input and settings.embeddings):
        raise InputError("--task=distill needs the captions as --input, and --embeddings.")
    if not settings.source and not settings.input and not settings.corpora:
        raise InputError("There is no input for train. Give --source and --target, or --input.")


def _check_corpora(settings: Settings) -> None:
    names = [corpus.name for corpus in settings.corpora]
    if not names and settings.temperature != 1:
        raise InputError("--temperature weighs the `corpora` of a config file, and there are none. Leave it out.")
    if names and (settings.source or settings.input):
        raise InputError("train comes from the config's corpora. Move --source or --input into one of them.")
    if not all(names) or len(set(names)) < len(names):
        raise InputError("Each of the config's corpora needs a name of its own.")
    for corpus in settings.corpora:
        try:
            alone = replace(corpus.within(settings), valid_fraction=0, test_fraction=0)
            _check_task(alone, {name: value for name, value in vars(corpus).items() if value})
            _check_input(alone)
        except InputError as error:
            raise InputError(f"In the corpus {corpus.name}: {error}") from None
