"""Raw text to training data, on Apache Beam."""

from typing import TYPE_CHECKING

from beam_pipeline.version import __version__ as __version__
from transforms.cleaning.functions.function import batched
from transforms.core.lazy import lazy_exports

if TYPE_CHECKING:
    from beam_pipeline.api.building import BuildResult, build
    from beam_pipeline.api.cleaning import cleaning_for
    from beam_pipeline.api.compacting import CompactResult, compact
    from beam_pipeline.api.history import RemoveResult, RollbackResult, VersionsResult, remove, rollback, versions
    from beam_pipeline.api.planning import PlanResult, plan
    from beam_pipeline.api.tracing import TraceResult, trace
    from beam_pipeline.api.verifying import VerifyResult, verify
    from beam_pipeline.api.writing import WriteDataset
    from beam_pipeline.dataset.dataset import Dataset, open_dataset
    from beam_pipeline.errors import BusyError, DamagedDatasetError, JobError
    from transforms.core.errors import InputError
    from transforms.core.findings import Finding

__all__ = [
    "BuildResult",
    "BusyError",
    "CompactResult",
    "DamagedDatasetError",
    "Dataset",
    "Finding",
    "InputError",
    "JobError",
    "PlanResult",
    "RemoveResult",
    "RollbackResult",
    "TraceResult",
    "VerifyResult",
    "VersionsResult",
    "WriteDataset",
    "batched",
    "build",
    "cleaning_for",
    "compact",
    "open_dataset",
    "plan",
    "remove",
    "rollback",
    "trace",
    "verify",
    "versions",
]
__getattr__ = lazy_exports(
    __name__,
    {
        "BuildResult": "api.building",
        "BusyError": "errors",
        "CompactResult": "api.compacting",
        "DamagedDatasetError": "errors",
        "Dataset": "dataset.dataset",
        "Finding": "findings",
        "InputError": "errors",
        "JobError": "errors",
        "PlanResult": "api.planning",
        "VerifyResult": "api.verifying",
        "WriteDataset": "api.writing",
        "build": "api.building",
        "cleaning_for": "api.cleaning",
        "compact": "api.compacting",
        "open_dataset": "dataset.dataset",
        "plan": "api.planning",
        "verify": "api.verifying",
        "RemoveResult": "api.history",
        "RollbackResult": "api.history",
        "VersionsResult": "api.history",
        "remove": "api.history",
        "rollback": "api.history",
        "versions": "api.history",
        "TraceResult": "api.tracing",
        "trace": "api.tracing",
    },
)
