"""Noticing that the sides of a file do not belong together. Long sentences have long translations."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np

from transforms.core.block import Block, Origin
from transforms.core.findings import Finding
from transforms.core.hashing import hashes_of
from transforms.core.ragged import Ragged
from transforms.diagnostics.pair_profile import PairProfile, profile_counts
from transforms.kernels.scans import best_stretch
from transforms.readers.text.drift import log_lengths, misfit

_SHIFTS, _FARTHEST_SHIFT = (1, -1, 2, -2, 3, -3), 1000
_LEAST_ROWS = 50
_MARGIN, _HINT = 0.25, 9.0  # in units of the mean misfit of unrelated lines
_TELLING_MISFIT, _UNRELATED_MISFIT = 0.55, 0.7
_SURE_ROWS = 300
# Chance gives a stretch of evidence E about once in exp(E * rate) rows. It falls slowly where lengths say little.
_RATE_OF_TRANSLATIONS, _RATE_OF_OTHER_PAIRS = 1.0, 0.35
_LOG_ODDS = 11
_MOSTLY = 0.9
_LEAST_COMPARED_ROWS, _MOST_COMPARED_ROWS = 12, 2000


@dataclass(frozen=True)
class AlignmentCheck:
    """`earlier` has the profile of the rows that a dataset already holds, by the number of their corpus."""

    earlier: Mapping[int, PairProfile] = field(default_factory=dict)
    has_corpora: bool = False
    is_of_this_run: bool = False  # If so, the profiles are train's own, and only held-out files are held to them.

    def of_corpus(self, number: int | None) -> "AlignmentCheck":
        """Return the check for blocks that hold this corpus alone, without its number."""
        own = {0: self.earlier[number]} if number is not None and number in self.earlier else {}
        return replace(self, earlier=own, has_corpora=False)

    def __call__(self, block: Block) -> Iterator[Finding]:
        source, target = block.original_text("source"), block.original_text("target")
        # Held-out files that belong to no corpus need not look like any.
        earlier = {} if self.has_corpora and not block.split.corpus_rows else self.earlier
        if self.is_of_this_run and block.split.name == "train":
            earlier = {}
        for origin, rows in _inputs_in(block):
            names = " and ".join(dict.fromkeys(origin.file_of(side) for side in ("source", "target")))
            sides, lines = (source[rows], target[rows]), block.lines[rows]
            found = list(_shifts(*sides, lines, names, total_rows=origin.rows))
            if not found and origin.corpus in earlier and len(lines) >= _LEAST_COMPARED_ROWS:
                found += _unlike(earlier[origin.corpus], *sides, lines, names)
            yield from found


def _inputs_in(block: Block) -> Iterator[tuple[Origin, slice]]:
    """Yield each input's rows, which stand side by side."""
    origins = [next(same) for _, same in groupby(block.origins, lambda origin: origin.source)]
    borders = [0, *block.rows.searchsorted([origin.first_row for origin in origins[1:]]).tolist(), len(block)]
    return zip(origins, map(slice, borders, borders[1:]), strict=True)


def _shifts(source: Ragged, target: Ragged, lines: np.ndarray, names: str, *, total_rows: int) -> Iterator[Finding]:
    """Find the ranges of lines whose lengths agree better when the target is shifted."""
    if len(lines) < _LEAST_ROWS:
        return
    one, other = (logs - logs.mean() for logs in (log_lengths(side.lengths) for side in (source, target)))
    in_step = misfit(one, other)
    if best_stretch(in_step - _MARGIN)[2] <= _HINT:  # Not even a perfect fit could gain enough.
        return
    is_telling = in_step.mean() < _TELLING_MISFIT
    proof = (np.log(max(total_rows, len(lines))) + _LOG_ODDS) / (
        _RATE_OF_TRANSLATIONS if is_telling else _RATE_OF_OTHER_PAIRS
    )
    for shift in dict.fromkeys([*_SHIFTS, *_likeliest_shift(one, other, in_step)]):
        shifted = misfit(one, np.roll(other, shift))
        first, stop, gain = best_stretch(in_step - shifted - _MARGIN)
        if gain <= _HINT or shifted[first:stop].mean() >= 0.5 or _is_dialogue(source, target, shift):
            continue
        place = f"{names}: lines {lines[first]:,} to {lines[stop - 1]:,}"
        advice = "Look for a lost line at each end, and mend the files."
        if gain > proof:
            yield Finding.error("misaligned", f"{place} look shifted against the target. {advice}")
        elif shift in _SHIFTS and (is_telling or stop - first >= _SURE_ROWS):
            yield Finding.warning(
                "maybe_misaligned", f"{place} may be shifted, though chance could explain it. {advice}"
            )


