"""Learning which words translate each other.

Each pair has a grid of cells, with a line for each source word and a column for each target word. Two steps take turns
on the cells: `share_out` turns counts into the chance that two words are linked, and `count_others` adds those up.
"""

import numpy as np

from transforms.kernels.intrinsics import count_bits
from transforms.kernels.jit import helper, kernel

_ZERO, _ONE = np.float32(0), np.float32(1)
_UNSEEN = np.float32(0.03)  # the count of two words that no other pair links
_ALIKE = np.float32(0.3)  # what speaks for a link between equal words before anything is known
_UNLINKED = np.float32(0.05)  # what speaks for a word having no partner
_LEAST_COUNT = np.float32(0.05)


@helper
def nearness(one: float, other: float) -> float:
    """Weigh a link by the places of its words, each from 0 to 1. The mean weight is about 1."""
    return np.float32(2.5) / (_ONE + np.float32(40) * (one - other) * (one - other))


@helper
def likeness(one: np.uint64, other: np.uint64) -> float:
    """Return how alike two words sound, from 0 to 1. Short words need more in common."""
    shared, total = np.int32(count_bits(one & other)), np.int32(count_bits(one) + count_bits(other))
    return np.float32(max(0, 4 * shared - total - 4)) / np.float32(total + 1)


@kernel
def share_out(
    cells: np.ndarray,
    source: np.ndarray,
    heights: np.ndarray,
    target: np.ndarray,
    widths: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Replace each cell's count by its share of its line or of its column, whichever is less."""
    scales = (1 / np.sqrt(counts + 1)).astype(np.float32)
    for pair in range(len(heights)):
        height, width = heights[pair], widths[pair]
        grid = cells[: height * width].reshape(height, width)
        places = ((np.arange(width) + 0.5) / width).astype(np.float32)
        sounds, keys, column_scales = np.empty(width, np.uint64), np.empty(width, np.uint32), np.empty_like(places)
        for j, word in enumerate(target[:width]):
            sounds[j], keys[j], column_scales[j] = word.sounds, word.key, scales[1, word.id]
        lines, columns = np.full(height, _UNLINKED), np.full(width, _UNLINKED)
        for i, word in enumerate(source[:height]):
            key, sound, scale, place = word.key, word.sounds, scales[0, word.id], np.float32((i + 0.5) / height)
            for j in range(width):
                alike = _ALIKE * max(np.float32(key == keys[j]), likeness(sound, sounds[j]))
                grid[i, j] = ((grid[i, j] + _UNSEEN) * scale * column_scales[j] + alike) * nearness(place, places[j])
        for i in range(height):
            total = _UNLINKED
            for j in range(width):
                total += grid[i, j]
                columns[j] += grid[i, j]
            lines[i] = total
        for i in range(height):
            for j in range(width):
                grid[i, j] /= max(lines[i], columns[j])
        cells, source, target = cells[height * width :], source[height:], target[width:]


@helper
def _offer(partners: np.ndarray, links: np.ndarray, partner: int, count: float) -> None:
    """Keep the partners with the most links, from the best on."""
    for place in range(len(links)):
        if count > links[place]:
            partners[place], links[place], partner, count = partner, count, partners[place], links[place]


@kernel
def count_others(
    cells: np.ndarray, lines: np.ndarray, counts: np.ndarray, target_ids: np.ndarray, kept: int
) -> tuple[np.ndarray, np.ndarray]:
    """Replace each cell's chance by the sum over all other cells of the same two words, so that none proves itself.

    `lines` has each line's first cell, first target word and width, in the order of the source words' ids.
    Return for each word of each side its best partners, and its links to them.
    """
    size = counts.shape[1]
    partners, links = np.zeros((2, size, kept), np.int64), np.zeros((2, size, kept), np.float32)
    sums, seen = np.zeros(size, np.float32), np.empty(size + 1, np.int64)
    for word in range(size):
        own, lines, found = lines[: counts[0, word]], lines[counts[0, word] :], 0
        for line in range(len(own)):
            cell, first, width = np.uint64(own[line, 0]), np.uint64(own[line, 1]), np.uint64(own[line, 2])
            for j in range(width):
                other = target_ids[first + j]
                seen[found] = other
                found += sums[other] == 0  # No cell is 0.
                sums[other] += cells[cell + j]
        for line in range(len(own)):
            cell, first, width = np.uint64(own[line, 0]), np.uint64(own[line, 1]), np.uint64(own[line, 2])
            for j in range(width):
                cells[cell + j] = sums[target_ids[first + j]] - cells[cell + j]
        for other in seen[:found]:
            if word and other and sums[other] > _LEAST_COUNT:
                _offer(partners[0, word], links[0, word], other, sums[other])
                _offer(partners[1, other], links[1, other], word, sums[other])
            sums[other] = _ZERO
    return partners, links
