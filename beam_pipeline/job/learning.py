"""Learning the labels, and the vocabularies that were not given, each in a pipeline of its own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import apache_beam as beam

from beam_pipeline.job.cleaning import normalizer_of
from beam_pipeline.running.runner import Runner
from beam_pipeline.settings.build import Settings
from transforms.core import text as texts
from transforms.core.errors import InputError
from transforms.core.ragged import Ragged
from transforms.readers.source import Source
from transforms.shuffle.spill import KEY
from transforms.stages.clean import Apply
from transforms.stages.learn import SAMPLE_ROW_BYTES, CountCharacters, CountWords, GatherLabels, SampleRows
from transforms.stages.read import ReadSplits
from transforms.tasks.labels import Labels
from transforms.tokenizers.alnum import alnum_words
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.mapped import model_of
from transforms.tokenizers.registry import TOKENIZERS
from transforms.tokenizers.training.counts import Frequent, character_counts, word_counts, wordpiece_words
from transforms.tokenizers.training.sentencepiece import learn_sentencepiece
from transforms.tokenizers.training.wordpiece import SPECIAL_TOKENS, learn_wordpiece

_WORDS_A_TOKEN = 16  # how many of the most frequent words are kept for each token wanted
_LEAST_WORDS = 200_000
_BERT_SPECIALS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
_CHARACTER_SPECIALS = ("<pad>", "<eos>")


@dataclass(frozen=True)
class _Method:
    gather: Callable[[Mapping[str, str], Settings, str], beam.PTransform]
    gather_here: Callable[[Ragged, Settings], Any]  # the same from a little text, without a pipeline
    learn: Callable[[list[Any], Settings], bytes]


def _word_limit(settings: Settings) -> int:
    return max(_LEAST_WORDS, _WORDS_A_TOKEN * settings.vocab_size)


def _splitter(settings: Settings) -> Callable[[Ragged], Any]:
    return alnum_words if settings.tokenizer == "alnum" else wordpiece_words


def _words_in(text: Ragged, settings: Settings) -> Frequent:
    counts, frequent = word_counts(_splitter(settings)(text)), Frequent(_word_limit(settings))
    frequent.add_sorted(counts.take(counts[KEY].argsort()))
    return frequent


def _gather_words(sides: Mapping[str, str], settings: Settings, temp_folder: str) -> beam.PTransform:
    limit, split = _word_limit(settings), _splitter(settings)
    return CountWords(sides, split=split, lowercase=settings.lowercase, limit=limit, temp_folder=temp_folder)


def _learn_wordpiece(found: list[Any], settings: Settings) -> bytes:
    return learn_wordpiece(
        found[0].as_dict(), found[0].characters, size=settings.vocab_size, specials=_specials(settings)
    )


def _specials(settings: Settings) -> tuple[str, ...]:
    return (*(_BERT_SPECIALS if settings.task == "bert" else SPECIAL_TOKENS), *settings.tags())


def _learn_alnum(found: list[Any], settings: Settings) -> bytes:
    counts = found[0].as_dict()
    return model_of(
        [*_specials(settings), *sorted(counts, key=lambda word: (-counts[word], word))][: settings.vocab_size]
    )


def _gather_sample(sides: Mapping[str, str], settings: Settings, temp_folder: str) -> beam.PTransform:
    return SampleRows(sides, lowercase=settings.lowercase, seed=settings.seed)


def _learn_sentencepiece(found: list[Any], settings: Settings) -> bytes:
    return learn_sentencepiece(
        sorted(row for part in found for row in part.strings("ignore")), size=settings.vocab_size, tags=settings.tags()
    )


def _gather_characters(sides: Mapping[str, str], settings: Settings, temp_folder: str) -> beam.PTransform:
    return CountCharacters(sides, lowercase=settings.lowercase)


def _learn_characters(found: list[Any], settings: Settings) -> bytes:
    counts = found[0]
    frequent = sorted(counts, key=lambda char: (-counts[char], char))[: settings.vocab_size - 3]
    return model_of([*_CHARACTER_SPECIALS, *sorted(frequent), *settings.tags(), "<unk>"])


_METHODS = {
    "wordpiece": _Method(_gather_words, _words_in, _learn_wordpiece),
    "sentencepiece": _Method(_gather_sample, lambda text, _: text.cut(SAMPLE_ROW_BYTES), _learn_sentencepiece),
    "alnum": _Method(_gather_words, _words_in, _learn_alnum),
    "char": _Method(_gather_characters, lambda text, _: character_counts(text), _learn_characters),
}


def learn_tokenizers(
    sides: Sequence[str], train: Sequence[Source], settings: Settings, runner: Runner, temp_folder: str
) -> dict[str, Tokenizer]:
    def graph(pipeline: beam.Pipeline) -> beam.PCollection:
        rows = pipeline | "Read" >> ReadSplits({"train": train}, temp_folder=temp_folder)
        normalized = rows | "Normalize" >> Apply([normalizer_of(settings, sides).normalized])
        return normalized | _METHODS[_kind(settings)].gather(_feeds(sides, settings), settings, temp_folder)

    return _learned(sides, runner.collect(graph, title="learning", temp_folder=temp_folder), settings)


def learn_from_sample(sides: Mapping[str, Ragged], settings: Settings) -> dict[str, Tokenizer]:
    feeds, gathered = _feeds(list(sides), settings), []
    for name in set(feeds.values()):
        text = Ragged.concatenate([sides[side] for side in sides if feeds[side] == name])
        text = texts.lower(text) if settings.lowercase else text
        gathered.append((name, _METHODS[_kind(settings)].gather_here(text, settings)))
    return _learned(list(sides), gathered, settings)


def _kind(settings: Settings) -> str:
    return settings.tokenizer or ("char" if settings.task == "lm" else "wordpiece")


def _feeds(sides: Sequence[str], settings: Settings) -> dict[str, str]:
    """The name of the vocabulary that each side feeds."""
    return {side: "shared" if settings.shared_vocab else side for side in sides}


def _learned(sides: Sequence[str], gathered: list[tuple[str, Any]], settings: Settings) -> dict[str, Tokenizer]:
    feeds, kind, learned = _feeds(sides, settings), _kind(settings), {}
    for name in dict.fromkeys(feeds.values()):
        found = [result for fed, result in gathered if fed == name and result]
        if not found:
            raise InputError(
                f"train has no readable text to learn the {name} vocabulary from. Check the input and --encoding."
            )
        model = _METHODS[kind].learn(found, settings)
        learned[name] = TOKENIZERS.load(kind)(
            model, lowercase=settings.lowercase, name=f"the learned {name} vocabulary"
        )
    return {side: learned[name] for side, name in feeds.items()}


def learn_labels(sources: Mapping[str, Sequence[Source]], runner: Runner, temp_folder: str) -> Labels:
    def graph(pipeline: beam.Pipeline) -> beam.PCollection:
        return pipeline | "Read" >> ReadSplits(sources, temp_folder=temp_folder) | GatherLabels()

    return Labels.of(runner.collect(graph, title="learning", temp_folder=temp_folder)[0][1])
