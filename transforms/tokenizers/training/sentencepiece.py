"""Learning a SentencePiece model from a sample of sentences."""

import io
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import pyarrow
import pyarrow.compute
import sentencepiece

from transforms.core.errors import InputError
from transforms.serving import wire_format

_RESERVED = "\u2585"  # The trainer skips a sentence that holds this character.
_WORD_START = "▁"
_BATCH_ROWS = 1 << 16
_TRAINER_SPEC, _INPUT_FORMAT = 2, 7  # These are field numbers in sentencepiece_model.proto.


def learn_sentencepiece(
    sentences: Sequence[str], *, size: int, tags: Sequence[str] = (), byte_fallback: bool = False
) -> bytes:
    """Return a byte-pair model of up to `size` pieces, with pad 0, unknown 1, start 2 and end 3.

    The trainer spends most of its time on normalizing and splitting sentences. Neither its normalization nor a piece
    reaches across a space, so it is given each distinct word once with its count, and learns the same model.
    """
    options = {"byte_fallback": True} if byte_fallback else {}  # The model would record even an explicit False.
    if any(_WORD_START in tag for tag in tags):  # Such a tag could match across a space.
        return train(sentences, size=size, tags=tags, **options)
    lines = [f"{word}\t{count}" for word, count in _word_counts(sentences).items() if word]
    return _without_input_format(train(lines, size=size, tags=tags, input_format="tsv", **options))


def _word_counts(sentences: Sequence[str]) -> Counter[str]:
    """Count the words between spaces and tabs."""
    counts: Counter[str] = Counter()
    for first in range(0, len(sentences), _BATCH_ROWS):
        rows = [row.replace("\t", " ") for row in sentences[first : first + _BATCH_ROWS] if _RESERVED not in row]
        words = pyarrow.compute.split_pattern(pyarrow.array(rows, pyarrow.large_string()), " ").flatten()
        distinct, numbers = words.value_counts().flatten()
        counts.update(dict(zip(distinct.to_pylist(), numbers.to_pylist(), strict=True)))
    return counts


def _without_input_format(model: bytes) -> bytes:
    """Remove the model's record that it was learned from counts, so that its bytes are those that sentences give."""
    spec = next(field.content for field in wire_format.fields(model) if field.number == _TRAINER_SPEC) or b""
    plain = b"".join(field.encoded for field in wire_format.fields(spec) if field.number != _INPUT_FORMAT)
    return wire_format.replace_strings(model, {spec: plain})


def train(lines: Sequence[str], *, size: int, tags: Sequence[str], **options: Any) -> bytes:
    """Run the library's trainer on these lines."""
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines), model_writer=model, model_type="bpe", vocab_size=size,
            hard_vocab_limit=False, character_coverage=0.99995, pad_id=0, unk_id=1, bos_id=2, eos_id=3,
            control_symbols=list(tags), max_sentence_length=1 << 16, num_threads=1, minloglevel=2, **options,
        )  # fmt: skip
    except RuntimeError as error:
        if needed := re.search(r"smaller than required_chars\. \d+ vs (\d+)", str(error)):
            raise InputError(
                f"--vocab_size={size} is too small for the text's characters. Give at least {needed[1]}."
            ) from None
        raise InputError(f"SentencePiece cannot learn from this text: {error}") from None
    return model.getvalue()
