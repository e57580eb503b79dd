"""Run the job beside its peers: `python -m benchmarks [SUITE ...]`. docs/performance.md has the results."""

import argparse
import os
import sys
from pathlib import Path

from benchmarks.measure import DATA, compare
from benchmarks.suites import SUITES


def main() -> None:
    listed = "\n".join(f"  {name:<12} {suite.__doc__}" for name, suite in SUITES.items())
    parser = argparse.ArgumentParser(epilog=f"suites:\n{listed}", formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", nargs="*", default=["tuned", "peers"], metavar="SUITE")
    parser.add_argument("--pairs", type=int, default=4_000_000)
    parser.add_argument("--repeat", type=int, default=1, help="rounds, of which the median is shown")
    parser.add_argument("--work", type=Path, default=Path("output/benchmarks"), help="where corpora are kept")
    flags = parser.parse_args()
    if unknown := set(flags.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(unknown)}")
    if not DATA.is_dir():
        sys.exit(f"The public corpora are not in {DATA}. Set BEAM_PIPELINE_DATA; docs/development.md has the layout.")
    work = flags.work.resolve()
    print(f"{os.cpu_count()} cores, median of {flags.repeat}; ours of {flags.repeat + 2}")
    for name in flags.suites:
        for title, runs in SUITES[name](work, flags.pairs):
            compare(title, runs, repeat=flags.repeat)


if __name__ == "__main__":
    main()
