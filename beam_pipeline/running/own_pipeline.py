"""Fitting the job into a pipeline that the user has made, and whose runner and options the user has chosen."""

import atexit
import shutil
import tempfile
from pathlib import Path

import apache_beam as beam
from apache_beam.options.pipeline_options import GoogleCloudOptions

from beam_pipeline.running.secrets import refuse_credentials
from beam_pipeline.running.shipping import send_wheel, write_wheel
from transforms import storage
from transforms.compat.beam import applied
from transforms.core.errors import InputError

_LOCAL_RUNNERS = ("SwitchingDirectRunner", "BundleBasedDirectRunner", "FnApiRunner")


def _runner_name(pipeline: beam.Pipeline) -> str:
    return type(pipeline.runner).__name__


def is_local(pipeline: beam.Pipeline) -> bool:
    return _runner_name(pipeline) in _LOCAL_RUNNERS


def check_output(pipeline: beam.Pipeline, folder: str, writer: type[beam.PTransform]) -> None:
    """Refuse a folder that the workers cannot reach, or that another transform of the kind `writer` writes to."""
    if _runner_name(pipeline) == "DataflowRunner" and not storage.is_remote(folder):
        raise InputError(f"Dataflow's workers cannot reach {folder}. Put the output in a bucket, as gs://...")
    if any(other.transform.folder == folder for other in applied(pipeline, writer)):
        raise InputError(
            f"Two {writer.__name__} would both write to {folder}. "
            'Apply one to all of the rows, as in {"train": rows, "valid": other_rows}, or give each its own folder.'
        )


def ship_job(pipeline: beam.Pipeline) -> None:
    """Make a cluster's workers install both of our packages, since they also take the launcher's steps."""
    if is_local(pipeline):
        return
    refuse_credentials(pipeline.options)
    folder = tempfile.mkdtemp(prefix="beam_pipeline-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)  # The pipeline reads the wheel when it is run.
    wheel = write_wheel(Path(folder), with_job=True)
    # It cannot wait in the output's temp folder, because a worker may start after that has been deleted.
    temp_location = pipeline.options.view_as(GoogleCloudOptions).temp_location
    send_wheel(wheel, pipeline.options, runner=_runner_name(pipeline), shared_folder=temp_location)
