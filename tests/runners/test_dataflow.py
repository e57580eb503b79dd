"""Dataflow's job graphs, built offline and held against its documented limits. No job has been run there.

The limits are those of cloud.google.com/dataflow/quotas and of its page on request quotas.
"""

import json
import re
import socket
import uuid
import zipfile
from pathlib import Path

import pytest
from apache_beam.internal.gcp import auth
from apache_beam.portability import common_urns
from apache_beam.portability.api import beam_runner_api_pb2

from beam_pipeline.job.graph import Graphs
from beam_pipeline.running.options import beam_options
from beam_pipeline.running.runner import Runner
from beam_pipeline.settings.build import Settings
from tests.helpers import numbered_corpus, thorough, write_lines
from tests.tasks import ALL_AT_ONCE, input_of
from transforms.core.errors import InputError
from transforms.shuffle.spill import SpillArea
from transforms.storage.sealed import SealedFile

FLAGS = ["--runner=DataflowRunner", "--project=a-project", "--region=europe-west1", "--temp_location=gs://bucket/temp"]
JOB_NAME = r"[a-z]([-a-z0-9]{0,1022}[a-z0-9])?"
MAX_GRAPH_BYTES = 10_000_000
GROUP_BY_KEY, PAR_DO = common_urns.primitives.GROUP_BY_KEY.urn, common_urns.primitives.PAR_DO.urn


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """Fail at the first step towards Google. No client retries after what `pytest.fail` raises."""
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: pytest.fail(f"looked up {address}"))
    monkeypatch.setattr(auth, "get_service_credentials", lambda *_: pytest.fail("looked for credentials"))
    # Beam asks the bucket about its deletion policy while it checks the flags.
    monkeypatch.setattr("apache_beam.io.gcp.gcsio.GcsIO.is_soft_delete_enabled", lambda *_: False)


def job_of(graph, folder, *flags):
    """The job that Beam would submit."""
    without_pip_freeze = "--experiments=disable_logging_submission_environment"
    runner = Runner(beam_options([*FLAGS, "--no_auth", "--dry_run=True", without_pip_freeze, *flags], our_flags=[]))
    pipeline = runner.pipeline(graph, result=SealedFile("gs://bucket/temp/result"), local_folder=str(folder))
    pipeline.run()
    return pipeline.runner.job


def graph_of_a_build():
    """The last pass, with a carved split. Its input files are in the plan, so they add nothing to the graph."""
    return Graphs(Settings(valid_fraction=0.01), SpillArea("gs://bucket/temp")).shards


def test_the_job_has_a_valid_name_and_stages_only_what_workers_can_load(tmp_path, monkeypatch):
    monkeypatch.setattr("getpass.getuser", lambda: "Jiří.Novák_" * 9)
    job = job_of(graph_of_a_build(), tmp_path)
    assert json.loads(job.json())["type"] == "JOB_TYPE_BATCH" and re.fullmatch(JOB_NAME, job.proto.name)
    staged = {
        Path(beam_runner_api_pb2.ArtifactFilePayload.FromString(artifact.type_payload).path)
        for environment in job.proto_pipeline.components.environments.values()
        for artifact in environment.dependencies
    }
    # By default Beam adds the pickled `__main__`, which imports `beam_pipeline`.
    (wheel,) = (path for path in staged if path.name != "extra_packages.txt")
    assert {"transforms/shuffle/spill.py", "transforms/kernels/unicode_tables.json"} <= set(
        zipfile.ZipFile(wheel).namelist()
    )


def test_a_job_name_that_dataflow_would_refuse_is_wrong_input(tmp_path):
    with pytest.raises(InputError, match="Invalid job_name"):
        job_of(graph_of_a_build(), tmp_path, "--job_name=Nightly_build")


