"""Check the flags and the input of a build, and estimate its lengths and sizes from a sample.

It takes the flags of a build, and writes nothing. It exits 2 if a build would be refused.
"""

from collections.abc import Sequence

from beam_pipeline.commands.command_line import read_settings, show_result
from beam_pipeline.errors import EXIT_WRONG_INPUT
from beam_pipeline.settings.build_parser import BuildParser
from transforms.core.findings import messages_of

_EPILOG = "example:\n  python -m beam_pipeline.main plan --source='raw/*.en.gz' --target='raw/*.cs.gz' --lowercase"


def run(arguments: Sequence[str]) -> int:
    settings, options = read_settings(BuildParser("plan", __doc__, _EPILOG), arguments)

    from beam_pipeline.api.planning import run_plan  # It is imported late, so that --help is quick.

    result = show_result(lambda: run_plan(settings, options))
    return EXIT_WRONG_INPUT if messages_of(result.findings, "error") else 0
