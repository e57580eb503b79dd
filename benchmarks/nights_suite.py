"""A year of nights with accidents. `python -m benchmarks.nights_suite FOLDER` runs it without the public corpora."""

import resource
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from benchmarks.measure import job, output_of
from benchmarks.runs import Tables
from benchmarks.simulated_nights import SimulatedNights

NIGHTS = 365
ROWS_A_NIGHT = 2000
_ROUNDS = 5


def nights(work: Path, pairs: int) -> Tables:
    """Simulate a year of appends and other changes, check each row, and compare the last night with the second."""
    folder = work / "nights"
    shutil.rmtree(folder, ignore_errors=True)
    early, late = (
        SimulatedNights(folder / name, seed=0, rows_a_night=ROWS_A_NIGHT, dedup="exact") for name in ("early", "late")
    )
    early.deliver(early.whole)
    early.build()
    for _ in range(NIGHTS - 1):
        late.deliver()
        late.build()
        late.operate()
    late.finish()
    rows = late.check()
    print(f"\n{rows:,} of {late.rows:,} rows should be there, and each is there once, with its origin.")
    print(f"Inputs that waited: {dict(late.skipped)}. Operations: {dict(late.operations)}")

    early.deliver(early.whole)
    late.deliver(late.whole)
    print(f"\n| CPU seconds | night 2 | night {NIGHTS} | ratio |\n|---|--:|--:|--:|")
    for title, run in (("the command", _run_command), ("`build` in a running process", SimulatedNights.build)):
        rounds = [[_cpu_seconds(each, run) for each in (early, late)] for _ in range(_ROUNDS)]
        second, last = map(median, zip(*rounds, strict=True))
        print(f"| {title} | {second:.2f} | {last:.2f} | {last / second:.2f} |", flush=True)
    yield from ()


def _run_command(simulated: SimulatedNights) -> None:
    keywords = simulated.keywords.items()
    output_of(job(*(f"--{name}" if value is True else f"--{name}={value}" for name, value in keywords)))


def _cpu_seconds(simulated: SimulatedNights, run: Callable[[SimulatedNights], object]) -> float:
    """Measure a night, and put the dataset back as it was."""
    before = shutil.copytree(simulated.output, simulated.output.with_name("before"))
    started = _cpu_time()
    run(simulated)
    seconds = _cpu_time() - started
    shutil.rmtree(simulated.output)
    before.rename(simulated.output)
    return seconds


def _cpu_time() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


if __name__ == "__main__":
    list(nights(Path(sys.argv[1]).resolve(), 0))
