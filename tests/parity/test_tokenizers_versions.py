"""The same ids with each supported version of Hugging Face's tokenizers.

Each older version is installed into a folder of its own, and another process puts that folder first on its path.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import PROJECT, THOROUGH, hub_file, thorough
from tests.parity import tokenizer_cases as cases

HUB = ["openai-community/gpt2", "google-t5/t5-small", "google-bert/bert-base-uncased"]
BUILT = list(cases.BUILT) if THOROUGH else ["Qwen", "Llama 2"]
# It prints the version in use, and then for each file what we make of it and the ids of the library itself.
PROBE = """
import json, sys
import tokenizers
from tests.parity.tokenizer_cases import generated_rows, library_ids
from transforms.core.ragged import Ragged
from transforms.tokenizers.huggingface import HuggingFace

rows = [row for row in generated_rows(int(sys.argv[1]), seed=3) if not any(t in row for t in ("</s>", "<unk>"))]
print(json.dumps(tokenizers.__version__))
for path in sys.argv[2:]:
    with open(path, "rb") as file:
        source = file.read()
    ours = HuggingFace(source)
    ids = ours.encode(Ragged.of_text(rows)).tolist()
    facts = {
        "size": len(ours),
        "template": ours.template(),
        "special ids": [ours.special_id(role) for role in ("pad", "start", "end", "unknown")],
        "tokens": [ours.id_to_token(number) for number in range(0, len(ours), 50)],
        "typed special token": ours.encode(Ragged.of_text(["a </s> \\u2581<unk>"])).tolist(),
        "decoded": ours.decode(ours.encode(Ragged.of_text(["A small dog."])).tolist()[0] + [1]),
        "slow path": ours.slow_path_reason,
    }
    print(json.dumps({"facts": facts, "ours": ids, "library": library_ids(source, rows)}))
"""


def installed(version, folder):
    """Install a version of the library, and return the environment of a process that imports it."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--only-binary=:all:", "--retries=0"]
    result = subprocess.run(
        [*pip, "--timeout=20", f"--target={folder}", f"tokenizers=={version}.*"], capture_output=True, text=True
    )
    if result.returncode:
        pytest.skip(f"tokenizers {version} cannot be installed, which needs a package index: {result.stderr[-300:]}")
    return os.environ | {"PYTHONPATH": str(folder)}


def probe(paths, environment=None):
    command = [sys.executable, "-c", PROBE, str(20_000 if THOROUGH else 600), *paths]
    return list(map(json.loads, subprocess.check_output(command, cwd=PROJECT, env=environment).splitlines()))


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokenizers")
    for name in BUILT:
        (folder / name).write_bytes(cases.BUILT[name]())
    return [*map(hub_file, HUB), *(folder / name for name in BUILT)]


@pytest.fixture(scope="module")
def with_installed_version(paths):
    return probe(paths)[1:]


@pytest.mark.parametrize("version", ["0.22", pytest.param("0.23", marks=thorough)])
def test_an_older_version_gives_the_same_ids(version, paths, with_installed_version, tmp_path):
    used, *results = probe(paths, installed(version, tmp_path))
    assert used.startswith(version)
    for path, older, current in zip(paths, results, with_installed_version, strict=True):
        assert older["facts"] == current["facts"], Path(path)
        assert older["ours"] == older["library"], Path(path)
        assert older["ours"] == current["ours"], Path(path)
