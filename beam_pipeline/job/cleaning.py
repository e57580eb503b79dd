"""From settings to the cleaning that they ask for."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from beam_pipeline.inputs.changes import Work
from beam_pipeline.settings.build import Settings
from transforms import storage
from transforms.cleaning.duplicates import Duplicates
from transforms.cleaning.filters import Lengths, Rule, Unknowns, Untranslated
from transforms.cleaning.language import Languages
from transforms.cleaning.normalization import Normalization, TextNormalizer
from transforms.cleaning.splits import Splitter
from transforms.core.block import CAPTIONS
from transforms.core.errors import InputError
from transforms.joins.base import CorpusWideCheck
from transforms.joins.captions import CaptionJoin
from transforms.stages.hold_out import HELD_OUT_STATE
from transforms.tasks.base import Task

_TEXT_BYTES_A_GROUP = 64 << 20


@dataclass(frozen=True)
class Cleaning:
    splitter: Splitter
    rules: Sequence[Rule] = ()
    held_out_state: Sequence[str] = field(default_factory=list)


def normalizer_of(settings: Settings, sides: Sequence[str]) -> TextNormalizer:
    return TextNormalizer(
        tuple(sides), Normalization(form=settings.normalize, fold_spaces=settings.fold_spaces), settings.lowercase
    )


def cleaning_of(settings: Settings, task: Task, work: Work, folder: str) -> Cleaning:
    spelling = normalizer_of(settings, list(task.specials))
    splitter = Splitter(spelling, settings.valid_fraction, settings.test_fraction, settings.decontaminate)
    if work.base and settings.decontaminate and (splitter.carves or any(item.split != "train" for item in work.inputs)):
        raise InputError(
            "With --decontaminate, --append cannot add to valid or test: new rows might stand in train's shards. "
            "Append to train alone, with valid and test as files of their own, or rebuild with --overwrite."
        )
    state = [path for path in _state_files(work, folder) if path.endswith(HELD_OUT_STATE)]
    return Cleaning(splitter, rules_of(settings, task), state)


def rules_of(settings: Settings, task: Task) -> list[Rule]:
    spelling = normalizer_of(settings, list(task.specials))
    if len(spelling.sides) < 2 and (
        settings.max_length_ratio or settings.drop_untranslated or settings.target_language
    ):
        raise InputError("--max_length_ratio, --drop_untranslated and --target_language need two sides.")
    rules: list[Rule] = []
    if settings.min_length or settings.max_length or settings.max_length_ratio:
        rules.append(
            Lengths(
                unit=settings.length_unit,
                least=settings.min_length,
                most=settings.max_length,
                ratio=settings.max_length_ratio,
            )
        )
    if settings.drop_untranslated:
        rules.append(Untranslated(spelling))
    if settings.max_unknown_share is not None:
        unknown_ids = {side: each.unknown for side, each in task.specials.items() if each.unknown is not None}
        rules.append(Unknowns(unknown_ids, settings.max_unknown_share))
    named = zip(spelling.sides, (settings.source_language, settings.target_language), strict=False)
    if languages := {side: language for side, language in named if language}:
        rules.append(Languages(languages))
    return rules


def _state_files(work: Work, folder: str) -> list[str]:
    return [storage.join(folder, entry["path"]) for entry in work.base["state"]] if work.base else []


def comparison_of(
    settings: Settings, task: Task, work: Work, folder: str, staging_folder: str
) -> CorpusWideCheck | None:
    """The pass over the whole corpus that must come before reading, if any."""
    if captions := [item.identity[1] for item in work.inputs if item.split == CAPTIONS]:
        return CaptionJoin(captions, input_bytes=sum(item.size for item in work.inputs))
    if settings.dedup == "none":
        return None
    return _duplicates(settings, normalizer_of(settings, list(task.specials)), work, folder, staging_folder)


def _duplicates(
    settings: Settings, spelling: TextNormalizer, work: Work, folder: str, staging_folder: str
) -> Duplicates:
    """The first run fixes the number of groups, so that later ones find each hash in its group's files."""
    entries = [entry for entry in (work.base["inputs"] if work.base else ()) if entry["split"] == "train"]
    earlier = [next(iter(entry["files"].values()))["path"] for entry in entries]
    fresh = [item for item in work.inputs if item.split == "train"]
    state = [path for path in _state_files(work, folder) if not path.endswith(HELD_OUT_STATE)]
    size = sum(item.size for item in fresh)
    groups = int(state[0].rpartition("-of-")[2][:4]) if state else min(1024, 2 + size // _TEXT_BYTES_A_GROUP)
    return Duplicates(
        spelling=spelling,
        near=settings.dedup == "near",
        files=earlier + [item.identity[1] for item in fresh],
        earlier_inputs=len(earlier),
        earlier_state=[
            [path for path in state if f"-{group:04d}-of-" in path.rpartition("/")[2]] for group in range(groups)
        ],
        staging_folder=staging_folder,
    )
