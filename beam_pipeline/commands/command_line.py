"""Turning a command line, and the config file that it names, into checked settings."""

from collections.abc import Sequence
from typing import Any

from beam_pipeline.running.options import beam_options, quiet_libraries
from beam_pipeline.settings import sample
from beam_pipeline.settings.build import Settings, build_flags
from beam_pipeline.settings.checks import checked
from beam_pipeline.settings.config import read_config
from beam_pipeline.settings.parser import Parser


def read_settings(parser: Parser, arguments: Sequence[str]) -> tuple[Settings, Any]:
    """Return our settings, and Beam's `PipelineOptions`."""
    parser.add_flags(build_flags())
    given, others = parser.parse(arguments)

    def start_beam() -> Any:
        quiet_libraries(verbose=given.get("verbose", False))
        return beam_options(others, our_flags=parser.names, runner_options=given.get("runner_option", ()))

    options = start_beam()  # Beam comes first, since its flags may hold the credentials for reading the config.
    if "config" in given:
        configured = read_config(given["config"], flags=given)
        given = configured | given
        if configured.keys() & {"verbose", "runner_option"}:
            options = start_beam()
    return checked(sample.fill_in(given)), options
