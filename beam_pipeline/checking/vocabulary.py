"""The checks that the vocabularies fit the text. They tokenize a sample of each corpus, in several ways."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from beam_pipeline import console
from beam_pipeline.checking.evidence import Evidence
from transforms.cleaning.normalization import Normalization
from transforms.core import text as texts
from transforms.core.findings import Finding
from transforms.core.ragged import Ragged
from transforms.core.row_type import Kind
from transforms.tokenizers.base import NO_ID, Tokenizer

_LOST_TEXT, _SOME_LOST_TEXT, _MENDABLE_LOST_TEXT = 0.05, 0.01, 0.002  # shares of the characters
_MANY_BYTES, _MANY_CHANGED = 0.5, 0.05
_DECODED_ROWS = 200
_REMEDIES = {
    "--fold_spaces": Normalization(fold_spaces=True).rewrite,
    "--lowercase": texts.lower,
    "--normalize=nfkc": Normalization(form="nfkc").rewrite,
}


@dataclass(frozen=True)
class _Sample:
    name: str  # as in "the target of en-cs"
    text: Ragged  # the start of each row
    weights: np.ndarray  # how many times as long each whole row is


def fit_to_the_text(evidence: Evidence) -> Iterator[Finding]:
    if not evidence.task.layout.writes_ids:
        return
    for samples in _samples(evidence):
        swapped = _look_swapped(evidence.tokenizers, samples)
        hint = "Each side fits the other's vocabulary better. Are --source_vocab and --target_vocab swapped?"
        if swapped:
            yield Finding.warning("vocabulary_fit", hint)
        for side, sample in samples.items():
            tokenizer = evidence.tokenizers[side]
            ids = tokenizer.encode(sample.text)
            yield from _lost_text(sample, tokenizer, ids, advice=hint if swapped else _general_advice(evidence))
            yield from _many_bytes(sample, tokenizer, ids)
            if side == "target" and evidence.task.fields.has(Kind.TRANSLATION):
                yield from _changed_targets(sample, tokenizer, ids)


def _samples(evidence: Evidence) -> Iterator[dict[str, _Sample]]:
    """Yield the sample of each corpus by side, since a whole split hides a small language."""
    parts = sorted(evidence.statistics.sample, key=lambda part: (part.corpus, part.rows[0]))
    for corpus, grouped in groupby(parts, lambda part: part.corpus):
        own, samples = list(grouped), {}
        name = console.one_line(evidence.settings.corpora[corpus].name) if evidence.settings.corpora else "train"
        for side in evidence.tokenizers:
            text = Ragged.of_text(start for part in own if part.side == side for start in part.starts)
            sizes = np.array([size for part in own if part.side == side for size in part.sizes])
            samples[side] = _Sample(f"the {side} of {name}", text, sizes / np.maximum(text.lengths, 1))
        yield samples


def _general_advice(evidence: Evidence) -> str:
    if evidence.base:
        return "The dataset's vocabulary lacks this text. Build a new dataset from all of the input."
    return "Give a vocabulary that fits the text, or let one be learned without --tokenizer, which loses nothing."


def _lost_text(sample: _Sample, tokenizer: Tokenizer, ids: Ragged, *, advice: str) -> Iterator[Finding]:
    share = _lost_share(sample, tokenizer, ids)
    if share <= _MENDABLE_LOST_TEXT:
        return
    remedy = _remedy(sample, tokenizer, share)
    problem = f"{share:.1%} of the characters in {sample.name} become unknown tokens. {remedy or advice}"
    if share > _LOST_TEXT:
        yield Finding.error("lost_text", problem)
    elif remedy or share > _SOME_LOST_TEXT:
        yield Finding.warning("unknown_tokens", problem)


def _lost_share(sample: _Sample, tokenizer: Tokenizer, ids: Ragged) -> float:
    """Return the share of the characters that no known token stands for. One unknown token may hide a whole line."""
    unknown = tokenizer.special_id("unknown")
    if unknown is None or not len(rows := np.flatnonzero(ids.count(unknown))):
        return 0
    known = (tokenizer.decode([token for token in row if token != unknown]) for row in ids[rows].tolist())
    characters = _visible_characters(sample.text.strings())
    lost = np.maximum(characters[rows] - _visible_characters(known), 0)
    return float(lost @ sample.weights[rows] / max(characters @ sample.weights, 1))


def _visible_characters(rows: Iterable[str]) -> np.ndarray:
    return np.array([sum(map(len, row.split())) for row in rows])


def _remedy(sample: _Sample, tokenizer: Tokenizer, share: float) -> str | None:
    """Name the first flag that would save a good part of the lost text."""
    for flag, remedy in _REMEDIES.items():
        mended = replace(sample, text=remedy(sample.text))
        if mended.text.strings() == sample.text.strings():
            continue
        if (left := _lost_share(mended, tokenizer, tokenizer.encode(mended.text))) < 0.7 * share:
            changed = Counter("".join(sample.text.strings())) - Counter("".join(mended.text.strings()))
            example = _described(changed.most_common(1)[0][0] if changed else "\u0301")
            cause = "upper-case letters" if flag == "--lowercase" else f"characters such as {example}"
            return f"{1 - left / share:.0%} of those come from {cause}. {flag} mends that."
    return None


def _described(char: str) -> str:
    return f"U+{ord(char):04X} ({unicodedata.name(char, 'a control character').lower()})"


def _look_swapped(tokenizers: Mapping[str, Tokenizer], samples: Mapping[str, _Sample]) -> bool:
    def cost(tokenizer: Tokenizer, sample: _Sample) -> int:
        ids, unknown = tokenizer.encode(sample.text).values, tokenizer.special_id("unknown")
        return len(ids) + 5 * int((ids == unknown).sum())

    if not len(tokenizers) == len(set(tokenizers.values())) == 2:
        return False
    sides = zip(samples.values(), tokenizers.values(), reversed(list(tokenizers.values())), strict=True)
    return all(cost(other, sample) < 0.8 * cost(own, sample) for sample, own, other in sides)


def _many_bytes(sample: _Sample, tokenizer: Tokenizer, ids: Ragged) -> Iterator[Finding]:
    if not tokenizer.learns_byte_fallback or not len(ids.values):
        return
    byte_ids = [token for byte in range(256) if (token := tokenizer.token_to_id(f"<0x{byte:02X}>")) is not None]
    if (share := np.isin(ids.values, byte_ids).mean()) > _MANY_BYTES:
        yield Finding.warning(
            "vocabulary_fit",
            f"Most tokens are single bytes: {share:.0%} in {sample.name}. The vocabulary lacks that script, so those "
            "rows are several times as long as they need be. A new build can learn a vocabulary that has it.",
        )


def _changed_targets(sample: _Sample, tokenizer: Tokenizer, ids: Ragged) -> Iterator[Finding]:
    """Warn of characters that a model can never write, although its references have them. Spaces do not count."""
    text = sample.text[:_DECODED_ROWS]
    rows = zip(
        (texts.lower(text) if tokenizer.lowercase else text).strings(), ids[:_DECODED_ROWS].tolist(), strict=True
    )
    unknown = {NO_ID, tokenizer.special_id("unknown")}
    losses = [set("".join(row.split())) - set(tokenizer.decode(own)) for row, own in rows if unknown.isdisjoint(own)]
    if (share := sum(map(bool, losses)) / len(text)) > _MANY_CHANGED:
        char = Counter(sorted(char for lost in losses for char in lost)).most_common(1)[0][0]
        advice = (
            " A vocabulary that is learned with --byte_fallback keeps them." if tokenizer.learns_byte_fallback else ""
        )
        yield Finding.warning(
            "changed_characters",
            f"The tokenizer replaces or removes characters such as {_described(char)} in {share:.0%} of the rows of "
            f"{sample.name}. A model cannot write them, so even a perfect output differs from its reference.{advice}",
        )


def rising_unknown_rates(evidence: Evidence) -> Iterator[Finding]:
    first = evidence.base.runs[0].splits.get("train") if evidence.base else None
    if not first or not evidence.base:
        return
    for side in evidence.train.tokens:
        before, now = first.unknown_rate(side), evidence.train.unknown_rate(side)
        # A learned vocabulary fits the text that it was learned from better than any other.
        margin = 0.005 if evidence.base.tokenizers[side].learned else 0.001
        if now > max(2 * before, before + margin):
            yield Finding.warning(
                "unknown_tokens",
                f"The {side}'s share of unknown tokens rose from {before:.2%} in the first run "
                f"to {now:.2%} in the new rows.",
            )
