"""Opening the input files as sources of rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from beam_pipeline.inputs.files import Input
from beam_pipeline.publishing.task_class import task_class
from beam_pipeline.settings.build import Settings
from transforms.cleaning.functions.calling import rewritten_rows
from transforms.core.errors import InputError
from transforms.core.findings import Finding
from transforms.core.messages import SYSTEM
from transforms.core.row_type import Kind
from transforms.joins.captions import CAPTIONS
from transforms.readers.description import Description
from transforms.readers.detection import has_no_rows, open_aligned, open_table
from transforms.readers.fields import LABEL, NOT_TOKENIZED, VECTOR, Fields
from transforms.readers.formats.aligned import AlignedFiles
from transforms.readers.languages import Language, languages_in_tag, languages_in_template
from transforms.readers.row_functions.markup import WithoutMarkup
from transforms.readers.row_functions.new_lines import LineSpan, NewLinesSource
from transforms.readers.row_functions.templates import Templates
from transforms.readers.source import Source
from transforms.readers.tables.conversations import AsMessages
from transforms.readers.wrapping import WrappedSource
from transforms.storage import FileInfo

_HELD_OUT = ("valid", "test")


def sources_by_split(
    inputs: list[Input], settings: Settings, earlier: Iterable[Mapping[str, Any]] = ()
) -> dict[str, list[Source]]:
    """Open each input. The fields of a corpus's first table hold for its other tables, in every split.

    `earlier` takes what `describe_inputs` gave for files that came before these, such as those of the dataset that
    is appended to. The first tables are then among those.
    """
    first_tables: dict[str | None, Description] = {}
    for stored in earlier:
        if stored["flag"] == "input" and stored["fields"]:
            first_tables.setdefault(stored["corpus"], Description.from_json(stored))
    by_corpus = {corpus.name: settings.of_corpus(corpus) for corpus in settings.corpora}
    tags = {corpus.name: corpus.tag for corpus in settings.corpora}
    opened = []
    for given in inputs:
        own_settings = by_corpus.get(given.corpus or "", settings)
        source = _open(given, own_settings, first_tables.get(given.corpus), tags.get(given.corpus or ""))
        if source and "input" in given.files and source.description.fields:
            first_tables.setdefault(given.corpus, source.description)
        opened.append(WrappedSource(source, given.removed) if source and given.removed else source)
    first_of_split = _check_sides(inputs, opened)
    sources: dict[str, list[Source]] = {}
    for given, source in zip(inputs, opened, strict=True):
        source = source or _EmptyTable(given.files["input"], _sides_of(given.split, first_of_split, settings))
        sources.setdefault(given.split, []).append(source)
    return sources


def _open(given: Input, settings: Settings, first_table: Description | None, corpus_tag: str | None) -> Source | None:
    """Open an input, or return None if it is a table without a byte."""
    if "embeddings" in given.files:
        return open_table(given.files["embeddings"], Fields({"id": None, VECTOR: None}, frozenset(["id"])))
    values = settings.values()
    task = task_class(values)
    own = [name for name, kind in task.fields.items() if kind is not Kind.VECTOR]  # Those have files of their own.
    templates = _templates_of(settings, own)
    is_train = given.split == "train"
    rewrites = [function for function in settings.functions("rewrite") if function.rewrites_rows]
    rewrite_rows = partial(rewritten_rows, functions=rewrites, corpus=given.corpus, split=given.split)
    fields = Fields(
        {side: values.get(f"{side}_field") for side in own},
        frozenset(task.optional_fields),
        header=settings.header,
        encoding=settings.encoding,
        earlier=first_table,
        may_lack=frozenset([LABEL] if given.split in _HELD_OUT and LABEL in task.optional_fields else []),
        takes_conversations=task.fields.has(Kind.MESSAGES),
        stated_languages=_stated_languages(settings, corpus_tag),
        scores=tuple(values["score_field"]) if is_train else (),
        keeps_row=is_train and any("row" in function.context for function in settings.functions("filter", "score")),
        rewrite_rows=rewrite_rows if rewrites else None,
    )
    if "input" not in given.files:
        side_of = {"source": own[0], "target": "target", "label_file": LABEL}
        source = open_aligned({side_of[kind]: file for kind, file in given.files.items()}, fields)
    elif has_no_rows(given.files["input"], settings.format):
        return None
    else:
        source = open_table(given.files["input"], templates.fields_to_read(fields), settings.format)
        if task.fields.has(Kind.MESSAGES) and SYSTEM in source.description.unused:
            templates = _templates_of(settings, (*task.fields, SYSTEM))
            fields = replace(fields, named={**fields.named, SYSTEM: SYSTEM})
            source = open_table(given.files["input"], templates.fields_to_read(fields), settings.format)
    if given.lines and given.lines != LineSpan(1):
        source = NewLinesSource(source, given.lines)
    if settings.drop_markup_lines:
        source = WrappedSource(source, WithoutMarkup())
    if templates.by_side:
        source = WrappedSource(source, templates)
    return WrappedSource(source, AsMessages()) if fields.takes_conversations else source


def _stated_languages(settings: Settings, corpus_tag: str | None) -> dict[str, dict[str, Language]]:
    """Return, for each template and tag, the languages that it gives to the sides."""
    stated = {f"--{side}_template": languages_in_template(text) for side, text in settings.templates().items()}
    for side in ("source", "target"):
        if tag := getattr(settings, f"{side}_tag", None):
            stated[f"--{side}_tag"] = languages_in_tag(tag, side)
    if corpus_tag:
        stated[f"the tag {corpus_tag}"] = languages_in_tag(corpus_tag, None)
    return stated


def _templates_of(settings: Settings, sides: Sequence[str]) -> Templates:
    for side in settings.templates():
        if side not in sides:
            own = " or ".join(f"--{each}_template" for each in sides if each not in NOT_TOKENIZED)
            raise InputError(f"--{side}_template is not for --task={settings.task}, which has no {side}. Use {own}.")
    return Templates(settings.templates(), sides)


def _check_sides(inputs: Sequence[Input], opened: Sequence[Source | None]) -> dict[str, Source]:
    """Refuse inputs that give different sides, and return the first source of each split.

    A split that is held out may lack the labels, if all of its files do.
    """
    first_of_split: dict[str, Source] = {}
    for given, source in zip(inputs, opened, strict=True):
        if source and source.paths.keys() != first_of_split.setdefault(given.split, source).paths.keys():
            raise _different_sides(first_of_split[given.split], source)
    splits = [split for split in first_of_split if split != CAPTIONS]
    splits.sort(key=lambda split: (split in _HELD_OUT, LABEL not in first_of_split[split].paths))
    for split in splits[1:]:
        first, source = first_of_split[splits[0]], first_of_split[split]
        if source.paths.keys() not in (first.paths.keys(), first.paths.keys() - {LABEL}):
            raise _different_sides(first, source)
    return first_of_split


def _different_sides(one: Source, other: Source) -> InputError:
    gives = [f"{next(iter(source.paths.values()))} gives {', '.join(source.paths)}" for source in (one, other)]
    return InputError(f"{' but '.join(gives)}. All input must give the same fields; build the others apart.")


def _sides_of(split: str, first_of_split: Mapping[str, Source], settings: Settings) -> list[str]:
    """Return the sides for an empty table, which shows no fields: those of its split, or else of a similar one."""
    for other in (split, *first_of_split):
        if other in first_of_split and (other == CAPTIONS) == (split == CAPTIONS):
            return list(first_of_split[other].paths)
    task = task_class(settings.values())
    return [side for side in task.fields.sides if side not in task.optional_fields]


class _EmptyTable(AlignedFiles):
    """A table without a byte, which has no rows and whatever sides it is given."""

    def __init__(self, file: FileInfo, sides: Sequence[str]) -> None:
        super().__init__(dict.fromkeys(sides, file))
        self._path = file.path

    @property
    def description(self) -> Description:
        return Description("empty")

    def findings(self) -> list[Finding]:
        return [Finding.warning("empty_file", f"{self._path} is empty. Check that the job that wrote it has finished.")]


def text_sources(sources: Mapping[str, Sequence[Source]]) -> Sequence[Source]:
    """Return the sources that a vocabulary is learned from."""
    return sources.get(CAPTIONS) or sources.get("train") or next(iter(sources.values()))


def tokenized_sides(sources: Mapping[str, Sequence[Source]]) -> list[str]:
    """Return the sides of the input that become token ids."""
    return [side for side in text_sources(sources)[0].paths if side not in NOT_TOKENIZED]
