"""A worker that starts without our code, as one in Beam's container does: it fetches all that the job staged."""

import argparse
import fcntl
import importlib.util
import itertools
import os
import shutil
import sys
import time
import zipfile
from pathlib import Path

import grpc
from apache_beam.portability.api import beam_artifact_api_pb2 as artifacts
from apache_beam.portability.api import beam_artifact_api_pb2_grpc as artifact_service
from apache_beam.portability.api import beam_provision_api_pb2 as provision
from apache_beam.portability.api import beam_provision_api_pb2_grpc as provision_service
from apache_beam.portability.api import beam_runner_api_pb2 as runner_api
from apache_beam.runners.worker import sdk_worker_main
from google.protobuf import json_format, text_format

PROJECT = Path(__file__).resolve().parents[2]


def install_staged_wheels(info, identity, folder):
    stub = artifact_service.ArtifactRetrievalServiceStub(grpc.insecure_channel(info.artifact_endpoint.url))
    for artifact in info.dependencies:
        name = Path(runner_api.ArtifactStagingToRolePayload.FromString(artifact.role_payload).staged_name).name
        parts = stub.GetArtifact(artifacts.GetArtifactRequest(artifact=artifact), metadata=identity)
        (folder / name).write_bytes(b"".join(part.data for part in parts))
        if name.endswith(".whl"):
            zipfile.ZipFile(folder / name).extractall(folder / "site")
            sys.path.insert(0, str(folder / "site"))


def copy_compiled_kernels(package):
    """Spare each worker the compiling, by giving it what the test's own process has compiled."""
    for path in (PROJECT / "transforms").rglob("*.nb[ic]"):
        copy = package / path.relative_to(PROJECT / "transforms")
        copy.parent.mkdir(parents=True, exist_ok=True)
        if not copy.exists():
            shutil.copy(path, copy)


def fail_once(owner, method, marker, *, after):
    """Let the method do its work, then fail a call that comes `after` so many others, if the fault is armed."""
    original, calls = getattr(owner, method), itertools.count()
    struck = marker.with_suffix(".struck")

    def failing(*arguments, **keywords):
        result = original(*arguments, **keywords)
        if next(calls) < after:
            return result
        try:
            marker.with_suffix(".armed").rename(struck)
        except FileNotFoundError:
            return result
        if marker.name != "power":
            raise OSError(f"a planted fault in {method}")
        while struck.exists():  # The test now kills this machine.
            time.sleep(0.1)
        return result

    setattr(owner, method, failing)


def plant_faults(home):
    import transforms

    assert Path(transforms.__file__).is_relative_to(home)
    with open(home / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        copy_compiled_kernels(Path(transforms.__file__).parent)

    from transforms.shuffle.spill import Spiller
    from transforms.writers.staging import WrittenFile

    fail_once(Spiller, "flush", home / "spill", after=0)
    fail_once(WrittenFile, "leave_receipt", home / "write", after=1)
    fail_once(WrittenFile, "leave_receipt", home / "power", after=1)
    if importlib.util.find_spec("beam_pipeline"):  # Only the workers of a WriteDataset get it.
        from beam_pipeline.publishing import commit
        from beam_pipeline.publishing.output import Output

        fail_once(commit, "_move_all", home / "publish", after=0)
        fail_once(Output, "clean_up", home / "published", after=0)


def main():
    parser = argparse.ArgumentParser()
    for name in ("home", "--id", "--provision_endpoint"):
        parser.add_argument(name)
    flags = parser.parse_known_args()[0]
    flags.id = flags.id.strip("'")  # Prism quotes it
    home, identity = Path(flags.home), [("worker_id", flags.id)]
    container = home / "containers" / f"{time.time_ns()}-{os.getpid()}"
    container.mkdir(parents=True)
    os.chdir(container)
    stub = provision_service.ProvisionServiceStub(grpc.insecure_channel(flags.provision_endpoint))
    info = stub.GetProvisionInfo(provision.GetProvisionInfoRequest(), metadata=identity).info
    install_staged_wheels(info, identity, container)
    os.environ.update(
        WORKER_ID=flags.id,
        PIPELINE_OPTIONS=json_format.MessageToJson(info.pipeline_options),
        CONTROL_API_SERVICE_DESCRIPTOR=text_format.MessageToString(info.control_endpoint),
        LOGGING_API_SERVICE_DESCRIPTOR=text_format.MessageToString(info.logging_endpoint),
    )
    _, harness, _ = sdk_worker_main.create_harness(os.environ)
    sys.modules["tensorflow"] = None  # This makes any import of it fail.
    plant_faults(home)
    (home / f"{container.name}.started").touch()
    harness.run()


if __name__ == "__main__":
    main()
