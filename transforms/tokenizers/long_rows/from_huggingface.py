"""Reading from a tokenizer.json how its long rows are divided. Only steps that are known to be local are accepted."""

import base64
import unicodedata
from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np

from transforms.kernels.subwords.classes import LETTER, PUNCTUATION, classes
from transforms.kernels.subwords.spans import SPACE
from transforms.kernels.subwords.splitter import DEAD
from transforms.tokenizers.fast import from_huggingface as fast
from transforms.tokenizers.fast.huggingface_format import Json, model_type, text_steps
from transforms.tokenizers.fast.models import BYTE_TOKENS
from transforms.tokenizers.fast.normalizers import CHINESE, Charsmap
from transforms.tokenizers.fast.patterns import Pattern
from transforms.tokenizers.fast.steps import UnsupportedError
from transforms.tokenizers.long_rows.cuts import KINDS, AdjacentCharacters, Condition, CutRule, is_among
from transforms.tokenizers.long_rows.encoder import Division
from transforms.tokenizers.long_rows.huggingface_unigram import unigram_in_parts

_KEEPING_NORMALIZERS = ("NFC", "NFKC", "Nmt", "Strip", "Prepend")  # These leave the characters at a cut alone.
_FOLDING_NORMALIZERS = ("NFD", "NFKD", "Lowercase", "StripAccents", "BertNormalizer")
_RUNS_OF_SPACES = (" {2,}", r"\s+", " +")
_DROPPING_SPACES = ("Whitespace", "WhitespaceSplit", "BertPreTokenizer")


def huggingface_division(description: Json, *, matches_special_tokens: bool = False) -> Division:
    """Return the division for a tokenizer.json that the library has loaded, or raise UnsupportedError."""
    normalizing, splitting = text_steps(description)
    model = description["model"]
    rule = _normalizer_rule(normalizing, splitting)
    rule = replace(rule, conditions=[_avoids(description.get("added_tokens", []))])
    ends_word = partial(_ends_word, _word_ends(normalizing, splitting))
    within_word = _cuts_within_words(model, normalizing, splitting)

    def cuts(condition: Condition) -> CutRule:
        return replace(rule, conditions=[*rule.conditions, condition])

    if within_word is None:
        return Division(cuts(ends_word))
    anywhere = cuts(lambda before, after: ends_word(before, after) | within_word(before, after))
    if model_type(model) == "BPE":
        return Division(anywhere)
    unigram = None if matches_special_tokens else unigram_in_parts(description, anywhere)
    return Division(cuts(ends_word), unigram)


def _normalizer_rule(normalizing: list[Json], splitting: list[Json]) -> CutRule:
    charsmaps, replaced = [], set()
    for step in normalizing:
        kind, pattern = step.get("type"), step.get("pattern", {})
        if kind == "Precompiled" and step.get("precompiled_charsmap"):
            charsmaps.append(Charsmap(base64.b64decode(step["precompiled_charsmap"]), by_grapheme=True))
        elif kind == "Replace" and step != fast.MARK_SPACES:
            if pattern.get("String"):
                replaced |= set(pattern["String"])
            elif pattern.get("Regex") not in _RUNS_OF_SPACES or step["content"] != " ":
                raise UnsupportedError("it replaces text by a pattern that may match across a cut")
        elif kind not in ("Replace", *_KEEPING_NORMALIZERS, *_FOLDING_NORMALIZERS):
            raise UnsupportedError(f"its normalizer {kind} may look across a cut")
    kinds = {step.get("type") for step in splitting}
    if fast.MARK_SPACES in normalizing and not (kinds <= {"Metaspace"} or splitting == [fast.SPLIT_AT_SPACES]):
        raise UnsupportedError("its pre-tokenizer sees marks in place of spaces")
    if _pads_chinese(normalizing) and (" " in replaced or not kinds.intersection(_DROPPING_SPACES)):
        raise UnsupportedError("it keeps the spaces that it puts around Chinese characters")
    folds = any(step.get("type") in _FOLDING_NORMALIZERS for step in normalizing)
    return CutRule(conditions=[], charsmaps=charsmaps, replaced=replaced, folds=folds)


def _pads_chinese(normalizing: list[Json]) -> bool:
    return any(step.get("type") == "BertNormalizer" and step.get("handle_chinese_chars", True) for step in normalizing)


def _avoids(added: list[Json]) -> Condition:
    """Return the condition that no added token starts at a cut, ends at it, or reaches across it."""
    forms = set()
    for token in added:
        for form in ("NFC", "NFKC", "NFD", "NFKD"):
            text = unicodedata.normalize(form, token["content"])
            bare = "".join(char for char in text if unicodedata.category(char)[0] not in "MC")
            forms |= {token["content"], text, text.lower(), bare, bare.lower()}
    forms = {form.replace("▁", " ") for form in forms}
    forms = (forms | {" ".join(form.split()) for form in forms}) - {""}
    pairs, firsts, lasts = AdjacentCharacters(forms), {form[0] for form in forms}, {form[-1] for form in forms}
    return lambda before, after: pairs.lack(before, after) & ~is_among(before, lasts) & ~is_among(after, firsts)


