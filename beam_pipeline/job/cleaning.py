"""Turning the settings and the dataset so far into the steps that compare rows: dedup, and holding rows out."""

from collections import Counter
from collections.abc import Mapping, Sequence

from beam_pipeline.changes.pending import PendingRun
from beam_pipeline.dataset.views import view_of
from beam_pipeline.job.graph import Plan
from beam_pipeline.publishing.manifest import Manifest, input_names
from beam_pipeline.publishing.tokenizers import stored_tokenizers
from beam_pipeline.settings.build import CleaningSettings, Settings
from beam_pipeline.settings.inputs import HELD_OUT_SPLITS, Corpus
from transforms import storage
from transforms.cleaning.duplicates import CorpusDedup, Duplicates, state_by_group
from transforms.cleaning.earlier_runs import EarlierRuns
from transforms.cleaning.exchanges import RowText
from transforms.cleaning.judging import Judge
from transforms.cleaning.near_duplicates import NearHashes
from transforms.cleaning.normalization import TextNormalizer
from transforms.cleaning.overlap import LONG_WORDS, Matching
from transforms.cleaning.rules.base import RuleContext
from transforms.cleaning.rules.scores import cuts_of
from transforms.cleaning.splits import Splitter
from transforms.cleaning.stored_rows import StoredRows
from transforms.cleaning.word_runs import WordRuns, shared_text_pattern
from transforms.core import dataset_files
from transforms.core.dataset_files import HELD_OUT_KEYS, WORD_RUNS
from transforms.core.errors import InputError
from transforms.core.row_type import Kind, RowType
from transforms.joins.base import CorpusWideCheck
from transforms.joins.captions import CAPTIONS, CaptionJoin
from transforms.readers.source import Source
from transforms.shuffle.spill import MAX_GROUPS
from transforms.stages.hold_out import HoldOutRules
from transforms.stages.late import Late
from transforms.stages.read import SplitSources
from transforms.tasks.base import Task


def caption_join(work: PendingRun, sources: Mapping[str, Sequence[Source]]) -> CaptionJoin:
    """Make the join. Rows without ids go by their numbers, which an append counts on if it names the old captions."""
    captions = [item.paths[0] for item in work.inputs if item.split == CAPTIONS]
    old_captions = [entry.paths[0] for entry in work.base.inputs if entry.split == CAPTIONS] if work.base else []
    earlier_rows: Counter[str] = Counter()
    if work.base and set(old_captions) & set(captions):
        all_have_ids = all("id" in source.paths for each in sources.values() for source in each)
        if not all_have_ids and captions[: len(old_captions)] != old_captions:
            raise InputError(
                "Rows without an id are joined by their numbers, which would now shift. Name all of the dataset's "
                f"caption files first and in their old order, starting with {old_captions[0]}, or name only new ones."
            )
        given = {entry.split for entry in work.base.inputs}
        for name, split in work.base.splits.items():
            earlier_rows[name if name in given else "train"] += split.read  # A carved split's rows were train's.
    return CaptionJoin(
        captions,
        has_ids="id" in sources[CAPTIONS][0].paths,
        input_bytes=sum(item.size for item in work.inputs),
        earlier_rows=earlier_rows,
    )


_TEXT_BYTES_PER_GROUP = 64 << 20


def cleaning_plan(
    settings: Settings,
    work: PendingRun,
    corpus: SplitSources,
    judge: Judge,
    folder: str,
    staging_folder: str,
    task: Task | None = None,
) -> Plan:
    """Plan what happens to the rows before they are tokenized. `task` does not exist while a vocabulary is learned."""
    check: CorpusWideCheck | None = None
    if corpus.looked_up:
        check = caption_join(work, corpus.all)
    elif settings.dedups:
        check = _duplicates(settings, judge, work, folder, staging_folder)
    # Embeddings are carved by their captions, which they get only in the join.
    holders = [*HELD_OUT_SPLITS, "train"] if settings.carves and not corpus.looked_up else HELD_OUT_SPLITS
    held_out = {name: sources for name, sources in corpus.sources.items() if name in holders}
    return Plan(
        corpus=corpus,
        normalizer=judge.normalizer,
        judge=judge,
        check=check,
        hold_out=_hold_out_rules(settings, judge.normalizer, work, folder, task),
        held_out=SplitSources(held_out, corpus.corpus_numbers),
    )


