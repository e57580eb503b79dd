"""What the suites share: a run of our job, and a peer in an environment of its own."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.corpora import made
from benchmarks.measure import PEERS, Run, job, output_of

Tables = Iterator[tuple[str, list[Run]]]  # A suite yields the title and the runs of each of its tables.

# The peers are installed apart from us, so that they have their fastest versions whichever ones we run with.
ENVIRONMENTS = {
    "datatrove": ["datatrove", "tokenizers<1", "orjson", "regex"],
    "eflomal": ["eflomal"],
    "encoder": ["torch", "transformers"],
    "gigatoken": ["gigatoken", "awkward", "numpy"],
    "libraries": ["sentencepiece", "tokenizers>=1"],
    "nanotoken": ["nanotoken", "numpy"],
    "opusfilter": ["opusfilter"],
    "opustrainer": ["opustrainer", "sentencepiece"],
    "transformers": ["transformers", "datasets", "jinja2"],
    "tuned": ["tensorflow", "tokenizers>=1"],
}


def ours(work: Path, name: str, *flags: object, cold: bool = False) -> Run:
    """Return a run of the job.

    Its first round fills the caches of kernels and serving graphs, and the median hides that round. A `cold` run
    exports the serving graph in every round.
    """
    cache = work / ("cold-cache" if cold else "cache")
    fresh = [work / "out", cache] if cold else [work / "out"]
    return Run(name, job(*flags, f"--output={work / 'out'}"), {"XDG_CACHE_HOME": str(cache)}, fresh, cheap=not cold)


def isolated_peer(work: Path, environment: str, script: str, *arguments: object) -> list[object]:
    """Return the command that runs a peer's script in one of ENVIRONMENTS, which is installed on first use."""

    def install(folder: Path) -> None:
        output_of([sys.executable, "-m", "venv", folder])
        output_of([folder / "bin" / "python", "-m", "pip", "install", *ENVIRONMENTS[environment]])

    return [made(work / environment, install) / "bin" / "python", PEERS / script, *arguments]
