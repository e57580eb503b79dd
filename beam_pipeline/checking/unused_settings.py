"""Refusing a setting that would have no effect on this build.

`settings/checks.py` refuses flags that never go together. These go together with other input, or did no harm in a
stored dataset, so a command that only repeats what a dataset records is let through.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from beam_pipeline.changes.pending import PendingRun
from beam_pipeline.inputs.files import Input
from beam_pipeline.inputs.rebuilding import origin_of
from beam_pipeline.inputs.sources import sources_by_split
from beam_pipeline.inputs.vocabularies import needs_vocabulary
from beam_pipeline.settings.build import Settings, build_flags
from beam_pipeline.settings.inputs import HELD_OUT_SPLITS, Corpus, input_flag
from transforms.cleaning.rules.registry import RULES
from transforms.core.findings import Finding
from transforms.joins.captions import CAPTIONS
from transforms.readers.checking import FILE_ERRORS
from transforms.readers.formats.columnar import Columnar
from transforms.readers.wrapping import unwrapped

# For each setting that says how files are read, this says which files it is for.
_READING = {
    **{
        f"{side}_field": f"names the {side} in a table, and no {side} is read from one"
        for side in ("source", "target", "text", "label")
    },
    "format": "names the format of --input, and there are only aligned files",
    "header": "is for TSV and CSV files, and there are none",
    "encoding": "is for files of text, and there are none",
}


@dataclass(frozen=True)
class _Unused:
    name: str
    reason: str
    corpus: str | None = None  # the corpus whose key it is, if it is no flag
    way_out: str = "Leave it out."


def unused_settings(work: PendingRun) -> list[Finding]:
    """Return an error for each setting that nothing in this build would heed."""
    settings, stored = work.settings, _stored_settings(work)
    found = [
        *_of_captions(settings, work.inputs),
        *_of_mixing(settings),
        *_of_rules(settings),
        *_of_records(work),
        *_of_chat(work),
    ]
    if not settings.corpus and not work.skipped:  # Otherwise a setting may serve the input that is left out.
        found += [*_overruled(settings), *_of_files(settings, work.inputs)]
    return [
        Finding.error("unused_setting", f"{_title(each)} {each.reason}. {each.way_out}")
        for each in found
        if not _is_stored(each, settings, stored)
    ]


def _title(unused: _Unused) -> str:
    return f"The {unused.name} of the corpus {unused.corpus}" if unused.corpus else f"--{unused.name}"


def _stored_settings(work: PendingRun) -> Mapping[str, Any] | None:
    """Return the settings of the dataset that is appended to or rebuilt, if there is one."""
    if work.base:
        taken_in = {entry.corpus for entry in work.base.inputs}
        return work.base.settings | {"corpora": [c for c in work.base.settings["corpora"] if c["name"] in taken_in]}
    origin = origin_of(work.settings)
    return origin.settings if origin else None


def _is_stored(unused: _Unused, settings: Settings, stored: Mapping[str, Any] | None) -> bool:
    if stored is None:
        return False
    now = settings.shaping()
    if unused.corpus:
        now, stored = (next((c for c in each["corpora"] if c["name"] == unused.corpus), {}) for each in (now, stored))
    return stored.get(unused.name) == now.get(unused.name)


def _changed(settings: Settings) -> dict[str, Any]:
    """Return the settings that have another value than their default."""
    values = settings.values()
    return {name: values[name] for name, declared in build_flags().items() if values[name] != declared.default}


def _overruled(settings: Settings) -> Iterator[_Unused]:
    """Find the flags that every corpus replaces with a value of its own."""
    if not settings.corpora or any(map(settings.has_files, HELD_OUT_SPLITS)):
        return
    overrides = [corpus.overrides() for corpus in settings.corpora]
    for name, value in _changed(settings).items():
        if all(each.get(name, value) != value for each in overrides):
            yield _Unused(name, "applies to no corpus, since each has its own", way_out="Change theirs instead.")


def _of_files(settings: Settings, inputs: Sequence[Input]) -> Iterator[_Unused]:
    changed = _changed(settings)
    for name, reason in _READING.items():
        owners = [corpus for corpus in settings.corpora if name in corpus.overrides()]
        others = [item for item in inputs if item.corpus not in {corpus.name for corpus in owners}]
        if name in changed and others and not any(_heeds(item, name, settings) for item in others):
            yield _Unused(name, reason)
        for corpus in owners:
            own = [item for item in inputs if item.corpus == corpus.name]
            if own and _is_own(corpus, name, changed) and not any(_heeds(item, name, settings) for item in own):
                yield _Unused(name, reason, corpus.name)


def _of_captions(settings: Settings, inputs: Sequence[Input]) -> Iterator[_Unused]:
    """Find captions that are given for a held-out split, which would not be joined to that split's embeddings."""
    captions = [item for item in inputs if item.split == CAPTIONS]
    for split in HELD_OUT_SPLITS:
        if not (captions and settings.patterns(split, "input")):
            continue
        name = input_flag(split, "input")
        if not settings.patterns(split, "embeddings"):
            yield _Unused(name, f"holds captions, and {split} has no embeddings")
        elif "id" not in sources_by_split(captions[:1], settings)[CAPTIONS][0].paths:
            reason = f"has no ids, so the embeddings of {split} would be joined to the captions of train"
            yield _Unused(name, reason, way_out="Give every caption and embedding an id.")


