"""Beam's own flags, from a command line or from Python."""

import json
import logging
import os
from collections.abc import Mapping, Sequence
from typing import Any

from beam_pipeline.settings.parser import Parser, nearest, unknown_argument, with_underscores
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
    """Return Beam's `PipelineOptions` for a command line, and make the file systems use them."""
    from apache_beam.io.filesystems import FileSystems
    from apache_beam.options.pipeline_options import PipelineOptions

    options = PipelineOptions(_checked_flags(arguments, our_flags, runner_options))
    FileSystems.set_options(options)
    return options


def split_keywords(keywords: Mapping[str, Any], *, our_names: Sequence[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return our keywords and Beam's, or raise for one that neither knows."""
    ours = {name: value for name, value in keywords.items() if name in our_names}
    others = {name: value for name, value in keywords.items() if name not in our_names}
    beams = _beam_parser()[2] if others else {}
    for name in others:
        if name not in beams:
            raise InputError(f"There is no keyword {name!r}. Did you mean {nearest(name, [*our_names, *beams])}?")
    return ours, others


def options_from_python(options: Any, keywords: Mapping[str, Any], *, runner_options: Sequence[str]) -> Any:
    """Return new `PipelineOptions` from the caller's options, flags or dict, and from keywords, which win."""
    from apache_beam.options.pipeline_options import PipelineOptions

    from transforms.compat.beam_process import with_more_flags

    flags = _as_flags(keywords)
    if isinstance(options, PipelineOptions):
        return with_more_flags(options, _checked_flags(flags, [], runner_options, are_all=False))
    if isinstance(options, Mapping):
        flags = _as_flags(options) + flags
    elif isinstance(options, list | tuple) and all(isinstance(flag, str) for flag in options):
        flags = [*map(with_underscores, options), *flags]
    elif options is not None:
        raise InputError(f"options: give PipelineOptions, a dict or a list of Beam's flags, not {options!r}.")
    return PipelineOptions(_checked_flags(flags, [], runner_options))


def _as_flags(values: Mapping[str, Any]) -> list[str]:
    """Spell Beam's options as flags. Its own `from_dictionary` would pass over a name that it does not know."""
    flags = []
    for name, value in values.items():
        if value is False and f"no_{name}" in _beam_parser()[2]:
            flags.append(f"--no_{name}")
        elif value is True:
            flags.append(f"--{name}")
        elif isinstance(value, Mapping):
            flags.append(f"--{name}={json.dumps(value)}")
        elif isinstance(value, list | tuple):
            flags += [f"--{name}={item}" for item in value]
        elif value is not None and value is not False:
            flags.append(f"--{name}={value}")
    return flags


def _checked_flags(
    arguments: Sequence[str], our_flags: Sequence[str], runner_options: Sequence[str], *, are_all: bool = True
) -> list[str]:
    """Return the flags as Beam spells them. Beam only warns of a flag that it does not know, and here that raises.

    The caller's own class of options may require a flag, which can be missed only where the arguments `are_all`.
    """
    parser, spellings, beams = _beam_parser(checks_required=are_all)
    spelled = [_as_beam_spells(argument, spellings, beams) for argument in arguments]
    if unknown := parser.parse_known_args(spelled)[1]:
        raise unknown_argument(unknown[0], [*our_flags, *beams])
    if bare := [option for option in runner_options if "=" not in option]:
        raise InputError(f"--runner_option takes NAME=VALUE, not {bare[0]!r}.")
    return spelled + [f"--{option}" for option in runner_options]


def _beam_parser(*, checks_required: bool = False) -> tuple[Parser, list[str], dict[str, str]]:
    """Return a parser of Beam's flags, their spellings, and the spelling of each name that has only underscores."""
    from transforms.compat.beam import add_beam_flags

    parser = _BeamParser("", "")
    parser.checks_required = checks_required
    spellings = add_beam_flags(parser)
    return parser, spellings, {name.lstrip("-").replace("-", "_"): name for name in spellings}


class _BeamParser(Parser):
    checks_required = True

    def add_argument(self, *names: str, **details: Any) -> Any:
        if not self.checks_required:
            details.pop("required", None)
        return super().add_argument(*names, **details)

    def add_value_provider_argument(self, *names: str, **details: Any) -> None:
        self.add_argument(*names, **details)


def _as_beam_spells(argument: str, spellings: list[str], beams: dict[str, str]) -> str:
    """Undo the turning of dashes into underscores, for those of Beam's flags that have dashes."""
    name, equals, value = argument.partition("=")
    if not name.startswith("--") or name in spellings:
        return argument
    return beams.get(name[2:], name) + equals + value
