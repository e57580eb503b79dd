import pytest

from tests.helpers import numbered_corpus


@pytest.fixture
def corpus(tmp_path):
    """Give the keywords of a small build. With `overlap`, it has one warning, which holds that number."""

    def keywords(name="train", *, overlap=0):
        numbered_corpus(tmp_path, 20, name=name)
        given = {"source": tmp_path / f"{name}.en", "target": tmp_path / f"{name}.cs", "vocab": tmp_path / "digits.txt"}
        if overlap:
            numbered_corpus(tmp_path, overlap, name=f"{name}-valid")
            given |= {"valid_source": tmp_path / f"{name}-valid.en", "valid_target": tmp_path / f"{name}-valid.cs"}
        return given | {"output": tmp_path / f"{name}-out", "no_serving_graph": True}

    return keywords