def _is_own(corpus: Corpus, name: str, flags: Mapping[str, Any]) -> bool:
    """Return whether a key asks for something. A reverse also holds the flags' fields, with the sides swapped."""
    inherited = [flags.get("source_field"), flags.get("target_field")] if name.endswith("_field") else ["auto"]
    return getattr(corpus, name) not in inherited


def _heeds(item: Input, name: str, settings: Settings) -> bool:
    """Return whether a setting bears on how an input is read. Of a file that shows nothing yet, it is assumed."""
    if "embeddings" in item.files or ("input" not in item.files and name != "encoding"):
        return False
    if name == "format":
        return True
    try:
        (source,) = sources_by_split([item], settings)[item.split]
    except FILE_ERRORS:
        return True
    description = source.description
    if description.format == "empty":
        return True
    if name == "encoding":
        return not isinstance(unwrapped(source), Columnar)
    if name == "header":
        return description.header_row is not None
    return name.removesuffix("_field") in description.fields


def _of_mixing(settings: Settings) -> Iterator[_Unused]:
    """Find the weights that are left to a reader, in a format that has neither a reader nor a blend."""
    if not settings.mix_on_read or settings.record_layout.writes_ids:
        return
    reason = (
        f"is left to the reader by --mix_on_read, but what reads --output_format={settings.output_format} cannot mix"
    )
    way_out = "Leave out --mix_on_read, so that the build writes the mixture."
    if settings.temperature != 1:
        yield _Unused("temperature", reason, way_out=way_out)
    for corpus in settings.corpora:
        if corpus.weight != 1:
            yield _Unused("weight", reason, corpus.name, way_out)


def _of_rules(settings: Settings) -> Iterator[_Unused]:
    """Find the flags that only tune a rule which is off."""
    changed, of_corpora = _changed(settings), [each.values() for each in settings.of_corpora]
    for rule in RULES.load_all().values():
        are_on = list(map(rule.is_enabled, of_corpora))
        for name in rule.flags:
            others = " or ".join(f"--{other}" for other in rule.flags if other != name)
            unused = _Unused(name, "has no rule to serve", way_out=f"Add {others}, or leave it out.")
            if name in changed and not any(are_on) and not settings.corpus:
                yield unused
            for corpus, is_on in zip(settings.corpora, are_on, strict=False):
                if corpus.cleaning.get(name) and not is_on:
                    yield replace(unused, corpus=corpus.name)


def _of_records(work: PendingRun) -> Iterator[_Unused]:
    settings, changed = work.settings, _changed(work.settings)
    if "seed" in changed and settings.no_shuffle and not _draws(work):
        yield _Unused("seed", "has nothing to seed, since --no_shuffle keeps the order")


def _of_chat(work: PendingRun) -> Iterator[_Unused]:
    """Find the variables that the chat template does not name, as after a slip in their spelling."""
    values = work.settings.values()
    configs = [tokenizer.options.config.chat for tokenizer in work.given.values()]
    words = {word for chat in configs if chat for word in re.findall(r"\w+", f"{chat.template} {chat.tool_template}")}
    for name in (option.partition("=")[0] for option in values["chat_option"]):
        if name not in words:
            yield _Unused("chat_option", f"sets {name}, which the chat template does not use")
    if values["chat_date"] and "strftime_now" not in words:
        yield _Unused("chat_date", "gives the chat template a date, and it asks for none")


def _draws(work: PendingRun) -> bool:
    """Return whether anything but the shuffle is random: a task, the rounding of weights, or a sample to learn from."""
    settings = work.settings
    has_fractions = settings.temperature != 1 or any(corpus.weight % 1 for corpus in settings.corpora)
    has_fractions = has_fractions or settings.has_quotas
    task = settings.task_class
    sides = [side for side in task.fields.sides if side not in task.optional_fields]
    learns = needs_vocabulary(settings) and any(side not in work.given for side in sides)
    learns = learns or any(each.values()["drop_misaligned"] for each in settings.of_corpora)
    return "seed" in task.shared_flags or (has_fractions and not settings.mix_on_read) or learns
