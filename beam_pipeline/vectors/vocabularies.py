"""Reading a vocabulary as the list of its tokens, by id.

Aligning vectors never encodes text, so it takes files that are too little for a build, such as
SentencePiece's .vocab and the vocab.json of a byte-level BPE without its merges.
"""

import re

from beam_pipeline.vectors import opennmt
from transforms import storage
from transforms.core.errors import InputError
from transforms.readers.text.lines import check_line_ends
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.loading import kind_of, load_tokenizer, read_model
from transforms.tokenizers.ranks import is_ranks
from transforms.tokenizers.saved import decoded, json_object

MAX_UNUSED_IDS = 1 << 20

_SCORED_LINE = re.compile(rb"[^\n]+\t-?\d+(\.\d+)?(e[-+]?\d+)? *(\r|\n|\Z)")


def read_vocabulary(name: str) -> list[str]:
    """Return the tokens of the file or model that `--source_vocab` or `--target_vocab` names."""
    content = read_model(name)
    if is_ranks(content):
        return tokens_of(load_tokenizer(name))
    if tokens := _tokens_with_stated_ids(content, name):
        return tokens
    if opennmt.has_counts(content):
        return opennmt.text_vocabulary(content, name)
    if kind_of(content, name) != "wordpiece":
        return tokens_of(load_tokenizer(name))
    lines = decoded(content, name).removesuffix("\n").split("\n")
    return [line.rstrip() for line in lines]  # Unlike a build, this needs no [UNK].


def read_dict_file(path: str) -> tuple[list[str], list[str]]:
    """Return the source's and the target's tokens from `-dict_file`. A text file serves both sides."""
    content = storage.read(path)
    if opennmt.is_saved_by_torch(content):
        return opennmt.saved_vocabularies(content, path)
    tokens = _tokens_with_stated_ids(content, path) or opennmt.text_vocabulary(content, path)
    return tokens, tokens


def tokens_of(tokenizer: Tokenizer) -> list[str]:
    return [tokenizer.id_to_token(token_id) for token_id in range(len(tokenizer))]


def _tokens_with_stated_ids(content: bytes, name: str) -> list[str]:
    """Return the tokens of SentencePiece's .vocab or of a vocab.json, and none for any other file."""
    if _is_sentencepiece_vocab(content):
        return _sentencepiece_pieces(content, name)
    ids = json_object(content, name)
    if not ids or not all(type(token_id) is int and token_id >= 0 for token_id in ids.values()):
        return []
    tokens = {token_id: token for token, token_id in ids.items()}
    if max(tokens) - len(tokens) > MAX_UNUSED_IDS:
        raise InputError(
            f"{name} has only {len(tokens):,} ids, but they go up to {max(tokens):,}. "
            "Check that its numbers are ids and not counts."
        )
    return [tokens.get(token_id, "") for token_id in range(max(tokens) + 1)]


def _is_sentencepiece_vocab(content: bytes) -> bool:
    """Return whether lines hold a piece and a score. Scores go below zero, which OpenNMT's counts never do."""
    return bool(_SCORED_LINE.match(content) and re.search(rb"\t-\d", content))


def _sentencepiece_pieces(content: bytes, name: str) -> list[str]:
    check_line_ends(name, content)
    pieces = []
    for number, line in enumerate(decoded(content, name).rstrip().split("\n"), 1):
        piece, tab, _score = line.rpartition("\t")
        if not tab:
            raise InputError(
                f"{name}, line {number:,}: SentencePiece's .vocab has a piece, a tab and a score on every line. "
                "Correct the line, or give the .model file."
            )
        pieces.append(piece)
    return pieces
