"""Raw text to training data, on Apache Beam."""

from typing import TYPE_CHECKING

from beam_pipeline.version import __version__ as __version__
from transforms.core.lazy import lazy_exports

if TYPE_CHECKING:
    from beam_pipeline.dataset.dataset import Dataset, open_dataset

__all__ = ["Dataset", "open_dataset"]
__getattr__ = lazy_exports(__name__, {"Dataset": "dataset.dataset", "open_dataset": "dataset.dataset"})
