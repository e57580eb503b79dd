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
    fresh: Sequence[Path] = ()  # folders to remove before and after
    check: Callable[[], object] | None = None  # looks at the output, untimed
    cheap: bool = False


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float  # the peak of all processes' resident memory together


def measure(run: Run) -> Cost:
    _remove(run.fresh)
    os.sync()  # else one command pays for the writes of the one before
    with tempfile.TemporaryFile() as log:
        before, started, peak = os.times(), time.monotonic(), 0
        sampled = {}  # the CPU time of processes that nobody waits for is known only while they live
        process = psutil.Popen(list(map(str, run.command)), stdout=log, stderr=log, env=os.environ | run.environment)
        for number in itertools.count():
            with suppress(psutil.Error):
                if not number % 5:  # it takes milliseconds, from a command that may need every core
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


def compare(title: str, runs: Sequence[Run], *, repeat: int) -> None:
    """Print each run's median beside the first run's. Rounds alternate, so that a slow minute hits all alike.

    A run that is `cheap` gets two more rounds, one before the others and one after.
    """
    taken: dict[str, list[Cost]] = {run.name: [] for run in runs}
    for number in range(repeat + 2):
        for run in runs if 0 < number <= repeat else (replace(run, check=None) for run in runs if run.cheap):
            taken[run.name].append(measure(run))
    costs = [sorted(each, key=lambda cost: cost.wall)[len(each) // 2] for each in taken.values()]
    print(f"\n{title}\n\n| run | wall s | CPU s | peak MB | speed | speed per core |\n|---|--:|--:|--:|--:|--:|")
    for run, cost in zip(runs, costs, strict=True):
        ratios = f"{costs[0].wall / cost.wall:.2f}× | {costs[0].cpu / cost.cpu:.2f}×"
        print(f"| {run.name} | {cost.wall:.1f} | {cost.cpu:.1f} | {cost.megabytes:,.0f} | {ratios} |", flush=True)


def peer(script: str, *arguments: object) -> list[object]:
    return [sys.executable, PEERS / script, *arguments]


def job(*arguments: object) -> list[object]:
    return [sys.executable, "-m", "beam_pipeline.main", *arguments]


def output_of(command: Sequence[object], environment: Mapping[str, str] | None = None) -> str:
    return subprocess.run(
        list(map(str, command)), check=True, capture_output=True, text=True, env=os.environ | dict(environment or {})
    ).stdout
