"""Looking up the tags of the sides and of the corpora in the vocabularies."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.settings.build import TokenSettings
from beam_pipeline.settings.inputs import HELD_OUT_SPLITS
from transforms.core.errors import InputError
from transforms.tasks.base import Task
from transforms.tasks.tags import Tags, spare_tags
from transforms.tokenizers.base import Tokenizer

_FLAGS = ("source_tag", "target_tag")  # They are for the first and the second side, whatever their names.


def set_tags(task: Task, settings: TokenSettings, tokenizers: Mapping[str, Tokenizer], base: Manifest | None) -> None:
    """Give the task the ids of all tags. `base` is the dataset that is appended to, whose tags stay as they are."""
    if not task.layout.writes_ids:
        words = settings.tags()
        tags = _tags(settings, list(task.special_ids), lambda _side, tag, _origin: words.index(tag), None)
        task.set_tags(replace(tags, words=words))
        return
    lookup = _Lookup(settings, tokenizers)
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
    for side, flag in zip(sides, _FLAGS, strict=False):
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


class _Lookup:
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
    for side, flag in zip(sides, _FLAGS, strict=False):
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
    flags = dict(zip(tokenizers, _FLAGS, strict=False))
    tagged: Collection[str] = task.tags.by_side
    if not any(settings.has_files(split) for split in HELD_OUT_SPLITS):
        tagged = [side for side in tokenizers if side in task.tags.by_side or task.tags.all_corpora_have(side)]
    if untagged := [side for side in task.sides_that_need_tags() if side not in tagged]:
        raise InputError(
            f"The template of {tokenizers[untagged[0]].name} has a language code, and the model needs the right "
            f"one. Give {' and '.join(f'--{flags[side]}' for side in untagged)}, with a code such as en_XX for mBART "
            "or eng_Latn for NLLB."
        )