def _duplicates(settings: Settings, judge: Judge, work: PendingRun, folder: str, staging_folder: str) -> Duplicates:
    state = [storage.join(folder, file.path) for file in work.base.state] if work.base else []
    entries = work.base.inputs if work.base else []
    earlier = {number: entry.paths[0] for number, entry in enumerate(entries) if entry.split == "train"}
    new = [item for item in work.inputs if item.split == "train"]
    # The first run fixes the number of groups, so that later runs find each hash in its group's files.
    first_groups = min(MAX_GROUPS, 2 + sum(item.size for item in new) // _TEXT_BYTES_PER_GROUP)
    names = input_names(work.base, (path for item in work.inputs for path in item.paths))
    by_task = settings.near_dedup_by == "task"
    translates = settings.task_class.fields.has(Kind.TRANSLATION)
    if "source" in settings.by_corpus("dedup"):
        RuleContext(judge.normalizer).require_two_sides("dedup=source", or_more=True)
    return Duplicates(
        judge=judge,
        corpora=[_dedup_of(settings, corpus) for corpus in settings.corpora or [Corpus()]],
        near=NearHashes(_row_text(settings, judge.normalizer) if by_task else None, by_task and not translates),
        files=[names[path] for path in (*earlier.values(), *(item.paths[0] for item in new))],
        numbers=[*earlier, *work.input_numbers().get("train", ())],
        earlier_inputs=len(earlier),
        earlier_state=state_by_group(state) or [[]] * first_groups,
        staging_folder=staging_folder,
    )


def _dedup_of(settings: Settings, corpus: Corpus) -> CorpusDedup:
    own = settings.of_corpus(corpus)
    has_rows = not settings.corpora or corpus.has_files("train")
    score = next(iter(cuts_of(own.values())), None) if has_rows and own.dedup == "source" else None
    return CorpusDedup(own.dedup, score, f"{corpus.tag or own.source_tag} {own.target_tag}")


def _row_text(settings: Settings, normalizer: TextNormalizer) -> RowText:
    tags = () if settings.record_layout.writes_ids else settings.tags()
    return RowText(normalizer.sides, normalizer.templates, tags)


def _hold_out_rules(
    settings: Settings, normalizer: TextNormalizer, work: PendingRun, folder: str, task: Task | None
) -> HoldOutRules:
    kind, text = settings.task_class, _row_text(settings, normalizer)
    # A classifier's pairs rightly share a side, as questions share their passage.
    side_words = None if kind.fields.has(Kind.LABEL) or kind.fields.has(Kind.VECTOR) else LONG_WORDS
    matching = Matching(
        text=text,
        side_words=0 if settings.decontaminate else side_words,
        whole_rows=not kind.fields.has(Kind.LINE),
        by_embedding=kind.fields.has(Kind.VECTOR),
        has_conversations=kind.fields.has(Kind.MESSAGES),
    )
    splitter = Splitter(
        normalizer=normalizer,
        text=text,
        valid_fractions=settings.by_corpus("valid_fraction"),
        test_fractions=settings.by_corpus("test_fraction"),
        carve_by=settings.carve_by,
    )
    adds_files = any(item.split in HELD_OUT_SPLITS for item in work.inputs)
    if work.base and settings.decontaminate_words and (adds_files or settings.carves):
        raise InputError(
            "With --decontaminate_words, --append cannot add to valid or test: their words might stand in train's "
            "shards. Append to train alone, with valid and test as files of their own, or rebuild with --overwrite."
        )
    # Where only whole rows match, a row's copies were all carved like it.
    carves_all_copies = settings.carve_by == "folded_text" and (len(text.sides) == 1 or matching.side_words is None)
    carves_all_copies &= len({*zip(splitter.valid_fractions, splitter.test_fractions, strict=True)}) == 1
    has_earlier = work.base and (adds_files or settings.carves or work.base.splits.keys() & set(HELD_OUT_SPLITS))
    return HoldOutRules(
        splitter=splitter,
        matching=matching,
        keeps_overlap="overlap" in settings.allowed and not settings.decontaminate,
        word_runs=_word_runs(settings, kind.fields, text, _state(work.base, folder, WORD_RUNS)),
        earlier=Late.of(_earlier_runs(work.base, folder, task, matching))
        if work.base and has_earlier and task
        else None,
        searches_shards=bool(task) and settings.append and (adds_files or not carves_all_copies),
    )


def _state(base: Manifest | None, folder: str, name: str) -> list[str]:
    paths = [file.path for file in base.state] if base else []
    return [storage.join(folder, path) for path in paths if dataset_files.without_run(path) == name]


def _word_runs(settings: CleaningSettings, fields: RowType, text: RowText, state: list[str]) -> WordRuns | None:
    if not settings.decontaminate_words:
        return None
    templates = [template for each in (settings, *settings.corpora) for template in each.templates().values()]
    return WordRuns(
        text.sides,
        settings.decontaminate_words,
        ignored=shared_text_pattern(templates, has_transcripts=fields.has(Kind.MESSAGES)),
        earlier_state=next(iter(state), None),
    )


def _earlier_runs(base: Manifest, folder: str, task: Task, matching: Matching) -> EarlierRuns:
    stored = StoredRows(
        task=task,
        view=view_of(base) if task.layout.writes_ids else None,
        schema=base.features,
        output_format=base.output_format(),
        tokenizers=stored_tokenizers(folder, base),
        text=matching.text,
    )
    shards = {name: [shard.within(folder) for shard in split.files] for name, split in base.splits.items()}
    # A dataset that an earlier release began lacks the keys of that release's rows.
    lacking = [] if base.settings["carve_by"] == "folded_text" else [name for name in shards if name != "train"]
    texts = [text for text in base.texts if (text.split in lacking or text.lacks_keys) and not matching.by_embedding]
    without_text = [
        name for name in lacking if sum(text.rows for text in texts if text.split == name) < base.splits[name].examples
    ]
    return EarlierRuns(
        stored=stored,
        matching=matching,
        train_shards=shards.get("train", []),
        key_files=_state(base, folder, HELD_OUT_KEYS),
        text_files=[storage.join(folder, text.path) for text in texts],
        held_out_shards=[shard for name in without_text for shard in shards[name]],
    )
