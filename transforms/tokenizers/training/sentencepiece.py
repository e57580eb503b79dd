"""A SentencePiece model from a sample of sentences."""

import io
import re
from collections.abc import Sequence

import sentencepiece

from transforms.core.errors import InputError


def learn_sentencepiece(sentences: Sequence[str], *, size: int, tags: Sequence[str] = ()) -> bytes:
    """A byte-pair model with pad 0, unknown 1, start 2 and end 3, of `size` pieces where the text has that many."""
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sentences), model_writer=model, model_type="bpe", vocab_size=size,
            hard_vocab_limit=False, character_coverage=0.99995, pad_id=0, unk_id=1, bos_id=2, eos_id=3,
            control_symbols=list(tags), max_sentence_length=1 << 16, num_threads=1, minloglevel=2,
        )  # fmt: skip
    except RuntimeError as error:
        if needed := re.search(r"smaller than required_chars\. \d+ vs (\d+)", str(error)):
            raise InputError(
                f"--vocab_size={size} is too small for the text's characters. Give at least {needed[1]}."
            ) from None
        raise InputError(f"SentencePiece cannot learn from this text: {error}") from None
    return model.getvalue()
