"""The name of a run's staging folder. Only a run with the same name may take over the work that waits there."""

import hashlib
import json
import platform
import uuid
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

import transforms
from beam_pipeline.changes.pending import PendingRun
from beam_pipeline.inputs.vocabularies import needs_vocabulary
from beam_pipeline.settings.build import Settings
from beam_pipeline.settings.functions import FUNCTION_FLAGS
from beam_pipeline.version import __version__

# Another version of one of these may give other ids, rejects or bytes.
_LIBRARIES = ("array-record", "isal", "jinja2", "numpy", "py3langid", "pyarrow", "rensa", "sentencepiece", "tokenizers")


def staging_name(settings: Settings, work: PendingRun, *, folder: str, run: int) -> str:
    """Hash everything that the run's files depend on, except for the input's content, which only workers read."""
    tokenizers = {
        side: [each.kind, each.name, hashlib.sha256(each.model + each.options.config.to_bytes()).hexdigest()]
        for side, each in work.given.items()
    }
    described = {
        "program": [__version__, _code_hash(), platform.python_version(), _library_versions()],
        "settings": [settings.shaping(), needs_vocabulary(settings), sorted(settings.allowed)],
        # A user's function may read a blocklist or a model, and nothing shows whether that has changed.
        "functions": uuid.uuid4().hex if any(settings.values()[flag] for flag in FUNCTION_FLAGS) else None,
        "tokenizers": tokenizers,
        "inputs": repr(work.inputs),
        "base": hashlib.sha256(work.base.to_bytes()).hexdigest() if work.base else None,
        "output": [folder, run],  # Checkpoints name files by their whole paths, so a copy of the folder starts anew.
    }
    return hashlib.sha256(json.dumps(described).encode()).hexdigest()[:16]


@cache
def _code_hash() -> str:
    """Hash our source, because a checkout keeps its version number when it is updated."""
    digest = hashlib.sha256()
    for package in (Path(__file__).parents[1], Path(transforms.__file__).parent):
        for path in sorted(map(str, package.rglob("*.py"))):
            with open(path, "rb") as file:
                digest.update(file.read())
    return digest.hexdigest()


@cache
def _library_versions() -> dict[str, str]:
    versions = {}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
