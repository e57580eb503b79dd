"""Encoding what a chat template wrote: special tokens get their ids, and places in the text become places in the ids.

The library cuts a text at its added tokens and encodes each stretch between them alone. The same is done here, so that
the kernels can take the stretches.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import msgspec
import numpy as np

from transforms.core.ragged import Ragged
from transforms.core.token_finder import Matches, TokenFinder
from transforms.kernels import token_search
from transforms.tokenizers.auto_tokenizer import with_rebuilt_steps
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.chat_config import ChatConfig
from transforms.tokenizers.fast.huggingface_format import parsed_description
from transforms.tokenizers.typed_tokens import encode_apart

_COMPARED_IDS = 16  # The text after a border changes only the last few ids before it.
_NOT_WHITE_SPACE = "\x1c\x1d\x1e\x1f"  # Python strips these, and the library does not.
_WHITE_SPACE = "".join(char for char in map(chr, range(0x3001)) if char.isspace() and char not in _NOT_WHITE_SPACE)


@dataclass(frozen=True)
class AddedToken:
    """A token that is matched in the text before the model sees it."""

    text: str
    id: int
    is_special: bool = True
    strips_left: bool = False
    strips_right: bool = False
    needs_library: bool = False  # whether it is matched only as a whole word, or only in normalized text


@dataclass(frozen=True, eq=False)
class RenderedText:
    """Rows of text that lie side by side in their buffer. All places are offsets into that buffer."""

    rows: Ragged
    spans: np.ndarray  # the start and the stop of each span whose ids are wanted, in order
    span_rows: np.ndarray
    typed: np.ndarray  # the start and the stop of each special token that must stay text


class RenderedEncoder:
    """Encodes rendered conversations as the tokenizer's library would, with special tokens matched."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        description = parsed_description(tokenizer.model, tokenizer.name) if tokenizer.has_model_config else {}
        self.tokens = _added_tokens(tokenizer, description)
        self._first, self._later = _stretch_tokenizers(tokenizer, description)
        self._token_of = cache(tokenizer.id_to_token)
        self._found = [token for token in self.tokens if not token.needs_library]
        self._leaves_special_tokens = any(token.needs_library and token.is_special for token in self.tokens)
        self._ids = np.array([token.id for token in self._found], np.int32)
        self._strips_left = np.array([token.strips_left for token in self._found], bool)
        self._strips_right = np.array([token.strips_right for token in self._found], bool)

        self._finder = TokenFinder([token.text for token in self._found])

    def encode(self, text: RenderedText) -> tuple[Ragged, np.ndarray]:
        """Return the rows' ids, and the start and the stop of each span within its row's ids.

        A token that holds text from both sides of a span's border belongs to the span.
        """
        rows, matches = text.rows, self._matches(text)
        counts = np.bincount(matches.rows, minlength=len(rows))
        # Each row is a stretch, and then a token and a stretch for each match.
        firsts = np.cumsum(counts + 1) - counts - 1
        after_match = np.arange(len(matches.rows)) + matches.rows + 1
        starts, stops = np.empty((2, len(matches.rows) + len(rows)), np.int64)
        starts[firsts], starts[after_match] = rows.starts, matches.stops
        stops[firsts + counts], stops[after_match - 1] = rows.stops, matches.starts
        stretches = Ragged(rows.values, starts.copy(), stops.copy())
        self._strip(stretches, after_match, matches.numbers)

        is_first = np.zeros(len(stretches), bool)
        is_first[firsts] = True
        encoded = self._encode_stretches(stretches, is_first, text.typed)
        lengths = encoded.lengths + ~is_first
        places = np.cumsum(lengths) - encoded.lengths  # where the ids of each stretch begin
        values = np.insert(
            encoded.compact().values,
            places[after_match] - 1 - np.arange(len(matches.rows)),
            self._ids[matches.numbers],
        )
        ids = Ragged.from_lengths(values, np.add.reduceat(lengths, firsts))

        borders = np.empty_like(text.spans)
        for column, is_stop in enumerate((False, True)):
            offsets = text.spans[:, column]
            # A place within a token counts as the end of the stretch before it, or the start of the one after it.
            numbers = stops.searchsorted(offsets, "left") if is_stop else starts.searchsorted(offsets, "right") - 1
            numbers = numbers.clip(firsts[text.span_rows], (firsts + counts)[text.span_rows])
            heads = stretches[numbers].cut((offsets - stretches.starts[numbers]).clip(min=0))
            within = self._ids_before(heads, stretches[numbers], encoded[numbers], is_first[numbers], text, is_stop)
            borders[:, column] = places[numbers] + within - ids.starts[text.span_rows]
        return ids, borders

    def _matches(self, text: RenderedText) -> Matches:
        searched = text.rows.values.copy() if len(text.typed) else text.rows.values
        for start, stop in text.typed.tolist():
            searched[start:stop] = 0xFF  # No UTF-8 holds this byte.
        return self._finder.find(replace(text.rows, values=searched))

    def _strip(self, stretches: Ragged, after_match: np.ndarray, numbers: np.ndarray) -> None:
        """Take out of the stretches the white space that belongs to the tokens beside them."""
        after = after_match[self._strips_right[numbers]]
        stripped = Ragged.of_text(each.lstrip(_WHITE_SPACE) for each in stretches[after].strings())
        stretches.starts[after] = stretches.stops[after] - stripped.lengths
        before = after_match[self._strips_left[numbers]] - 1
        stripped = Ragged.of_text(each.rstrip(_WHITE_SPACE) for each in stretches[before].strings())
        stretches.stops[before] = stretches.starts[before] + stripped.lengths

    def _ids_before(
        self, heads: Ragged, whole: Ragged, ids: Ragged, is_first: np.ndarray, text: RenderedText, is_stop: bool
    ) -> np.ndarray:
        """Return how many of each stretch's ids lie within its head, or for a stop, reach into it.

        As a rule those are the ids that the head gets alone. Where the last of them differ, their tokens are compared.
        """
        counts = np.where(heads.lengths == whole.lengths, ids.lengths, 0)
        inner = np.flatnonzero((heads.lengths > 0) & (heads.lengths < whole.lengths))
        alone, ids = self._encode_stretches(heads[inner], is_first[inner], text.typed), ids[inner]
        limits = np.minimum(alone.lengths, ids.lengths)
        same = token_search.common_prefix_lengths(alone.values, alone.starts, ids.values, ids.starts, limits)
        differ = np.flatnonzero(same < alone.lengths)
        rests = (replace(each, starts=each.starts + same)[differ].cut(_COMPARED_IDS).tolist() for each in (alone, ids))
        further = [self._ids_within(head, rest, is_stop) for head, rest in zip(*rests, strict=True)]
        same[differ] += np.array(further, np.int64)
        counts[inner] = same
        return counts

    def _ids_within(self, head: list[int], ids: list[int], counts_last: bool) -> int:
        """Return how many of `ids` spell a part of `head`. With `counts_last`, one that goes beyond it counts too."""
        left = "".join(map(self._token_of, head))
        for count, token in enumerate(map(self._token_of, ids)):
            if not left.startswith(token):
                return count + (counts_last and bool(left))
            left = left.removeprefix(token)
        return len(ids)

    def _encode_stretches(self, stretches: Ragged, is_first: np.ndarray, typed: np.ndarray) -> Ragged:
        filled = stretches.lengths > 0
        ids = Ragged.of([[]])
        order = np.zeros(len(stretches), np.int64)
        groups = [(self._first, filled)]
        if self._later is not self._first:
            groups = [(self._first, filled & is_first), (self._later, filled & ~is_first)]
        for tokenizer, chosen in groups:
            if chosen.any():
                order[chosen] = len(ids) + np.arange(chosen.sum())
                ids = Ragged.concatenate([ids, self._encode_with(tokenizer, stretches[chosen], typed)])
        return ids[order]

    def _encode_with(self, tokenizer: Tokenizer, stretches: Ragged, typed: np.ndarray) -> Ragged:
        if not self._leaves_special_tokens:
            return tokenizer.encode(stretches)
        holds_typed = typed[:, 0].searchsorted(stretches.starts) < typed[:, 0].searchsorted(stretches.stops)
        matching = tokenizer.with_options(replace(tokenizer.options, match_special_tokens=True))
        return encode_apart(stretches, holds_typed, tokenizer.encode, matching.encode_corpus)

    @property
    def can_keep_typed_tokens(self) -> bool:
        """Whether a typed special token can stay text without costing the template's own tokens their ids."""
        return not self._leaves_special_tokens


