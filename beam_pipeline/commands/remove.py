"""Take rows out of a dataset and its earlier versions, for good. It needs none of the input."""

import time
from collections.abc import Sequence

from beam_pipeline.commands.command_line import read_flags, show_result
from beam_pipeline.settings.history import RemoveFlags
from transforms.core.flags import flags_of

_EXAMPLES = ("--file='incoming/may-*'", "--rows=bad-rows.txt", "--text=jan.novak@example.com")


def run(arguments: Sequence[str]) -> int:
    started = time.monotonic()
    folder, values, options = read_flags("remove", __doc__, arguments, flags_of(RemoveFlags), _EXAMPLES, runs_job=True)

    from beam_pipeline.api.history import run_remove  # It is imported late, so that --help is quick.

    show_result(lambda: run_remove(folder, RemoveFlags(**values), options, started=started))
    return 0
