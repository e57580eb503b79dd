"""From a command line, and the config file that it names, to checked settings."""

from collections.abc import Sequence
from typing import Any

from beam_pipeline.running.options import beam_options, quiet_libraries
from beam_pipeline.settings import sample
from beam_pipeline.settings.build import Settings
from beam_pipeline.settings.checks import checked
from beam_pipeline.settings.parser import Parser


def read_settings(parser: Parser, arguments: Sequence[str]) -> tuple[Settings, Any]:
    """Ours, and Beam's `PipelineOptions`."""
    parser.add_fields(Settings)
    given, others = parser.parse(arguments)

    def start_beam() -> Any:
        quiet_libraries(verbose=given.get("verbose", False))
        return beam_options(others, our_flags=parser.names, runner_options=given.get("runner_option", ()))

    options = start_beam()  # first, since its flags may hold the credentials for reading the config
    if "config" in given:
        from beam_pipeline.settings.config import read_config

        given = (configured := read_config(given["config"])) | given
        options = start_beam() if configured.keys() & {"verbose", "runner_option"} else options
    return checked(sample.fill_in(given)), options
