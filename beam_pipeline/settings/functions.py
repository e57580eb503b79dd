"""Checking the user's functions against the task, and against those that a manifest records."""

from collections.abc import Mapping
from typing import Any

from beam_pipeline.findings import report
from transforms.cleaning.functions.function import are_as_recorded
from transforms.core.errors import InputError
from transforms.core.findings import Finding
from transforms.core.row_type import Kind
from transforms.tasks.base import Task

FUNCTION_FLAGS = ("rewrite", "filter", "score")


def check_parameters(given: Mapping[str, Any], task: type[Task]) -> None:
    """Refuse a function that no rows of this task would fit."""
    sides = task.fields.sides[:2] if task.fields.has(Kind.MESSAGES) else task.fields.sides
    required = [side for side in sides if side not in task.optional_fields]
    for flag in FUNCTION_FLAGS:
        for function in given.get(flag, ()):
            try:
                function.keywords_for(required)
            except InputError:
                function.keywords_for(sides)


def with_functions_given_again(folder: str, recorded: Mapping[str, Any], flags: Mapping[str, Any]) -> dict[str, Any]:
    """Return a manifest's settings, in which the functions are those that the user gives again.

    A manifest is data that anyone may have written, so nothing is ever imported because it names it.
    """
    for corpus in () if "corpora" in flags else recorded.get("corpora", ()):
        if own := [flag for flag in FUNCTION_FLAGS if corpus.get(flag)]:
            raise InputError(
                f"The corpus {corpus['name']} of {folder} has a {own[0]} of its own, and a manifest holds only a "
                "function's name and hash. Build from the config file that names the corpora."
            )
    values = {name: value for name, value in recorded.items() if name not in FUNCTION_FLAGS}
    for flag in FUNCTION_FLAGS:
        before, now = recorded.get(flag, []), [str(function) for function in flags.get(flag, ())]
        if before and flag not in flags:
            raise InputError(
                f"{folder} was built with --{flag} ({', '.join(map(str, before))}), and a manifest holds only a "
                f"function's name and hash. Pass each function again, as --{flag}=WHERE:NAME."
            )
        if are_as_recorded(now, before):
            values[flag] = flags.get(flag, ())
        elif before:
            message = f"--{flag} was {before}, and is now {now}, so the new dataset may have other rows."
            report([Finding.warning("changed_input", message)])
    return values
