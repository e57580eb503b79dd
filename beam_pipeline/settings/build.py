"""Every setting of a build. The flags, --help and docs/flags.md all come from these declarations.

Tasks and cleaning rules declare their own flags, and `build_flags` gathers them. `Settings` is made of parts, and a
function that needs only one of them names that as its argument's type.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from beam_pipeline.publishing.task_class import layout_of, task_class
from beam_pipeline.settings import topics
from beam_pipeline.settings.inputs import (
    HELD_OUT_SPLITS,
    INPUT_FLAGS,
    Corpus,
    InputSettings,
    flags_for_fields,
    with_corpus,
)
from transforms.cleaning.functions.function import UserFunction
from transforms.cleaning.functions.loading import function_flag
from transforms.cleaning.rules.registry import RULES
from transforms.core.findings import ALLOWABLE
from transforms.core.flags import Flag, NamesAmong, flag, flags_of, number
from transforms.tasks.base import Task
from transforms.tasks.layouts.layout import Layout
from transforms.tasks.registry import TASKS
from transforms.tokenizers.registry import TOKENIZERS
from transforms.writers.base import OutputFormat
from transforms.writers.registry import OUTPUT_FORMATS

_TOKENS, _CLEANING, _RECORDS = topics.TOKENIZING, topics.CLEANING, topics.RECORDS
_OUTPUT, _SCHEDULING, _RUNNING = topics.OUTPUT, topics.SCHEDULING, topics.RUNNING

# No flag sets these. They have other values in a dataset that an earlier release began, which keeps them.
_METHODS = (
    *("learned_tokenizer", "special_tokens_by", "huggingface_ids_by"),
    *("carve_by", "near_dedup_by", "features_by", "shares_by"),
)
_REWRITE = function_flag(
    "rewrite",
    "Change the text of every split with this function, in a .py file or a module. "
    "It gets source and target, or text, as keywords, and returns a dict of the sides that it changes. "
    "One that asks for row returns the whole new row.",
    group=_CLEANING,
)


def _share(default: float | None, group: str, help: str, **details: Any) -> Any:
    return flag(default, group, help, parse=number(float, 0, 1), metavar="SHARE", **details)


def _vocabulary(help: str) -> Any:
    return flag(None, _TOKENS, help, metavar="PATH", shapes_output=False)  # Its content counts, and not its name.


def _special_token(verb: str) -> Any:
    return flag(None, _TOKENS, f"The token that {verb} a sequence, in place of the tokenizer's own.", metavar="TOKEN")


def _tag(side: str) -> Any:
    help = f"A token that marks the {side}. It replaces the tokenizer's language code, or else comes first."
    return flag(None, _TOKENS, help, metavar="TOKEN")


@dataclass(frozen=True, kw_only=True)
class TokenSettings(InputSettings):
    """Says how the text of the input becomes ids."""

    vocab: str | None = _vocabulary(
        "A vocabulary file, a SentencePiece .model, a tokenizer.json, or hf:NAME for a Hugging Face model. "
        "Without one, a vocabulary is learned from the training rows."
    )
    source_vocab: str | None = _vocabulary("The vocabulary of the source alone, in any form that --vocab takes.")
    target_vocab: str | None = _vocabulary("The vocabulary of the target alone.")
    tokenizer: str | None = flag(
        None,
        _TOKENS,
        "The kind of tokenizer. By default it is detected from the vocabulary, or else chosen by the task.",
        choices=TOKENIZERS,
    )
    vocab_size: int = flag(
        16000, _TOKENS, "The size of a learned vocabulary.", parse=number(int, 8, 500_000), metavar="N"
    )
    shared_vocab: bool = flag(False, _TOKENS, "Learn one vocabulary for both sides.")
    vocab_temperature: float = flag(
        1,
        _TOKENS,
        "Learn the vocabulary as if the config file's corpora were mixed at this --temperature.",
        parse=number(float, 1, 1000),
        metavar="T",
    )
    byte_fallback: bool = flag(
        False, _TOKENS, "Learn a SentencePiece model that spells unseen characters in bytes and does not apply NFKC."
    )
    spare_tags: int = flag(
        0,
        _TOKENS,
        "Reserve this many tokens in a learned vocabulary for the tags of corpora that are appended later.",
        parse=number(int, 0, 10_000),
        metavar="N",
    )
    lowercase: bool = flag(False, _TOKENS, "Apply Python's str.lower() before tokenizing.")
    pad_token: str | None = _special_token("pads")
    start_token: str | None = _special_token("starts")
    end_token: str | None = _special_token("ends")
    source_tag: str | None = _tag("source, or the only text of a row")
    target_tag: str | None = _tag("target")
    match_special_tokens: bool = flag(
        False, _TOKENS, "Treat text such as </s> in the input as that special token. By default it stays plain text."
    )
    learned_tokenizer: str | None = None  # the kind that is learned without --tokenizer, if not the task's default
    special_tokens_by: str = "model"  # With "task", a source and a text of lm do not get the model's own.
    huggingface_ids_by: str = "auto_tokenizer"  # With "file", --layout=huggingface follows the tokenizer.json.

    def tags(self) -> list[str]:
        """Return the distinct tags of the corpora and the sides."""
        of_sides = [tag for tag in (self.source_tag, self.target_tag) if tag]
        return list(dict.fromkeys([*super().tags(), *of_sides]))


@dataclass(frozen=True, kw_only=True)
class CleaningSettings(InputSettings):
    """Says how the text of the input is rewritten, and which rows are compared or held out."""

    repair: bool = flag(False, _CLEANING, "Mend HTML entities and mojibake in every split, before any rule sees them.")
    rewrite: tuple[UserFunction, ...] = field(default=(), metadata={"flag": _REWRITE})
    normalize: str | None = flag(None, _CLEANING, "Apply this Unicode normalization.", choices=("nfc", "nfkc"))
    fold_spaces: bool = flag(
        False, _CLEANING, "Turn unusual spaces and control characters into spaces, and remove invisible characters."
    )
    dedup: str = flag(
        "none",
        _CLEANING,
        "Drop rows that repeat an earlier row exactly or nearly, or keep only the best target of each source.",
        choices=("none", "exact", "near", "source"),
    )
    decontaminate: bool = flag(
        False, _CLEANING, "Drop training rows whose source, target or text is also in valid or test."
    )
    decontaminate_words: int | None = flag(
        None,
        _CLEANING,
        "The same as --decontaminate, but also drop rows that share N words in a row with valid or test. Try 13.",
        parse=number(int, 2, 100),
        metavar="N",
    )
    valid_fraction: float = _share(
        0, _CLEANING, "Hold out this share of the rows as the valid split, chosen by a hash of their text."
    )
    test_fraction: float = _share(0, _CLEANING, "Hold out this share of the rows as the test split, in the same way.")
    carve_by: str = "folded_text"  # "row" and "pair" hash the exact text, with and without its direction.
    near_dedup_by: str = "task"  # With "letters", digits and signs count in no task.

    def by_corpus(self, name: str) -> list[Any]:
        """Return the value that one of these flags has for each corpus, or the only one if there are none."""
        return [corpus.cleaning.get(name, getattr(self, name)) for corpus in self.corpora] or [getattr(self, name)]

    @property
    def dedups(self) -> bool:
        return set(self.by_corpus("dedup")) != {"none"}

    @property
    def carves(self) -> bool:
        """Return whether valid or test is carved out of train."""
        return any(self.by_corpus("valid_fraction") + self.by_corpus("test_fraction"))

    @property
    def has_held_out_rows(self) -> bool:
        """Return whether a run may add rows to valid or test."""
        has_files = any(each.has_files(split) for each in (self, *self.corpora) for split in HELD_OUT_SPLITS)
        return has_files or bool(self.valid_embeddings or self.test_embeddings) or self.carves


@dataclass(frozen=True, kw_only=True)
class RecordSettings:
    """Says what a record holds, and in which order the records come."""

    task: str = flag("translation", _RECORDS, "The kind of model that the dataset will train.", choices=TASKS)
    sequence_length: int = flag(
        None, _RECORDS, "The number of tokens in a record.", parse=number(int, 2, 1 << 18), metavar="N"
    )
    overlong: str = flag(
        None,
        _RECORDS,
        "What happens to a row that does not fit. drop_train drops it from train, but cuts it in valid and test.",
        choices=("truncate", "drop", "drop_train", "split"),
    )
    pack: bool = flag(False, _RECORDS, "Put several short examples in one record, so that less of it is padding.")
    layout: str = flag(
        "keras",
        _RECORDS,
        "The library whose names and shapes the features follow.",
        choices=("keras", "seqio", "huggingface"),
    )
    row_ids: bool = flag(False, _RECORDS, "Add the feature row_ids, which numbers the rows of each split from 0.")
    no_shuffle: bool = flag(False, _RECORDS, "Keep the training rows in the order of the input.")
    seed: int = flag(0, _RECORDS, "The seed of the shuffle.", parse=number(int, 0, (1 << 63) - 1), metavar="N")
    num_shards: int | None = flag(
        None,
        _RECORDS,
        "The number of training shards. By default each shard holds about 64 MiB.",
        parse=number(int, 1, 99_999),
        metavar="N",
    )
    features_by: str = "trainer"  # With "layout", packed records lack seq_lengths, and decoders get token types.


@dataclass(frozen=True, kw_only=True)
class Settings(RecordSettings, CleaningSettings, TokenSettings):
    """Holds all parts, and says where a run writes, when it fails, and what it prints."""

    output: str = flag(
        None, _OUTPUT, "The folder that the dataset is written to.", metavar="FOLDER", shapes_output=False
    )
    output_format: str = flag("tfrecord", _OUTPUT, "The file format of the shards.", choices=OUTPUT_FORMATS)
    compression: str = flag("none", _OUTPUT, "How the shards are compressed.", choices=("none", "gzip"))
    append: bool = flag(
        False,
        _SCHEDULING,
        "Add new input files to the dataset, and the new lines of files that have grown.",
        shapes_output=False,
    )
    min_age: int = flag(
        0,
        _SCHEDULING,
        "Skip and list input files that are younger than this. A later run reads them.",
        parse=number(int, 0, 10**10),
        metavar="SECONDS",
        shapes_output=False,
    )
    skip_bad_files: bool = flag(
        False,
        _SCHEDULING,
        "Skip and list unreadable or misaligned input files. A later run tries them again.",
        shapes_output=False,
    )
    overwrite: bool = flag(
        False,
        _OUTPUT,
        "Replace a dataset that was built from other input or flags, or that is damaged.",
        shapes_output=False,
    )
    keep_replaced: float = flag(
        86_400,
        _SCHEDULING,
        "Keep replaced shards in .replaced/ for this long, so that a running training job can finish.",
        parse=number(float, 0, 10**9),
        metavar="SECONDS",
        shapes_output=False,
    )
    no_serving_graph: bool = flag(
        False, _OUTPUT, "Do not write the tf.Transform graph that tokenizes text for serving.", shapes_output=False
    )

    allow: tuple[str, ...] = flag(
        (),
        _SCHEDULING,
        f"Go on in spite of these findings, which otherwise stop the run or drop rows: {', '.join(ALLOWABLE)}.",
        parse=NamesAmong(ALLOWABLE),
        metavar="CODE,...",
        shapes_output=False,
    )
    max_unreadable: float = _share(
        0.1, _SCHEDULING, "Fail if a larger share of a file's rows is malformed or badly encoded.", shapes_output=False
    )
    max_dropped: float = _share(
        1, _SCHEDULING, "Fail if a larger share of the new training rows is dropped.", shapes_output=False
    )
    max_unknown_rate: float = _share(
        1,
        _SCHEDULING,
        "Fail if a larger share of the new source, target or text tokens is unknown.",
        shapes_output=False,
    )
    min_rows: int = flag(
        0,
        _SCHEDULING,
        "Fail if there are fewer new training rows than this.",
        parse=number(int, 0, 10**15),
        metavar="N",
        shapes_output=False,
    )

    config: str | None = flag(
        None,
        _RUNNING,
        "A YAML file of flags, or the manifest.json of a dataset to build again. The command line overrides it.",
        metavar="PATH",
        shapes_output=False,
    )
    json: bool = flag(
        False, _RUNNING, "Print the result or the error as one JSON object, with the findings.", shapes_output=False
    )
    runner_option: tuple[str, ...] = flag(
        (),
        _RUNNING,
        "An option to pass on to the runner's job server, which Beam itself does not know.",
        metavar="NAME=VALUE",
        shapes_output=False,
    )
    verbose: bool = flag(False, _RUNNING, "Show Beam's log, and the traceback of a failure.", shapes_output=False)

    defaults: Mapping[str, Any] = field(default_factory=dict)  # the dataset's own, as in `Manifest.defaults`
    stated: frozenset[str] = field(default=frozenset(), compare=False)  # the settings that the command gave
    kind_values: Mapping[str, Any] = field(default_factory=dict)  # what was given for the flags of tasks and rules

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "Settings":
        kind_names = _kind_flags().keys() & values.keys()
        own = {name: value for name, value in values.items() if name not in kind_names}
        return cls(**own, kind_values={name: values[name] for name in kind_names})

    def values(self) -> dict[str, Any]:
        """Return the value of every setting, by its name."""
        defaults = {name: declared.default for name, declared in _kind_flags().items()}
        return {name: getattr(self, name) for name in (*flags_of(self), *_METHODS)} | defaults | dict(self.kind_values)

    def with_values(self, changes: Mapping[str, Any]) -> "Settings":
        own = {name: value for name, value in changes.items() if hasattr(self, name)}
        of_kinds = {name: value for name, value in changes.items() if name not in own}
        return replace(self, **own, kind_values={**self.kind_values, **of_kinds})

    def of_corpus(self, corpus: Corpus) -> "Settings":
        """Return the settings of a build of this corpus alone."""
        changes: dict[str, Any] = dict.fromkeys([*INPUT_FLAGS, "corpora"], ())
        changes |= {name: value for name, value in vars(corpus).items() if value and hasattr(self, name)}
        return self.with_values(changes | (with_corpus(self.values(), corpus.cleaning) if corpus.cleaning else {}))

    @cached_property
    def of_corpora(self) -> list["Settings"]:
        """The settings of each corpus, or these if there are none."""
        return list(map(self.of_corpus, self.corpora)) or [self]

    def functions(self, *flags: str) -> list[UserFunction]:
        """Return the functions that these flags name in any corpus, but for those that only a manifest names."""
        holders = [self.values(), *(corpus.cleaning for corpus in self.corpora)]
        named = (each for values in holders for flag in flags for each in values.get(flag, ()))
        return [each for each in named if isinstance(each, UserFunction)]

    @cached_property
    def task_class(self) -> type[Task]:
        return task_class(self.values())

    @cached_property
    def record_layout(self) -> Layout:
        return layout_of(self.values())

    def shard_format(self) -> OutputFormat:
        return OUTPUT_FORMATS.load(self.output_format)(self.compression)

    @property
    def is_scheduled(self) -> bool:
        """Return whether the flags expect input that is still arriving."""
        return bool(self.append or self.min_age or self.skip_bad_files)

    @property
    def allowed(self) -> frozenset[str]:
        """Return the codes that --allow names."""
        return frozenset(code for codes in self.allow for code in codes.split(","))

    def templates(self) -> dict[str, str]:
        own = {
            side: self.kind_values.get(f"{side}_template") for task in TASKS.load_all().values() for side in task.fields
        }
        return super().templates() | {side: template for side, template in own.items() if template}

    def shaping(self) -> dict[str, Any]:
        """Return the settings on which the dataset's bytes depend, as the manifest holds them."""
        values = self.values()
        shaping = {name: values[name] for name, declared in build_flags().items() if declared.shapes_output}
        shaping |= {name: values[name] for name in _METHODS}
        # A function of the user's becomes its name and hash.
        return json.loads(json.dumps(shaping | {"corpora": list(map(Corpus.shaping, self.corpora))}, default=str))


