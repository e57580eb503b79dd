"""The private names by which Beam keeps state for a whole process. tests/beam_pipeline/api/test_host.py checks each."""

import os
import queue
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from apache_beam.coders import typecoders
from apache_beam.internal import pickler
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.options.value_provider import RuntimeValueProvider
from apache_beam.utils import thread_pool_executor

_GLOBALS = (
    (FileSystems, "_pipeline_options"),
    (RuntimeValueProvider, "runtime_options"),
    (RuntimeValueProvider, "experiments"),
    (typecoders.registry, "update_compatibility_version"),
)
_POOL = thread_pool_executor.shared_unbounded_instance()

# The pool would hand its work to idle threads that did not survive the fork, and the child would wait forever.
os.register_at_fork(after_in_child=_POOL.__init__)


@contextmanager
def restoring_globals() -> Iterator[None]:
    """Undo what making and running a pipeline sets for the whole process."""
    saved = [(owner, name, getattr(owner, name, None)) for owner, name in _GLOBALS]
    used_dill = pickler.is_currently_dill()
    try:
        yield
    finally:
        for owner, name, value in saved:
            setattr(owner, name, value)
        pickler.set_library(pickler.USE_DILL if used_dill else pickler.USE_CLOUDPICKLE)


def end_idle_threads() -> list[threading.Thread]:
    """Tell the idle threads of the local runner to end, and return them. It starts new ones when it needs them."""
    idle = []
    with suppress(queue.Empty):
        while True:
            idle.append(_POOL._idle_worker_queue.get(block=False))
    for thread in idle:
        thread.shutdown()
    return idle


def with_more_flags(options: PipelineOptions, flags: list[str]) -> PipelineOptions:
    """Return a copy of the options in which `flags` win. A deep copy would lose the account to impersonate."""
    overridden = {flag.lstrip("-").partition("=")[0] for flag in flags}
    values = {name: value for name, value in options._all_options.items() if name not in overridden}
    copied = {name: value.copy() if isinstance(value, list | dict) else value for name, value in values.items()}
    if "direct_num_workers" in copied:  # Only a flag shows that it was given.
        flags = [*flags, f"--direct_num_workers={copied['direct_num_workers']}"]
    given = sys.argv[1:] if options._flags is None else options._flags  # Beam takes None for the command line.
    return PipelineOptions([*given, *flags], **copied)
