"""Saying how the input is read, so that no guess about a format, a header or a field stays invisible."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from beam_pipeline import console
from beam_pipeline.inputs.files import Input
from beam_pipeline.inputs.sources import sources_by_split
from beam_pipeline.settings.build import Settings
from beam_pipeline.settings.inputs import HELD_OUT_SPLITS
from transforms.core.findings import Finding
from transforms.joins.captions import CAPTIONS
from transforms.readers.description import NO_HEADER, Description
from transforms.readers.fields import LABEL, VECTOR, is_text
from transforms.readers.source import Source
from transforms.tasks.registry import TASKS

_CHECKED_PER_KIND = 8  # Looking for markup reads each file's start, which is slow for thousands of remote files.
_SHOWN_FINDINGS = 8
_SHOWN_FIELDS = 8

Sources = Mapping[str, Sequence[Source]]


def describe_inputs(inputs: Sequence[Input], sources: Sources) -> list[dict[str, Any]]:
    """Return an entry of JSON for each kind of input: the files of one split and corpus that are read alike.

    `sources` is what `sources_by_split` gave for these inputs.
    """
    entries = []
    for given, alike in _kinds(inputs, sources):
        entry = {
            "split": given.split,
            "corpus": given.corpus,
            "flag": next(iter(given.files)),
            "first_files": list(dict.fromkeys(alike[0].paths.values())),
            "inputs": len(alike),
        }
        entries.append(entry | alike[0].description.to_json())
    return entries


def describe_first_tables(inputs: Sequence[Input], settings: Settings) -> list[dict[str, Any]]:
    """Describe only the first table of each corpus, so that any subset of the inputs can be read as a build would."""
    entries: dict[str | None, dict[str, Any]] = {}
    for given in inputs:
        if "input" in given.files and given.corpus not in entries:
            (entry,) = describe_inputs([given], sources_by_split([given], settings))
            if entry["sides"]:
                entries[given.corpus] = entry
    return list(entries.values())


def reading_findings(inputs: Sequence[Input], sources: Sources) -> list[Finding]:
    """Return what was doubtful about the inputs. Of many files that are read alike, only the first few are heard."""
    findings = list(_unjoinable(sources))
    for _, alike in _kinds(inputs, sources):
        checked = alike[:_CHECKED_PER_KIND] if alike[0].description.is_aligned else alike
        found = sorted((each for source in checked for each in source.findings()), key=lambda each: each.level)
        findings += found[:_SHOWN_FINDINGS]  # The errors come first.
        if more := found[_SHOWN_FINDINGS:]:
            message = f"The files like {_names(alike[0].paths.values())} have {len(found):,} findings in all."
            findings.append(replace(more[0], message=message))
    return list(dict.fromkeys(findings))


def _unjoinable(sources: Sources) -> Iterator[Finding]:
    """Refuse held-out embeddings without ids. Each split counts from 0, so they would get train's captions."""
    for split in HELD_OUT_SPLITS if CAPTIONS in sources else ():
        if nameless := [source for source in sources.get(split, ()) if "id" not in source.paths]:
            yield Finding.error(
                "missing_ids",
                f"{nameless[0].paths[VECTOR]} has no ids, so its embeddings would be joined to the first captions, "
                "which are those of train. Give every caption and embedding an id, or give all embeddings as "
                f"--embeddings and pass --{split}_fraction.",
            )


def _kinds(inputs: Sequence[Input], sources: Sources) -> Iterable[tuple[Input, list[Source]]]:
    """Return the first input of each kind, with all sources of that kind."""
    remaining = {split: iter(each) for split, each in sources.items()}
    kinds: dict[str, tuple[Input, list[Source]]] = {}
    for given in inputs:
        source = next(remaining[given.split])
        key = json.dumps([given.split, given.corpus, source.description.to_json()])
        kinds.setdefault(key, (given, []))[1].append(source)
    return kinds.values()


def description_lines(entries: Iterable[Mapping[str, Any]], task: str, *, label_note: str = "") -> list[str]:
    """Return a line for each entry of `describe_inputs`.

    `label_note` stands in brackets after the label's field, as in "2 classes: negative, positive".
    """
    takes_labels = LABEL in TASKS.load(task).fields
    lines = []
    for entry in entries:
        description = Description.from_json(entry)
        clauses = [_format_clause(description), ", ".join(_side_clauses(description, label_note))]
        if takes_labels and description.sides and LABEL not in description.sides:
            clauses.append("no labels")
        if description.unused:
            clauses.append(f"not used: {_listed(description.unused, description)}")
        if description.is_direction_by_order:
            flags = description.reversing_flags
            clauses.append(f"only the order of the fields gives this direction, and {flags} turns it round")
        more = f" and {entry['inputs'] - 1:,} more" if entry["inputs"] > 1 else ""
        corpus = f" ({entry['corpus']})" if entry["corpus"] else ""
        lines.append(f"{_names(entry['first_files'])}{more}{corpus}: {'; '.join(filter(None, clauses))}")
    return lines


def _names(paths: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(path.rpartition("/")[2] for path in paths))


def _format_clause(description: Description) -> str:
    if description.header_row is None:
        return description.format
    if description.header_row == NO_HEADER:
        return f"{description.format} without a header"
    if description.header_row == 1:
        return f"{description.format} with a header"
    return f"{description.format} with a header in row {description.header_row}"


def _side_clauses(description: Description, label_note: str) -> Iterator[str]:
    if description.conversation_fields:
        yield f"conversations from {_listed(description.conversation_fields, description)}"
        return
    text_sides = list(filter(is_text, description.sides))
    for side in description.sides:
        origins = []
        if side in description.fields:
            origins.append(f"from {_shown(description.fields[side], description)}")
        if side in description.templates:
            origins.append(f"as {description.templates[side]!r}")
        if side == LABEL and label_note:
            origins.append(f"({label_note})")
        if origins:
            yield " ".join(["text" if text_sides == [side] else side, *origins])


def _shown(field: str, description: Description) -> str:
    return f"`{field}`" if field in description.columns else f"column {field}"


def _listed(fields: Sequence[str], description: Description) -> str:
    return console.listed([_shown(field, description) for field in fields], _SHOWN_FIELDS)
