"""What a build did to a row's text, made anew from its manifest. `Dataset.encode` and the serving graph repeat it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from beam_pipeline.dataset.corpora import RowForm, row_forms
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.publishing.task_class import task_of
from beam_pipeline.settings.build import build_flags
from transforms.cleaning.normalization import Normalization
from transforms.readers.fields import VECTOR
from transforms.readers.templates import parse_template
from transforms.tasks.base import Task
from transforms.tasks.registry import TASKS
from transforms.tokenizers.base import Tokenizer


@dataclass(frozen=True)
class Preprocessing:
    task: Task
    tokenizers: Mapping[str, Tokenizer]
    normalization: Normalization
    forms: Mapping[str | None, RowForm]  # by corpus, or under None if all rows have the same

    @classmethod
    def of(cls, manifest: Manifest, tokenizers: Mapping[str, Tokenizer]) -> "Preprocessing":
        settings = single_row_settings(manifest)
        normalization = Normalization(form=settings["normalize"], fold_spaces=settings["fold_spaces"])
        return cls(
            _task(manifest, settings, tokenizers), dict(tokenizers), normalization, row_forms(manifest, tokenizers)
        )


def single_row_settings(manifest: Manifest) -> dict[str, Any]:
    """Return all of the dataset's settings, with each switch off that makes a record from several rows."""
    defaults = {name: declared.default for name, declared in build_flags().items()}
    return defaults | manifest.settings | dict.fromkeys(TASKS.load(manifest.task).joining_flags, False)


def _task(manifest: Manifest, settings: Mapping[str, Any], tokenizers: Mapping[str, Tokenizer]) -> Task:
    """Make the dataset's task for new text, which has no label."""
    unlabeled = {"labels": None, "label_names": None}
    return task_of({**settings, **unlabeled}, tokenizers, width=lambda: manifest.features[VECTOR].size)


def template_parts(form: RowForm, side: str) -> list[tuple[str, str | None]]:
    """Return each literal text that makes up a side, with the name of the raw text that follows it."""
    return parse_template(form.templates[side]) if side in form.templates else [("", side)]


def raw_names(form: RowForm, side: str) -> list[str]:
    """Return the sides and fields from which a side is made."""
    return [name for _, name in template_parts(form, side) if name]
