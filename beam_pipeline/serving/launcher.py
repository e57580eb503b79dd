"""Providing the serving graph: the tf.Transform output that turns raw strings into the ids of the shards.

TensorFlow takes long to import, so a process of its own traces the graph while the pipeline runs. The graph is kept
in the user's cache folder without its vocabularies, and later builds with the same task and options only fill it.
"""

import hashlib
import inspect
import os
import pickle
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path

import transforms.serving
from beam_pipeline.dataset.preprocessing import Preprocessing
from beam_pipeline.errors import JobError
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.publishing.task_class import layout_of, task_class
from beam_pipeline.serving import stored, template
from beam_pipeline.settings.build import Settings
from beam_pipeline.version import __version__
from transforms import storage
from transforms.core.errors import InputError
from transforms.core.findings import Finding
from transforms.core.row_type import Kind
from transforms.tasks.registry import TASKS
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.registry import TOKENIZERS

_LIBRARIES = ("tensorflow", "tensorflow-text", "tensorflow-transform")
_CACHED_GRAPHS = 16


def incompatibility(manifest: Manifest) -> str | None:
    """Return why this dataset can have no serving graph, or None."""
    if manifest.functions("rewrite") or manifest.settings["match_special_tokens"]:
        return f"it could not apply --{'rewrite' if manifest.functions('rewrite') else 'match_special_tokens'}"
    kinds = [entry.kind for entry in manifest.tokenizers.values()]
    if unserved := [kind for kind in kinds if not TOKENIZERS.load(kind).can_serve]:
        return f"the {unserved[0]} tokenizer has no TensorFlow form"
    task = TASKS.load(manifest.task)
    if not task.can_serve:
        return f"the task {task.name} has none"
    if not layout_of(manifest.settings).pads:
        return f"the task {task.name} has none with these flags"
    return None


def findings(manifest: Manifest, tokenizers: Mapping[str, Tokenizer], settings: Settings) -> Iterator[Finding]:
    """Say why the dataset has no serving graph."""
    task = task_class(manifest.settings)
    is_expected = not layout_of(manifest.settings).whole_rows and not task.fields.has(
        Kind.MESSAGES
    )  # The trainers of the others use none.
    if is_expected and not settings.no_serving_graph and (reason := incompatibility(manifest)):
        way = "Dataset.encode" if manifest.functions("rewrite") else "the files in tokenizers/"
        yield Finding.note("serving_graph", f"There is no serving graph: {reason}. Serve with {way}.")


@dataclass(frozen=True)
class Export:
    """An export that may still be running. `files()` waits for it, and returns its files by their dataset paths."""

    files: Callable[[], template.Files] = dict
    replaces: Sequence[str] = ()  # the files of a stored graph, which go in any case
    findings: Sequence[Finding] = ()


@dataclass(frozen=True)
class Change:
    """What a run has to do about the serving graph."""

    writes: bool
    replaces: Sequence[str] = ()
    findings: Sequence[Finding] = ()


def needed_change(manifest: Manifest, tokenizers: Callable[[], Mapping[str, Tokenizer]], settings: Settings) -> Change:
    """Write a graph that is missing or wrong. A wrong one that this run cannot write again is deleted."""
    folder, old = storage.absolute(settings.output), stored.graph_files(manifest)
    writes = not settings.no_serving_graph and not incompatibility(manifest)
    if not old:
        return Change(writes)
    fault = stored.fault(folder, manifest, tokenizers())
    if fault is None:
        return Change(writes=False)
    if writes:
        renewed = f"The serving graph {fault}, so it is written anew. Deploy it again."
        return Change(writes, old, [Finding.warning("renewed_graph", renewed)])
    way_out = (
        "Serve with Dataset.encode." if incompatibility(manifest) else "A run without --no_serving_graph renews it."
    )
    if stored.refuses_unknown_corpora(folder, manifest):
        lacking = f"The serving graph refuses the corpora that are newer than it. {way_out}"
        return Change(writes, findings=[Finding.note("serving_graph", lacking)])
    return Change(
        writes, old, [Finding.warning("deleted_graph", f"The serving graph {fault}, so it is deleted. {way_out}")]
    )


