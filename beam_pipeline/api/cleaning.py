"""The cleaning of a build, for the stages in a user's own pipeline."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Unpack

from beam_pipeline.job.cleaning import rule_context, rules_of
from beam_pipeline.settings.build import Settings
from beam_pipeline.settings.keywords import values_of
from transforms.cleaning.normalization import TextNormalizer
from transforms.cleaning.rules.base import Rule
from transforms.cleaning.rules.registry import RULES
from transforms.core.errors import InputError
from transforms.tasks.base import Task

if TYPE_CHECKING:
    from beam_pipeline.settings.keyword_types import DatasetKeywords

_NORMALIZING = ("normalize", "fold_spaces", "lowercase", "rewrite")
_NEED_A_FIELD = ("score_field", "min_score")


class CleaningSteps(NamedTuple):
    normalizer: TextNormalizer  # for `Normalize`
    rules: Sequence[Rule]  # for `Filter`


def cleaning_for(task: Task, /, **keywords: Unpack["DatasetKeywords"]) -> CleaningSteps:
    """Return what `Normalize` and `Filter` take, given the keywords with which a build cleans each row."""
    values = values_of(keywords)
    known = {*_NORMALIZING, *(name for rule in RULES.load_all().values() for name in rule.flags)} - {*_NEED_A_FIELD}
    if unknown := [name for name in values if name not in known]:
        raise InputError(
            f"{unknown[0]} is not for Normalize or Filter, which look at the sides of one row. WriteDataset takes it."
        )
    settings = Settings.of({**task.defaults, **values, "task": task.name})
    context = rule_context(settings, task)
    rules = [rule for counts in (False, True) for rule in rules_of(settings, context, count_tokens=counts)]
    return CleaningSteps(context.normalizer, rules)
