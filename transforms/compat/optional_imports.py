"""Keeping Beam and Numba from importing optional libraries that a local job does not use.

Both try these imports and go on without them, which neither promises. Only a process of our own does this, before it
imports them. tests/transforms/compat/test_beam.py checks that it still works and still saves the imports.
"""

import sys

# Beam imports every connector whose library is installed, which takes a second and 150 MB.
_CONNECTORS = (
    "google.cloud",
    "google.auth",
    "google.api_core",
    "apitools",
    "boto3",
    "azure",
    "hdfs",
    "pymongo",
    "bson",
    "pandas",
)
_BIGQUERY = "apache_beam.io.gcp.bigquery"
_NUMBA_EXTRAS = ("scipy", "cffi")  # These take a quarter of a second.


class _Hider:
    """An import finder that makes some libraries look as if they were not installed."""

    def __init__(self, *libraries: str) -> None:
        self._libraries = libraries

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in self._libraries:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def hide_connectors(*, also_bigquery: bool) -> None:
    sys.meta_path.insert(0, _Hider(*_CONNECTORS, *([_BIGQUERY] if also_bigquery else [])))


def hide_numba_extras() -> None:
    sys.meta_path.insert(0, _Hider(*_NUMBA_EXTRAS))
