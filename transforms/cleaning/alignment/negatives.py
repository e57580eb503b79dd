"""Pairs that are misaligned on purpose, in the ways of a crawl."""

import re
from collections.abc import Callable, Iterator
from random import Random

Pair = tuple[str, str]
Draw = Callable[[], float]


def misaligned(pairs: list[Pair], *, seed: str) -> Iterator[list[Pair]]:
    """Yield the pairs with a stranger's target, with a neighbour's, and then with each kind of partial damage.

    The pairs must be in a random order.
    """
    strangers = list(zip(pairs, pairs[1:] + pairs[:1], strict=True))
    yield [(source, target) for (source, _), (_, target) in strangers]

    # In the order of the alphabet, the next target often comes from the same template or topic.
    targets = sorted({target for _, target in pairs})
    neighbours = dict(zip(targets, targets[1:] + targets[:1], strict=True))
    yield [(source, neighbours[target]) for source, target in pairs]

    draw = Random(seed).random  # Of its methods, only this one gives the same numbers in every version of Python.
    for damage in (_cut, _extended, _spliced, _reworded, _renumbered):
        yield [
            (damage(source, other[0], draw), target) if draw() < 0.5 else (source, damage(target, other[1], draw))
            for (source, target), other in strangers
        ]


def _split(text: str, near: float) -> tuple[str, str]:
    """Split text at a space soon after a place, or right there if it has none."""
    at = max(int(near), text.find(" ", int(near), int(near) + 10))
    return text[:at], text[at:]


def _cut(text: str, other: str, draw: Draw) -> str:
    return _split(text, len(text) * (0.3 + 0.4 * draw()))[draw() < 0.5]


def _extended(text: str, other: str, draw: Draw) -> str:
    more, _ = _split(other, len(text) * (0.4 + 0.6 * draw()))
    return f"{text} {more}" if draw() < 0.5 else f"{more} {text}"


def _spliced(text: str, other: str, draw: Draw) -> str:
    head, tail = _split(text, len(text) * (0.3 + 0.4 * draw()))
    if draw() < 0.5:
        return f"{head} {_split(other, max(0, len(other) - len(tail)))[1]}"
    return f"{_split(other, len(head))[0]} {tail}"


def _reworded(text: str, other: str, draw: Draw) -> str:
    words, others = text.split(" "), other.split(" ")
    places = sorted(range(len(words)), key=lambda _: draw())
    for place in places[: max(1, round(0.4 * len(words)))]:
        words[place] = others[int(draw() * len(others))]
    return " ".join(words)


def _renumbered(text: str, other: str, draw: Draw) -> str:
    """Fill a template with another number. Text without one is reworded."""
    if not (numbers := list(re.finditer("[1-9]", text))):
        return _reworded(text, other, draw)
    digit = numbers[int(draw() * len(numbers))]
    return f"{text[: digit.start()]}{int(digit[0]) % 9 + 1}{text[digit.end() :]}"
