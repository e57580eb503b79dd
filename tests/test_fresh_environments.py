"""Installing as a user does: into a new environment, with the newest libraries that the package allows."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.helpers import PROJECT, thorough

pytestmark = [
    thorough,
    pytest.mark.skipif(not (PROJECT / ".git").exists(), reason="it installs the last commit, and this is no clone"),
    pytest.mark.xdist_group("fresh environments"),
    pytest.mark.timeout(1800),
]
UV = [sys.executable, "-m", "uv", "--native-tls", "--quiet"]
SAMPLE = "output/sample"

READ = """
import json, sys
import beam_pipeline

data = beam_pipeline.open_dataset("output/sample")
ids = [row for inputs, _ in data.numpy("train", batch_size=16) for row in inputs["encoder_inputs"]]
heavy = sorted({"apache_beam", "tensorflow"} & set(sys.modules))
from_tensorflow = sum(len(targets) for _, targets in data.tensorflow("train", batch_size=16))
texts = sorted(data.decode(row, side="source") for row in ids)
print(json.dumps({"file": beam_pipeline.__file__, "heavy": heavy, "tensorflow": from_tensorflow, "texts": texts}))
"""

# One process uses both packages, as a training script does.
BESIDE_TRANSFORMERS = """
import pathlib
import transformers
import beam_pipeline

sample = pathlib.Path(beam_pipeline.__file__).parent / "sample"
words = (sample / "vocab.en").read_text().splitlines()
words += [word for word in ("[CLS]", "[SEP]", "[MASK]") if word not in words]
transformers.BertTokenizer(vocab={word: number for number, word in enumerate(words)}).save_pretrained("model")
built = beam_pipeline.build(
    task="bert", source=str(sample / "train.en"), vocab="model/tokenizer.json", layout="huggingface",
    no_shuffle=True, no_serving_graph=True, output="bert",
)
ours = [batch["input_ids"][0].tolist() for batch in built.dataset.numpy("train", batch_size=1, shuffle=False)]
lines = (sample / "train.en").read_text().splitlines()
assert ours == transformers.AutoTokenizer.from_pretrained("model")(lines)["input_ids"]
"""


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def python_of(version):
    of_pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv")).glob(f"versions/{version}.*/bin/python")
    return next(of_pyenv, None) or shutil.which(f"python{version}") or pytest.skip(f"there is no Python {version}")


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    output_of("git", "clone", "--quiet", PROJECT, folder)
    return folder


@pytest.fixture(scope="module")
def wheel(clone, tmp_path_factory):
    """uv builds it from the source distribution, so a file that either of them lacks is missed."""
    folder = tmp_path_factory.mktemp("dist")
    output_of(*UV, "build", f"--python={sys.executable}", f"--out-dir={folder}", clone)
    return next(folder.glob("*.whl"))


@pytest.fixture
def environment(version, tmp_path_factory):
    """The environments of one Python have one path, because Numba finds its compiled kernels by path."""
    folder = tmp_path_factory.getbasetemp() / f"python{version}"
    output_of(*UV, "venv", f"--python={python_of(version)}", folder)
    yield folder
    shutil.rmtree(folder)


def test_the_wheel_holds_every_file_of_the_two_packages_and_nothing_else(wheel, clone):
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert held == set(output_of("git", "ls-files", "beam_pipeline", "transforms", cwd=clone).splitlines())


@pytest.mark.parametrize(
    ("version", "origin", "beside"),
    [
        ("3.13", "git", None),
        ("3.11", "wheel", None),
        ("3.13", "wheel", "transformers"),
        ("3.11", "git", "transformers"),
    ],
)
def test_every_command_works_in_a_new_environment(environment, origin, beside, wheel, clone, tmp_path):
    python, program = environment / "bin/python", environment / "bin/beam-pipeline"
    packages = [wheel if origin == "wheel" else f"git+{clone.as_uri()}", *filter(None, [beside])]
    output_of(*UV, "pip", "install", f"--python={python}", *packages, cwd=tmp_path)
    print(output_of(*UV[:-1], "pip", "freeze", f"--python={python}"))
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    variables |= {"NUMBA_CACHE_DIR": f"{environment}-kernels", "HF_HUB_OFFLINE": "1"}

    def run(*command):
        return output_of(*command, cwd=tmp_path, env=variables)

    run(program)
    assert (tmp_path / SAMPLE / "transform_fn/saved_model.pb").exists()
    assert "<svg" in (tmp_path / SAMPLE / "report.html").read_text()
    assert "300" in run(python, "-m", "beam_pipeline.main", "plan")
    assert "train, record 1" in run(program, "inspect", SAMPLE)
    before = json.loads(run(python, "-c", READ))
    assert before["file"].startswith(str(environment)) and before["heavy"] == []
    assert len(before["texts"]) == before["tensorflow"] == 300
    run(program, "compact", SAMPLE, "--num_shards=3")
    assert len(json.loads((tmp_path / SAMPLE / "manifest.json").read_text())["splits"]["train"]["files"]) == 3
    run(program, "verify", SAMPLE)
    assert json.loads(run(python, "-c", READ)) == before
    if beside:
        run(python, "-c", BESIDE_TRANSFORMERS)
