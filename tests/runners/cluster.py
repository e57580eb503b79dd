"""Real runners on this machine, with workers in other processes.

`python -m tests.runners.cluster RUNNER FLAGS...` runs the installed job there with any flags. Job servers
listen on all interfaces, so each run gets a network of its own that has only loopback.
"""

import fcntl
import json
import os
import shlex
import shutil
import socket
import struct
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from importlib import metadata
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parent.parent
BEAM = metadata.version("apache-beam")
SERVERS = PROJECT / "build" / f"servers-{BEAM}"
_MAIN_CLASSES = {"flink": "flink.FlinkJobServerDriver", "spark": "spark.SparkJobServerDriver"}
_PROGRAMS = {"flink": ["java", "mvn"], "spark": ["java", "mvn"], "prism": ["go"]}
_ISOLATE = ["unshare", "--map-root-user", "--net", "--uts", "--pid", "--kill-child", "--mount-proc"]
_OPENED = ["java.lang", "java.lang.invoke", "java.net", "java.nio", "java.util", "java.util.concurrent", "sun.nio.ch"]


def obstacle(runner):
    if missing := [name for name in [*_PROGRAMS[runner], "unshare"] if not shutil.which(name)]:
        return f"{runner} needs {' and '.join(missing)}"
    return "network namespaces are not allowed here" if subprocess.run([*_ISOLATE, "true"]).returncode else None


def job_server_jar(runner):
    """A jar that holds only the class path of Beam's job server, as Maven resolves it."""
    jar, listing = SERVERS / f"{runner}.jar", SERVERS / f"{runner}.classpath"
    if not jar.exists():
        resolve = ["dependency:build-classpath", f"-Dbeam.version={BEAM}", f"-Dmdep.outputFile={listing}"]
        subprocess.run(["mvn", "-B", "-q", "-f", HERE / "servers" / runner / "pom.xml", *resolve], check=True)
        fields = {
            "Manifest-Version": "1.0",
            "Main-Class": f"org.apache.beam.runners.{_MAIN_CLASSES[runner]}",
            "Add-Opens": " ".join(f"java.base/{package}" for package in _OPENED),
            "Class-Path": " ".join(Path(path).as_uri() for path in listing.read_text().split(os.pathsep)),
        }
        lines = (f"{name}: {value}" for name, value in fields.items())
        folded = ("\n ".join(line[at : at + 70] for at in range(0, len(line), 70)) for line in lines)
        with zipfile.ZipFile(jar, "w") as archive:
            archive.writestr("META-INF/MANIFEST.MF", "\n".join(folded) + "\n")
    return jar


def prism_program():
    if not (SERVERS / "prism").exists():
        package = f"github.com/apache/beam/sdks/v2/go/cmd/prism@v{BEAM}"
        subprocess.run(["go", "install", package], env=os.environ | {"GOBIN": str(SERVERS)}, check=True)
    return SERVERS / "prism"


def runner_flags(runner, folder, *, retries):
    SERVERS.mkdir(parents=True, exist_ok=True)
    if runner == "prism":
        return ["--runner=PrismRunner", f"--prism_location={prism_program()}"]
    flags = [f"--runner={runner.title()}Runner", f"--{runner}_job_server_jar={job_server_jar(runner)}"]
    if runner == "spark":
        return [*flags, f"--spark_master_url=local[2,{retries + 1}]", "--environment_cache_millis=60000"]
    (folder / "config.yaml").write_text(f"restart-strategy:\n  type: fixed-delay\n  fixed-delay.attempts: {retries}\n")
    return [*flags, "--parallelism=2", "--environment_cache_millis=60000", f"--runner_option=flink_conf_dir={folder}"]


def bare_python(*folders):
    """A Python that sees `folders` and the dependencies, but no editable install of the project."""
    path = os.pathsep.join([*map(str, folders), sysconfig.get_path("purelib")])
    return ["env", f"PYTHONPATH={path}", sys.executable, "-S", "-P"]


def install_project(folder):
    """Build a wheel from a copy of the source, and install it."""
    for name in ("beam_pipeline", "transforms"):
        shutil.copytree(PROJECT / name, folder / "source" / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(PROJECT / name, folder / "source")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", folder / "site", folder / "source"], check=True, capture_output=True)
    return folder / "site"


class Cluster:
    def __init__(self, runner, folder):
        self.runner, self.site, self.workers = runner, install_project(folder), folder / "workers"
        self.workers.mkdir()
        self._boot = folder / "boot"
        worker = shlex.join(map(str, [*bare_python(), HERE / "worker.py", self.workers]))
        self._boot.write_text(f'#!/bin/sh\nexec {worker} "$@"\n')
        self._boot.chmod(0o755)

    def run(self, flags, *, cwd, fail_once=(), script=None):
        """`fail_once` names the faults of worker.py that are to strike. `script` is a user's program to run instead."""
        for fault in fail_once:
            (self.workers / f"{fault}.armed").touch()
        environment = json.dumps({"command": str(self._boot)})
        job = [*bare_python(self.site), *([str(script)] if script else ["-m", "beam_pipeline.main"]), *map(str, flags)]
        job += [
            *runner_flags(self.runner, self.workers, retries=len(fail_once)),
            "--environment_type=PROCESS",
            f"--environment_config={environment}",
        ]
        if script:  # Beam passes a flag that it does not know on to the job server.
            job = [argument.replace("--runner_option=", "--") for argument in job]
        command = [*_ISOLATE, sys.executable, __file__, "--on-loopback", *job]
        return subprocess.run(
            command, cwd=cwd, capture_output=True, text=True, timeout=float(os.environ.get("RUNNER_TIMEOUT", 500))
        )


def run_on_loopback(command):
    set_flags, up_and_running = 0x8914, 0x49
    with socket.socket() as probe:
        fcntl.ioctl(probe, set_flags, struct.pack("16sH22x", b"lo", up_and_running))
    socket.sethostname("localhost")
    return subprocess.call(command)


if __name__ == "__main__":
    if sys.argv[1] == "--on-loopback":
        sys.exit(run_on_loopback(sys.argv[2:]))
    with tempfile.TemporaryDirectory() as scratch:
        ended = Cluster(sys.argv[1], Path(scratch)).run(sys.argv[2:], cwd=".")
    print(ended.stderr + ended.stdout, end="")
    sys.exit(ended.returncode)
