"""Run a script in the environment of a consumer that cannot share ours, or is too heavy for it.

An environment holds exactly the packages of requirements/NAME.txt, and finds all others among the project's, so that
torch and TensorFlow are not downloaded again. One that needs another Python than ours stands alone.
Each is installed under build/ on first use.
"""

import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.helpers import PROJECT, lacks

HERE = Path(__file__).parent
CONSUMERS = os.environ.get("CONSUMERS", "").split(",")
OUR_PACKAGES = sysconfig.get_path("purelib")


@dataclass(frozen=True)
class Environment:
    name: str
    heavy: bool = False  # A heavy one runs only if CONSUMERS names it, or is "all".
    own_python: str | None = None  # a version such as "3.12", which must be on the PATH as python3.12

    def run(self, script, request):
        """Run scripts/SCRIPT, and return the JSON value on the last line that it prints.

        The script finds `request` as JSON on its standard input, with paths as strings. Unless it has its own
        Python, it can import the project.
        One that needs no torch starts seconds sooner with `sys.modules["torch"] = None` before its imports.
        """
        result = subprocess.run(
            [self.python(), "-P", HERE / "scripts" / script],
            input=json.dumps(request, default=os.fspath),
            env=os.environ | {"PYTHONPATH": str(PROJECT)},
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, f"{script} failed:\n{result.stderr[-6000:]}"
        return json.loads(result.stdout.rstrip("\n").rpartition("\n")[2])

    def python(self):
        """Return the environment's interpreter, after installing it if need be, or skip the test."""
        if self.heavy and not {self.name, "all"} & set(CONSUMERS):
            pytest.skip(f"heavy: CONSUMERS={self.name} runs it")
        requirements = HERE / "requirements" / f"{self.name}.txt"
        digest = hashlib.sha256(requirements.read_bytes() + os.path.realpath(OUR_PACKAGES).encode()).hexdigest()
        folder = (PROJECT / "build").resolve() / "environments" / f"{self.name}-{digest[:8]}"
        folder.mkdir(parents=True, exist_ok=True)
        with open(folder / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / "installed").exists():
                _install(requirements, folder, self.own_python)
                (folder / "installed").touch()
        return folder / "bin" / "python"


def _install(requirements, folder, own_python):
    python = shutil.which(f"python{own_python}") if own_python else sys.executable
    if not python or subprocess.run([python, "-m", "venv", "--without-pip", folder], capture_output=True).returncode:
        lacks(f"{requirements.stem} needs a working python{own_python or ''} on the PATH")
    uv = [sys.executable, "-m", "uv", "--native-tls", "--quiet", "pip", "install", "--python", folder / "bin/python"]
    result = subprocess.run([*uv, "--no-deps", "--requirement", requirements], capture_output=True, text=True)
    if result.returncode and "Failed to fetch" in result.stderr:
        pytest.skip(f"{requirements.stem} cannot be installed, because no package index answers: {result.stderr}")
    assert result.returncode == 0, result.stderr
    if not own_python:
        own_packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
        (own_packages / "project.pth").write_text(os.path.realpath(OUR_PACKAGES) + "\n")


TRANSFORMERS = Environment("transformers")
MAKERS = Environment("makers")
SEQIO = Environment("seqio", heavy=True)
MEGATRON = Environment("megatron", heavy=True, own_python="3.12")
MAXTEXT = Environment("maxtext", heavy=True, own_python="3.12")
