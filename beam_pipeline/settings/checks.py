"""Checking that settings go together."""

import shlex
from dataclasses import replace
from typing import Any

from beam_pipeline.publishing.task_class import task_class
from beam_pipeline.settings.build import Settings, build_flags
from beam_pipeline.settings.functions import FUNCTION_FLAGS, check_parameters
from beam_pipeline.settings.inputs import SPLITS, input_flag
from beam_pipeline.settings.parser import nearest
from transforms.cleaning.functions.function import UserFunction
from transforms.cleaning.rules.scores import cuts_of
from transforms.core.errors import InputError
from transforms.core.row_type import Kind
from transforms.tasks.registry import TASKS
from transforms.tokenizers.registry import TOKENIZERS


def checked(given: dict[str, Any]) -> Settings:
    """Return settings with the task's defaults filled in, or raise for flags that do not go together."""
    settings = Settings.of(task_class(given).defaults_for(given) | given | {"stated": frozenset(given)})
    if settings.decontaminate_words:
        settings = replace(settings, decontaminate=True)
    settings.shard_format()  # It refuses a compression that it lacks.
    _check_task(settings, given)
    settings.task_class.check_settings(settings.values())
    check_parameters(given, TASKS.load(settings.task))
    _check_input(settings)
    if not settings.corpora:
        _check_cleaning(settings)
    _check_corpora(settings)
    _check_learning(settings)
    if settings.append and settings.overwrite:
        raise InputError("--append and --overwrite exclude each other. Give one.")
    sided = settings.source_vocab or settings.target_vocab
    if settings.vocab and sided:
        raise InputError("--vocab is for both sides. Give it alone, or give --source_vocab and --target_vocab.")
    if settings.shared_vocab and sided:
        raise InputError("--shared_vocab learns one vocabulary for both sides. To use one that you have, give --vocab.")
    chosen = _with_chosen_corpora(settings)
    check_shares(chosen)
    return chosen


def _with_chosen_corpora(settings: Settings) -> Settings:
    if not settings.corpus:
        return settings
    names = [corpus.name for corpus in settings.corpora]
    if unknown := [name for name in settings.corpus if name not in names]:
        choices = f"Did you mean {nearest(unknown[0], names)}?" if names else "Leave it out: there are no corpora."
        raise InputError(f"--corpus={shlex.quote(unknown[0])} names none of a config's corpora. {choices}")
    return replace(settings, corpora=tuple(corpus for corpus in settings.corpora if corpus.name in settings.corpus))


def check_shares(settings: Settings) -> None:
    """Check the corpora's shares and --token_budget. An append asks again, with the corpora that the dataset has."""
    if not (settings.has_shares or settings.token_budget):
        return
    asker = "--token_budget" if settings.token_budget else "A corpus's share"
    if not settings.record_layout.writes_ids:
        raise InputError(
            f"{asker} counts tokens, and --output_format={settings.output_format} stores none. "
            "Leave it out, or choose another format."
        )
    if settings.task_class.fields.has(Kind.VECTOR) or settings.task_class.fields.has(Kind.LINE):
        raise InputError(
            f"{asker} leaves out or repeats rows of text, each by itself, which does not suit the embeddings of "
            "distill or the documents of --pretraining. Leave it out."
        )
    if settings.token_budget and settings.mix_on_read:
        raise InputError(
            "--token_budget leaves out or repeats rows, and --mix_on_read stores each once. Give one of them. "
            "With --mix_on_read, the number of training steps sets the budget."
        )
    if not settings.has_shares:
        return
    if lacking := [corpus.name for corpus in settings.corpora if corpus.share is None]:
        raise InputError(f"The corpus {lacking[0]} has no share, and others have one. Give a share to all or to none.")
    if not any(corpus.share for corpus in settings.corpora):
        raise InputError("Every corpus has the share 0, which leaves nothing for train. Raise one.")
    if settings.temperature != 1 or any(corpus.weight != 1 for corpus in settings.corpora):
        other = "--temperature" if settings.temperature != 1 else "a weight"
        raise InputError(f"The shares already say how much each corpus gives, and {other} would too. Keep one of them.")


def _check_learning(settings: Settings) -> None:
    if settings.vocab_temperature != 1 and not settings.corpora:
        raise InputError("--vocab_temperature weighs the `corpora` of a config file, and there are none. Leave it out.")
    kind = settings.tokenizer or settings.learned_tokenizer or TASKS.load(settings.task).default_tokenizer
    if settings.byte_fallback and kind and not TOKENIZERS.load(kind).learns_byte_fallback:
        takers = [name for name, kind in TOKENIZERS.load_all().items() if kind.learns_byte_fallback]
        raise InputError(f"--byte_fallback is for a learned vocabulary of --tokenizer={' or '.join(takers)}. Add that.")


