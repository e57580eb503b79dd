"""Beam's own flags."""

import logging
import os
from collections.abc import Sequence
from typing import Any

from beam_pipeline.settings.parser import Parser, unknown_argument
from transforms.core.errors import InputError


def quiet_libraries(*, verbose: bool) -> None:
    """Set how much the libraries log. Call this before Beam is imported."""
    logging.basicConfig()
    if not verbose:
        os.environ.setdefault("GRPC_VERBOSITY", "NONE")
        logging.captureWarnings(True)
    level = logging.INFO if verbose else logging.CRITICAL
    logging.getLogger().setLevel(level)
    logging.getLogger().handlers[0].setLevel(level)  # Some of Beam's loggers set their own level.


def beam_options(arguments: Sequence[str], *, our_flags: Sequence[str], runner_options: Sequence[str] = ()) -> Any:
    """Return Beam's `PipelineOptions`. Beam only warns of a flag that it does not know, and here that is an error."""
    from apache_beam.io.filesystems import FileSystems
    from apache_beam.options.pipeline_options import PipelineOptions

    from transforms.compat.beam import add_beam_flags

    parser = _BeamParser("", "")
    spellings = add_beam_flags(parser)
    beams = {name.lstrip("-").replace("-", "_"): name for name in spellings}
    spelled = [_as_beam_spells(argument, spellings, beams) for argument in arguments]
    if unknown := parser.parse_known_args(spelled)[1]:
        raise unknown_argument(unknown[0], [*our_flags, *beams])
    if bare := [option for option in runner_options if "=" not in option]:
        raise InputError(f"--runner_option takes NAME=VALUE, not {bare[0]!r}.")
    options = PipelineOptions(spelled + [f"--{option}" for option in runner_options])
    FileSystems.set_options(options)
    return options


class _BeamParser(Parser):
    def add_value_provider_argument(self, *names: str, **details: Any) -> None:
        self.add_argument(*names, **details)


def _as_beam_spells(argument: str, spellings: list[str], beams: dict[str, str]) -> str:
    """Undo the turning of dashes into underscores, for those of Beam's flags that have dashes."""
    name, equals, value = argument.partition("=")
    if not name.startswith("--") or name in spellings:
        return argument
    return beams.get(name[2:], name) + equals + value
