"""The tf.Transform output, which turns raw strings into the ids of the shards.

TensorFlow takes long to import, so the graph is exported by a process of its own while the pipeline
runs, and kept in the user's cache folder for every later build with the same tokenizers and task.
"""

import hashlib
import inspect
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path

import transforms.serving
from beam_pipeline.errors import JobError
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.version import __version__
from transforms.cleaning.normalization import Normalization
from transforms.core.errors import InputError
from transforms.tasks.base import Task
from transforms.tasks.registry import TASKS
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.registry import TOKENIZERS

_LIBRARIES = ("tensorflow", "tensorflow-text", "tensorflow-transform")
_CACHED_GRAPHS = 16


def incompatibility(task: str, kinds: list[str]) -> str | None:
    """Return why there can be no serving graph for this task and these kinds of tokenizer, or None."""
    if unserved := [kind for kind in kinds if not TOKENIZERS.load(kind).can_serve]:
        return f"the {unserved[0]} tokenizer has no TensorFlow form"
    return None if TASKS.load(task).can_serve else f"the task {task} has none"


def notes(manifest: Manifest) -> list[str]:
    reason = incompatibility(manifest.task, [entry.kind for entry in manifest.tokenizers.values()])
    return [f"There is no serving graph: {reason}. Serve with the files in tokenizers/."] if reason else []


class Export:
    def __init__(
        self, folder: Path | None = None, process: subprocess.Popen[bytes] | None = None, cached: Path | None = None
    ) -> None:
        self._folder, self._process, self._cached = folder, process, cached

    def files(self) -> dict[str, bytes]:
        """Wait for the export, and give its files by their paths in the dataset."""
        if self._folder is None:
            return {}
        if self._process and self._process.wait():
            complaint = "\n".join((self._folder.parent / "log").read_text(errors="replace").splitlines()[-3:])
            raise JobError(f"The serving graph could not be exported; --no_serving_graph skips it.\n{complaint}")
        if self._cached:
            with suppress(OSError):  # A cache that cannot be written only costs time.
                _keep(self._folder, self._cached)
        paths = sorted(path for path in self._folder.rglob("*") if path.is_file())
        return {path.relative_to(self._folder).as_posix(): path.read_bytes() for path in paths}


@contextmanager
def exporting(
    task: Task, tokenizers: Mapping[str, Tokenizer], normalization: Normalization, *, wanted: bool
) -> Iterator[Export]:
    if not wanted or incompatibility(task.name, [tokenizer.kind for tokenizer in tokenizers.values()]):
        yield Export()
        return
    cached = _cache_folder() / _key(task, tokenizers, normalization)
    if cached.is_dir():
        with suppress(OSError):
            cached.touch()
        yield Export(cached)
        return
    with tempfile.TemporaryDirectory(prefix="beam_pipeline-") as work, open(Path(work, "log"), "wb") as log:
        Path(work, "request").write_bytes(pickle.dumps((task, dict(tokenizers), normalization)))
        environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": os.pathsep.join(sys.path)}
        command = [sys.executable, "-m", "beam_pipeline.serving.export", work]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=environment) as process:
            try:
                yield Export(Path(work, "graph"), process, cached)
            finally:
                process.kill()


def _cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "beam_pipeline", "serving")


def _key(task: Task, tokenizers: Mapping[str, Tokenizer], normalization: Normalization) -> str:
    try:
        versions = [__version__, *map(metadata.version, _LIBRARIES)]
    except metadata.PackageNotFoundError as error:
        raise InputError(f"The serving graph needs {error.name}. Install it, or pass --no_serving_graph.") from None
    described = [(side, tokenizer.kind, tokenizer.lowercase) for side, tokenizer in tokenizers.items()]
    digest = hashlib.sha256(repr((versions, task.name, vars(task), described, normalization)).encode())
    folders = (Path(__file__).parent, Path(transforms.serving.__file__).parent)
    sources = [path for folder in folders for path in sorted(folder.glob("*.py"))]
    sources += [Path(inspect.getfile(type(each))) for each in (task, *tokenizers.values())]
    code = [path.read_bytes() for path in sources]
    for content in code + [tokenizer.model for tokenizer in tokenizers.values()]:
        digest.update(hashlib.sha256(content).digest())
    return digest.hexdigest()[:32]


def _keep(graph: Path, cached: Path) -> None:
    cached.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cached.parent) as attempt:
        shutil.copytree(graph, Path(attempt, "graph"))
        Path(attempt, "graph").rename(cached)
    for stale in sorted(cached.parent.iterdir(), key=lambda path: path.stat().st_mtime)[:-_CACHED_GRAPHS]:
        shutil.rmtree(stale)
