"""The names of Beam that the stores need, and that Beam does not promise to keep.

Beam has a public way to set the options of its file systems, but none to read them back. We need them to
make clients of our own, because `FileSystems` opens a new connection for every call. Beam marks its retry
helper as internal too. tests/transforms/storage/test_remote.py fails if either changes.
"""

from typing import Any

from apache_beam.io.filesystems import FileSystems
from apache_beam.options.value_provider import RuntimeValueProvider
from apache_beam.utils.retry import with_exponential_backoff

__all__ = ["file_system_options", "with_exponential_backoff"]


def file_system_options() -> Any:
    """Return the options that Beam's own file systems would use in this process, or None if there are none."""
    return FileSystems._pipeline_options or RuntimeValueProvider.runtime_options
