"""What a build did to a row's text, made anew from its manifest. `Dataset.encode` and the serving graph repeat it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from beam_pipeline.dataset.corpora import corpus_names, listed, require_corpus
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.publishing.task_class import task_of
from beam_pipeline.settings.build import build_flags
from beam_pipeline.settings.inputs import Corpus, with_corpus
from transforms.cleaning.normalization import Normalization
from transforms.readers.fields import VECTOR
from transforms.readers.row_functions.templates import parse_template
from transforms.tasks.base import Task
from transforms.tasks.registry import TASKS
from transforms.tokenizers.base import Tokenizer


@dataclass(frozen=True)
class Recipe:
    """What is done to the text of a corpus's rows. The tags are ids, and they and the templates go by side."""

    templates: Mapping[str, str]
    rewrites: tuple[str, ...]  # each as NAME@HASH
    normalization: Normalization
    tags: Mapping[str, int]

    def template_parts(self, side: str) -> list[tuple[str, str | None]]:
        """Return each literal text that makes up a side, with the name of the raw text that follows it."""
        return parse_template(self.templates[side]) if side in self.templates else [("", side)]

    def raw_names(self, side: str) -> list[str]:
        """Return the sides and fields from which a side is made."""
        return [name for _, name in self.template_parts(side) if name]


@dataclass(frozen=True)
class Preprocessing:
    task: Task
    tokenizers: Mapping[str, Tokenizer]
    recipes: Mapping[str | None, Recipe]  # by corpus, or under None if all rows have the same

    @classmethod
    def of(cls, manifest: Manifest, tokenizers: Mapping[str, Tokenizer]) -> "Preprocessing":
        task = _task(manifest, single_row_settings(manifest), tokenizers)
        return cls(task, dict(tokenizers), recipes_of(manifest, tokenizers))

    def recipe(self, manifest: Manifest, corpus: str | None) -> Recipe:
        """The corpus must be named where it makes a difference."""
        if corpus is not None:
            require_corpus(manifest, corpus)
        if None in self.recipes:
            return self.recipes[None]
        if corpus is None:
            choices = listed(corpus_names(manifest))
            raise ValueError(
                f"The corpora differ in their tags, templates, rewrites or normalization, so pass corpus=. {choices}"
            )
        return self.recipes[corpus]


def recipes_of(manifest: Manifest, tokenizers: Mapping[str, Tokenizer]) -> dict[str | None, Recipe]:
    """Return the recipe of each corpus. If all have the same, it stands alone, under None."""
    shared = manifest.settings
    tags = {side: entry.tag for side, entry in manifest.tokenizers.items() if entry.tag is not None}
    templates = {side: template for side in tokenizers if (template := shared.get(f"{side}_template"))}
    recipes: dict[str | None, Recipe] = {}
    for corpus in map(Corpus.of, shared["corpora"] or [{}]):
        values = shared | with_corpus(shared, corpus.cleaning)
        normalization = Normalization(form=values["normalize"], fold_spaces=values["fold_spaces"])
        recipe = Recipe(templates, tuple(values["rewrite"]), normalization, tags)
        if entry := manifest.corpora.get(corpus.name):
            recipe = replace(recipe, templates=entry.templates, tags=entry.tags)
        elif corpus.tag:  # The first release recorded a corpus's tag only as text.
            side, tokenizer = next(iter(tokenizers.items()))
            tag = tokenizer.token_to_id(corpus.tag)
            recipe = recipe if tag is None else replace(recipe, tags={**tags, side: tag})
        recipes[corpus.name] = recipe
    first = next(iter(recipes.values()))
    return {None: first} if all(recipe == first for recipe in recipes.values()) else recipes


def single_row_settings(manifest: Manifest) -> dict[str, Any]:
    """Return all of the dataset's settings, with each switch off that makes a record from several rows."""
    defaults = {name: declared.default for name, declared in build_flags().items()}
    return defaults | manifest.settings | dict.fromkeys(TASKS.load(manifest.task).joining_flags, False)


def _task(manifest: Manifest, settings: Mapping[str, Any], tokenizers: Mapping[str, Tokenizer]) -> Task:
    """Make the dataset's task for new text, which has no label."""
    unlabeled = {"labels": None, "label_names": None}
    return task_of({**settings, **unlabeled}, tokenizers, width=lambda: manifest.features[VECTOR].size)
