"""Keeping secrets out of Beam's logs, which show a pipeline's options in several places."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from apache_beam.options.pipeline_options import AzureOptions, PipelineOptions, S3Options, WorkerOptions

from beam_pipeline.process import SharedContext
from transforms.compat.beam import unknown_flags
from transforms.core.errors import InputError

# Beam's options that hold a credential, and the variable from which the store's client takes it otherwise.
_CREDENTIALS = {
    "s3_access_key_id": "AWS_ACCESS_KEY_ID",
    "s3_secret_access_key": "AWS_SECRET_ACCESS_KEY",
    "s3_session_token": "AWS_SESSION_TOKEN",
    "azure_connection_string": "AZURE_STORAGE_CONNECTION_STRING",
}
# A worker's loggers that show the options. The first two are one module, which a container runs as a program.
_WORKER_LOGGERS = ("__main__", "apache_beam.runners.worker.sdk_worker_main", "apache_beam.options.pipeline_options")
_TELLING_LENGTH = 8  # A shorter value may be any word or number, so it is hidden only after its name.
_HIDDEN: list[re.Pattern[str]] = []


def _credentials(options: PipelineOptions) -> dict[str, str]:
    views = (options.view_as(S3Options), options.view_as(AzureOptions))
    return {name: value for name in _CREDENTIALS for view in views if (value := getattr(view, name, None))}


def refuse_credentials(options: PipelineOptions) -> None:
    """Refuse credentials among a cluster's options. Beam's container prints those before any code of ours runs."""
    if given := list(_credentials(options)):
        raise InputError(
            f"Beam would write --{given[0]} into the cluster's logs. Leave out {', '.join(f'--{n}' for n in given)}, "
            f"and give the launcher and the workers a role, or set {', '.join(map(_CREDENTIALS.__getitem__, given))} "
            "in their environment."
        )


def quiet_workers(options: PipelineOptions) -> None:
    """Change the options so that Python's workers do not log them, if they hold any --runner_option."""
    if unknown_flags(options):
        workers = options.view_as(WorkerOptions)
        given = workers.sdk_harness_log_level_overrides or {}
        workers.sdk_harness_log_level_overrides = given | dict.fromkeys(_WORKER_LOGGERS, "ERROR")


@contextmanager
def hiding(options: PipelineOptions) -> Iterator[None]:
    """Blank the credentials and the value of each --runner_option in all that this process logs meanwhile."""
    patterns = [_pattern(name, value) for name, value in [*_credentials(options).items(), *unknown_flags(options)]]
    _HIDDEN.extend(patterns)
    try:
        with _BLANKING():
            yield
    finally:
        for pattern in patterns:
            _HIDDEN.remove(pattern)


def _pattern(name: str, value: str) -> re.Pattern[str]:
    """Match the value as it is and as `repr` shows it. The first group is what stands before it."""
    before = "" if len(value) >= _TELLING_LENGTH else rf"{re.escape(name)}\W{{1,6}}"
    spellings = (repr(value + '"')[1:-2], repr(value)[1:-1], value)
    return re.compile(f"({before})(?:{'|'.join(map(re.escape, spellings))})")


@contextmanager
def _blanking() -> Iterator[None]:
    """Change each record as it is made, since the caller's handlers and Beam's loggers are too many to filter."""
    make_record = logging.getLogRecordFactory()

    def blanked(*arguments: Any, **keywords: Any) -> logging.LogRecord:
        record = make_record(*arguments, **keywords)
        for pattern in _HIDDEN.copy():
            if pattern.search(message := record.getMessage()):
                record.msg, record.args = pattern.sub(r"\1***", message), ()
            if record.exc_info:
                trace = record.exc_text or logging.Formatter().formatException(record.exc_info)
                record.exc_text = pattern.sub(r"\1***", trace)
        return record

    logging.setLogRecordFactory(blanked)
    try:
        yield
    finally:
        logging.setLogRecordFactory(make_record)


_BLANKING = SharedContext(_blanking)
