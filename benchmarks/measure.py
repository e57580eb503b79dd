"""Running commands as whole processes, and printing what they took."""

import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import psutil

PEERS = Path(__file__).parent / "peers"
DATA = Path(os.environ.get("BEAM_PIPELINE_DATA") or Path(__file__).resolve().parents[2] / "shared" / "data")


@dataclass(frozen=True)
class Run:
    name: str
    command: Sequence[object]
    environment: Mapping[str, str] = field(default_factory=dict)
    fresh: Sequence[Path] = ()  # These folders are removed before and after.
    check: Callable[[], object] | None = None  # It looks at the output, and is not timed.
    cheap: bool = False  # A cheap run gets two more rounds, one before the other runs and one after.


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float  # the peak of all processes' resident memory together


def measure(run: Run) -> Cost:
    """Run a command once, and return what it took. Exit with its output if it fails."""
    _remove(run.fresh)
    os.sync()  # Otherwise one command would pay for the writes of the one before.
    with tempfile.TemporaryFile() as log:
        before, started, peak = os.times(), time.monotonic(), 0
        sampled = {}  # The CPU time of a process that nobody waits for is known only while it lives.
        process = psutil.Popen(list(map(str, run.command)), stdout=log, stderr=log, env=os.environ | run.environment)
        for number in itertools.count():
            with suppress(psutil.Error):
                if not number % 5:  # Listing takes milliseconds from a command that may need every core.
                    family = [process, *process.children(recursive=True)]
                family = [each for each in family if each.is_running()]
                peak = max(peak, sum(each.memory_info().rss for each in family))
                sampled |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
            with suppress(psutil.TimeoutExpired):
                status = process.wait(0.1)
                break
        wall, after = time.monotonic() - started, os.times()
        if status:
            log.seek(0)
            sys.exit(f"{run.name} failed:\n{log.read().decode(errors='replace')[-3000:]}")
    if run.check:
        run.check()
    _remove(run.fresh)
    waited_for = after.children_user + after.children_system - before.children_user - before.children_system
    return Cost(wall, max(waited_for, sum(sampled.values())), peak / 1e6)


def _remove(folders: Sequence[Path]) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


def median_costs(runs: Sequence[Run], *, repeat: int) -> list[Cost]:
    """Return each run's median by wall time. The runs take turns, so that a slow minute hits all alike."""
    cheap = [replace(run, check=None) for run in runs if run.cheap]
    taken: dict[str, list[Cost]] = {run.name: [] for run in runs}
    for run in [*cheap, *list(runs) * repeat, *cheap]:
        taken[run.name].append(measure(run))
    return [sorted(each, key=lambda cost: cost.wall)[len(each) // 2] for each in taken.values()]


def compare(title: str, runs: Sequence[Run], *, repeat: int) -> None:
    """Print each run's median, and its ratios to that of the first run."""
    costs = median_costs(runs, repeat=repeat)
    print(f"\n{title}\n\n| run | wall s | CPU s | peak MB | speed | speed per core | time |\n|---|{'--:|' * 6}")
    first = costs[0]
    for run, cost in zip(runs, costs, strict=True):
        ratios = f"{first.wall / cost.wall:.2f}× | {first.cpu / cost.cpu:.2f}× | {cost.wall / first.wall:.2f}×"
        print(f"| {run.name} | {cost.wall:.1f} | {cost.cpu:.1f} | {cost.megabytes:,.0f} | {ratios} |", flush=True)


def peer(script: str, *arguments: object) -> list[object]:
    return [sys.executable, PEERS / script, *arguments]


def job(*arguments: object) -> list[object]:
    return [sys.executable, "-m", "beam_pipeline.main", *arguments]


def output_of(command: Sequence[object], environment: Mapping[str, str] | None = None) -> str:
    return subprocess.run(
        list(map(str, command)), check=True, capture_output=True, text=True, env=os.environ | dict(environment or {})
    ).stdout
