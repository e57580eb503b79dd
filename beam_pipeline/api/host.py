"""Leaving the caller's process as it was, although Beam and some readers set things for a whole process.

Calls may overlap in several threads, so the first one that begins notes the state, and the last one restores it.
"""

import csv
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

from beam_pipeline.process import SharedContext
from transforms import storage

_LOCAL_RUNNER_LOGGER = "apache_beam.runners.portability.fn_api_runner.fn_runner"
_THREAD_END_SECONDS = 1


class _InPlaceOfNoHandler(logging.Handler):
    """Stands on a root logger without handlers, where Beam would install one of its own that prints.

    The warnings of other code still go where Python sends them when no handler is set up.
    """

    def emit(self, record: logging.LogRecord) -> None:
        logger: logging.Logger = logging.getLogger(record.name)
        while logger.parent and not logger.handlers:
            logger = logger.parent
        is_unhandled = logger is logging.root
        if is_unhandled and "apache_beam" not in record.pathname and logging.lastResort:
            logging.lastResort.handle(record)


def _is_not_about_workers(record: logging.LogRecord) -> bool:
    """Hide Beam's advice that threads bring no parallelism. Our kernels release the GIL, so they do."""
    return not str(record.msg).startswith("If direct_num_workers is not equal to 1")


@contextmanager
def _restoring() -> Iterator[None]:
    with ExitStack() as stack:
        if not logging.root.handlers:
            handler = _InPlaceOfNoHandler(logging.WARNING)
            logging.root.addHandler(handler)
            stack.callback(logging.root.removeHandler, handler)
        local_runner = logging.getLogger(_LOCAL_RUNNER_LOGGER)
        local_runner.addFilter(_is_not_about_workers)
        stack.callback(local_runner.removeFilter, _is_not_about_workers)
        stack.callback(csv.field_size_limit, csv.field_size_limit())

        from transforms.compat import beam_process  # Importing Beam may log, so it comes after the handler.

        stack.enter_context(beam_process.restoring_globals())
        stack.callback(_wait_for, beam_process.end_idle_threads)
        stack.callback(_wait_for, storage.end_idle_threads)
        yield


def _wait_for(end_threads: Callable[[], list[threading.Thread]]) -> None:
    for thread in end_threads():
        thread.join(_THREAD_END_SECONDS)


borrowed = SharedContext(_restoring)
_ONE_SET_OF_CREDENTIALS = SharedContext(nullcontext)


@contextmanager
def using_stores_of(options: Any) -> Iterator[None]:
    """Make the file systems use these options. Beam has one set for a process, so a call with others has to wait."""
    from apache_beam.io.filesystems import FileSystems
    from apache_beam.options import pipeline_options as groups

    google = options.view_as(groups.GoogleCloudOptions)
    credentials = [google.project, google.no_auth, google.impersonate_service_account]
    for group in (groups.S3Options, groups.HadoopFileSystemOptions, groups.AzureOptions):
        view = options.view_as(group)
        credentials += [
            getattr(view, name) for name in dir(view) if name.startswith(("s3_", "hdfs_", "azure_", "blob_"))
        ]
    with _ONE_SET_OF_CREDENTIALS(key=credentials):
        FileSystems.set_options(options)
        yield
