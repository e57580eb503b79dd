"""Sending our code to a cluster's workers, as a wheel made from the very files that the launcher runs.

Beam's way is to stage it. But the job server that Beam starts for Flink or Spark stages files in the launcher's own
temp folder, and tells each worker to read them from that path on its own disk (apache/beam#24367).
"""

import base64
import copy
import hashlib
import sys
import zipfile
from importlib import metadata
from pathlib import Path

from apache_beam.options.pipeline_options import (
    DebugOptions,
    FlinkRunnerOptions,
    JobServerOptions,
    PipelineOptions,
    PortableOptions,
    SetupOptions,
    SparkRunnerOptions,
)

import transforms
from beam_pipeline.running import worker_plugin
from beam_pipeline.running.secrets import quiet_workers
from beam_pipeline.version import __version__
from transforms import storage
from transforms.compat.beam import was_given
from transforms.core.errors import InputError

# What `transforms` imports beyond Beam. Workers get the launcher's versions, and never TensorFlow.
WORKER_NEEDS = (
    "babel",
    "backports.zstd",
    "ftfy",
    "isal",
    "jinja2",
    "msgspec",
    "numba",
    "llvmlite",
    "numpy",
    "pyarrow",
    "rensa",
    "sentencepiece",
    "tokenizers",
)
# What `beam_pipeline` imports beyond those, on the workers of a `WriteDataset`.
JOB_NEEDS = ("markupsafe", "pyyaml", "tqdm")
# The clients of each store. They have no effect on the output, so any version that suits Beam will do.
STORE_NEEDS = {
    "transforms.storage.s3": "apache-beam[aws]",
    "transforms.storage.gcs": "apache-beam[gcp]",
    "transforms.storage.azfs": "apache-beam[azure]",
}
OPTIONAL_NEEDS = ("array_record", "py3langid")
# Beam ends a worker as soon as it is idle, and the next one would import everything and compile the kernels again.
_KEEP_WORKERS_MILLISECONDS = 60_000
_NAME = "beam_pipeline_worker"
_SHIPPED_SUFFIXES = (".py", ".json", ".html", ".css")
_STAGING_FLAGS = ("extra_packages", "requirements_file", "setup_file", "save_main_session", "files_to_stage")
_WITHOUT_LIST_OF_LIBRARIES = "disable_logging_submission_environment"  # That list is a staged file too.


def ship_code(options: PipelineOptions, *, runner: str, local_folder: str, shared_folder: str) -> PipelineOptions:
    """Return a copy of the options that brings our wheel to the workers of `runner`."""
    shipping = copy.deepcopy(options)
    setup = shipping.view_as(SetupOptions)
    if setup.save_main_session is None:
        setup.save_main_session = False  # Dataflow would send `__main__`, whose imports the workers lack.
    portable = shipping.view_as(PortableOptions)
    if runner in ("FlinkRunner", "SparkRunner") and not was_given(options, "environment_cache_millis"):
        portable.environment_cache_millis = _KEEP_WORKERS_MILLISECONDS
    quiet_workers(shipping)
    send_wheel(write_wheel(Path(local_folder)), shipping, runner=runner, shared_folder=shared_folder)
    return shipping


