"""Learning the vocabularies that were not given, in a pass of its own."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from beam_pipeline.inputs.vocabularies import tokenizer_class, with_matching
from beam_pipeline.process import usable_cores
from beam_pipeline.settings.build import Settings, TokenSettings
from transforms.core.errors import InputError
from transforms.core.ragged import Ragged
from transforms.stages.learn import Gatherer
from transforms.tasks.registry import TASKS
from transforms.tasks.tags import spare_tags
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.training.base import TrainingOptions


def gatherer_for(sides: Sequence[str], settings: Settings) -> Gatherer:
    return Gatherer(
        kind=tokenizer_class(settings),
        names=_vocabulary_names(sides, settings),
        vocab_size=settings.vocab_size,
        lowercase=settings.lowercase,
        seed=settings.seed,
        tags=_tags(settings),
    )


def learn_models(sides: Sequence[str], gathered: list[tuple[str, Any]], settings: Settings) -> list[tuple[str, bytes]]:
    """Learn each vocabulary from what was gathered for it, side by side, and return the name and the file of each."""
    kind = tokenizer_class(settings)
    options = TrainingOptions(
        size=settings.vocab_size,
        special_tokens=TASKS.load(settings.task).vocabulary_specials,
        tags=_tags(settings),
        byte_fallback=settings.byte_fallback,
    )

    def learn(name: str) -> bytes:
        if not (data := dict(gathered).get(name)):
            raise InputError(
                f"train has no readable text to learn the {name} vocabulary from. "
                "Check the input, --encoding and the flags that drop rows."
            )
        return kind.train(data, options)

    names = list(dict.fromkeys(_vocabulary_names(sides, settings).values()))
    with ThreadPoolExecutor(usable_cores()) as pool:
        return list(zip(names, pool.map(learn, names), strict=True))


def learned_tokenizers(
    sides: Sequence[str], models: list[tuple[str, bytes]], settings: Settings
) -> dict[str, Tokenizer]:
    """Return the tokenizer of each side, from what `learn_models` gave."""
    kind = tokenizer_class(settings)
    learned = {
        name: kind(model, lowercase=settings.lowercase, name=f"the learned {name} vocabulary") for name, model in models
    }
    return {side: with_matching(learned[name], settings) for side, name in _vocabulary_names(sides, settings).items()}


def learn_from_sample(texts: Mapping[str, Ragged], settings: Settings) -> dict[str, Tokenizer]:
    """Learn a tokenizer for each side from a little text, without a pipeline."""
    sides = list(texts)
    gatherer = gatherer_for(sides, settings)
    gathered = [
        (name, gatherer.gather(Ragged.concatenate([texts[side] for side in sides if gatherer.names[side] == name])))
        for name in set(gatherer.names.values())
    ]
    return learned_tokenizers(sides, learn_models(sides, gathered, settings), settings)


def _tags(settings: TokenSettings) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*settings.tags(), *spare_tags(settings.spare_tags)]))


def _vocabulary_names(sides: Sequence[str], settings: TokenSettings) -> dict[str, str]:
    """Return the name of the vocabulary that each side's text goes into."""
    return {side: "shared" if settings.shared_vocab else side for side in sides}
