"""Dataflow's job graph, built offline. No job has been run there."""

import json
import socket
import zipfile
from pathlib import Path

import pytest
from apache_beam.internal.gcp import auth
from apache_beam.portability.api import beam_runner_api_pb2

from beam_pipeline.job.cleaning import Cleaning
from beam_pipeline.job.graph import BuildGraph
from beam_pipeline.running.options import beam_options
from beam_pipeline.running.runner import Runner
from beam_pipeline.settings.build import Settings
from tests.helpers import SAMPLE, numbered_corpus
from transforms import Translation, load_tokenizer
from transforms.cleaning.normalization import Normalization, TextNormalizer
from transforms.cleaning.splits import Splitter
from transforms.readers.aligned import AlignedFiles
from transforms.shuffle.spill import SpillArea
from transforms.stages.scan import Corpus
from transforms.storage import FileInfo
from transforms.tokenizers.stored import StoredTokenizer

FLAGS = ["--runner=DataflowRunner", "--project=a-project", "--region=europe-west1", "--temp_location=gs://bucket/temp"]


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    attempts = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: attempts.append(address) or [])
    monkeypatch.setattr(auth, "get_service_credentials", lambda *_: attempts.append("credentials"))
    # Beam asks the bucket about its deletion policy while it checks the flags.
    monkeypatch.setattr("apache_beam.io.gcp.gcsio.GcsIO.is_soft_delete_enabled", lambda *_: False)
    yield
    assert not attempts


def test_the_job_graph_is_built_with_our_code_among_its_packages(tmp_path):
    from apache_beam.runners.dataflow.internal import apiclient

    files = {side: FileInfo(f"gs://bucket/train.{side}", 1000, 0) for side in ("source", "target")}
    normalizer = TextNormalizer(tuple(files), Normalization(), False)
    graph = BuildGraph(
        settings=Settings(),
        files=list(files.values()),
        corpus=Corpus({"train": [AlignedFiles(files)]}),
        cleaning=Cleaning(normalizer=normalizer, splitter=Splitter(normalizer)),
        tokenizers=dict.fromkeys(files, StoredTokenizer("wordpiece", "gs://bucket/vocabulary", "0", False)),
        task=Translation(dict.fromkeys(files, load_tokenizer(f"{SAMPLE}/vocab.en"))),
        spill=SpillArea("gs://bucket/temp"),
        staging_folder="gs://bucket/out/.work",
    )
    runner = Runner(beam_options([*FLAGS, "--no_auth", "--dry_run=True"], our_flags=[]))
    pipeline = runner.pipeline(graph, result_path="gs://bucket/temp/result", local_folder=str(tmp_path))
    pipeline.run()
    job = pipeline.runner.job
    assert isinstance(job, apiclient.Job) and json.loads(job.json())["type"] == "JOB_TYPE_BATCH"
    components = job.proto_pipeline.components
    names = " ".join(transform.unique_name for transform in components.transforms.values())
    assert all(stage in names for stage in ("ReadBlocks", "Tokenize", "Spill", "LayOut", "WriteRecords"))
    staged = [
        beam_runner_api_pb2.ArtifactFilePayload.FromString(artifact.type_payload).path
        for environment in components.environments.values()
        for artifact in environment.dependencies
    ]
    (wheel,) = {path for path in staged if Path(path).name.startswith("beam_pipeline_worker")}
    assert {"transforms/shuffle/spill.py", "transforms/kernels/unicode_tables.json"} <= set(
        zipfile.ZipFile(wheel).namelist()
    )


def test_local_paths_are_refused(refused, tmp_path):
    assert "Dataflow's workers cannot reach" in refused(*numbered_corpus(tmp_path, 2), *FLAGS, "--no_auth")
