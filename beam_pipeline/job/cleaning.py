"""Turning the settings into the cleaning that they ask for."""

from collections.abc import Mapping, Sequence
from typing import Any

from beam_pipeline.changes.pending import PendingRun
from beam_pipeline.inputs.sources import tokenized_sides
from beam_pipeline.job.captions import caption_join
from beam_pipeline.job.graph import Plan
from beam_pipeline.job.held_out import hold_out_rules, row_text_of
from beam_pipeline.publishing.manifest import input_names
from beam_pipeline.settings.build import Settings
from beam_pipeline.settings.inputs import HELD_OUT_SPLITS
from transforms import storage
from transforms.cleaning.corpus_rules import CorpusRules
from transforms.cleaning.duplicates import Duplicates, state_by_group
from transforms.cleaning.judging import Judge
from transforms.cleaning.near_duplicates import NearHashes
from transforms.cleaning.normalization import Normalization, TextNormalizer
from transforms.cleaning.rules.base import Rule, RuleContext
from transforms.cleaning.rules.registry import RULES
from transforms.core.row_type import Kind
from transforms.joins.base import CorpusWideCheck
from transforms.shuffle.spill import MAX_GROUPS
from transforms.stages.read import SplitSources
from transforms.tasks.base import Task
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.stored import StoredTokenizer

_TEXT_BYTES_PER_GROUP = 64 << 20


def cleaning_plan(
    settings: Settings,
    work: PendingRun,
    corpus: SplitSources,
    folder: str,
    staging_folder: str,
    task: Task | None = None,
) -> Plan:
    """Plan what happens to the rows before they are tokenized. `task` does not exist while a vocabulary is learned."""
    kind = settings.task_class
    normalizer = normalizer_of(settings, tokenized_sides(corpus.sources))
    rules = rules_of(settings, RuleContext(normalizer, kind.fields.has(Kind.TRANSLATION)), count_tokens=False)
    # The vocabulary of distill is learned from the captions, which are numbered otherwise than its rows.
    judge = Judge(rules, normalizer, folder=None if kind.fields.has(Kind.VECTOR) else staging_folder)
    check: CorpusWideCheck | None = None
    if kind.fields.has(Kind.VECTOR):
        check = caption_join(work, corpus.sources) if task else None
    elif settings.dedup != "none":
        check = _duplicates(settings, judge, work, folder, staging_folder)
    # Embeddings are carved by their captions, which they get only in the join.
    holders = [*HELD_OUT_SPLITS, "train"] if settings.carves and not kind.fields.has(Kind.VECTOR) else HELD_OUT_SPLITS
    held_out = {name: sources for name, sources in corpus.sources.items() if name in holders}
    return Plan(
        corpus=corpus,
        normalizer=normalizer,
        judge=judge,
        check=check,
        hold_out=hold_out_rules(settings, normalizer, work, folder, task),
        held_out=SplitSources(held_out, corpus.corpus_numbers),
    )


def normalizer_of(settings: Settings, sides: Sequence[str]) -> TextNormalizer:
    writes_text = not settings.record_layout.writes_ids
    normalization = Normalization(form=settings.normalize, fold_spaces=settings.fold_spaces, one_line=writes_text)
    templates = [each.templates() for each in (settings, *settings.corpora)]
    by_side = {side: [each[side] for each in templates if side in each] for side in sides}
    return TextNormalizer(tuple(sides), normalization, settings.lowercase, settings.rewrite, by_side)


def rule_context(settings: Settings, task: Task) -> RuleContext:
    return RuleContext(
        normalizer_of(settings, list(task.special_ids)), task.fields.has(Kind.TRANSLATION), task.special_ids
    )


def token_judge(settings: Settings, task: Task, tokenizers: Mapping[str, Tokenizer | StoredTokenizer]) -> Judge:
    """Return the judge of tokenized rows. A conversation's ids cannot be made without its chat template."""
    context = rule_context(settings, task)
    rules = rules_of(settings, context, count_tokens=True)
    return Judge(rules, context.normalizer, {} if task.fields.has(Kind.MESSAGES) else tokenizers)


def rules_of(settings: Settings, context: RuleContext, *, count_tokens: bool) -> list[Rule]:
    """Return either the rules that count tokens, or those that look at the text alone."""
    values = settings.values()
    if any(corpus.rule_values() for corpus in settings.corpora):
        by_corpus = [
            _enabled_rules(context, values | corpus.rule_values(), count_tokens) for corpus in settings.corpora
        ]
        return [CorpusRules(by_corpus)] if any(by_corpus) else []
    return _enabled_rules(context, values, count_tokens)


def _enabled_rules(context: RuleContext, values: Mapping[str, Any], count_tokens: bool) -> list[Rule]:
    enabled = [rule for rule in RULES.load_all().values() if rule.is_enabled(values)]
    return [
        rule(context, **{name: values[name] for name in rule.flags})
        for rule in enabled
        if rule.counts_tokens(values) == count_tokens
    ]


def _duplicates(settings: Settings, judge: Judge, work: PendingRun, folder: str, staging_folder: str) -> Duplicates:
    state = [storage.join(folder, file.path) for file in work.base.state] if work.base else []
    earlier = [entry.paths[0] for entry in work.base.inputs if entry.split == "train"] if work.base else []
    new = [item for item in work.inputs if item.split == "train"]
    # The first run fixes the number of groups, so that later runs find each hash in its group's files.
    first_groups = min(MAX_GROUPS, 2 + sum(item.size for item in new) // _TEXT_BYTES_PER_GROUP)
    names = input_names(work.base, (path for item in work.inputs for path in item.paths))
    by_task = settings.near_dedup_by == "task"
    translates = settings.task_class.fields.has(Kind.TRANSLATION)
    near = NearHashes(row_text_of(settings, judge.normalizer) if by_task else None, by_task and not translates)
    return Duplicates(
        judge=judge,
        near=near if settings.dedup == "near" else None,
        files=[names[path] for path in (*earlier, *(item.paths[0] for item in new))],
        earlier_inputs=len(earlier),
        earlier_state=state_by_group(state) or [[]] * first_groups,
        staging_folder=staging_folder,
    )
