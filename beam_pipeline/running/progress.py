"""Showing a job's progress: as a bar on a terminal, and as plain lines in a log."""

import contextvars
import shutil
import sys
import threading
import time
from collections.abc import Callable, Mapping
from typing import Self

from tqdm import tqdm

from beam_pipeline import console

BAR_SECONDS, LOG_SECONDS = 0.25, 15.0


def describe(counts: Mapping[str, int], seconds: float, *, writes: bool) -> tuple[float, str]:
    """Return the share that is done, and a line about it. `seconds` have passed since the rows were counted.

    >>> describe({"rows_found": 1000, "rows_read": 500}, 5, writes=True)
    (0.25, '50 rows/s, 00:15 left, 500 of 1,000 read, 0 written')
    """
    found, read, written = (counts.get(f"rows_{name}", 0) for name in ("found", "read", "written"))
    calls = f"{counts['function_calls']:,} given to your functions, " if counts.get("function_calls") else ""
    if calls and not read:
        return 0.0, calls.removesuffix(", ")
    if not found or not read:
        return 0.0, f"counting rows, {counts.get('bytes_counted', 0) / 1e6:,.0f} MB so far" if counts else "running"
    done = min(1.0, (read + written + counts.get("rows_dropped", 0)) / (2 * found) if writes else read / found)
    rate, left = done * found / max(seconds, 1e-3), tqdm.format_interval(seconds * (1 - done) / done)
    # A narrow terminal cuts off the end.
    line = f"{calls}{rate:,.0f} rows/s, {left} left, {read:,} of {found:,} read"
    return done, f"{line}, {written:,} written" if writes else line


class Progress:
    """Shows the progress from a thread of its own, for as long as the `with` block lasts."""

    def __init__(self, title: str, counts: Callable[[], Mapping[str, int]]) -> None:
        self._title, self._counts = title, counts
        self._terminal = console.current_messages().prints and sys.stderr.isatty()
        self._ended = threading.Event()
        self._thread = threading.Thread(target=contextvars.copy_context().run, args=(self._report,), daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join(timeout=1)
        if self._terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def _report(self) -> None:
        counted = logged = time.monotonic()
        pause = BAR_SECONDS
        while not self._ended.wait(pause):
            asked = time.monotonic()
            counts, now = self._counts(), time.monotonic()
            pause = max(BAR_SECONDS, min(LOG_SECONDS, 50 * (now - asked)))  # A slow runner is asked less often.
            counted = counted if counts.get("rows_read") else now
            done, line = describe(counts, now - counted, writes=self._title in ("building", "compacting"))
            if self._terminal and not self._ended.is_set():
                print(f"\r{self._bar(done, line)}\x1b[K", end="", file=sys.stderr, flush=True)
            elif now - logged >= LOG_SECONDS:
                console.note(f"{self._title}: {done:.0%}, {line}")
                logged = now

    def _bar(self, done: float, line: str) -> str:
        width = shutil.get_terminal_size().columns - 1
        bar = tqdm.format_meter(
            done, 1, 0, ncols=max(10, width - len(line) - 1), bar_format="{percentage:3.0f}% |{bar}|"
        )
        return f"{bar} {line}"[:width]
