"""Checking the field flags of an append, which describe its new files and not the dataset's records.

The manifest keeps the flags of the first run, and a rebuild reads every file with those. So other flags are accepted
just when the stored ones choose the same fields of the new files.
"""

import shlex
from dataclasses import replace
from typing import Any

from beam_pipeline.inputs.files import Input
from beam_pipeline.inputs.sources import sources_by_split
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.settings.build import Settings
from transforms.core.errors import InputError

FIELD_FLAGS = ("source_field", "target_field", "text_field", "label_field", "header")


def check_field_flags(settings: Settings, inputs: list[Input], manifest: Manifest) -> None:
    """Raise an InputError if a rebuild from the manifest would not read these files as the append does."""
    stored: dict[str, Any] = {name: manifest.settings.get(name) for name in FIELD_FLAGS}
    changed = [name for name in FIELD_FLAGS if getattr(settings, name) != stored[name]]
    if not changed:
        return
    now = _chosen_fields(settings, inputs, manifest)
    try:
        is_alike = now == _chosen_fields(replace(settings, **stored), inputs, manifest)
    except InputError:
        is_alike = False
    if is_alike:
        return
    changes = "; ".join(f"--{name} was {stored[name]}, and is now {getattr(settings, name)}" for name in changed)
    first: dict[str, str] = next((entry["fields"] for entry in manifest.readings if entry["fields"]), {})
    names = ", ".join(f"{field!r} for the {side}" for side, field in first.items())
    given = {name: value for name, value in stored.items() if value and (name != "header" or name in changed)}
    flags = " ".join(f"--{name}={shlex.quote(str(value))}" for name, value in given.items()) or "no field flags"
    raise InputError(
        f"{settings.output} was built with other field flags ({changes}), and a rebuild from its manifest would not "
        f"read the new files as these flags do. Give the new files the fields of the first one"
        f"{f' ({names})' if names else ''}, and append them with {flags}."
    )


def _chosen_fields(settings: Settings, inputs: list[Input], manifest: Manifest) -> list[tuple[Any, int | None]]:
    sources = sources_by_split(inputs, settings, manifest.readings)
    descriptions = [source.description for each in sources.values() for source in each]
    return [(description.fields, description.header_row) for description in descriptions]
