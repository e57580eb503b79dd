"""Learning a SentencePiece model from a sample of sentences."""

import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow
import pyarrow.compute
import sentencepiece

from transforms.core.errors import InputError
from transforms.serving import wire_format

_RESERVED = "\u2585"  # The trainer skips a sentence that holds this character.
_WORD_START = "▁"
# The library's default rules apply NFKC, after which no model can write a Chinese comma or the Thai vowel "am".
_LOSSLESS: dict[str, Any] = {"byte_fallback": True, "normalization_rule_name": "identity"}
_TRAINER_SPEC, _INPUT_FORMAT = 2, 7  # These are field numbers in sentencepiece_model.proto.


def count_words(sentences: Sequence[str], *, tags: Sequence[str] = ()) -> dict[str, int]:
    """Count the words between spaces and tabs, or whole sentences if one of the tags could match across a space.

    The trainer spends most of its time on normalizing and splitting sentences. Neither its normalization nor a piece
    reaches across a space, so it can be given each distinct word once with its count, and learns the same model.
    """
    rows = pyarrow.array([row.replace("\t", " ") for row in sentences if _RESERVED not in row], pyarrow.large_string())
    keeps_sentences = any(_WORD_START in tag for tag in tags)
    words = rows if keeps_sentences else pyarrow.compute.split_pattern(rows, " ").flatten()
    distinct, counts = words.value_counts().flatten()
    return dict(zip(distinct.to_pylist(), counts.to_pylist(), strict=True))


def learn_sentencepiece(
    words: Mapping[str, int],
    *,
    size: int,
    tags: Sequence[str] = (),
    byte_fallback: bool = False,
    model_type: str = "bpe",
) -> bytes:
    """Return a "bpe" or "unigram" model of up to `size` pieces, with pad 0, unknown 1, start 2 and end 3.

    With `byte_fallback`, it keeps every character as it is, and spells those without a piece in bytes.
    """
    options = _LOSSLESS if byte_fallback else {}  # The model would record even an explicit False.
    lines = [f"{word}\t{words[word]}" for word in sorted(words) if word]
    return _without_input_format(
        train(lines, size=size, tags=tags, input_format="tsv", model_type=model_type, **options)
    )


def _without_input_format(model: bytes) -> bytes:
    """Remove the model's record that it was learned from counts, so that its bytes are those that sentences give."""
    spec = next(field.content for field in wire_format.fields(model) if field.number == _TRAINER_SPEC) or b""
    plain = b"".join(field.encoded for field in wire_format.fields(spec) if field.number != _INPUT_FORMAT)
    return wire_format.replace_strings(model, {spec: plain})


def train(lines: Sequence[str], *, size: int, tags: Sequence[str], **options: Any) -> bytes:
    """Run the library's trainer on these lines."""
    model = io.BytesIO()
    options = {"model_type": "bpe", "character_coverage": 0.99995, **options}
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines), model_writer=model, vocab_size=size,
            hard_vocab_limit=False, pad_id=0, unk_id=1, bos_id=2, eos_id=3,
            control_symbols=list(tags), max_sentence_length=1 << 16, num_threads=1, minloglevel=2, **options,
        )  # fmt: skip
    except RuntimeError as error:
        if needed := re.search(r"smaller than required_chars\. \d+ vs (\d+)", str(error)):
            raise InputError(
                f"--vocab_size={size} is too small for the text's characters. Give at least {needed[1]}."
            ) from None
        raise InputError(f"SentencePiece cannot learn from this text: {error}") from None
    return model.getvalue()