@contextmanager
def exporting(manifest: Manifest, tokenizers: Mapping[str, Tokenizer], settings: Settings) -> Iterator[Export]:
    """Start exporting the serving graph. The export has no files if the graph is not wanted, possible or needed.

    `manifest` has the corpora of the present run, but only the runs and files before it.
    """
    change = needed_change(manifest, lambda: tokenizers, settings)
    with _exporting(manifest, tokenizers) if change.writes else nullcontext(Export()) as export:
        yield replace(export, replaces=change.replaces, findings=change.findings)


@contextmanager
def _exporting(manifest: Manifest, tokenizers: Mapping[str, Tokenizer]) -> Iterator[Export]:
    preprocessing = Preprocessing.of(manifest, tokenizers)
    vocabularies = {
        side: vocabulary for side, tokenizer in tokenizers.items() if (vocabulary := tokenizer.serving_vocabulary())
    }
    cached = _cache_folder() / _cache_key(preprocessing, template.placeholders(vocabularies))
    if found := _read_cached(cached):
        yield Export(lambda: template.with_vocabularies(found, vocabularies))
        return

    with _tracing(preprocessing) as tracing:

        def files() -> template.Files:
            traced = template.without_vocabularies(tracing.files(), vocabularies)
            with suppress(OSError):  # A cache that cannot be written only costs time.
                _write_cached(cached, traced)
            return template.with_vocabularies(traced, vocabularies)

        yield Export(files)


@contextmanager
def _tracing(preprocessing: Preprocessing) -> Iterator[Export]:
    """Run the process that traces the graph, and end it on leaving."""
    with tempfile.TemporaryDirectory(prefix="beam_pipeline-") as work, open(Path(work, "log"), "wb") as log:
        Path(work, "request").write_bytes(pickle.dumps(preprocessing))
        environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": os.pathsep.join(sys.path)}
        command = [sys.executable, "-m", "beam_pipeline.serving.export", work]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=environment) as process:

            def files() -> template.Files:
                if process.wait():
                    reason = "\n".join(Path(work, "log").read_text(errors="replace").splitlines()[-3:])
                    raise JobError(f"The serving graph could not be exported; --no_serving_graph skips it.\n{reason}")
                return _read_tree(Path(work, "graph"))

            try:
                yield Export(files)
            finally:
                process.kill()


def _read_tree(folder: Path) -> template.Files:
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def _cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "beam_pipeline", "serving")


def _cache_key(preprocessing: Preprocessing, placeholders: Mapping[str, bytes]) -> str:
    """Hash everything that the traced graph depends on. A vocabulary counts only if it has no placeholder."""
    try:
        versions = [__version__, *map(metadata.version, _LIBRARIES)]
    except metadata.PackageNotFoundError as error:
        raise InputError(f"The serving graph needs {error.name}. Install it, or pass --no_serving_graph.") from None
    task, tokenizers = preprocessing.task, preprocessing.tokenizers
    sides = [
        (side, tokenizer.kind, tokenizer.lowercase, placeholders.get(side, tokenizer.model))
        for side, tokenizer in tokenizers.items()
    ]
    described = (versions, task.name, vars(task), sides, preprocessing.recipes)
    digest = hashlib.sha256(repr(described).encode())
    folders = (Path(__file__).parent, Path(transforms.serving.__file__).parent)
    sources = [path for folder in folders for path in sorted(folder.glob("*.py"))]
    sources += [Path(inspect.getfile(type(each))) for each in (preprocessing, task, *tokenizers.values())]
    for path in sources:
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return f"{digest.hexdigest()[:32]}.zip"


def _read_cached(path: Path) -> template.Files | None:
    """Return a cached template, or None if it is missing or damaged."""
    try:
        with zipfile.ZipFile(path) as archive:
            files = {name: archive.read(name) for name in archive.namelist()}
    except (OSError, zipfile.BadZipFile):
        return None
    with suppress(OSError):
        os.utime(path)  # The templates that were used longest ago are deleted first.
    return files


def _write_cached(path: Path, files: template.Files) -> None:
    """Add a template to the cache in one step, so that a build that runs beside this one never reads half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as attempt:
        with zipfile.ZipFile(Path(attempt, path.name), "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        Path(attempt, path.name).replace(path)
    by_last_use = sorted(path.parent.glob("*.zip"), key=lambda each: each.stat().st_mtime)
    for stale in by_last_use[:-_CACHED_GRAPHS]:
        stale.unlink()
