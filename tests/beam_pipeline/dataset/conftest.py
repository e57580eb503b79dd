import pytest

from beam_pipeline import open_dataset
from beam_pipeline.main import main


@pytest.fixture(scope="session")
def build_once(tmp_path_factory):
    """Build and open a dataset that several tests only read."""

    def run(*flags):
        folder = tmp_path_factory.mktemp("built") / "data"
        assert main([*map(str, flags), f"--output={folder}", "--no_serving_graph"]) == 0
        return open_dataset(folder)

    return run
