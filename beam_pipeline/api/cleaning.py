"""The cleaning of a build, for the stages in a user's own pipeline."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Unpack

from beam_pipeline.job.judging import text_judge, token_judge
from beam_pipeline.settings.build import Settings
from beam_pipeline.settings.keywords import values_of
from transforms.cleaning.functions.stored_scores import StoredScores
from transforms.cleaning.normalization import TextNormalizer
from transforms.cleaning.rules.base import Rule
from transforms.cleaning.rules.registry import RULES
from transforms.core.errors import InputError
from transforms.tasks.base import Task

if TYPE_CHECKING:
    from beam_pipeline.settings.keyword_types import DatasetKeywords

_NORMALIZING = ("normalize", "fold_spaces", "lowercase", "repair", "rewrite")
_NEED_MORE = ("score_field", "drop_misaligned", "false_drop_rate")  # a table, or a pass over the corpus


class CleaningSteps(NamedTuple):
    normalizer: TextNormalizer  # for `Normalize`
    rules: Sequence[Rule]  # for `Filter`


def cleaning_for(task: Task, /, **keywords: Unpack["DatasetKeywords"]) -> CleaningSteps:
    """Return what `Normalize` and `Filter` take, given the keywords with which a build cleans each row."""
    values = values_of(keywords)
    known = {*_NORMALIZING, *(name for rule in RULES.load_all().values() for name in rule.flags)} - {*_NEED_MORE}
    if unknown := [name for name in values if name not in known]:
        raise InputError(
            f"{unknown[0]} is not for Normalize or Filter, which look at the sides of one row. WriteDataset takes it."
        )
    settings = Settings.of({**task.defaults, **values, "task": task.name})
    if whole := [function for function in settings.rewrite if function.rewrites_rows]:
        raise InputError(f"{whole[0].title} asks for row, and a block has only sides. Apply it before, with beam.Map.")
    by_ids = token_judge(settings, task, {})
    by_text = text_judge(settings, by_ids.normalizer, {}, StoredScores())
    return CleaningSteps(by_ids.normalizer, [*by_text.rules[0], *by_ids.rules[0]])