def write_wheel(folder: Path, *, with_job: bool = False) -> Path:
    """Write the package `transforms` as a wheel, with `beam_pipeline` if asked to, and return its path."""
    package = Path(transforms.__file__).parent
    packages = [package, package.with_name("beam_pipeline")] if with_job else [package]
    sources = sorted(path for each in packages for path in each.rglob("*") if path.suffix in _SHIPPED_SUFFIXES)
    files = {path.relative_to(package.parent).as_posix(): path.read_bytes() for path in sources}
    about = f"{_NAME}-{__version__}.dist-info"
    libraries = dict.fromkeys([*WORKER_NEEDS, *(JOB_NEEDS if with_job else ()), *_extras()])
    requirements = [f"{name}=={metadata.version(name)}" for name in libraries]
    requirements += [client for store, client in STORE_NEEDS.items() if store in sys.modules]
    needs = "".join(f"Requires-Dist: {requirement}\n" for requirement in requirements)
    files[f"{about}/METADATA"] = f"Metadata-Version: 2.1\nName: {_NAME}\nVersion: {__version__}\n{needs}".encode()
    files[f"{about}/WHEEL"] = (
        b"Wheel-Version: 1.0\nGenerator: beam_pipeline\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    )
    listed = "".join(f"{name},sha256={_digest(content)},{len(content)}\n" for name, content in files.items())
    files[f"{about}/RECORD"] = f"{listed}{about}/RECORD,,\n".encode()
    wheel = folder / f"{_NAME}-{__version__}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return wheel


def _extras() -> tuple[str, ...]:
    """Return the optional libraries that this job has imported, and that its workers therefore need."""
    return tuple(name for name in OPTIONAL_NEEDS if name in sys.modules)


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")


def send_wheel(wheel: Path, options: PipelineOptions, *, runner: str, shared_folder: str | None) -> None:
    """Change the options so that the workers get `wheel`. `runner` is the name of the runner's class."""
    if _workers_see_staged_files(options, runner):
        _stage(wheel, options)
    elif not shared_folder:
        raise InputError(
            f"The workers of {runner} cannot see the files that Beam stages on this machine. "
            "Give --temp_location a place that all of them share, such as s3://BUCKET/temp."
        )
    elif storage.is_remote(shared_folder):
        _leave_in_store(wheel, options, shared_folder)
    else:
        options.view_as(JobServerOptions).artifacts_dir = storage.join(storage.absolute(shared_folder), "artifacts")
        _stage(wheel, options)


def _workers_see_staged_files(options: PipelineOptions, runner: str) -> bool:
    """Return whether the runner brings staged files to its workers, or the user has seen to that."""
    portable = options.view_as(PortableOptions)
    if portable.job_endpoint or portable.environment_type == "LOOPBACK":
        return True
    if options.view_as(JobServerOptions).artifacts_dir:
        return True
    if runner == "FlinkRunner":
        flink = options.view_as(FlinkRunnerOptions)
        return flink.flink_submit_uber_jar or flink.flink_master in ("[auto]", "[local]")
    if runner == "SparkRunner":
        spark = options.view_as(SparkRunnerOptions)
        return spark.spark_submit_uber_jar or spark.spark_master_url.startswith("local")
    return True


def _stage(wheel: Path, options: PipelineOptions) -> None:
    setup = options.view_as(SetupOptions)
    others = [path for path in setup.extra_packages or () if Path(path).name != wheel.name]
    setup.extra_packages = [*others, str(wheel)]


def _leave_in_store(wheel: Path, options: PipelineOptions, folder: str) -> None:
    """Put the wheel where the plugin in the workers' image fetches it, and let Beam stage nothing."""
    setup = options.view_as(SetupOptions)
    if given := [name for name in _STAGING_FLAGS if getattr(setup, name)]:
        raise InputError(
            f"Beam would stage --{given[0]} on this machine, where the workers cannot see it. Leave it out and install "
            "what they need in their image, or give --artifacts_dir a folder that all machines share."
        )
    content = wheel.read_bytes()
    url = storage.join(folder, "beam_pipeline-code", hashlib.sha256(content).hexdigest(), wheel.name)
    storage.write(url, content)
    setup.beam_plugins = list(dict.fromkeys([*(setup.beam_plugins or ()), worker_plugin.MODULE]))
    debug = options.view_as(DebugOptions)
    debug.experiments = [each for each in debug.experiments or () if not each.startswith(worker_plugin.EXPERIMENT)]
    debug.add_experiment(worker_plugin.EXPERIMENT + url)
    debug.add_experiment(_WITHOUT_LIST_OF_LIBRARIES)
