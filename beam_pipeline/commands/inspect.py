"""Show a dataset's counts, and some of its records as text."""

from collections.abc import Sequence
from dataclasses import dataclass

from beam_pipeline import console
from beam_pipeline.running.options import beam_options, quiet_libraries
from beam_pipeline.settings.parser import Parser
from transforms.core.flags import flag, number

_SHOWN = "what to show"


@dataclass(frozen=True, kw_only=True)
class Selection:
    split: str = flag("train", _SHOWN, "The split whose records are shown.", metavar="NAME")
    corpus: str | None = flag(None, _SHOWN, "Show only the records of this one of a config's corpora.", metavar="NAME")
    first: int = flag(1, _SHOWN, "The number of the first record to show.", parse=number(int, 1, 10**15), metavar="N")
    records: int = flag(3, _SHOWN, "How many records to show.", parse=number(int, 0, 100_000), metavar="N")
    tokens: bool = flag(False, _SHOWN, "Show each token with its id, in place of the text.")


def run(arguments: Sequence[str]) -> int:
    parser = Parser("inspect", __doc__, "example:\n  python -m beam_pipeline.main inspect output/sample --tokens")
    parser.add_folder()
    parser.add_fields(Selection)
    given, others = parser.parse(arguments)
    folder = given.pop("folder")
    quiet_libraries(verbose=False)
    if "://" in folder or set(others) - {"--runner=DirectRunner"}:  # Otherwise Beam need not be imported.
        beam_options(others, our_flags=parser.names)

    from beam_pipeline.report.inspection import describe  # It is imported late, so that --help is quick.

    console.show("\n".join(describe(folder, **vars(Selection(**given)))))
    return 0
