"""How our code and its libraries reach a cluster's workers. tests/runners has the same on real clusters."""

import email
import hashlib
import importlib
import runpy
import sys
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from apache_beam.options.pipeline_options import DebugOptions, JobServerOptions, PipelineOptions, SetupOptions
from apache_beam.options.value_provider import RuntimeValueProvider
from apache_beam.runners.portability.stager import Stager
from packaging.utils import canonicalize_name

from beam_pipeline.errors import explained
from beam_pipeline.running import shipping, worker_plugin
from beam_pipeline.running.shipping import send_wheel
from tests.helpers import PROJECT
from tests.runners import programs
from tests.runners.cluster import flags_in_manual
from transforms import storage
from transforms.core.errors import InputError

FLINK, SPARK = flags_in_manual("flink"), flags_in_manual("spark")


def small_wheel(folder, requirement="numpy"):
    with zipfile.ZipFile(folder / "small.whl", "w") as wheel:
        wheel.writestr("sent_by_the_launcher.py", "ANSWER = 42")
        wheel.writestr("small-1.dist-info/METADATA", f"Name: small\nRequires-Dist: {requirement}\n")
    return folder / "small.whl"


@pytest.fixture
def send(tmp_path, monkeypatch):
    """Send a wheel, and give the options and what was written to the store."""

    def run(flags, shared_folder="s3://bucket/temp"):
        options, written = PipelineOptions(flags), {}
        monkeypatch.setattr(storage, "write", written.__setitem__)
        runner = flags[0].removeprefix("--runner=")
        send_wheel(small_wheel(tmp_path), options, runner=runner, shared_folder=shared_folder)
        return options, written

    return run


@pytest.mark.parametrize("flags", [FLINK, SPARK])
def test_the_manuals_commands_let_beam_stage_nothing_on_the_launcher(send, flags, tmp_path):
    options, written = send(flags)
    assert list(Stager.create_job_resources(options, str(tmp_path))) == []
    ((url, content),) = written.items()
    assert url.startswith("s3://bucket/temp/") and content == (tmp_path / "small.whl").read_bytes()
    assert options.view_as(DebugOptions).lookup_experiment("beam_pipeline_wheel") == url
    (plugin,) = options.view_as(SetupOptions).beam_plugins
    assert f"/site-packages/{plugin}.py" in (PROJECT / "Dockerfile").read_text()


@pytest.mark.parametrize(
    "flags",
    [
        ["--runner=FlinkRunner"],
        ["--runner=SparkRunner"],
        ["--runner=DataflowRunner"],
        ["--runner=PortableRunner", "--job_endpoint=localhost:8099"],
        [*FLINK, "--flink_submit_uber_jar"],
        [*FLINK, "--environment_type=LOOPBACK"],
        [*SPARK, "--artifacts_dir=/shared"],
    ],
)
def test_beam_stages_the_wheel_where_that_reaches_the_workers(send, flags, tmp_path):
    options, written = send(flags)
    assert options.view_as(SetupOptions).extra_packages == [str(tmp_path / "small.whl")] and not written


def test_on_a_shared_disk_beam_stages_the_wheel_there(send):
    options, _ = send(SPARK, shared_folder="/shared/temp")
    assert options.view_as(JobServerOptions).artifacts_dir == "/shared/temp/artifacts"
    assert options.view_as(SetupOptions).extra_packages


@pytest.mark.parametrize("flag", ["--requirements_file=r.txt", "--extra_packages=a.whl", "--save_main_session"])
def test_files_that_could_not_reach_the_workers_are_refused(send, flag):
    with pytest.raises(InputError, match=f"Beam would stage {flag.partition('=')[0]} on this machine"):
        send([*FLINK, flag])


@pytest.mark.parametrize(("flags", "kept"), [([], 60_000), (["--environment_cache_millis=0"], 0)])
def test_idle_workers_are_kept_unless_the_user_says_otherwise(tmp_path, flags, kept):
    folders = {"local_folder": str(tmp_path), "shared_folder": str(tmp_path)}
    options = shipping.ship_code(PipelineOptions([*SPARK, *flags]), runner="SparkRunner", **folders)
    assert int(options.get_all_options()["environment_cache_millis"]) == kept


def test_a_pipeline_of_ones_own_must_name_a_shared_place(send):
    with pytest.raises(InputError, match="Give --temp_location"):
        send(FLINK, shared_folder=None)


@pytest.mark.parametrize(
    ("scheme", "client"), [("s3", "boto3"), ("gs", "google-cloud-storage"), ("azfs", "azure-storage-blob")]
)
def test_the_wheel_and_the_image_bring_the_client_of_each_store(scheme, client, tmp_path):
    storage.absolute(f"{scheme}://bucket/out")
    with zipfile.ZipFile(shipping.write_wheel(tmp_path)) as wheel:
        (about,) = (wheel.read(name) for name in wheel.namelist() if name.endswith("/METADATA"))
    assert client in programs.with_dependencies(email.message_from_bytes(about).get_all("Requires-Dist"))
    assert client in programs.with_dependencies(programs.image_requirements())


def test_the_image_has_all_that_any_job_can_ask_for_and_no_tensorflow():
    installed = programs.with_dependencies(programs.image_requirements())
    needed = [*shipping.WORKER_NEEDS, *shipping.JOB_NEEDS, *shipping.OPTIONAL_NEEDS]
    assert set(map(canonicalize_name, needed)) <= installed and "tensorflow" not in installed
    assert programs.with_dependencies(shipping.STORE_NEEDS.values()) <= installed


@pytest.fixture
def start_worker(tmp_path, monkeypatch):
    """Run the plugin as Beam does when a worker starts."""
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def start(wheel, *, then=None):
        sent = tmp_path / hashlib.sha256(wheel.read_bytes()).hexdigest() / wheel.name
        storage.write(str(sent), (then() if then else wheel).read_bytes())
        monkeypatch.setattr(RuntimeValueProvider, "experiments", {"beam_fn_api", f"beam_pipeline_wheel={sent}"})
        runpy.run_path(worker_plugin.__file__, run_name=worker_plugin.MODULE)

    return start


def test_the_plugin_makes_the_wheel_importable(start_worker, tmp_path):
    wheel = small_wheel(tmp_path, f"numpy=={metadata.version('numpy')}")
    start_worker(wheel)
    start_worker(wheel)
    assert sys.path[0] == sys.path[1] and importlib.import_module("sent_by_the_launcher").ANSWER == 42


@pytest.mark.parametrize(
    ("requirement", "said"),
    [("numpy==1.0", "on the workers and 1.0 on the launcher."), ("absent==2", "absent is missing on the workers")],
)
def test_a_worker_with_other_versions_does_not_start(start_worker, tmp_path, requirement, said):
    with pytest.raises(Exception, match=said):
        start_worker(small_wheel(tmp_path, requirement))


def test_a_worker_runs_no_wheel_that_was_exchanged_in_the_store(start_worker, tmp_path):
    before = list(sys.path)
    with pytest.raises(Exception, match="is not as the launcher wrote it"):
        start_worker(small_wheel(tmp_path), then=lambda: small_wheel(tmp_path, "pyarrow"))
    assert sys.path == before


def test_a_worker_that_did_not_start_is_explained():
    error = explained(RuntimeError("Pipeline failed: java.lang.IllegalStateException: No container running for id 1f"))
    assert "Dockerfile" in error.advice
