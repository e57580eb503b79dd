"""Reading a tokenizer's steps from a SentencePiece model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from transforms.kernels.subwords import metaspace
from transforms.tokenizers import sentencepiece_proto as schema
from transforms.tokenizers.fast import cuts, models, normalizers, pre_tokenizers
from transforms.tokenizers.fast.steps import Model, Steps, UnsupportedError

_FLOAT32_EPSILON = 1.25 * 2.0**-24  # The library adds scores in 32 bits. The quarter covers errors of errors.


def sentencepiece_steps(model: bytes) -> Steps:
    """Return the steps of a model that the library has loaded, or raise UnsupportedError."""
    proto = schema.parse_model(model)
    ids = ids_by_type(proto)
    scores = [piece.score for piece in proto.pieces]
    pieces = ids[schema.NORMAL]

    pre_tokenizer = _pre_tokenizer(proto)
    (unknown_id,) = ids[schema.UNKNOWN].values()
    unknown = models.Unknown.of(unknown_id, ids[schema.BYTE], byte_fallback=proto.trainer_spec.byte_fallback)
    encoder: Model
    if proto.trainer_spec.model_type == schema.UNIGRAM:
        pre_tokenizer.check_vocabulary(pieces)
        lowest = np.float32(min(scores[number] for number in pieces.values()))
        encoder = models.Unigram(pieces, scores, unknown, lowest_score=lowest, epsilon=_FLOAT32_EPSILON)
    elif proto.trainer_spec.model_type == schema.BPE:
        if ids[schema.UNUSED]:
            raise UnsupportedError("some of its pieces are marked as unused")
        encoder = _byte_pairs(pieces, scores, unknown)
    else:
        raise UnsupportedError("it is neither a unigram nor a byte-pair model")

    rules = proto.normalizer_spec.precompiled_charsmap
    # Versions of the library differ on a reserved piece of one character.
    reserved = [piece for piece in (*ids[schema.CONTROL], *ids[schema.UNKNOWN]) if len(piece) == 1]
    steps = Steps(
        normalizers.Charsmap(rules, by_grapheme=False) if rules else normalizers.Unchanged(),
        pre_tokenizer,
        encoder,
        fused_id=unknown.id_to_fuse,
        normalized_tokens=[*ids[schema.USER_DEFINED], *reserved],
        id_weights=encoder.id_weights if isinstance(encoder, models.Unigram) else None,
    )
    return steps if isinstance(encoder, models.Unigram) else cuts.for_marked_pairs(steps, pieces, unknown)


def _pre_tokenizer(proto: Any) -> pre_tokenizers.Metaspace:
    spec = proto.normalizer_spec
    if proto.trainer_spec.treat_whitespace_as_suffix or not spec.escape_whitespaces:
        raise UnsupportedError("it does not mark a space at the start of the next word")
    if not spec.remove_extra_whitespaces:
        return pre_tokenizers.Metaspace(metaspace.ALWAYS if spec.add_dummy_prefix else metaspace.NEVER, metaspace.KEEP)
    if not spec.add_dummy_prefix:
        raise UnsupportedError("it removes extra spaces but adds none before the first word")
    return pre_tokenizers.Metaspace(metaspace.ALWAYS, metaspace.STRIP_SPACES)


def _byte_pairs(pieces: Mapping[str, int], scores: Sequence[float], unknown: models.Unknown) -> models.BytePairs:
    """List the merges that the model implies: any two pieces that spell a third are merged, highest score first."""
    alphabet = {ord(piece): number for piece, number in pieces.items() if len(piece) == 1}
    if not alphabet.keys() >= set(map(ord, set("".join(pieces)))):
        raise UnsupportedError("some of its pieces hold a character that is no piece itself")
    if np.isnan(scores).any():
        raise UnsupportedError("one of its scores is not a number")
    ranks = np.unique(np.negative(scores), return_inverse=True)[1].tolist()
    merges = [
        (pieces[piece[:cut]], pieces[piece[cut:]], number, ranks[number])
        for piece, number in pieces.items()
        for cut in range(1, len(piece))
        if piece[:cut] in pieces and piece[cut:] in pieces
    ]
    return models.BytePairs(alphabet, np.array(merges, np.int64).reshape(-1, 4), unknown)


def ids_by_type(proto: Any) -> dict[int, dict[str, int]]:
    """Return the ids of a model's pieces, for each type of piece."""
    ids: dict[int, dict[str, int]] = {kind: {} for kind in schema.PIECE_TYPES}
    for number, piece in enumerate(proto.pieces):
        if not isinstance(piece.piece, str) or piece.type not in ids:
            raise UnsupportedError("one of its pieces is not UTF-8 or has an unknown type")
        ids[piece.type][piece.piece] = number
    return ids
