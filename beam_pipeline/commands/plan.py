"""Check the flags and the input of a build, and estimate its lengths and sizes from a sample. It writes nothing."""

from collections.abc import Sequence

from beam_pipeline import console
from beam_pipeline.commands.command_line import read_settings
from beam_pipeline.settings.parser import Parser

_EPILOG = "example:\n  python -m beam_pipeline.main plan --source='raw/*.en.gz' --target='raw/*.cs.gz' --lowercase"


def run(arguments: Sequence[str]) -> int:
    settings, options = read_settings(Parser("plan", __doc__, _EPILOG), arguments)

    from beam_pipeline.planning import rendering  # It is imported late, so that --help is quick.
    from beam_pipeline.planning.plan import make_plan
    from beam_pipeline.running.runner import Runner

    Runner(options).check_reach(settings.all_patterns())
    plan = make_plan(settings)
    console.show(rendering.as_json(plan) if settings.json else rendering.as_text(plan, settings))
    return 0