def _likeliest_shift(one: np.ndarray, other: np.ndarray, in_step: np.ndarray) -> list[int]:
    """Return the shift at which the lengths of the worst stretch correlate best, if its lines look unrelated."""
    first, stop, _ = best_stretch(in_step - _UNRELATED_MISFIT)
    if stop - first < _LEAST_ROWS:
        return []
    size, farthest = 2 * (stop - first), min(_FARTHEST_SHIFT, (stop - first) // 2)
    spectra = [np.fft.rfft(side[first:stop] - side[first:stop].mean(), size) for side in (one, other)]
    shifts = np.setdiff1d(np.arange(-farthest, farthest + 1), 0)
    return [int(shifts[np.fft.irfft(spectra[0] * spectra[1].conj(), size)[shifts].argmax()])]


def _is_dialogue(source: Ragged, target: Ragged, shift: int) -> bool:
    """Return whether many answers are a later row's question, as where each turn of a talk makes a pair."""
    questions, answers = hashes_of(source)[:, 0], hashes_of(target)[:, 0]
    return shift > 0 and (questions == np.roll(answers, shift)).mean() > 0.1 and (questions == answers).mean() < 0.01


def _unlike(earlier: PairProfile, source: Ragged, target: Ragged, lines: np.ndarray, names: str) -> Iterator[Finding]:
    sampled = slice(None, None, -(-len(lines) // _MOST_COMPARED_ROWS))
    new = PairProfile.of(profile_counts(source[sampled], target[sampled]))
    place = f"{names}: in lines {lines[0]:,} to {lines[-1]:,}"
    if _look_swapped(earlier, new):
        yield Finding.error(
            "misaligned",
            f"{place}, the source looks like the dataset's target, and the target like its source. Swap them.",
        )
    elif _has_two_languages(earlier) and (hashes_of(source) == hashes_of(target)).mean() > _MOSTLY:
        yield Finding.error(
            "misaligned", f"{place}, the target is a copy of the source, unlike in the dataset. Give its translation."
        )
    elif _look_unrelated(earlier, new):
        yield Finding.error(
            "misaligned",
            f"{place}, the sides look unrelated. Their lengths have a correlation of {new.correlation:.2f}, and those "
            f"of the dataset's rows {earlier.correlation:.2f}. Check that the sides belong together, line by line.",
        )


def _look_swapped(earlier: PairProfile, new: PairProfile) -> bool:
    """Return whether each new side has letters much nearer to the other earlier side's than those two are."""
    crossed = max(map(_distance, new.letters, earlier.letters[::-1]))
    share = 0.45 + 2 / new.rows  # Few rows are far from anything.
    return _has_two_languages(earlier) and crossed < share * _distance(*earlier.letters)


def _has_two_languages(profile: PairProfile) -> bool:
    return profile.rows >= _LEAST_COMPARED_ROWS and _distance(*profile.letters) >= 0.03


def _distance(shares: np.ndarray, others: np.ndarray) -> float:
    """Return the square of the Hellinger distance. It is about 0.07 between English and German."""
    return float(1 - np.sqrt(shares * others).sum())


def _look_unrelated(earlier: PairProfile, new: PairProfile) -> bool:
    """Lengths also cease to correlate where all rows are about as long, but then they do not differ more."""
    if earlier.rows < _LEAST_COMPARED_ROWS or earlier.correlation < 0.7:
        return False
    fall = np.arctanh(min(earlier.correlation, 0.9)) - np.arctanh(np.clip(new.correlation, -0.99, 0.99))
    chance = np.sqrt(1 / (new.rows - 3) + 1 / (earlier.rows - 3))
    return bool(new.correlation < 0.35 and fall > 3.5 * chance and new.spread > 2 * earlier.spread)
