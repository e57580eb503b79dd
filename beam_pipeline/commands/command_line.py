"""Turning a command line and its config file into checked settings, and printing a command's result."""

import json
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, redirect_stdout
from typing import Any, TypeVar

from beam_pipeline import console
from beam_pipeline.api.calls import Result
from beam_pipeline.running.options import beam_options, quiet_libraries
from beam_pipeline.settings import sample
from beam_pipeline.settings.build import Settings
from beam_pipeline.settings.build_parser import BuildParser
from beam_pipeline.settings.checks import checked
from beam_pipeline.settings.config import read_config
from beam_pipeline.settings.parser import Parser, asks_for_help
from transforms.core.flags import Flag, flags_of

_Result = TypeVar("_Result", bound=Result)


def read_settings(parser: BuildParser, arguments: Sequence[str]) -> tuple[Settings, Any]:
    """Return our settings, and Beam's `PipelineOptions`."""
    quiet_libraries(verbose="--verbose" in arguments)  # Parsing runs the files of the user's functions.
    with nullcontext() if asks_for_help(arguments) else redirect_stdout(sys.stderr):
        given, others = parser.parse(arguments)

    def start_beam() -> Any:
        quiet_libraries(verbose=given.get("verbose", False))
        return beam_options(others, our_flags=parser.names, runner_options=given.get("runner_option", ()))

    options = start_beam()  # Beam comes first, since its flags may hold the credentials for reading the config.
    if "config" in given:
        with redirect_stdout(sys.stderr):
            configured = read_config(given["config"], flags=given)
        given = configured | given
        console.current_messages().as_json = given.get("json", False)
        if configured.keys() & {"verbose", "runner_option"}:
            options = start_beam()
    return checked(sample.fill_in(given)), options


def read_flags(
    command: str,
    description: str,
    arguments: Sequence[str],
    flags: Mapping[str, Flag],
    examples: Sequence[str] = (),
    *,
    runs_job: bool = False,
) -> tuple[str, dict[str, Any], Any]:
    """Return the folder of a command on a dataset, the values of its own flags, and Beam's options if it needs any."""
    shown = [f"  python -m beam_pipeline.main {command} data/en-cs {each}" for each in examples]
    parser = Parser(command, description, "\n".join(["examples:", *shown]) if shown else "")
    parser.add_folder()
    common = ("json", "runner_option", "verbose") if runs_job else ("json",)
    parser.add_flags({**flags, **{name: flags_of(Settings)[name] for name in common}})
    given, others = parser.parse(arguments)
    quiet_libraries(verbose=given.get("verbose", False))
    options = None
    has_remote_path = any("://" in str(value) for value in given.values())
    if (
        given.get("runner_option") or has_remote_path or set(others) - {"--runner=DirectRunner"}
    ):  # Otherwise Beam need not be imported.
        options = beam_options(others, our_flags=parser.names, runner_options=given.get("runner_option", ()))
    return given["folder"], {name: given[name] for name in flags.keys() & given.keys()}, options


def show_result(work: Callable[[], _Result]) -> _Result:
    """Do the work and print its result. What a user's function prints meanwhile stays out of standard output."""
    with redirect_stdout(sys.stderr):
        result = work()
    console.show(json.dumps(result.as_dict()) if console.current_messages().as_json else str(result))
    return result
