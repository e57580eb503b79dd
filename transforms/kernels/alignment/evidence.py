"""Measuring what speaks for and against two sides being translations. Stored weights fit these very measures."""

import numpy as np

from transforms.kernels.alignment.lexicon import likeness, nearness
from transforms.kernels.alignment.words import MARK, NAME, NUMBER
from transforms.kernels.intrinsics import count_bits
from transforms.kernels.jit import helper, kernel

PARTNERS = 4
ENTRY = np.dtype(
    [
        ("partners", "<u2", PARTNERS),  # the ids of a word's likeliest translations, from the best on, or 0
        ("chances", "u1", PARTNERS),  # of each, in 255ths
        ("rarity", "<f4"),  # 1 over the word's share of its side's words
    ]
)
MEASURES = 14

_NOTE = np.dtype(
    [
        ("place", "f4"),  # from 0 to 1
        ("found", "f4"),  # the chances of those of its partners that the other side has
        ("called", "f4"),  # the best chance that a word of the other side gives it
        ("support", "f4"),  # the sum of those chances, each weighed by `nearness`
        ("alike", "f4"),  # the best `likeness` to a word of the other side
        ("copied", "f4"),  # 1 if the other side has a copy that no other word has taken
        ("previous", "i4"),  # the last word before it with the same id, or -1
    ]
)


@helper
def rough_log(value: float) -> float:
    """Return a logarithm to base 2 that is a straight line between the powers of two."""
    return np.float32(value).view(np.int32) / (1 << 23) - 127


@helper
def _note_copies(source: np.ndarray, source_notes: np.ndarray, target: np.ndarray, target_notes: np.ndarray) -> None:
    for i in range(len(source)):
        key, sounds, note = source[i].key, source[i].sounds, source_notes[i]
        least = count_bits(sounds) + 4  # This spares most words the division in `likeness`.
        for j in range(len(target)):
            if key == target[j].key and not note.copied and not target_notes[j].copied:
                note.copied = target_notes[j].copied = 1
            if 4 * count_bits(sounds & target[j].sounds) > least + count_bits(target[j].sounds):
                alike = likeness(sounds, target[j].sounds)
                note.alike, target_notes[j].alike = max(note.alike, alike), max(target_notes[j].alike, alike)


@helper
def _note_partners(
    words: np.ndarray,
    notes: np.ndarray,
    entries: np.ndarray,
    others: np.ndarray,
    other_notes: np.ndarray,
    last: np.ndarray,
) -> None:
    """Look for each word's partners among the `others`. `last` has -1 for each id, before and after."""
    for j in range(len(others)):
        other_notes[j].previous, last[others[j].id] = last[others[j].id], j
    last[0] = -1
    for i in range(len(words)):
        entry, note = entries[words[i].id], notes[i]
        for rank in range(PARTNERS):
            j, chance = last[entry.partners[rank]], np.float32(entry.chances[rank] * (1 / 255))
            if j < 0 or words[i].kind == others[j].kind == NUMBER:  # A number is never another number.
                continue
            note.found += chance
            while j >= 0:
                other = other_notes[j]
                other.called = max(other.called, chance)
                other.support += chance * nearness(note.place, other.place)
                j = other.previous
    for j in range(len(others)):
        last[others[j].id] = -1


@helper
def _add_side(words: np.ndarray, notes: np.ndarray, entries: np.ndarray, other_count: int, out: np.ndarray) -> float:
    """Add one side's measures to `out`, and return how many of its numbers the other side lacks."""
    gain = same = due = missed = surely_missed = names = lost_names = numbers = lost_numbers = lost_marks = 0.0
    head = head_covered = tail = tail_covered = 0.0
    count, share = 1, 1 / max(other_count, 1)
    for i in range(len(words)):
        kind, note, entry = words[i].kind, notes[i], entries[words[i].id]
        expected = (entry.chances[0] + entry.chances[1] + entry.chances[2] + entry.chances[3]) * (1 / 255)
        if kind == MARK:
            lost_marks += (1 - note.copied) * expected
            continue
        translated = np.sqrt(max(note.found / (entry.chances[0] * (1 / 255) + 0.05), note.called))
        alike = min(1.0, max(note.copied, 2.5 * note.alike))
        covered = min(1.0, max(translated, alike))
        early, late = (note.place < 0.4) * (expected + 0.3), (note.place > 0.6) * (expected + 0.3)
        head, head_covered = head + early, head_covered + early * covered
        tail, tail_covered = tail + late, tail_covered + late * covered
        if kind == NUMBER:
            numbers, lost_numbers = numbers + note.copied, lost_numbers + 1 - covered
            continue
        count, same, due = count + 1, same + alike, due + expected
        gain += rough_log(1 + (note.support + (note.copied + note.alike) / 2) * share * entry.rarity)
        missed, surely_missed = missed + (1 - covered) * expected, surely_missed + (1 - covered) * expected * expected
        names, lost_names = names + (kind == NAME), lost_names + (kind == NAME) * (1 - covered)
    measures = (
        gain / count,  # how much likelier the words are beside the other side than anywhere
        gain / np.sqrt(count),
        missed / (due + 0.5),  # the words whose translation is known, and is not there
        surely_missed / np.sqrt(count),
        min((head_covered + 0.25) / (head + 0.5), (tail_covered + 0.25) / (tail + 0.5)),  # the worse end
        same / count,
        lost_names / (names + 1),
        np.sqrt(numbers),
        lost_numbers / (lost_numbers + 1),
        np.sqrt(lost_marks),
        rough_log(count),
    )
    for index in range(len(measures)):
        out[index] += measures[index]
    return lost_numbers


@kernel
def measure_pairs(
    source: np.ndarray,
    source_lengths: np.ndarray,
    target: np.ndarray,
    target_lengths: np.ndarray,
    sizes: np.ndarray,
    lexicons: np.ndarray,
    folds: np.ndarray,
) -> np.ndarray:
    """Return the measures of each pair, by its fold's lexicon. `sizes` has the sides' lengths on a common scale."""
    out = np.zeros((len(folds), MEASURES))
    last = np.full(lexicons.shape[2], -1, np.int16)
    notes = np.empty(source_lengths.max() + target_lengths.max(), _NOTE)
    first = other_first = 0
    for pair in range(len(folds)):
        height, width, lexicon = source_lengths[pair], target_lengths[pair], lexicons[folds[pair]]
        ones, others = source[first : first + height], target[other_first : other_first + width]
        one_notes, other_notes = notes[:height], notes[height : height + width]
        for side in (one_notes, other_notes):
            for index, note in enumerate(side):
                note.place = (index + 0.5) / len(side)
                note.found = note.called = note.support = note.alike = note.copied = 0
        _note_copies(ones, one_notes, others, other_notes)
        _note_partners(ones, one_notes, lexicon[0], others, other_notes, last)
        _note_partners(others, other_notes, lexicon[1], ones, one_notes, last)
        lost = _add_side(ones, one_notes, lexicon[0], width, out[pair])
        lost = min(lost, _add_side(others, other_notes, lexicon[1], height, out[pair]))
        total = sizes[0, pair] + sizes[1, pair]
        gap = abs(sizes[0, pair] - sizes[1, pair]) / total
        out[pair, -3], out[pair, -2], out[pair, -1] = lost / (lost + 1), gap, gap * np.sqrt(min(total, 2000.0))
        first, other_first = first + height, other_first + width
    return out