def _added_tokens(tokenizer: Tokenizer, description: Mapping[str, Any]) -> list[AddedToken]:
    """List the tokens of the tokenizer's file, and those that only its config calls special."""
    strips = tokenizer.special_tokens_strip_spaces
    special = dict(tokenizer.special_tokens())
    for _, text in (tokenizer.options.config.chat or ChatConfig()).tokens:
        if (token_id := tokenizer.token_to_id(text)) is not None:
            special[text] = token_id
    tokens = {text: AddedToken(text, token_id, True, strips, strips) for text, token_id in special.items()}
    for entry in description.get("added_tokens", []):
        text, is_normalized = entry["content"], entry.get("normalized", True) and description.get("normalizer")
        if (token_id := tokenizer.token_to_id(text)) is not None:
            needs_library = bool(is_normalized or entry.get("single_word"))
            sides = bool(entry.get("lstrip")), bool(entry.get("rstrip"))
            tokens[text] = AddedToken(text, token_id, bool(entry.get("special")), *sides, needs_library)
    return [token for token in tokens.values() if token.text]


def _stretch_tokenizers(tokenizer: Tokenizer, description: dict[str, Any]) -> tuple[Tokenizer, Tokenizer]:
    """Return the tokenizer for a row's first stretch, and that for the later ones, which may get no "▁" before them."""

    def loaded(changed: dict[str, Any]) -> Tokenizer:
        if changed == description:
            return tokenizer
        model = msgspec.json.encode(changed)
        return type(tokenizer)(model, lowercase=tokenizer.lowercase, name=tokenizer.name, options=tokenizer.options)

    first = with_rebuilt_steps(description, tokenizer.options.config.chat or ChatConfig())
    later = first | {key: _never_first(first[key]) for key in first.keys() & {"pre_tokenizer", "piece_normalizer"}}
    for_first = loaded(first)
    return for_first, for_first if later == first else loaded(later)


def _never_first(step: Any) -> Any:
    """Return a pre-tokenizer that prepends nothing where this one prepends only at the start of a text."""
    if isinstance(step, list):
        return [_never_first(each) for each in step]
    if not isinstance(step, dict):
        return step
    return {
        key: "never" if key in ("prepend_scheme", "prepend") and value == "first" else _never_first(value)
        for key, value in step.items()
    }
