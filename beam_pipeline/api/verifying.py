"""Checking a dataset from Python."""

import os
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Literal, Unpack

from beam_pipeline.api.calls import BeamOptions, called_on
from beam_pipeline.dataset.verification import problems_of
from beam_pipeline.errors import DamagedDatasetError
from beam_pipeline.findings import WithFindings, reported
from beam_pipeline.publishing.manifest import require_manifest
from transforms import storage

if TYPE_CHECKING:
    from beam_pipeline.settings.keyword_types import BeamKeywords


@dataclass(frozen=True, kw_only=True)
class VerifyResult(WithFindings):
    """Describes a dataset that is as its manifest says."""

    status: Literal["whole"] = "whole"
    output: str
    records: dict[str, int]  # by split

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return asdict(self) | self.findings_as_dict()

    def __str__(self) -> str:
        return f"{self.output} is whole."


def verify(
    folder: str | os.PathLike[str],
    *,
    json: bool = False,
    verbose: bool = False,
    options: BeamOptions = None,
    **keywords: Unpack["BeamKeywords"],
) -> VerifyResult:
    """Check every file of a dataset against its manifest. Beam's options may hold the credentials of its store.

    Raises:
        DamagedDatasetError: A file is damaged, missing or stray. It is an `InputError`, and lists its `problems`.
        InputError: The folder holds no dataset.
    """
    with called_on("verify", folder, {**keywords, "json": json, "verbose": verbose}, options) as call:
        return call.shown(run_verify(os.fspath(folder)))


def run_verify(folder: str) -> VerifyResult:
    if problems := list(problems_of(folder)):
        raise DamagedDatasetError("\n".join([f"{folder} is not as its manifest says:", *problems]), problems)
    manifest = require_manifest(storage.absolute(folder))
    records = {name: split.records for name, split in manifest.splits.items()}
    return VerifyResult(output=folder, records=records, findings=reported())
