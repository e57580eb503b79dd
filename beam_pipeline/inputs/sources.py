"""Opening the input files as sources of rows."""

from collections.abc import Mapping

from beam_pipeline.inputs.files import Input
from beam_pipeline.settings.build import Settings
from transforms.core.block import CAPTIONS
from transforms.core.errors import InputError
from transforms.readers.aligned import AlignedFiles
from transforms.readers.detection import has_no_rows, open_table
from transforms.readers.fields import NOT_TOKENIZED, VECTOR, Fields
from transforms.readers.source import Source
from transforms.tasks.registry import TASKS


def sources_by_split(inputs: list[Input], settings: Settings) -> dict[str, list[Source]]:
    by_corpus = {each.name: settings.of_corpus(each) for each in settings.corpora}
    opened = [_source_of(given, by_corpus.get(given.corpus or "", settings)) for given in inputs]
    firsts: dict[bool, Source] = {}
    for given, source in zip(inputs, opened, strict=True):
        if source and source.paths.keys() != (first := firsts.setdefault(given.split == CAPTIONS, source)).paths.keys():
            holds = (f"{next(iter(each.paths.values()))} gives {', '.join(each.paths)}" for each in (first, source))
            raise InputError(f"{' but '.join(holds)}. All input must give the same fields; build the others apart.")
    sources: dict[str, list[Source]] = {}
    for given, source in zip(inputs, opened, strict=True):
        sources.setdefault(given.split, []).append(
            source or _no_rows(given, firsts.get(given.split == CAPTIONS), settings)
        )
    return sources


def _no_rows(given: Input, other: Source | None, settings: Settings) -> Source:
    """An empty file shows no fields, so it gets those of another."""
    task = TASKS.load(settings.task)
    sides = other.paths if other else [side for side in task.fields if side not in task.optional_fields]
    return AlignedFiles(dict.fromkeys(sides, given.files["input"]))


def _source_of(given: Input, settings: Settings) -> Source | None:
    """None for an empty table. An empty document is a row, and is listed in the rejects."""
    if "embeddings" in given.files:
        return open_table(given.files["embeddings"], Fields({"id": None, VECTOR: None}, frozenset(["id"])))
    sides, optional = TASKS.load(settings.task).fields, TASKS.load(settings.task).optional_fields
    if "input" in given.files:
        if has_no_rows(given.files["input"], settings.format):
            return None
        named = {side: getattr(settings, f"{side}_field", None) for side in sides}
        return open_table(
            given.files["input"],
            Fields(named, frozenset(optional), settings.header, settings.encoding),
            settings.format,
        )
    side_of = {"source": sides[0], "target": "target", "label_file": "label"}
    return AlignedFiles({side_of[kind]: file for kind, file in given.files.items()}, encoding=settings.encoding)


def text_sources(sources: Mapping[str, list[Source]]) -> list[Source]:
    """What a vocabulary is learned from."""
    return sources.get(CAPTIONS) or sources.get("train") or next(iter(sources.values()))


def tokenized_sides(sources: Mapping[str, list[Source]]) -> list[str]:
    return [side for side in text_sources(sources)[0].paths if side not in NOT_TOKENIZED]
