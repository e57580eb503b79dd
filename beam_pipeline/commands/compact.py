"""Rewrite the shards and the other files of a dataset's runs as one shuffled run. It needs none of the input."""

import time
from collections.abc import Sequence

from beam_pipeline.commands.command_line import show_result
from beam_pipeline.running.options import beam_options, quiet_libraries
from beam_pipeline.settings.build import build_flags
from beam_pipeline.settings.compacting import compact_flags, only_for_a_build
from beam_pipeline.settings.parser import Parser, with_underscores

_EPILOG = """\
Beam's own flags, such as --runner, are passed on to Beam.

example:
  python -m beam_pipeline.main compact data/en-cs --keep_replaced=86400
"""


def run(arguments: Sequence[str]) -> int:
    started = time.monotonic()
    parser = Parser("compact", __doc__, _EPILOG)
    parser.add_folder()
    parser.add_flags(compact_flags())
    foreign = build_flags().keys() - parser.names
    for argument in map(with_underscores, arguments):
        if argument.startswith("--") and (name := argument[2:].partition("=")[0]) in foreign:
            raise only_for_a_build(name)
    given, others = parser.parse(arguments)
    quiet_libraries(verbose=given.get("verbose", False))
    options = beam_options(others, our_flags=parser.names, runner_options=given.get("runner_option", ()))

    from beam_pipeline.api.compacting import run_compact  # It is imported late, so that --help is quick.

    show_result(lambda: run_compact(given["folder"], given, options, started=started))
    return 0
