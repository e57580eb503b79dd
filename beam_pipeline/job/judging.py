"""Turning the settings into what is done to each row by itself: the rewrites and the rules of its corpus."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from beam_pipeline.settings.build import Settings
from transforms.cleaning.alignment import AlignmentModel
from transforms.cleaning.functions.stored_scores import StoredScores
from transforms.cleaning.judging import Judge
from transforms.cleaning.normalization import Normalization, TextNormalizer
from transforms.cleaning.rules.base import Rule, RuleContext
from transforms.cleaning.rules.registry import RULES
from transforms.cleaning.rules.scores import cuts_of
from transforms.core.row_type import Kind
from transforms.tasks.base import Task
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.stored import StoredTokenizer

AlignmentModels = Mapping[int, Callable[[], AlignmentModel]]  # by the corpus's number


def normalizer_of(settings: Settings, sides: Sequence[str]) -> TextNormalizer:
    templates = [each.templates() for each in (settings, *settings.corpora)]
    by_side = {side: [each[side] for each in templates if side in each] for side in sides}
    one_line = not settings.record_layout.writes_ids

    def of(own: Settings, corpus: str | None) -> TextNormalizer:
        normalization = Normalization(form=own.normalize, fold_spaces=own.fold_spaces, one_line=one_line)
        # The reader has applied those that rewrite whole rows.
        rewrites = tuple(each for each in replace(own, corpora=()).functions("rewrite") if not each.rewrites_rows)
        return TextNormalizer(tuple(sides), normalization, own.lowercase, rewrites, by_side, own.repair, corpus)

    of_corpora = [of(own, corpus.name) for corpus, own in zip(settings.corpora, settings.of_corpora, strict=False)]
    return replace(of(settings, None), of_corpora=of_corpora)


def text_judge(
    settings: Settings, normalizer: TextNormalizer, models: AlignmentModels, stored_scores: StoredScores
) -> Judge:
    """Return the judge whose rules need no ids, and so run before a vocabulary is learned."""
    context = RuleContext(normalizer, stored_scores=stored_scores, run_words=settings.decontaminate_words)
    return Judge(_rules(settings, context, models, count_tokens=False), normalizer)


def token_judge(settings: Settings, task: Task, tokenizers: Mapping[str, Tokenizer | StoredTokenizer]) -> Judge:
    """Return the judge of tokenized rows. A conversation's ids cannot be made without its chat template."""
    context = RuleContext(normalizer_of(settings, list(task.special_ids)), special_ids=task.special_ids)
    rules = _rules(settings, context, {}, count_tokens=True)
    return Judge(rules, context.normalizer, {} if task.fields.has(Kind.MESSAGES) else tokenizers)


def _rules(settings: Settings, shared: RuleContext, models: AlignmentModels, *, count_tokens: bool) -> list[list[Rule]]:
    """Return the rules of each corpus. One that only the dataset names, and not the command, gets no rows."""
    shared = replace(shared, sides_are_translations=settings.task_class.fields.has(Kind.TRANSLATION))
    by_corpus: list[list[Rule]] = [[] for _ in settings.of_corpora]
    for number, own in enumerate(settings.of_corpora):
        if own.has_files("train") or not settings.corpora:
            values, normalizer = own.values(), (shared.normalizer.of_corpora or [shared.normalizer])[number]
            context = replace(shared, normalizer=normalizer, cuts=cuts_of(values), alignment_model=models.get(number))
            by_corpus[number] = _enabled_rules(context, values, count_tokens)
    return by_corpus


def _enabled_rules(context: RuleContext, values: Mapping[str, Any], count_tokens: bool) -> list[Rule]:
    enabled = [rule for rule in RULES.load_all().values() if rule.is_enabled(values)]
    return [
        rule(context, **{name: values[name] for name in rule.flags})
        for rule in sorted(enabled, key=lambda rule: not rule.comes_first(values))
        if rule.counts_tokens(values) == count_tokens
    ]
