"""Learning the vocabularies that were not given, in a pipeline of its own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import apache_beam as beam

from beam_pipeline.running.runner import Runner
from beam_pipeline.settings import Settings
from transforms.errors import InputError
from transforms.learning.counts import wordpiece_words
from transforms.learning.sentencepiece import learn_sentencepiece
from transforms.learning.wordpiece import learn_wordpiece
from transforms.readers.source import Source
from transforms.stages.learn import CountCharacters, CountWords, SampleRows
from transforms.stages.read import ReadSplits
from transforms.tokenizers import tokenizer_class
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.mapped import model_of

_WORDS_A_TOKEN = 16  # how many of the most frequent words are kept for each token wanted
_LEAST_WORDS = 200_000
_CHARACTER_SPECIALS = ("<pad>", "<eos>")


@dataclass(frozen=True)
class _Method:
    gather: Callable[[Mapping[str, str], Settings, str], beam.PTransform]
    learn: Callable[[list[Any], Settings], bytes]


def _gather_words(sides: Mapping[str, str], settings: Settings, temp_folder: str) -> beam.PTransform:
    limit = max(_LEAST_WORDS, _WORDS_A_TOKEN * settings.vocab_size)
    return CountWords(sides, split=wordpiece_words, lowercase=settings.lowercase, limit=limit, temp_folder=temp_folder)


def _learn_wordpiece(found: list[Any], settings: Settings) -> bytes:
    return learn_wordpiece(found[0].as_dict(), found[0].characters, size=settings.vocab_size)


def _gather_sample(sides: Mapping[str, str], settings: Settings, temp_folder: str) -> beam.PTransform:
    return SampleRows(sides, lowercase=settings.lowercase, seed=settings.seed)


def _learn_sentencepiece(found: list[Any], settings: Settings) -> bytes:
    return learn_sentencepiece(
        sorted(row for part in found for row in part.strings("ignore")), size=settings.vocab_size
    )


def _gather_characters(sides: Mapping[str, str], settings: Settings, temp_folder: str) -> beam.PTransform:
    return CountCharacters(sides, lowercase=settings.lowercase)


def _learn_characters(found: list[Any], settings: Settings) -> bytes:
    counts = found[0]
    frequent = sorted(counts, key=lambda char: (-counts[char], char))[: settings.vocab_size - 3]
    return model_of([*_CHARACTER_SPECIALS, *sorted(frequent), "<unk>"])


_METHODS = {
    "wordpiece": _Method(_gather_words, _learn_wordpiece),
    "sentencepiece": _Method(_gather_sample, _learn_sentencepiece),
    "char": _Method(_gather_characters, _learn_characters),
}


def learn_tokenizers(
    sides: Sequence[str], train: Sequence[Source], settings: Settings, runner: Runner, temp_folder: str
) -> dict[str, Tokenizer]:
    kind = settings.tokenizer or "wordpiece"
    method = _METHODS[kind]
    feeds = {side: "shared" if settings.shared_vocab else side for side in sides}

    def graph(pipeline: beam.Pipeline) -> beam.PCollection:
        rows = pipeline | "Read" >> ReadSplits({"train": train}, temp_folder=temp_folder)
        return rows | method.gather(feeds, settings, temp_folder)

    gathered = runner.collect(graph, title="learning", temp_folder=temp_folder)

    def learn(name: str) -> Tokenizer:
        found = [result for fed, result in gathered if fed == name and result]
        if not found:
            raise InputError(
                f"train has no readable text to learn the {name} vocabulary from. Check the input and --encoding."
            )
        model = method.learn(found, settings)
        return tokenizer_class(kind)(model, lowercase=settings.lowercase, name=f"the learned {name} vocabulary")

    names = list(dict.fromkeys(feeds.values()))
    learned = dict(zip(names, map(learn, names), strict=True))
    return {side: learned[name] for side, name in feeds.items()}
