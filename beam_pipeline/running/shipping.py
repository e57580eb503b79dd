"""Sending our code to a cluster's workers, as a wheel made from the very files that the launcher runs."""

import base64
import copy
import hashlib
import sys
import zipfile
from importlib import metadata
from pathlib import Path

from apache_beam.options.pipeline_options import PipelineOptions, SetupOptions

import transforms
from beam_pipeline.version import __version__

# What `transforms` imports beyond Beam. Workers get the launcher's versions, and never TensorFlow.
WORKER_NEEDS = (
    "babel",
    "backports.zstd",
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
_NAME = "beam_pipeline_worker"
_SHIPPED_SUFFIXES = (".py", ".json", ".html", ".css")


def ship_code(options: PipelineOptions, folder: str) -> PipelineOptions:
    """Return a copy of the options that makes workers install our wheel, which is written to `folder`."""
    shipping = copy.deepcopy(options)
    setup = shipping.view_as(SetupOptions)
    setup.extra_packages = [*(setup.extra_packages or []), str(write_wheel(Path(folder)))]
    return shipping


def write_wheel(folder: Path, *, with_job: bool = False) -> Path:
    """Write the package `transforms` as a wheel, with `beam_pipeline` if asked to, and return its path."""
    package = Path(transforms.__file__).parent
    packages = [package, package.with_name("beam_pipeline")] if with_job else [package]
    sources = sorted(path for each in packages for path in each.rglob("*") if path.suffix in _SHIPPED_SUFFIXES)
    files = {path.relative_to(package.parent).as_posix(): path.read_bytes() for path in sources}
    about = f"{_NAME}-{__version__}.dist-info"
    libraries = dict.fromkeys([*WORKER_NEEDS, *(JOB_NEEDS if with_job else ()), *_extras()])
    needs = "".join(f"Requires-Dist: {name}=={metadata.version(name)}\n" for name in libraries)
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
    return tuple(name for name in ("array_record", "py3langid") if name in sys.modules)


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