def _check_task(settings: Settings, given: dict[str, Any]) -> None:
    tasks, flags = TASKS.load_all(), build_flags()
    for name, value in given.items():
        kind = name.removeprefix("valid_").removeprefix("test_")
        takers = [task.name for task in tasks.values() if task.takes(kind)]
        if takers and settings.task not in takers and value != flags[name].default:
            raise InputError(f"--{name} is for --task={' or '.join(takers)}, not {settings.task}. Leave it out.")
    task = tasks[settings.task]
    if task.fields.has(Kind.VECTOR) and (settings.dedups or settings.decontaminate or settings.corpora):
        raise InputError(
            f"--dedup, --decontaminate, --decontaminate_words and corpora are not for --task={task.name}: its rows "
            "are embeddings, which have no text until they are joined, and may rightly share a caption. Leave them out."
        )
    if settings.overlong and settings.overlong not in task.overlong_choices:
        takers = [other.name for other in tasks.values() if settings.overlong in other.overlong_choices]
        raise InputError(
            f"--overlong={settings.overlong} is for --task={' or '.join(takers)}. "
            f"Choose {' or '.join(task.overlong_choices)}."
        )


def _check_input(settings: Settings) -> None:
    task = TASKS.load(settings.task)
    needs = [("target", "source"), ("label_file", "source")]
    if "target" in task.fields and "target" not in task.optional_fields:
        needs.append(("source", "target"))
    for split in SPLITS:
        for one, other in needs:
            if settings.patterns(split, one) and not settings.patterns(split, other):
                raise InputError(f"--{input_flag(split, one)} needs --{input_flag(split, other)} beside it.")
    for split in SPLITS[1:]:
        corpora_have_files = any(corpus.has_files(split) for corpus in settings.corpora)
        if corpora_have_files and settings.has_files(split):
            raise InputError(f"Some files of {split} belong to a corpus, and some to none. Move those into a corpus.")
        has_files = corpora_have_files or settings.has_files(split) or settings.patterns(split, "embeddings")
        if has_files and any(settings.by_corpus(f"{split}_fraction")):
            raise InputError(
                f"--{split}_fraction carves {split} out of train, but {split} also has files. Give one or the other."
            )
    if task.fields.has(Kind.VECTOR) and not (settings.input and settings.embeddings):
        raise InputError(f"--task={task.name} needs the captions as --input, and --embeddings.")
    adds_held_out = settings.append and any(map(settings.has_files, SPLITS[1:]))
    if not (settings.source or settings.input or settings.corpora or adds_held_out):
        raise InputError("There is no input for train. Give --source and --target, or --input.")


def _check_cleaning(settings: Settings) -> None:
    """Check the settings of one corpus."""
    task, values = TASKS.load(settings.task), settings.values()
    cuts_of(values)
    if settings.valid_fraction + settings.test_fraction >= 1:
        raise InputError("--valid_fraction and --test_fraction leave nothing for train. Lower them.")
    if task.fields.has(Kind.VECTOR) and (
        values["score_field"] or any(map(_asks_for_row, settings.functions(*FUNCTION_FLAGS)))
    ):
        raise InputError(
            f"--score_field, and a function's row, are not for --task={task.name}, whose rows are embeddings. "
            "Leave it out."
        )
    if values["drop_misaligned"] and not task.fields.has(Kind.TRANSLATION):
        raise InputError(f"--drop_misaligned judges translations, and --task={task.name} has none. Leave it out.")
    if settings.dedup == "source" and len(task.fields.sides) < 2:
        raise InputError(f"--dedup=source keeps one target of each source, and --task={task.name} has none. Use exact.")


def _asks_for_row(function: UserFunction) -> bool:
    return "row" in function.context


def _check_corpora(settings: Settings) -> None:
    names = [corpus.name for corpus in settings.corpora]
    if not names and settings.temperature != 1:
        raise InputError("--temperature weighs the `corpora` of a config file, and there are none. Leave it out.")
    if not names and settings.mix_on_read:
        raise InputError("--mix_on_read keeps the `corpora` of a config file apart, and there are none. Leave it out.")
    if names and (settings.source or settings.input):
        raise InputError("train comes from the config's corpora. Move --source or --input into one of them.")
    if not all(names) or len(set(names)) < len(names):
        raise InputError("Each of the config's corpora needs a name of its own.")
    for corpus in settings.corpora:
        try:
            alone = settings.of_corpus(corpus)
            _check_task(alone, {name: value for name, value in vars(corpus).items() if value})
            check_parameters(corpus.cleaning, TASKS.load(settings.task))
            _check_input(alone)
            _check_cleaning(alone)
        except InputError as error:
            raise InputError(f"In the corpus {corpus.name}: {error}") from None
