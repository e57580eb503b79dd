"""A tokenizer is one class, and one line in a table."""

from typing import ClassVar

from tests.helpers import write_lines
from transforms.tokenizers.base import Tokenizer, in_batches
from transforms.tokenizers.registry import TOKENIZERS
from transforms.tokenizers.training.base import TrainingData


class Spaces(Tokenizer):
    """Its file is the word SPACES and then its tokens, with spaces between them."""

    kind = "spaces"
    suffix = ".words"
    learns_from = TrainingData.SAMPLED_WORDS
    default_special_tokens: ClassVar = {
        "pad": ("[PAD]",),
        "start": ("[START]",),
        "end": ("[END]",),
        "unknown": ("[UNK]",),
    }

    @classmethod
    def recognizes(cls, model, name):
        return model.startswith(b"SPACES ")

    @classmethod
    def train(cls, data, options):
        return " ".join(["SPACES", *options.special_tokens, *sorted(set(" ".join(data).split()))]).encode()

    def _load(self):
        self._tokens = self.model.decode().split()[1:]

    def __len__(self):
        return len(self._tokens)

    def token_to_id(self, token):
        return self._tokens.index(token) if token in self._tokens else None

    def id_to_token(self, token_id):
        return self._tokens[token_id]

    def decode(self, ids):
        return " ".join(map(self.id_to_token, ids))

    def _encode(self, text):
        return in_batches(text, lambda rows: [[self.token_to_id(word) or 1 for word in row.split()] for row in rows])


def test_a_new_tokenizer_is_learned_and_recognized_in_every_command(every_command, build, tmp_path, monkeypatch):
    monkeypatch.setitem(TOKENIZERS, "spaces", f"{__name__}:Spaces")
    source, target = write_lines(tmp_path / "s", ["b, a", "a"]), write_lines(tmp_path / "t", ["c", "c a"])
    flags = [f"--source={source}", f"--target={target}", "--sequence_length=3", "--no_shuffle"]
    built, planned, inspected, (inputs, targets) = every_command(*flags, "--tokenizer=spaces", "--shared_vocab")
    assert inputs["encoder_inputs"].tolist() == [[5, 4, 0], [4, 0, 0]] and targets.tolist() == [[6, 3, 0], [6, 4, 3]]
    assert planned["learned"] == ["source", "target"] and "source  b, a" in inspected
    given = build(*flags, f"--vocab={built.folder}/tokenizers/source.words", serving=True)
    assert given.hashes() == built.hashes() and "the spaces tokenizer has no TensorFlow form" in given.out
