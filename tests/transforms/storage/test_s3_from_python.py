"""`build` and `verify` against SeaweedFS on loopback, with the store's options as arguments."""

import pytest

import beam_pipeline
from tests.helpers import numbered_corpus, thorough
from transforms.compat.beam import file_system_options

pytestmark = pytest.mark.xdist_group("s3")


@thorough
def test_a_stores_options_hold_for_the_call_and_end_with_it(bucket, tmp_path):
    numbered_corpus(tmp_path, 10)
    before, output = file_system_options(), f"{bucket.url}/out"
    files = {"source": tmp_path / "train.en", "target": tmp_path / "train.cs", "vocab": tmp_path / "digits.txt"}
    result = beam_pipeline.build(**files, output=output, no_serving_graph=True, options=bucket.flags)
    assert result.manifest["splits"]["train"]["files"][0]["path"] in bucket.tree("out")
    assert beam_pipeline.verify(output, options=bucket.flags).records == {"train": 10}
    assert file_system_options() is before