@pytest.fixture
def graphs(monkeypatch):
    """The graphs that the builds of a test have run."""
    seen, collect_all = [], Runner.collect_all

    def recording(runner, graph, **keywords):
        seen.append(graph)
        return collect_all(runner, graph, **keywords)

    monkeypatch.setattr(Runner, "collect_all", recording)
    return seen


def test_no_graph_grows_with_the_number_of_files(build, tmp_path, graphs):
    for number in range(300):  # Their names do not compress well.
        name = uuid.uuid5(uuid.NAMESPACE_URL, str(number))
        write_lines(tmp_path / "text" / f"{name}.txt", [f"Line {number} of the text."])
    for pattern in ("0*.txt", "*.txt"):
        build("--task=lm", f"--input={tmp_path}/text/{pattern}", "--tokenizer=char")
    learning, writing, more_learning, more_writing = (
        job_of(each, tmp_path).proto_pipeline.ByteSize() for each in graphs
    )
    assert more_learning < learning + 2000 and more_writing < writing + 2000


class Steps:
    """The primitive transforms of a job, and how a runner that fuses all it can would join them."""

    def __init__(self, job):
        self.components = job.proto_pipeline.components
        self.all = [step for step in self.components.transforms.values() if not step.subtransforms]
        self._producers = {output: step for step in self.all for output in step.outputs.values()}

    def producers(self, step, *, side):
        """The steps that give a step its side inputs, or its main ones."""
        is_par_do = step.spec.urn == PAR_DO
        sides = beam_runner_api_pb2.ParDoPayload.FromString(step.spec.payload).side_inputs if is_par_do else ()
        return [self._producers[name] for tag, name in step.inputs.items() if (tag in sides) == side]

    def fused_before(self, step):
        """The names of a step and of all that feed it within its stage, back to the shuffle or the impulse."""
        if step.spec.urn == GROUP_BY_KEY:
            return [step.unique_name]
        earlier = [name for producer in self.producers(step, side=False) for name in self.fused_before(producer)]
        return [step.unique_name, *earlier]


# Steps that make many tasks from one element, and steps whose work grows with the corpus.
FANS_OUT = re.compile(r"/(ListScans|PlanTasks|AddUpText|ListPieces)(/|$)")
HEAVY = re.compile(r"/(CountRows|MeasureText|ReadBlocks|HashPieces|Spill|SortExamples|LayOut|WriteRecords)$|^Tokenize")
# Every worker holds a side input whole. These have a hash or a number for each held-out row.
SMALL_SIDE_INPUTS = {
    "HoldOut/Describe",
    "HoldOut/Settle/Settle",
    "HoldOut/Split/ParDo(_SplitRows)",
    "StageText/WriteText/WriteText",
}


@pytest.mark.parametrize(
    "task", [task if task == "translation" else pytest.param(task, marks=thorough) for task in ALL_AT_ONCE]
)
def test_with_all_features_no_fan_out_is_fused_and_no_side_input_holds_rows(task, build, tmp_path, graphs):
    build(*input_of(task, tmp_path), *ALL_AT_ONCE[task])
    jobs = [job_of(graph, tmp_path) for graph in graphs]
    assert all(job.proto_pipeline.ByteSize() < MAX_GRAPH_BYTES / 10 for job in jobs)
    side_inputs = set()
    for steps in map(Steps, jobs):
        heavy = [step for step in steps.all if HEAVY.search(step.unique_name)]
        assert heavy and any(FANS_OUT.search(step.unique_name) for step in steps.all)
        for step in heavy:
            fused = steps.fused_before(step)
            assert not any(map(FANS_OUT.search, fused)) and not fused[-1].endswith("Impulse"), fused
        for step in steps.all:
            side_inputs |= {source.unique_name for source in steps.producers(step, side=True)}
    assert side_inputs <= SMALL_SIDE_INPUTS and (side_inputs or task == "distill")


def test_local_paths_are_refused(refused, tmp_path):
    assert "Dataflow's workers cannot reach" in refused(*numbered_corpus(tmp_path, 2), *FLAGS, "--no_auth")
