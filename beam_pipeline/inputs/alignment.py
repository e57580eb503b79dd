"""Setting up the check that the sides of new files belong together, from the rows that a dataset already holds."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from beam_pipeline.inputs.files import Input
from beam_pipeline.inputs.sources import sources_by_split
from beam_pipeline.publishing import statistics_file
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.settings.build import Settings
from transforms import storage
from transforms.core import text as texts
from transforms.core.row_type import Kind
from transforms.diagnostics.misalignment import AlignmentCheck
from transforms.diagnostics.pair_profile import PairProfile, profile_counts
from transforms.diagnostics.statistics import PROFILE
from transforms.readers.checking import FILE_ERRORS
from transforms.tasks.registry import TASKS

_PREVIEW_BYTES, _PREVIEWED_INPUTS = 1 << 18, 4


def alignment_check(settings: Settings, inputs: Sequence[Input], stored: Manifest | None) -> AlignmentCheck | None:
    """Return None for a task whose sides are no translations. `stored` is the dataset that the output holds."""
    if not TASKS.load(settings.task).fields.has(Kind.TRANSLATION):
        return None
    keys = {item.key for item in inputs if item.split == "train"}
    # A dataset that is built again from some of its own files must not take in what an append would refuse.
    if stored and not settings.append and keys.isdisjoint(entry.key for entry in stored.inputs):
        stored = None
    if stored is None and all(item.split == "train" for item in inputs):
        return AlignmentCheck()
    names: list[str | None] = [corpus.name for corpus in settings.corpora] or [None]
    known = _stored_counts(stored, storage.absolute(settings.output)) if stored else {}
    train, readings = (_still_there(stored), stored.readings) if stored else (iter(inputs), [])
    by_corpus = defaultdict(list)
    for item in train if any(name not in known for name in names) else ():
        if item.split == "train":
            by_corpus[item.corpus].append(item)
    counts = [known.get(name) or _from_input(by_corpus[name], settings, readings) for name in names]
    profiles = {number: PairProfile.of(each) for number, each in enumerate(counts) if each["rows"]}
    return AlignmentCheck(profiles, has_corpora=bool(settings.corpora), is_of_this_run=stored is None)


def _stored_counts(stored: Manifest, folder: str) -> dict[str | None, Counter[str]]:
    """Return each corpus's profile. The statistics of an earlier release have none, and nor do damaged ones."""
    names = [corpus["name"] for corpus in stored.settings["corpora"]] or [None]
    with suppress(*FILE_ERRORS, ValueError, LookupError, TypeError, AttributeError):
        return {names[int(number)]: counts for number, counts in statistics_file.read(folder).under(PROFILE).items()}
    return {}


def _still_there(stored: Manifest) -> Iterator[Input]:
    """Yield the last few inputs of each corpus, as far as their files still exist."""
    for corpus in dict.fromkeys(entry.corpus for entry in stored.inputs):
        entries = [entry for entry in stored.inputs if entry.split == "train" and entry.corpus == corpus]
        for entry in entries[-_PREVIEWED_INPUTS:]:
            found = {kind: storage.info(known.path) for kind, known in entry.files.items()}
            files = {kind: file for kind, file in found.items() if file and file.size == entry.files[kind].bytes}
            if len(files) == len(found):
                yield Input("train", files, corpus)


def _from_input(inputs: Sequence[Input], settings: Settings, readings: Sequence[Mapping[str, Any]]) -> Counter[str]:
    """Describe a corpus by the starts of a few of its files."""
    counts: Counter[str] = Counter()
    for item in inputs[:: max(1, len(inputs) // _PREVIEWED_INPUTS)]:
        with suppress(*FILE_ERRORS):
            (source,) = sources_by_split([item], settings, readings)["train"]
            for rows in source.preview(_PREVIEW_BYTES).parts[:1]:
                sides = [(rows.original or rows.text)[side] for side in ("source", "target")]
                is_sound = ~np.logical_or.reduce([texts.is_invalid(side) | texts.is_blank(side) for side in sides])
                counts.update(profile_counts(*(side[is_sound] for side in sides)))
    return counts
