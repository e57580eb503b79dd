"""Check every file of a dataset against its manifest."""

from collections.abc import Sequence

from beam_pipeline import console
from beam_pipeline.running.options import beam_options, quiet_libraries
from beam_pipeline.settings.parser import Parser
from transforms.core.errors import InputError


def run(arguments: Sequence[str]) -> int:
    parser = Parser("verify", f"{__doc__} Exits 2 if one is damaged, missing or stray.")
    parser.add_folder()
    given, others = parser.parse(arguments)
    quiet_libraries(verbose=False)
    beam_options(others, our_flags=[])

    from beam_pipeline.dataset.verification import problems_of  # It is imported late, so that --help is quick.

    if problems := list(problems_of(given["folder"])):
        raise InputError("\n".join([f"{given['folder']} is not as its manifest says:", *problems]))
    console.show(f"{given['folder']} is whole.")
    return 0
