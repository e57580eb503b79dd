"""A worker that starts without our code, as one in Beam's container does: it installs what the job staged."""

import argparse
import fcntl
import importlib.util
import itertools
import os
import subprocess
import sys
from pathlib import Path

import grpc
from apache_beam.portability.api import beam_artifact_api_pb2 as artifacts
from apache_beam.portability.api import beam_artifact_api_pb2_grpc as artifact_service
from apache_beam.portability.api import beam_provision_api_pb2 as provision
from apache_beam.portability.api import beam_provision_api_pb2_grpc as provision_service
from apache_beam.portability.api import beam_runner_api_pb2 as runner_api
from apache_beam.runners.worker import sdk_worker_main
from google.protobuf import json_format, text_format


def install_staged_wheels(info, identity, home):
    stub = artifact_service.ArtifactRetrievalServiceStub(grpc.insecure_channel(info.artifact_endpoint.url))
    for artifact in info.dependencies:
        name = Path(runner_api.ArtifactStagingToRolePayload.FromString(artifact.role_payload).staged_name).name
        if name.endswith(".whl") and not (home / name).exists():
            parts = stub.GetArtifact(artifacts.GetArtifactRequest(artifact=artifact), metadata=identity)
            (home / name).write_bytes(b"".join(part.data for part in parts))
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-index"]
            subprocess.run([*pip, "--target", home / "site", home / name], check=True)


def fail_once(owner, method, marker, *, after):
    """Let the method do its work, then fail a call that comes `after` so many others, in one worker only."""
    original, calls = getattr(owner, method), itertools.count()

    def failing(*arguments, **keywords):
        result = original(*arguments, **keywords)
        if next(calls) >= after:
            try:
                marker.with_suffix(".armed").rename(marker.with_suffix(".struck"))
            except FileNotFoundError:
                return result
            raise OSError(f"a planted fault in {method}")
        return result

    setattr(owner, method, failing)


def main():
    parser = argparse.ArgumentParser()
    for name in ("home", "--id", "--provision_endpoint"):
        parser.add_argument(name)
    flags = parser.parse_known_args()[0]
    flags.id = flags.id.strip("'")  # Prism quotes it
    home, identity = Path(flags.home), [("worker_id", flags.id)]
    os.chdir(home)
    stub = provision_service.ProvisionServiceStub(grpc.insecure_channel(flags.provision_endpoint))
    info = stub.GetProvisionInfo(provision.GetProvisionInfoRequest(), metadata=identity).info
    with open(home / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        install_staged_wheels(info, identity, home)
    sys.path.insert(0, str(home / "site"))
    assert Path(importlib.util.find_spec("transforms").origin).is_relative_to(home)

    from transforms.shuffle.spill import Spiller
    from transforms.writers.staging import WrittenFile

    fail_once(Spiller, "flush", home / "spill", after=0)
    fail_once(WrittenFile, "leave_receipt", home / "write", after=1)
    if importlib.util.find_spec("beam_pipeline"):  # Only the workers of a WriteDataset get it.
        from beam_pipeline.publishing import commit
        from beam_pipeline.publishing.output import Output

        assert Path(commit.__file__).is_relative_to(home)
        fail_once(commit, "_move_all", home / "publish", after=0)
        fail_once(Output, "clean_up", home / "published", after=0)
    sys.modules["tensorflow"] = None  # This makes any import of it fail.
    (home / f"{os.getpid()}.started").touch()
    os.environ.update(
        WORKER_ID=flags.id,
        PIPELINE_OPTIONS=json_format.MessageToJson(info.pipeline_options),
        CONTROL_API_SERVICE_DESCRIPTOR=text_format.MessageToString(info.control_endpoint),
        LOGGING_API_SERVICE_DESCRIPTOR=text_format.MessageToString(info.logging_endpoint),
    )
    sdk_worker_main.main([])


if __name__ == "__main__":
    main()
