"""Raw text to training data, on Apache Beam."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from beam_pipeline.dataset import Dataset, open_dataset

__version__ = "0.1.0"
__all__ = ["Dataset", "open_dataset"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from beam_pipeline import dataset  # on first use, so that --help needs no NumPy

    return getattr(dataset, name)
