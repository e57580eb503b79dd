"""What remote stores rely on in Beam, and file systems that a user has added to it."""

import pytest
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions

from tests.helpers import write_lines
from transforms.compat.beam import file_system_options, with_exponential_backoff
from transforms.storage import StoreError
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
