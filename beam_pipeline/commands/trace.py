"""Say where a record came from, or what became of a row."""

from collections.abc import Sequence

from beam_pipeline.commands.command_line import read_flags, show_result
from beam_pipeline.settings.history import TraceFlags
from transforms.core.flags import flags_of

_EXAMPLES = ("--record=1200", "--file=crawl/may.jsonl --line=17", "--text='Jan Novák'")


def run(arguments: Sequence[str]) -> int:
    folder, values, _ = read_flags("trace", __doc__, arguments, flags_of(TraceFlags), _EXAMPLES)

    from beam_pipeline.api.tracing import run_trace  # It is imported late, so that --help is quick.

    show_result(lambda: run_trace(folder, TraceFlags(**values)))
    return 0
