"""The programs that the machines of a test cluster run: Beam's job servers, the project, and the workers' image."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parent.parent
BEAM = metadata.version("apache-beam")
SERVERS = (PROJECT / "build").resolve() / f"servers-{BEAM}"
LIBRARIES = Path(sysconfig.get_path("purelib")).resolve()
_MAIN_CLASSES = {"flink": "flink.FlinkJobServerDriver", "spark": "spark.SparkJobServerDriver"}
_OPENED = ["java.lang", "java.lang.invoke", "java.net", "java.nio", "java.util", "java.util.concurrent", "sun.nio.ch"]
ADD_OPENS = [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED]


def weed():
    return shutil.which("weed", path=f"{PROJECT}/build/seaweedfs/bin{os.pathsep}{os.environ['PATH']}")


def class_path(runner):
    """The jars of Beam's job server, as Maven resolves them. Flink's or Spark's own are among them."""
    listing = SERVERS / f"{runner}.classpath"
    if not listing.exists():
        SERVERS.mkdir(parents=True, exist_ok=True)
        resolve = ["dependency:build-classpath", f"-Dbeam.version={BEAM}", f"-Dmdep.outputFile={listing}"]
        subprocess.run(["mvn", "-B", "-q", "-f", HERE / "servers" / runner / "pom.xml", *resolve], check=True)
    return [Path(path) for path in listing.read_text().split(os.pathsep)]


def job_server_jar(runner):
    """A jar that holds only the class path of Beam's job server."""
    jar = SERVERS / f"{runner}.jar"
    if not jar.exists():
        fields = {
            "Manifest-Version": "1.0",
            "Main-Class": f"org.apache.beam.runners.{_MAIN_CLASSES[runner]}",
            "Add-Opens": " ".join(f"java.base/{package}" for package in _OPENED),
            "Class-Path": " ".join(path.as_uri() for path in class_path(runner)),
        }
        lines = (f"{name}: {value}" for name, value in fields.items())
        folded = ("\n ".join(line[at : at + 70] for at in range(0, len(line), 70)) for line in lines)
        with zipfile.ZipFile(jar, "w") as archive:
            archive.writestr("META-INF/MANIFEST.MF", "\n".join(folded) + "\n")
    return jar


def prism():
    if not (SERVERS / "prism").exists():
        package = f"github.com/apache/beam/sdks/v2/go/cmd/prism@v{BEAM}"
        subprocess.run(["go", "install", package], env=os.environ | {"GOBIN": str(SERVERS)}, check=True)
    return SERVERS / "prism"


def bare_python(*folders):
    """A Python that sees only `folders`, and so no editable install of the project."""
    return ["env", f"PYTHONPATH={os.pathsep.join(map(str, folders))}", sys.executable, "-S", "-P"]


def install_project(site, scratch):
    """Build a wheel from a copy of the source, and install it."""
    for name in ("beam_pipeline", "transforms"):
        shutil.copytree(PROJECT / name, scratch / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(PROJECT / name, scratch)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation", "--no-compile"]
    subprocess.run([*pip, "--target", site, scratch], check=True, capture_output=True)


def image_requirements():
    """What the Dockerfile installs, and Beam, which its base image brings."""
    (command,) = re.findall(r"(?m)^RUN pip install (.*)", (PROJECT / "Dockerfile").read_text().replace("\\\n", ""))
    return ["apache-beam", *(word for word in shlex.split(command) if not word.startswith(("-", "/")))]


def with_dependencies(requirements):
    """The names of the installed distributions that pip would install for `requirements`."""
    seen = set()
    waiting = [Requirement(text) for text in requirements]
    while waiting:
        requirement = waiting.pop()
        name = canonicalize_name(requirement.name)
        for extra in {"", *requirement.extras}:
            if (name, extra) not in seen:
                seen.add((name, extra))
                needs = map(Requirement, metadata.requires(name) or [])
                waiting += [need for need in needs if not need.marker or need.marker.evaluate({"extra": extra})]
    return {name for name, _ in seen}


def make_image(site):
    """Fill `site` with what the Dockerfile would install and copy, and with nothing else."""
    wanted = set()
    for name in with_dependencies(image_requirements()):
        wanted |= {_package_of(path) for path in metadata.files(name) if path.parts[0] not in ("..", "__pycache__")}
    for path in sorted(wanted):
        if not any(parent in wanted for parent in path.parents):
            (site / path).parent.mkdir(parents=True, exist_ok=True)
            (site / path).symlink_to(LIBRARIES / path)
    for source, target in re.findall(r"(?m)^COPY (\S+) \S+/site-packages/(\S+)", (PROJECT / "Dockerfile").read_text()):
        shutil.copy(PROJECT / source, site / target)


def _package_of(path):
    """The folder to link for a file. Several distributions share the folders `google` and `backports`."""
    depth = 1
    while "/".join(path.parts[:depth]) in ("google", "google/cloud", "backports"):
        depth += 1
    return Path(*path.parts[:depth])
