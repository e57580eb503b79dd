"""Beam's own flags."""

import argparse
import logging
import os
from collections.abc import Sequence
from typing import Any

from beam_pipeline.settings.parser import Parser, unknown_argument
from transforms.core.errors import InputError


def quiet_libraries(*, verbose: bool) -> None:
    """Call this before Beam is imported."""
    logging.basicConfig()
    if not verbose:
        os.environ.setdefault("GRPC_VERBOSITY", "NONE")
        logging.captureWarnings(True)
    level = logging.INFO if verbose else logging.CRITICAL
    logging.getLogger().setLevel(level)
    logging.getLogger().handlers[0].setLevel(level)  # some of Beam's loggers set their own


def beam_options(arguments: Sequence[str], *, our_flags: Sequence[str], runner_options: Sequence[str] = ()) -> Any:
    """Beam's `PipelineOptions`. Beam only warns of a flag that it does not know; here that is an error."""
    from apache_beam.io.filesystems import FileSystems
    from apache_beam.options.pipeline_options import PipelineOptions

    parser = _BeamParser("", "")
    for group in {group.__name__: group for group in PipelineOptions.__subclasses__()}.values():
        group._add_argparse_args(parser)
    beams = {name.lstrip("-").replace("-", "_"): name for name in parser._option_string_actions}
    spelled = [_as_beam_spells(argument, parser, beams) for argument in arguments]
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


def _as_beam_spells(argument: str, parser: argparse.ArgumentParser, beams: dict[str, str]) -> str:
    name, equals, value = argument.partition("=")
    if not name.startswith("--") or name in parser._option_string_actions:
        return argument
    return beams.get(name[2:], name) + equals + value
