"""What remote stores rely on in Beam, and the stores for which we have no server."""

from unittest import mock

import pytest
from apache_beam.io.filesystems import FileSystems
from apache_beam.io.gcp.gcsio import GcsIO
from apache_beam.options.pipeline_options import PipelineOptions
from google.api_core.exceptions import ServiceUnavailable

from tests.helpers import write_lines
from transforms.compat.beam import file_system_options, with_exponential_backoff
from transforms.storage import StoreError
from transforms.storage.gcs import GcsStore
from transforms.storage.remote import BeamStore


def test_the_options_given_to_beams_file_systems_can_be_read_back():
    options = PipelineOptions(["--s3_region_name=here"])
    FileSystems.set_options(options)
    assert file_system_options() is options


def test_beams_retry_helper_retries_only_what_the_filter_allows():
    failures = [KeyError(), KeyError(), ValueError(), KeyError()]

    @with_exponential_backoff(
        num_retries=5, initial_delay_secs=0.001, retry_filter=lambda error: isinstance(error, KeyError)
    )
    def fail():
        raise failures.pop(0)

    with pytest.raises(ValueError):
        fail()
    assert len(failures) == 1


def test_any_file_system_of_beam_globs_and_reads_as_the_disk_does(tmp_path):
    """Beam's local file system stands in for those that have no store of their own here."""
    store = BeamStore()
    for name in ("a.en", "deep/b.en", ".c.en"):
        write_lines(tmp_path / name, [name])
    found = sorted(file.path for file in store.match(f"{tmp_path}/**/*.en"))
    assert [store.read(path) for path in found] == [b"a.en\n", b"deep/b.en\n"]
    with pytest.raises(StoreError, match="absent"):
        store.read_into(f"{tmp_path}/absent", 0, memoryview(bytearray(1)))


def test_gcs_globs_as_the_disk_does_and_reports_failures_with_the_path(monkeypatch):
    client = mock.create_autospec(GcsIO, instance=True)
    monkeypatch.setattr(GcsStore, "connect", lambda *_: client)
    names = ["raw/", "raw/a.en", "raw/deep/b.en", "raw/.c.en"]
    client.list_files.return_value = [(f"gs://b/{name}", (1, 2.0)) for name in names]
    found = GcsStore().match("gs://b/raw/**/*.en")
    assert [file.path for file in found] == ["gs://b/raw/a.en", "gs://b/raw/deep/b.en"]
    client.open.side_effect = ServiceUnavailable("busy")
    with pytest.raises(StoreError, match=r"503 busy.*gs://b/raw/a\.en"):
        GcsStore().read_into("gs://b/raw/a.en", 0, memoryview(bytearray(1)))