def _word_ends(normalizing: list[Json], splitting: list[Json]) -> list[Condition]:
    """Return conditions under each of which a word ends. Raise UnsupportedError if a step may look further."""
    ends: list[Condition] = [_beside_chinese] if _pads_chinese(normalizing) else []
    patterns: list[Pattern] = []
    for number, step in enumerate(splitting):
        kind, own = step.get("type"), list[Condition]()
        if kind in ("ByteLevel", "Metaspace") and number < len(splitting) - 1:
            raise UnsupportedError("it rewrites the text before it has split it")
        if _uses_pattern(step):
            patterns = [*patterns, fast.pattern_of(step)]
            own = [partial(_beside_match, patterns[-1])]
        elif kind in _DROPPING_SPACES:
            own = [_before_space] if kind == "WhitespaceSplit" else [_before_space, _letter_then_punctuation]
        elif kind == "Metaspace" and step["replacement"] == "▁":
            own = [] if step.get("split") is False else [_before_space]
        elif kind == "Punctuation" and step.get("behavior", "Isolated") == "Isolated":
            own = [_letter_then_punctuation]
        elif kind != "ByteLevel" and step != fast.SPLIT_AT_SPACES:
            raise UnsupportedError(f"its pre-tokenizer {kind} may look across a cut")
        ends += [partial(_where_searches_stop, patterns, end) for end in own]
    return ends


def _uses_pattern(step: Json) -> bool:
    if step.get("type") == "ByteLevel":
        return step.get("use_regex", True)
    return step.get("type") in ("Split", "Digits") and step != fast.SPLIT_AT_SPACES


def _beside_match(pattern: Pattern, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    return pattern.is_matched[pattern.kinds[before]] | pattern.is_matched[pattern.kinds[after]]


def _where_searches_stop(patterns: list[Pattern], end: Condition, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    return np.all([end(before, after), *(each.stops[each.kinds[before], each.kinds[after]] for each in patterns)], 0)


def _within_run(pattern: Pattern, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return where a search is in the same state wherever it began, or is not under way at all."""
    left, right = pattern.kinds[before], pattern.kinds[after]
    state = pattern.state_after[left]
    goes_on = (state != DEAD) & (pattern.moves[state, right] >> 1 == state)
    return goes_on | (pattern.is_ignored[left] & pattern.is_ignored[right])


def _ends_word(ends: list[Condition], before: np.ndarray, after: np.ndarray) -> np.ndarray:
    return np.any([np.zeros(len(before), np.bool_), *(end(before, after) for end in ends)], axis=0)


def _before_space(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    return after == SPACE


def _letter_then_punctuation(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    return (classes()[before] & KINDS == LETTER) & (classes()[after] & KINDS == PUNCTUATION)


def _beside_chinese(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    return np.any([(first <= chars) & (chars <= last) for chars in (before, after) for first, last in CHINESE], axis=0)


def _cuts_within_words(model: Json, normalizing: list[Json], splitting: list[Json]) -> Condition | None:
    """Return the condition that no token reaches across a place within a word, or None if that is not enough."""
    kinds = {step.get("type") for step in splitting}
    if model_type(model) == "Unigram" and "ByteLevel" not in kinds:
        unspanned: Condition = AdjacentCharacters([piece for piece, _ in model["vocab"]]).lack
    elif model_type(model) == "BPE" and not _sees_whole_words(model):
        space = "▁" if "Metaspace" in kinds or fast.MARK_SPACES in normalizing else " "
        tokens = model["vocab"]
        unspanned = _unmerged_bytes(tokens) if "ByteLevel" in kinds else _unmerged_characters(tokens, space)
    else:
        return None
    conditions: list[Condition] = [
        unspanned,
        *(partial(_within_run, fast.pattern_of(step)) for step in filter(_uses_pattern, splitting)),
    ]
    return lambda before, after: np.all([condition(before, after) for condition in conditions], axis=0)


def _sees_whole_words(model: Json) -> bool:
    if model.get("dropout"):
        raise UnsupportedError("it drops merges at random")
    return any(model.get(option) for option in ("ignore_merges", "continuing_subword_prefix", "end_of_word_suffix"))


def _unmerged_characters(tokens: Collection[str], space: str) -> Condition:
    """Both characters must be tokens. An unknown one may be left out, or become bytes that are merged."""
    pairs = AdjacentCharacters([token for token in tokens if token not in BYTE_TOKENS])
    alphabet = {token for token in tokens if len(token) == 1 and token != " "} | ({" "} if space in tokens else set())
    return lambda before, after: pairs.lack(before, after) & is_among(before, alphabet) & is_among(after, alphabet)


def _unmerged_bytes(tokens: Collection[str]) -> Condition:
    byte_of = fast.byte_characters()
    spelled = [token.translate(byte_of) for token in tokens]
    pairs = AdjacentCharacters(spelled)
    alphabet = {chr(byte) for code, byte in byte_of.items() if chr(code) in tokens}

    def condition(before: np.ndarray, after: np.ndarray) -> np.ndarray:
        last = np.where(before < 0x80, before, 0x80 | before & 0x3F)
        leads = [after, 0xC0 | after >> 6, 0xE0 | after >> 12]
        first = np.select([after < 0x80, after < 0x800, after < 0x10000], leads, 0xF0 | after >> 18)
        return pairs.lack(last, first) & is_among(last, alphabet) & is_among(first, alphabet)

    return condition
