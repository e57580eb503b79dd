"""Every setting of a build, declared once: the flags, --help and docs/flags.md come from here."""

from dataclasses import dataclass
from typing import Any

from beam_pipeline.settings.inputs import InputSettings
from transforms.core.flags import flag, flags_of, number
from transforms.tasks.registry import TASKS
from transforms.tokenizers.registry import TOKENIZERS

_TOKENS, _RECORDS, _OUTPUT, _RUNNING = "tokenizing", "records", "output", "running"
_CLEANING, _GATES = "cleaning and splitting", "gates"


def _count(help: str) -> Any:
    return flag(None, _CLEANING, help, parse=number(int, 1, 10**9), metavar="N")


def _share(default: float | None, group: str, help: str, **details: Any) -> Any:
    return flag(default, group, help, parse=number(float, 0, 1), metavar="SHARE", **details)


def _vocabulary(help: str) -> Any:
    return flag(None, _TOKENS, help, metavar="PATH", shapes_output=False)  # likewise its content


@dataclass(frozen=True, kw_only=True)
class Settings(InputSettings):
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
        choices=TOKENIZERS,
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

    task: str = flag("translation", _RECORDS, "what to build", choices=TASKS)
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
    compression: str = flag("none", _OUTPUT, "of the shards", choices=("none", "gzip"))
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

    def special_tokens(self) -> dict[str, str]:
        named = {"pad": self.pad_token, "start": self.start_token, "end": self.end_token}
        return {role: token for role, token in named.items() if token is not None}

    def shaping(self) -> dict[str, Any]:
        """The settings on which the dataset's bytes depend."""
        return _shaping(self) | {"corpora": list(map(_shaping, self.corpora))}


def _shaping(values: Any) -> dict[str, Any]:
    return {name: getattr(values, name) for name, declared in flags_of(values).items() if declared.shapes_output}
