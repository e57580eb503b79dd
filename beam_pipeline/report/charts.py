"""The geometry of the report's charts. Coordinates run from 0 to 1, from the lower left."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

from transforms.diagnostics.scores import ScoreSummary
from transforms.diagnostics.statistics import PAIR_BITS

_MOST_BARS = 96
Ticks = list[tuple[float, str]]


@dataclass(frozen=True)
class Box:
    x: float
    y: float
    width: float
    height: float
    title: str
    strength: float = 1
    is_over: bool = False


@dataclass(frozen=True)
class Chart:
    boxes: list[Box]
    x_ticks: Ticks
    y_ticks: Ticks
    cut_off: float | None = None
    has_diagonal: bool = False


def percentile(lengths: Mapping[str, int], share: float) -> int:
    """Return the length within which this share of the rows lies.

    >>> percentile({"3": 98, "50": 2}, 0.5), percentile({"3": 98, "50": 2}, 0.99)
    (3, 50)
    """
    left = share * sum(lengths.values())
    for length in sorted(map(int, lengths)):
        left -= lengths[str(length)]
        if left <= 0:
            return length
    return 0


def histogram(lengths: Mapping[str, int], cut_off: int | None, unit: str = "tokens") -> Chart:
    """Draw the rows by their length. The last bar also holds all longer rows."""
    scale = cut_off or percentile(lengths, 0.9)
    reach = min(max(scale * 5 // 4, percentile(lengths, 0.999)), max(4 * scale, percentile(lengths, 0.9)))
    step = 1 << ((reach - 1) // _MOST_BARS).bit_length()
    count, bars = reach // step + 1, Counter[int]()
    for length, rows in lengths.items():
        bars[min(max(int(length) - 1, 0) // step, count - 1)] += rows
    tallest, boxes = max(bars.values()), []
    for bar, rows in sorted(bars.items()):
        first = bar * step + 1
        span = f"{first:,} to {first + step - 1:,}" if step > 1 else f"{first:,}"
        if bar == count - 1:
            span = f"{first:,} or more"
        title = f"{span} {unit}: {rows:,} rows"
        is_over = cut_off is not None and first > cut_off
        boxes.append(Box(bar / count, 0, 1 / count, max(rows / tallest, 0.006), title, is_over=is_over))
    return Chart(boxes, _ticks(count * step), _ticks(tallest), cut_off and cut_off / (count * step))


def scores(summary: ScoreSummary) -> Chart:
    bins, cut = summary.bins(50), summary.cut
    low, width = bins[0][0], bins[-1][1] - bins[0][0]
    tallest, boxes = max(rows for _, _, rows in bins), []
    for start, stop, rows in (each for each in bins if each[2]):
        title, is_low = f"{start:g} to {stop:g}: {rows:,} rows", cut is not None and stop <= cut
        height = max(rows / tallest, 0.006)
        boxes.append(Box((start - low) / width, 0, (stop - start) / width, height, title, is_over=is_low))
    borders = [border for each in replace(summary, cut=None).bins(5) for border in each[:2]]
    ticks = [((border - low) / width, f"{border:g}") for border in sorted({*borders}) if low <= border <= low + width]
    return Chart(boxes, ticks, _ticks(tallest), None if cut is None else (cut - low) / width)


def _ticks(most: int) -> Ticks:
    round_numbers = (digit * 10**power for power in range(16) for digit in (1, 2, 5))
    step = next(number for number in round_numbers if most <= 6 * number)
    return [(value / most, _short(value)) for value in range(0, most + 1, step)]


def _short(value: int) -> str:
    return next(
        (f"{value / size:g}{unit}" for size, unit in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if value >= size), str(value)
    )


def pairs(cells: Mapping[str, int]) -> Chart:
    """Draw source length against target length, on logarithmic axes."""
    rows = {tuple(map(int, cell.split())): count for cell, count in cells.items()}
    powers, most, boxes = max(map(max, rows)).bit_length(), max(rows.values()), []
    for corner, count in sorted(rows.items()):
        x, y = (math.log2(length) / powers for length in corner)
        x_end, y_end = (math.log2(n + (1 << max(0, n.bit_length() - PAIR_BITS))) / powers for n in corner)
        title = f"{corner[0]:,} and {corner[1]:,} tokens: {count:,} rows"
        boxes.append(Box(x, y, x_end - x, y_end - y, title, 0.1 + 0.9 * (math.log1p(count) / math.log1p(most)) ** 2))
    ticks = [(power / powers, f"{1 << power:,}") for power in range(0, powers + 1, 1 + powers // 10)]
    return Chart(boxes, ticks, ticks, has_diagonal=True)
