"""What a first run learns from its rows, and an append keeps: vocabularies, labels and models of alignment."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from beam_pipeline.inputs.corpora import corpus_numbers
from beam_pipeline.inputs.files import Input
from beam_pipeline.inputs.vocabularies import tokenizer_class, with_matching
from beam_pipeline.process import usable_cores
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.settings.build import Settings, TokenSettings
from transforms import storage
from transforms.core import dataset_files
from transforms.core.errors import InputError
from transforms.core.findings import Finding
from transforms.core.ragged import Ragged
from transforms.readers.fields import LABEL
from transforms.readers.source import Source
from transforms.stages.learn import Gatherer
from transforms.tasks.label_inference import infer_labels, label_findings
from transforms.tasks.labels import Labels
from transforms.tasks.registry import TASKS
from transforms.tasks.tags import spare_tags
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.training.base import TrainingOptions

Sources = Mapping[str, Sequence[Source]]
LabelCounts = Mapping[str, Counter[str]]  # by split


def gatherer_for(sides: Sequence[str], settings: Settings) -> Gatherer:
    return Gatherer(
        kind=tokenizer_class(settings),
        names=_vocabulary_names(sides, settings),
        vocab_size=settings.vocab_size,
        lowercase=settings.lowercase,
        seed=settings.seed,
        tags=_reserved_tags(settings),
    )


def learn_models(sides: Sequence[str], gathered: list[tuple[str, Any]], settings: Settings) -> list[tuple[str, bytes]]:
    """Learn each vocabulary from what was gathered for it, side by side, and return the name and the file of each."""
    kind = tokenizer_class(settings)
    options = TrainingOptions(
        size=settings.vocab_size,
        special_tokens=TASKS.load(settings.task).vocabulary_specials,
        tags=_reserved_tags(settings),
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


def _reserved_tags(settings: TokenSettings) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*settings.tags(), *spare_tags(settings.spare_tags)]))


def _vocabulary_names(sides: Sequence[str], settings: TokenSettings) -> dict[str, str]:
    """Return the name of the vocabulary that each side's text goes into."""
    return {side: "shared" if settings.shared_vocab else side for side in sides}


def stored_alignment_models(base: Manifest | None, folder: str) -> dict[int, str]:
    """Return the path of each model that the dataset has, by the number of its corpus."""
    paths = {dataset_files.without_run(file.path): file.path for file in base.state} if base else {}
    names = map(dataset_files.alignment_model, range(len(base.settings["corpora"]) + 1 if base else 0))
    return {corpus: storage.join(folder, paths[name]) for corpus, name in enumerate(names) if name in paths}


def corpora_to_align(settings: Settings, inputs: Sequence[Input], stored: Collection[int]) -> set[int]:
    """Return the numbers of the corpora whose new rows need a model of alignment that the dataset lacks."""
    new = corpus_numbers(inputs, settings).get("train") or [0 for item in inputs if item.split == "train"]
    return {corpus for corpus in {*new} - {*stored} if settings.of_corpora[corpus].values()["drop_misaligned"]}


def labels_of(
    sources: Sources,
    names: Sequence[str] | None,
    base: Manifest | None,
    count: Callable[[], LabelCounts],
    *,
    is_sample: bool = False,
) -> tuple[Labels | None, list[Finding]]:
    """Return the labels, if the input has any, and findings about them.

    `names` are those of --label_names.
    `count` goes through the rows, or through a sample of them, which may miss a class of train.
    """
    labels, findings = None, []
    if base:
        _numbered_classes(sources, base.label_reading.numbered)
        labels = _stored_labels(base, {split: LABEL in each[0].paths for split, each in sources.items()})
    elif has_labels(sources):
        counts = count()
        labels = infer_labels(counts, names, _numbered_classes(sources))
        findings = [] if names else list(label_findings(labels, counts))
    if labels is None:
        return None, []
    findings += [
        Finding.warning("missing_labels", f"{split} has no labels, so its records get the label -1.")
        for split in labels.reading.unlabeled_splits
        if split in sources
    ]
    return replace(labels, refuses_misfits=not names and not is_sample), findings


def _numbered_classes(sources: Sources, known: Sequence[str] = ()) -> Sequence[str]:
    """Return the classes that the files' numbers stand for. The readers have made them agree within each corpus."""
    for source in (source for each in sources.values() for source in each):
        own = source.description.classes.get(LABEL)
        if own and known and list(own) != list(known):
            raise InputError(
                f"{source.paths[LABEL]} numbers its classes as {', '.join(own[:8])}, but other input as "
                f"{', '.join(known[:8])}. Give all corpora the same ClassLabel, or build them apart."
            )
        known = known or own or ()
    return known


def _stored_labels(base: Manifest, labeled: Mapping[str, bool]) -> Labels | None:
    labels = base.stored_labels()
    for split, is_labeled in labeled.items():
        if labels and split not in base.splits and not is_labeled:
            unlabeled = (*labels.reading.unlabeled_splits, split)
            labels = replace(labels, reading=replace(labels.reading, unlabeled_splits=unlabeled))
        # A split whose labels were all placeholders may get more files of that kind.
        is_unlabeled = labels is not None and split in labels.reading.unlabeled_splits
        if is_labeled != (labels is not None) and not is_unlabeled:
            raise InputError(
                f"The new files of {split} have {'labels' if is_labeled else 'no labels'}, unlike the dataset's rows. "
                "Check --label_field, or build them apart."
            )
    return labels


def has_labels(sources: Sources) -> bool:
    return any(LABEL in each[0].paths for each in sources.values())
