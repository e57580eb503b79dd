"""The report's statistics of train. They are small, and the same in whatever order the blocks are merged."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from transforms.cleaning.exchanges import Exchanges
from transforms.core import text as texts
from transforms.core.block import Block
from transforms.core.messages import Messages
from transforms.core.ragged import Ragged, joined
from transforms.core.row_type import Kind
from transforms.diagnostics.pair_profile import profile_counts
from transforms.diagnostics.scores import ScoreSummary, summaries
from transforms.tasks.base import Task
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.training.counts import COUNT, WORD, word_counts, wordpiece_words

LENGTH_BITS, PAIR_BITS = 9, 4  # the leading bits of a length that are kept
SAMPLE_ROWS, SHOWN_BYTES, SHOWN_IDS = 8, 400, 100
SHOWN_SPANS, SPAN_EDGE_IDS = 13, 40  # of a conversation, and at each end of a long span
PROFILE = "profile"
_SAMPLED_ROWS, _FEWEST_SAMPLED_ROWS, _SAMPLED_BYTES = 2000, 200, 1000
_SEARCHED_ROWS, _SEARCHED_BYTES = 4000, 4000  # for unknown words, in the whole split and in a row


@dataclass(frozen=True)
class SampledText:
    """The start of one side of some rows of a corpus."""

    corpus: int
    side: str
    rows: list[int]
    starts: list[str]
    sizes: list[int]  # the bytes of each whole text

    @classmethod
    def of(cls, corpus: int, side: str, rows: np.ndarray, text: Ragged) -> "SampledText":
        return cls(corpus, side, rows.tolist(), text.cut(_SAMPLED_BYTES).strings("ignore"), text.lengths.tolist())


@dataclass
class Statistics:
    """`counts` has "lengths/SIDE", "longest", "overlong", "pairs", "profile/CORPUS" and "unknown/SIDE".

    Its keys are text, as in JSON. `rows` are for the report, and `sample` for the checks.
    """

    counts: dict[str, Counter[str]] = field(default_factory=dict)
    rows: list[dict[str, Any]] = field(default_factory=list)
    sample: list[SampledText] = field(default_factory=list)
    scores: list[ScoreSummary] = field(default_factory=list)


def merged(parts: Iterable[Statistics]) -> Statistics:
    whole = Statistics()
    scores: dict[tuple[int, str], ScoreSummary] = {}
    for part in parts:
        for each in part.scores:
            key = each.corpus, each.name
            scores[key] = scores[key] + each if key in scores else each
        whole.rows += part.rows
        whole.sample += part.sample
        for name, counts in part.counts.items():
            whole.counts.setdefault(name, Counter()).update(counts)
    whole.scores = [scores[key] for key in sorted(scores)]
    return whole


def measure(block: Block, task: Task, tokenizers: Mapping[str, Tokenizer]) -> Statistics:
    scores = list(summaries(block))
    if not len(block):
        return Statistics(scores=scores)
    ids, uncut = block.tokenized(), task.row_lengths(block)
    counts = {f"lengths/{name}": _histogram(lengths) for name, lengths in uncut.items()}
    counts["longest"] = _histogram(np.maximum.reduce(list(uncut.values())))
    counts["overlong"] = Counter({name: int((lengths > task.length).sum()) for name, lengths in uncut.items()})
    if len(tokenizers) == 2:
        counts["pairs"] = _pairs(*(ids[side].lengths for side in tokenizers))
    elif task.fields.has(Kind.TRANSLATION):
        counts["pairs"] = _pairs(*uncut.values())
    for side, tokenizer in tokenizers.items():
        if (unknown := task.special_ids[side].unknown) is not None:
            counts[f"unknown/{side}"] = _unknown_words(block, side, tokenizer, unknown)
    sample = []
    if len(rows := _sampled_rows(block)):
        sides = [rows.columns[side] for side in task.special_ids]
        if isinstance(sides[0], Messages):  # The roles are no part of the text.
            sides = Exchanges.of_sides(sides).sides()
        sample += [
            SampledText.of(block.corpus, side, rows.rows, text)
            for side, text in zip(task.special_ids, sides, strict=False)
        ]
        if task.fields.has(Kind.TRANSLATION):
            counts[f"{PROFILE}/{block.corpus}"] = profile_counts(
                rows.original_text("source"), rows.original_text("target")
            )
    return Statistics(counts, _shown_rows(block, list(task.special_ids), task.length), sample, scores)


def _sampled_rows(block: Block) -> Block:
    """Draw a few rows of each corpus by their numbers, so that the draw does not depend on the blocks."""
    sizes = np.array(block.split.corpus_rows or [block.split.rows])
    shares = max(_SAMPLED_ROWS // len(sizes), _FEWEST_SAMPLED_ROWS) / np.maximum(sizes, 1)
    draws = block.rows.astype(np.uint32) * np.uint32(2654435761)
    return block.select(np.flatnonzero(draws < shares[block.corpus] * 2**32))


def _histogram(lengths: np.ndarray) -> Counter[str]:
    """Count the rows of each length. Long lengths are rounded up to their leading bits."""
    short = np.bincount(np.minimum(lengths, 1 << LENGTH_BITS))[: 1 << LENGTH_BITS]
    counts = Counter({str(length): int(short[length]) for length in np.flatnonzero(short).tolist()})
    long = lengths[lengths >= 1 << LENGTH_BITS]
    dropped_bits = np.frexp(long)[1] - LENGTH_BITS
    return counts + Counter(map(str, (-(-long >> dropped_bits) << dropped_bits).tolist()))


def _pairs(first: np.ndarray, second: np.ndarray) -> Counter[str]:
    """Count the rows in each cell of a logarithmic grid, keyed "first second". A float's leading bits give the cell."""
    shift, one = 24 - PAIR_BITS, np.float32(1).view(np.int32)
    x, y = (np.maximum(lengths, 1).astype(np.float32).view(np.int32) - one >> shift for lengths in (first, second))
    height = int(y.max(initial=0)) + 1
    grid = np.bincount(x * height + y)
    cells = np.flatnonzero(grid)
    corners = (((each << shift) + one).astype(np.int32).view(np.float32).tolist() for each in divmod(cells, height))
    return Counter({f"{a:.0f} {b:.0f}": n for a, b, n in zip(*corners, grid[cells].tolist(), strict=True)})


