"""Making the task that the settings and the input describe, with its tags, and the way its examples become shards."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from beam_pipeline.checking.shares import token_targets
from beam_pipeline.inputs.corpora import earlier_rows
from beam_pipeline.inputs.sources import tokenized_sides
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.publishing.task_class import task_of
from beam_pipeline.settings.build import RecordSettings, Settings, TokenSettings
from beam_pipeline.settings.inputs import HELD_OUT_SPLITS, SPLITS
from transforms.core.block import Split
from transforms.core.errors import InputError
from transforms.readers.fields import VECTOR
from transforms.readers.source import BLOCK_BYTES, Source
from transforms.shuffle.mixing import Mixing
from transforms.shuffle.order import Order, RowNumbering
from transforms.shuffle.quotas import Quota
from transforms.shuffle.spill import SpillArea
from transforms.stages.pack import Sharding, order_for
from transforms.tasks.base import Task
from transforms.tasks.labels import Labels
from transforms.tasks.tags import Tags, spare_tags
from transforms.tokenizers.base import Tokenizer

_TAG_FLAGS = ("source_tag", "target_tag")  # They are for the first and the second side, whatever their names.


@dataclass(frozen=True)
class TaskInputs:
    """What a task is made from beside the settings."""

    sides: list[str]
    tokenizers: Mapping[str, Tokenizer]
    labels: Labels | None
    base: Manifest | None  # the dataset that is appended to, with whose records the new ones must agree
    width: int = 1  # of the embeddings, if there are any

    @classmethod
    def of(
        cls,
        sources: Mapping[str, list[Source]],
        tokenizers: Mapping[str, Tokenizer],
        labels: Labels | None,
        base: Manifest | None,
    ) -> "TaskInputs":
        width = cls.width
        if base and VECTOR in base.features:
            width = base.features[VECTOR].shape[0]
        elif "train" in sources and VECTOR in sources["train"][0].paths:
            width = _embedding_width(sources["train"][0])
        return cls(tokenized_sides(sources), tokenizers, labels, base, width)


def make_task(settings: Settings, inputs: TaskInputs) -> Task:
    sides = inputs.sides
    if inputs.base and sides != inputs.base.sides:
        raise InputError(f"The new files give {', '.join(sides)}, and the dataset has other fields. Build them apart.")
    task = task_of(settings.values(), inputs.tokenizers, labels=lambda: inputs.labels, width=lambda: inputs.width)
    _set_tags(task, settings, inputs.tokenizers, inputs.base)
    return task


def _embedding_width(source: Source) -> int:
    """Return the most common width among the file's first rows."""
    parts = source.preview(BLOCK_BYTES // 8).parts
    sizes = parts[0].text[VECTOR].lengths if parts else np.zeros(0, np.int64)
    if not sizes.any():
        raise InputError(
            f"{source.paths[VECTOR]} does not start with embeddings of shape [D] or [1, D]. Check the file."
        )
    return int(np.bincount(sizes[sizes > 0]).argmax())


def make_quotas(settings: Settings, tokens_by_lot: Mapping[int, np.ndarray], train: Split) -> list[Quota]:
    """Decide how often each row is written, given what `CountTokens` has found for each corpus."""
    weights = Mixing(tuple(corpus.weight for corpus in settings.corpora) or (1,), settings.temperature).weights_in(
        train
    )
    lots = [tokens_by_lot.get(number, np.zeros(1, np.int64)) for number in range(len(weights))]
    return list(map(Quota.of, lots, token_targets(settings, [each.sum() for each in lots], weights.tolist())))


def make_sharding(
    settings: Settings, task: Task, base: Manifest | None, spill: SpillArea, quotas: Sequence[Quota] = ()
) -> Sharding:
    numbering = _numbering(base) if settings.row_ids else None
    return Sharding(task, _order(settings, task, _mixing(settings, base, tuple(quotas))), spill, numbering=numbering)


def _order(records: RecordSettings, task: Task, mixing: Mixing | None) -> Order:
    return order_for(
        task,
        shuffle=not records.no_shuffle,
        seed=records.seed,
        num_shards=records.num_shards,
        mixing=mixing,
        keeps_rows=records.row_ids,
    )


def _mixing(settings: Settings, base: Manifest | None, quotas: tuple[Quota, ...]) -> Mixing | None:
    """Return how the corpora are mixed and sharded, or None if there is nothing to mix."""
    if not settings.corpora:
        return Mixing((1,), seed=settings.seed, quotas=quotas) if quotas else None
    separate = {split for split in HELD_OUT_SPLITS if any(corpus.has_files(split) for corpus in settings.corpora)}
    # Datasets that carve by "row" put all corpora of a carved split into the same shards, and keep doing so.
    if settings.row_ids or (settings.carves and settings.carve_by != "row"):
        separate.update(HELD_OUT_SPLITS)
    if settings.mix_on_read:
        return Mixing((1,) * len(settings.corpora), separate_splits=frozenset(SPLITS))
    return Mixing(
        tuple(corpus.weight for corpus in settings.corpora),
        settings.temperature,
        settings.seed,
        earlier_rows=tuple(earlier_rows(base, corpus.name) for corpus in settings.corpora) if base else (),
        separate_splits=frozenset(separate),
        quotas=quotas,
    )


def _numbering(base: Manifest | None) -> RowNumbering:
    """Return how rows get their ids. An append counts on from the earlier rows."""
    return RowNumbering({split: sum(rows for _, rows in base.row_ranges(split)) for split in SPLITS} if base else {})


def _set_tags(task: Task, settings: TokenSettings, tokenizers: Mapping[str, Tokenizer], base: Manifest | None) -> None:
    """Give the task the ids of all tags. `base` is the dataset that is appended to, whose tags stay as they are."""
    if not task.layout.writes_ids:
        words = settings.tags()
        tags = _tags(settings, list(task.special_ids), lambda _side, tag, _origin: words.index(tag), None)
        task.set_tags(replace(tags, words=words))
        return
    lookup = _TagLookup(settings, tokenizers)
    task.set_tags(replace(_tags(settings, list(tokenizers), lookup.id_of, base), spares=lookup.assigned))
    for number, corpus in enumerate(settings.corpora):
        if base and corpus.name in base.corpora and base.corpora[corpus.name].tags != task.tags.of_corpus(number):
            raise InputError(
                f"A new corpus names the spare tag that already stands for a tag of {corpus.name}. "
                "Give it a tag of its own, such as <2de>, which then gets a free one."
            )
    _check_language_codes(task, settings, tokenizers)


def _tags(
    settings: TokenSettings, sides: list[str], id_of: Callable[[str, str, str], int], base: Manifest | None
) -> Tags:
    has_target_tag = settings.target_tag or any(corpus.target_tag for corpus in settings.corpora)
    if has_target_tag and len(sides) < 2:
        raise InputError("--target_tag is given, but the rows have only one text. Use --source_tag for it.")
    by_side = {}
    for side, flag in zip(sides, _TAG_FLAGS, strict=False):
        if tag := getattr(settings, flag):
            by_side[side] = id_of(side, tag, f"--{flag} names")
    by_corpus = []
    for corpus in settings.corpora:
        own = zip(sides, (corpus.tag, corpus.target_tag), strict=False)
        by_corpus.append({side: id_of(side, tag, f"is a tag of {corpus.name}") for side, tag in own if tag})
    if base:
        by_side |= {side: entry.tag for side, entry in base.tokenizers.items() if entry.tag is not None}
    else:
        by_side |= _for_shared_held_out_files(settings, sides, Tags(by_side, tuple(by_corpus)))
    return Tags(by_side, tuple(by_corpus))


class _TagLookup:
    """Finds the ids of tags. A tag that a vocabulary lacks gets the first spare tag that is still free."""

    def __init__(self, settings: TokenSettings, tokenizers: Mapping[str, Tokenizer]) -> None:
        self._tokenizers = tokenizers
        self._spare_count = settings.spare_tags
        self._free = [spare for spare in spare_tags(settings.spare_tags) if spare not in settings.tags()]
        self.assigned: dict[str, str] = {}

    def id_of(self, side: str, tag: str, origin: str) -> int:
        tokenizer = self._tokenizers[side]
        if tokenizer.token_to_id(tag) is None and tag not in self.assigned and self._free:
            self.assigned[tag] = self._free.pop(0)
        for token in (tag, self.assigned.get(tag, tag)):
            if (found := tokenizer.token_to_id(token)) is not None:
                return found
        if self._spare_count and not self._free:
            way_out = f"All {self._spare_count} of its spare tags are taken. Build again with more --spare_tags."
        else:
            way_out = "Name one that it has, or add this one at its end. --spare_tags leaves room in a learned one."
        raise InputError(f"{tokenizer.name} has no token {tag}, which {origin}. {way_out}")


def _for_shared_held_out_files(settings: TokenSettings, sides: list[str], tags: Tags) -> dict[str, int]:
    """Return tags for the held-out files that belong to no corpus, where every row of train has a tag."""
    splits = [split for split in HELD_OUT_SPLITS if settings.has_files(split)]
    found = {}
    for side, flag in zip(sides, _TAG_FLAGS, strict=False):
        if not splits or side in tags.by_side or not tags.all_corpora_have(side):
            continue
        distinct = {own[side] for own in tags.by_corpus}
        if len(distinct) > 1:
            raise InputError(
                f"Every row of train has the tag of its corpus, but the files of {splits[0]} belong to no corpus and "
                f"would get none. Give each corpus its own, as in {splits[0]}_source and {splits[0]}_target, "
                f"or name their tag with --{flag}."
            )
        found[side] = distinct.pop()
    return found


def _check_language_codes(task: Task, settings: TokenSettings, tokenizers: Mapping[str, Tokenizer]) -> None:
    """Raise unless every row has a tag for each language code in the templates."""
    flags = dict(zip(tokenizers, _TAG_FLAGS, strict=False))
    tagged: Collection[str] = task.tags.by_side
    if not any(settings.has_files(split) for split in HELD_OUT_SPLITS):
        tagged = [side for side in tokenizers if side in task.tags.by_side or task.tags.all_corpora_have(side)]
    if untagged := [side for side in task.sides_that_need_tags() if side not in tagged]:
        raise InputError(
            f"The template of {tokenizers[untagged[0]].name} has a language code, and the model needs the right "
            f"one. Give {' and '.join(f'--{flags[side]}' for side in untagged)}, with a code such as en_XX for mBART "
            "or eng_Latn for NLLB."
        )
