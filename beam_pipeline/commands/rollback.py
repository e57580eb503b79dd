"""Make an earlier version of a dataset the current one."""

from collections.abc import Sequence

from beam_pipeline.commands.command_line import read_flags, show_result
from beam_pipeline.settings.history import RollbackFlags
from transforms.core.flags import flags_of


def run(arguments: Sequence[str]) -> int:
    folder, values, _ = read_flags("rollback", __doc__, arguments, flags_of(RollbackFlags), ["--to=12"])

    from beam_pipeline.api.history import run_rollback  # It is imported late, so that --help is quick.

    show_result(lambda: run_rollback(folder, RollbackFlags(**values)))
    return 0
