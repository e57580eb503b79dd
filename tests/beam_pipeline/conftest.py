import pytest

from tests.helpers import numbered_corpus


@pytest.fixture
def flags(tmp_path):
    """A first night of 50 numbered rows in the folder `in`, named by globs that later nights also match."""
    vocabulary = numbered_corpus(tmp_path / "in", 50, name="night1")[2]
    return [f"--source={tmp_path}/in/*.en", f"--target={tmp_path}/in/*.cs", vocabulary, "--num_shards=2"]
