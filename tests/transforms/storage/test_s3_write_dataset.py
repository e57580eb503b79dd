"""WriteDataset against a real S3 server: SeaweedFS, on loopback."""

import apache_beam as beam
import pytest

from beam_pipeline import WriteDataset
from tests.helpers import thorough, tree_of
from tests.tasks import PAIRS

pytestmark = pytest.mark.xdist_group("s3")


@thorough
def test_rows_spill_and_output_on_s3_give_the_local_bytes(bucket, tmp_path):
    for output in (tmp_path / "local", f"{bucket.url}/out"):
        with beam.Pipeline("FnApiRunner", argv=list(bucket.flags)) as pipeline:
            _ = pipeline | beam.Create(PAIRS) | WriteDataset(output, vocab_size=300, dedup="exact")
    assert bucket.tree("out") == tree_of(tmp_path / "local")
