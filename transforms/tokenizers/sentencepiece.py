"""SentencePiece models, with the ids of their own library."""

import re
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any, ClassVar

import pyarrow
import sentencepiece

from transforms.core.errors import InputError
from transforms.core.ragged import Ragged
from transforms.tokenizers import sentencepiece_proto as schema
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.fast.encoder import Encoder
from transforms.tokenizers.fast.from_sentencepiece import sentencepiece_steps
from transforms.tokenizers.fast.steps import Steps
from transforms.tokenizers.long_rows.encoder import LongRows
from transforms.tokenizers.long_rows.from_sentencepiece import sentencepiece_division
from transforms.tokenizers.sentencepiece_proto import parse_model
from transforms.tokenizers.training.base import TrainingData, TrainingOptions
from transforms.tokenizers.training.counts import FrequentWords, spaced_words
from transforms.tokenizers.training.lossless import RULES_NAME, learn_lossless
from transforms.tokenizers.training.sentencepiece import learn_sentencepiece
from transforms.tokenizers.training.word_counter import SpanCounter


def with_typable_tags(model: bytes, tags: Collection[str]) -> bytes:
    """Return the model to save. A tag such as `cs` stays as it is, since the library would find it in `physics`."""
    return _retyped(
        model, {tag for tag in tags if not tag.isalnum() and len(tag) > 1}, schema.CONTROL, schema.USER_DEFINED
    )


def without_typable_tags(model: bytes) -> bytes:
    """Return the model in which no text gives a tag. One that was not learned here stays as it is."""
    learned = {symbol.decode(errors="replace") for symbol in schema.parse_model(model).trainer_spec.control_symbols}
    return _retyped(model, learned, schema.USER_DEFINED, schema.CONTROL)


def _retyped(model: bytes, tokens: Collection[str], old: int, new: int) -> bytes:
    if not tokens:
        return model
    proto = schema.parse_model(model)
    pieces = [piece for piece in proto.pieces if piece.type == old and piece.piece in tokens]
    for piece in pieces:
        piece.type = new
    return proto.SerializeToString() if pieces else model


class SentencePiece(Tokenizer):
    kind = "sentencepiece"
    suffix = ".model"
    learns_from = TrainingData.SAMPLED_WORDS
    learns_byte_fallback = True
    learned_model: ClassVar[str] = "bpe"
    can_serve = True

    @classmethod
    def recognizes(cls, model: bytes, name: str) -> bool:
        """Go by the name, or by the first piece of a model: two nested fields numbered 1, and then a score."""
        return name.endswith(".model") or bool(re.match(rb"(?s)\n.\n.{2,64}\x15", model))

    @classmethod
    def train(cls, data: Any, options: TrainingOptions) -> bytes:
        model = learn_sentencepiece(
            data,
            size=options.size,
            tags=options.tags,
            byte_fallback=options.byte_fallback,
            model_type=cls.learned_model,
        )
        return with_typable_tags(model, options.tags)

    def _load(self) -> None:
        self._processor = sentencepiece.SentencePieceProcessor()
        try:
            self._processor.LoadFromSerializedProto(self.model)
        except (RuntimeError, OSError, ValueError):
            raise InputError(
                f"{self.name} is no SentencePiece model. Give the .model file, whole, not the .vocab file."
            ) from None
        self._text_model = without_typable_tags(self.model)
        if self._text_model != self.model:
            self._processor.LoadFromSerializedProto(self._text_model)
        # Such a model would give the spaces around a token such as [MASK] ids of their own.
        self.special_tokens_strip_spaces = parse_model(self.model).normalizer_spec.name == RULES_NAME
        self._encoder = Encoder(
            partial(sentencepiece_steps, self._text_model), partial(self._processor.encode, num_threads=1)
        )
        division = partial(sentencepiece_division, self._text_model, self._processor.normalize)
        self._long_rows = LongRows(division, self._encoder.encode)

    def __len__(self) -> int:
        return self._processor.vocab_size()

    def token_to_id(self, token: str) -> int | None:
        token_id = self._processor.piece_to_id(token)
        return token_id if self._processor.id_to_piece(token_id) == token else None

    def id_to_token(self, token_id: int) -> str:
        return self._processor.id_to_piece(token_id)

    def special_id(self, role: str) -> int | None:
        own = {"pad": "pad_id", "start": "bos_id", "end": "eos_id", "unknown": "unk_id"}[role]
        token_id = getattr(self._processor, own)()
        return token_id if token_id >= 0 else None

    def special_tokens(self) -> dict[str, int]:
        processor = self._processor
        ids = [n for n in range(len(self)) if processor.is_control(n) or processor.is_unknown(n)]
        return super().special_tokens() | {self.id_to_token(n): n for n in ids}

    @property
    def slow_path_reason(self) -> str | None:
        return self._encoder.slow_path_reason

    def steps(self) -> Steps | None:
        return self._encoder.steps()

    def added_ids(self) -> list[int]:
        return [n for n, piece in enumerate(parse_model(self.model).pieces) if piece.type == schema.USER_DEFINED]

    def _encode(self, text: Ragged) -> Ragged:
        return self._long_rows.encode(text)

    def decode(self, ids: Sequence[int]) -> str:
        return self._processor.decode(list(ids))

    def serving_ids(self, text: Any, name: str) -> Any:
        import tensorflow_text as tf_text
        import tensorflow_transform as tft

        # In a loaded graph, tokenizers of the same name share one model, so each side's needs a name of its own.
        make = partial(tf_text.SentencepieceTokenizer, self._text_model, name=name)
        return tft.make_and_track_object(make, name=name).tokenize(text)

    def serving_vocabulary(self) -> bytes:
        return self._text_model


class UnigramSentencePiece(SentencePiece):
    """It learns a unigram model in place of a byte-pair one. Its file loads like any other model."""

    learned_model = "unigram"

    def check_given_file(self) -> None:
        if parse_model(self.model).trainer_spec.model_type != schema.UNIGRAM:
            raise InputError(f"{self.name} is no unigram model. Leave --tokenizer out.")


class LosslessSentencePiece(SentencePiece):
    """The way in which a vocabulary is learned without --tokenizer. Its file loads like any other model."""

    learns_from = TrainingData.WORD_COUNTS
    word_counter = SpanCounter

    @classmethod
    def split_words(cls, text: Ragged) -> pyarrow.Array:
        return spaced_words(text)

    @classmethod
    def train(cls, data: FrequentWords, options: TrainingOptions) -> bytes:
        return with_typable_tags(learn_lossless(data, options), options.tags)