def _kind_flags() -> dict[str, Flag]:
    flags: dict[str, Flag] = {}
    for kinds, group in ((RULES.load_all(), _CLEANING), (TASKS.load_all(), topics.TASKS)):
        for kind in kinds.values():
            flags |= {name: replace(declared, group=declared.group or group) for name, declared in kind.flags.items()}
    for task in TASKS.load_all().values():
        flags |= flags_for_fields(task.fields)
    return flags


def _with_its_tasks(name: str, declared: Flag) -> Flag:
    """Start the help of a task's flag with the tasks that take it."""
    tasks = " and ".join(task.name for task in TASKS.load_all().values() if name in task.flags)
    return replace(declared, help=f"For {tasks}: {declared.help[:1].lower()}{declared.help[1:]}") if tasks else declared


def build_flags() -> dict[str, Flag]:
    """Return every flag of `build`, in the order of their topics."""
    flags = flags_of(Settings) | {name: _with_its_tasks(name, declared) for name, declared in _kind_flags().items()}
    for name in ("sequence_length", "overlong"):
        defaults = ", ".join(f"{task.defaults[name]} for {task.name}" for task in TASKS.load_all().values())
        flags[name] = replace(flags[name], help=f"{flags[name].help} The default is {defaults}.")
    groups = list(dict.fromkeys([*topics.TOPICS, *(declared.group for declared in flags.values())]))
    return dict(sorted(flags.items(), key=lambda item: groups.index(item[1].group)))
