import json
import shutil
import tarfile
from pathlib import Path

import pytest

from tests.released import cases

RELEASE = Path(__file__).parent / "format-1"


@pytest.fixture(scope="session")
def recorded():
    return json.loads((RELEASE / "recorded.json").read_text())


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(RELEASE / "datasets.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "datasets"


@pytest.fixture
def corpus(tmp_path):
    cases.write_corpus(tmp_path / "corpus")
    return tmp_path / "corpus"


@pytest.fixture
def stored(unpacked, corpus, tmp_path):
    """Copy a stored dataset. Its manifest then names the inputs where this test has them."""

    def copy(name):
        folder = shutil.copytree(unpacked / name, tmp_path / name)
        manifest = folder / "manifest.json"
        manifest.write_text(manifest.read_text().replace(f'"{cases.RECORDED_CORPUS}/', f'"{corpus}/'))
        return folder

    return copy
