import os
import shutil
import subprocess
import sys

import pytest

from tests.helpers import PROJECT, Built, thorough


@thorough
@pytest.mark.skipif(not (PROJECT / ".git").exists(), reason="it installs the last commit, and this is no clone")
@pytest.mark.skipif(not shutil.which("git"), reason="git is not on the path")
def test_pip_installs_a_command_that_builds_the_sample_outside_the_checkout(tmp_path):
    """pip builds a wheel on the way. The libraries are those of this environment."""
    target, empty = tmp_path / "installed", tmp_path / "empty"
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", f"--target={target}"]
    subprocess.run([*install, f"git+{PROJECT.as_uri()}"], check=True)
    empty.mkdir()
    command = [target / "bin" / "beam-pipeline", "--no_serving_graph"]
    subprocess.run(command, cwd=empty, env=os.environ | {"PYTHONPATH": str(target)}, check=True)
    built = Built(empty / "output/sample")
    assert built.manifest["inputs"][0]["files"]["source"]["path"].startswith(str(target))
    assert built.counts()["examples"] == 300 and (built.folder / "report.html").exists()
    assert {path.parent.name for path in target.glob("*/py.typed")} == {"beam_pipeline", "transforms"}
