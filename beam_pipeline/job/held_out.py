"""Turning the settings and the dataset so far into the way in which held-out rows are kept out of train."""

from beam_pipeline.changes.pending import PendingRun
from beam_pipeline.dataset.views import view_of
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.publishing.tokenizers import stored_tokenizers
from beam_pipeline.settings.build import CleaningSettings, Settings
from beam_pipeline.settings.inputs import HELD_OUT_SPLITS
from transforms import storage
from transforms.cleaning.earlier_runs import EarlierRuns
from transforms.cleaning.exchanges import RowText
from transforms.cleaning.normalization import TextNormalizer
from transforms.cleaning.overlap import LONG_WORDS, Matching
from transforms.cleaning.splits import Splitter
from transforms.cleaning.stored_rows import StoredRows
from transforms.cleaning.word_runs import WordRuns, shared_text_pattern
from transforms.core import dataset_files
from transforms.core.dataset_files import HELD_OUT_KEYS, WORD_RUNS
from transforms.core.errors import InputError
from transforms.core.row_type import Kind, RowType
from transforms.stages.hold_out import HoldOutRules
from transforms.stages.late import Late
from transforms.tasks.base import Task


def row_text_of(settings: Settings, normalizer: TextNormalizer) -> RowText:
    tags = () if settings.record_layout.writes_ids else settings.tags()
    return RowText(normalizer.sides, normalizer.templates, tags)


def hold_out_rules(
    settings: Settings, normalizer: TextNormalizer, work: PendingRun, folder: str, task: Task | None
) -> HoldOutRules:
    kind, text = settings.task_class, row_text_of(settings, normalizer)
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
        valid_fraction=settings.valid_fraction,
        test_fraction=settings.test_fraction,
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
    texts = [text for text in base.texts if text.split in lacking and not matching.by_embedding]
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
