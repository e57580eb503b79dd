"""Check every file of a dataset against its manifest. Exits 2 if one is damaged, missing or stray."""

from collections.abc import Sequence

from beam_pipeline.commands.command_line import read_flags, show_result


def run(arguments: Sequence[str]) -> int:
    folder, _, _ = read_flags("verify", __doc__, arguments, {})

    from beam_pipeline.api.verifying import run_verify  # It is imported late, so that --help is quick.

    show_result(lambda: run_verify(folder))
    return 0
