"""List a dataset's versions, with what each added or removed, and whether it can still be opened."""

from collections.abc import Sequence

from beam_pipeline.commands.command_line import read_flags, show_result


def run(arguments: Sequence[str]) -> int:
    folder, _, _ = read_flags("versions", __doc__, arguments, {})

    from beam_pipeline.api.history import run_versions  # It is imported late, so that --help is quick.

    show_result(lambda: run_versions(folder))
    return 0
