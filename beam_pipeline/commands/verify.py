"""Check every file of a dataset against its manifest."""

from collections.abc import Sequence

from beam_pipeline.commands.command_line import show_result
from beam_pipeline.running.options import beam_options, quiet_libraries
from beam_pipeline.settings.parser import Parser
from transforms.core.flags import Flag


def run(arguments: Sequence[str]) -> int:
    parser = Parser("verify", f"{__doc__} Exits 2 if one is damaged, missing or stray.")
    parser.add_folder()
    parser.add_flags({"json": Flag(False, "Print the result as JSON.", group="running")})
    given, others = parser.parse(arguments)
    quiet_libraries(verbose=False)
    beam_options(others, our_flags=parser.names)

    from beam_pipeline.api.verifying import run_verify  # It is imported late, so that --help is quick.

    show_result(lambda: run_verify(given["folder"]))
    return 0
