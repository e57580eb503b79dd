"""The unigram model of a tokenizer.json, for a word that is too long for the library."""

import msgspec
import numpy as np
import tokenizers

from transforms.tokenizers.fast.huggingface_format import Json, text_steps
from transforms.tokenizers.fast.models import BYTE_TOKENS, UNKNOWN_PENALTY, Unknown
from transforms.tokenizers.huggingface_library import Library
from transforms.tokenizers.long_rows.cuts import CutRule
from transforms.tokenizers.long_rows.unigram import UnigramInParts

_SCORES_AT_A_TIME = 10_000


def unigram_in_parts(description: Json, cuts: CutRule) -> UnigramInParts | None:
    """Return the model, or None unless its marks show where each word starts and all its added tokens are special."""
    model, added = description["model"], description.get("added_tokens", [])
    splitting = text_steps(description)[1]
    kinds = [step.get("type") for step in splitting]
    if kinds not in ([], ["Metaspace"], ["WhitespaceSplit", "Metaspace"]):
        return None
    splits_words = bool(splitting) and splitting[-1].get("split") is not False
    if len(kinds) == 2 and not (splits_words and (splitting[-1].get("prepend_scheme") or "always") == "always"):
        return None

    pieces = {piece: number for number, (piece, _) in enumerate(model["vocab"])}
    special = {token["content"] for token in added if token.get("special")}
    if len(special) < len(added) or len(pieces) < len(model["vocab"]) or "▁" not in pieces:
        return None
    if model.get("unk_id") is None or model["vocab"][model["unk_id"]][0] not in special:
        return None
    unknown = Unknown.of(model["unk_id"], pieces, byte_fallback=bool(model.get("byte_fallback")))
    if (unknown.byte_ids < 0).any():
        return None
    for token in special:
        pieces.pop(token, None)
    scores = _as_the_library_reads([score for _, score in model["vocab"]])
    return UnigramInParts(
        cuts, _Normalizer(description), pieces, scores, unknown,
        unknown_score=scores.min() - UNKNOWN_PENALTY, splits_words=splits_words,
    )  # fmt: skip


def _as_the_library_reads(scores: list[float]) -> np.ndarray:
    """Let the library read the scores and write them again. Its JSON parser is often off in the last bit."""
    read = []
    for first in range(0, len(scores), _SCORES_AT_A_TIME):
        vocab = [[str(number), score] for number, score in enumerate(scores[first : first + _SCORES_AT_A_TIME])]
        source = msgspec.json.encode({"version": "1.0", "model": {"type": "Unigram", "unk_id": 0, "vocab": vocab}})
        written = tokenizers.Tokenizer.from_str(source.decode()).to_str()
        read += [score for _, score in msgspec.json.decode(written)["model"]["vocab"]]
    return np.array(read, np.float64)


class _Normalizer:
    """Returns the text that the model would get. The library runs with a model in its place that spells out bytes."""

    def __init__(self, description: Json) -> None:
        model = {"type": "BPE", "vocab": BYTE_TOKENS, "merges": [], "byte_fallback": True}
        spelling: Json = description | {"model": model, "added_tokens": [], "post_processor": None, "padding": None}
        self._library = Library(msgspec.json.encode(spelling).decode(), spelling)

    def __call__(self, text: str) -> str:
        return bytes(self._library.encode(text, add_special_tokens=False)).decode()
