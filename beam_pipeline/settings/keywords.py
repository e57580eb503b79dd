"""Turning Python keywords into settings. Each value passes the same checks as the flag of that name."""

import os
from argparse import ArgumentTypeError
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

from beam_pipeline.findings import report
from beam_pipeline.settings import sample
from beam_pipeline.settings.build import Settings, build_flags
from beam_pipeline.settings.checks import checked
from beam_pipeline.settings.config import read_config
from beam_pipeline.settings.corpora import REVERSE_FLAGS, corpus_flags, directions_of
from beam_pipeline.settings.inputs import INPUT_FLAGS, Corpus
from beam_pipeline.settings.parser import nearest
from transforms.core.errors import InputError
from transforms.core.findings import Finding
from transforms.core.flags import Flag


def settings_of(keywords: Mapping[str, Any]) -> Settings:
    """Return the checked settings that the keywords describe. Those that name no input get the bundled sample."""
    given = with_config(values_of(keywords))
    if keywords.keys() & {*INPUT_FLAGS, "corpora", "config"}:  # An input of None is a mistake.
        return checked(given)
    with_sample = sample.fill_in(given)
    if with_sample != given:
        report([Finding.warning("sample", "No keyword names any input, so the dataset holds only the bundled sample.")])
    return checked(with_sample)


def with_config(given: dict[str, Any]) -> dict[str, Any]:
    """Add the values of the config file that `given` names, if it names one. Those in `given` win."""
    if "config" not in given:
        return given
    return read_config(given["config"], flags=given) | given


def values_of(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values that the same flags would give on a command line. A keyword of None counts as left out.

    >>> values_of({"source": "a.en", "seed": 7, "label_names": ["no", "yes"], "vocab": None})
    {'source': ('a.en',), 'seed': 7, 'label_names': ('no', 'yes')}
    """
    own = dict(keywords)
    corpora = own.pop("corpora", None)
    values = values_for(own, build_flags(), also_known=["corpora"])
    if corpora is not None:
        values["corpora"] = _corpora(corpora, values)
    return values


def is_comma_separated(declared: Flag) -> bool:
    """Return whether the flag takes several names with commas between them."""
    return "," in (declared.metavar or "")


def _corpora(corpora: Any, shared: Mapping[str, Any]) -> tuple[Corpus, ...]:
    if not isinstance(corpora, list | tuple) or not all(isinstance(corpus, Mapping) for corpus in corpora):
        raise InputError("corpora: give a list with a dict for each corpus, which holds its name and its files.")
    try:
        return tuple(corpus for entry in corpora for corpus in _directions(entry, shared))
    except (InputError, ValueError) as error:
        raise InputError(f"In corpora: {error}") from None


def _directions(entry: Mapping[str, Any], shared: Mapping[str, Any]) -> list[Corpus]:
    own = dict(entry)
    reverse = own.pop("reverse", None)
    if reverse is not None:
        reverse = values_for(reverse, REVERSE_FLAGS) if isinstance(reverse, Mapping) else {}
    return directions_of(values_for(own, corpus_flags(), also_known=["reverse"]), reverse, shared)


def values_for(
    keywords: Mapping[str, Any], flags: Mapping[str, Flag], also_known: Iterable[str] = ()
) -> dict[str, Any]:
    values = {}
    for name, value in keywords.items():
        if "reverse" in also_known and name not in flags and name in build_flags():
            raise InputError(f"{name} cannot be set for a single corpus. Pass it beside corpora.")
        if name not in flags:
            raise InputError(f"There is no keyword {name!r}. Did you mean {nearest(str(name), [*flags, *also_known])}?")
        if value is None:
            continue
        try:
            values[name] = _value(value, flags[name])
        except (ArgumentTypeError, ValueError) as error:
            raise InputError(f"{name}: {str(error).removesuffix('.')}.") from error.__cause__
    return values


def _value(value: Any, declared: Flag) -> Any:
    if declared.from_python:
        return declared.from_python(value)
    if declared.default is False:
        if not isinstance(value, bool):
            raise ArgumentTypeError(f"give True or False, not {value!r}")
        return value
    if declared.choices and isinstance(value, bool):
        raise ArgumentTypeError(f"give one of {', '.join(declared.choices)}, not {value}")
    if declared.default == ():
        return tuple(_parsed(_text(item), declared) for item in _items(value))
    if is_comma_separated(declared) and not isinstance(value, str):
        names = [_text(item) for item in _items(value)]
        if any("," in name for name in names):
            raise ArgumentTypeError(f"no name in {names!r} may hold a comma")
        return _parsed(",".join(names), declared) if names else declared.default
    return _parsed(_text(value), declared)


def _items(value: Any) -> list[Any]:
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        return [value]
    if not isinstance(value, list | tuple):  # A set, or what Path.glob gives, has another order on each machine.
        raise ArgumentTypeError(
            f"give a list, not a {type(value).__name__}, since the order counts; sorted() makes one"
        )
    return list(value)


def _text(value: Any) -> str:
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Real) and not isinstance(value, bool):
        return str(value)
    raise ArgumentTypeError(f"give a single string, path or number, not {value!r}")


def _parsed(text: str, declared: Flag) -> Any:
    value = declared.parse(text)
    if declared.choices and value not in declared.choices:
        raise ArgumentTypeError(f"{text!r} is not one of {', '.join(declared.choices)}")
    return value