def _unknown_words(block: Block, side: str, tokenizer: Tokenizer, unknown: int) -> Counter[str]:
    """Count the words that give an unknown token. Where many rows have one, a sample is counted and scaled up."""
    rows = np.flatnonzero(block.tokenized()[side].count(unknown))
    if not len(rows):
        return Counter()
    quota = -(-_SEARCHED_ROWS * block.rows_read // block.split.rows)
    step = -(-len(rows) // quota)
    searched = rows[::step]
    text = Ragged.of_text(block.text[side][searched].cut(_SEARCHED_BYTES).strings("ignore"))
    words = word_counts(wordpiece_words(texts.lower(text) if tokenizer.lowercase else text))
    words = words.take(tokenizer.encode(words[WORD]).count(unknown) > 0)
    counts: Counter[str] = Counter()
    for word, count in zip(words[WORD].cut(60).strings("ignore"), words[COUNT].tolist(), strict=True):
        counts[word] += count * len(rows) // len(searched)
    return counts


def _shown_rows(block: Block, sides: list[str], length: int) -> list[dict[str, Any]]:
    """Return the first row that was kept at or after each of some evenly spaced places in the split."""
    wanted = (2 * np.arange(SAMPLE_ROWS) + 1) * block.split.rows // (2 * SAMPLE_ROWS)
    places = np.unique(block.rows.searchsorted(wanted[wanted >= block.first_row]))
    chosen = block.select(places[places < len(block)])
    samples: list[dict[str, Any]] = [
        {"row": row, "file": chosen.origin_of(row).name_of(None), "line": line, "sides": {}}
        for row, line in zip(chosen.rows.tolist(), chosen.lines.tolist(), strict=True)
    ]
    columns, shown = chosen.tokenized().columns, chosen.shown(slice(None))
    for side in sides:
        ids = columns.get(side, Ragged.of([[]] * len(chosen)))
        starts = shown[side].cut(SHOWN_BYTES).strings("ignore")
        first_ids = ids.cut(SHOWN_IDS).tolist()
        for number, sample in enumerate(samples):
            sample["sides"][side] = {
                "text": starts[number],
                "ids": first_ids[number],
                "tokens": int(ids.lengths[number]),
            }
    if "loss" in columns:
        whole = joined([columns[side] for side in sides])
        rows = zip(samples, whole.cut(length).tolist(), whole.lengths.tolist(), columns["loss"].tolist(), strict=True)
        for sample, kept, tokens, borders in rows:
            borders = [min(border, length) for border in borders]
            _mark_loss(sample["sides"].values(), borders)
            sample |= loss_spans(kept, borders) | {"cut_tokens": tokens - len(kept)}
    return samples


def _mark_loss(sides: Iterable[dict[str, Any]], borders: list[int]) -> None:
    """Note for each shown id whether it has a loss, which it does after an odd number of borders."""
    first = 0
    for side in sides:
        side["loss"] = (np.searchsorted(borders, first + np.arange(len(side["ids"])), "right") % 2).tolist()
        first += side["tokens"]


def loss_spans(ids: list[int], borders: list[int]) -> dict[str, Any]:
    """Divide the ids where the loss starts or stops. The middle of a long span is only counted.

    >>> loss_spans([7, 8, 9], [1, 3])
    {'spans': [{'loss': False, 'ids': [7]}, {'loss': True, 'ids': [8, 9]}], 'later_tokens': 0}
    """
    places = [0, *borders, len(ids)][: SHOWN_SPANS + 1]
    spans: list[dict[str, Any]] = []
    for number, (start, stop) in enumerate(pairwise(places)):
        span, kind = ids[start:stop], {"loss": number % 2 == 1}
        if len(span) > 3 * SPAN_EDGE_IDS:
            middle = kind | {"tokens": len(span) - 2 * SPAN_EDGE_IDS}
            spans += [kind | {"ids": span[:SPAN_EDGE_IDS]}, middle, kind | {"ids": span[-SPAN_EDGE_IDS:]}]
        elif span:
            spans.append(kind | {"ids": span})
    return {"spans": spans, "later_tokens": len(ids) - places[-1]}
