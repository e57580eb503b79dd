"""Build a dataset, add to one, or find that there is nothing to do."""

import time
from collections.abc import Sequence

from beam_pipeline import console
from beam_pipeline.commands.command_line import read_settings
from beam_pipeline.commands.registry import COMMANDS
from beam_pipeline.report import summary
from beam_pipeline.settings.parser import Parser

_DESCRIPTION = "Turn raw text into TFRecord shards. With no input, build the bundled sample into output/sample."
_EPILOG = f"""\
Beam's own flags, such as --runner, pass through. Dashes in a flag's name work too.

commands:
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
    settings, options = read_settings(Parser("build", _DESCRIPTION, _EPILOG), arguments)

    from beam_pipeline.job.build import build  # It is imported late, so that --help is quick.

    outcome = build(settings, options)
    if not outcome.has_run:
        console.show(summary.up_to_date(outcome.manifest, settings))
    else:
        console.show(
            summary.of_run(outcome.manifest, settings, seconds=time.monotonic() - started, notes=outcome.notes)
        )
    return 0
