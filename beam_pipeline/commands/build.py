"""Build a dataset, add to one, or find that there is nothing to do."""

import time
from collections.abc import Sequence

from beam_pipeline.commands.command_line import read_settings, show_result
from beam_pipeline.commands.registry import COMMANDS
from beam_pipeline.settings.build_parser import BuildParser

_DESCRIPTION = """\
Turn raw text into tokenized, shuffled shards for training a model.
With no input, this builds the bundled sample into output/sample."""
_EPILOG = f"""\
commands (each has its own --help):
{chr(10).join(f"  {name:<9}{purpose}" for name, purpose in COMMANDS.items())}

examples:
  python -m beam_pipeline.main --source=train.en --target=train.cs --output=data/en-cs
  python -m beam_pipeline.main --source='raw/*.en.gz' --target='raw/*.cs.gz' --vocab=hf:google-t5/t5-small \\
      --pack --sequence_length=256 --output=data/en-cs --append
  python -m beam_pipeline.main plan --task=lm --input='books/*.txt'
  python -m beam_pipeline.main inspect data/en-cs --tokens
"""


def run(arguments: Sequence[str]) -> int:
    started = time.monotonic()
    settings, options = read_settings(BuildParser("build", _DESCRIPTION, _EPILOG), arguments)

    from beam_pipeline.api.building import run_build  # It is imported late, so that --help is quick.

    show_result(lambda: run_build(settings, options, started=started))
    return 0
