import importlib
import itertools
import json
from unittest import mock

import pytest
from apache_beam.transforms import core

from beam_pipeline import open_dataset
from beam_pipeline.main import main
from tests.helpers import THOROUGH, Built
from tests.released.cases import digest_of
from transforms.readers import plan
from transforms.readers.text import lines
from transforms.shuffle import spill


@pytest.fixture(scope="session", autouse=True)
def remembered_signatures():
    """Beam inspects each method of each DoFn several times a pipeline, and the tests make a thousand pipelines."""
    inspect, known = core.get_function_args_defaults, {}

    def remembered(method):
        if (function := getattr(method, "__func__", None)) is None:
            return inspect(method)
        if function not in known:
            known[function] = inspect(method)
        return tuple(map(list, known[function]))

    with mock.patch.object(core, "get_function_args_defaults", remembered):
        yield


@pytest.fixture
def command(capsys):
    """Run a command in this process."""

    def run(*arguments, folder=None, status=0):
        capsys.readouterr()
        ended = main([str(argument) for argument in arguments])
        captured = capsys.readouterr()
        assert status in (None, ended), captured.err
        return Built(folder, ended, captured.out, captured.err)

    return run


@pytest.fixture
def build(command, tmp_path):
    """Build into a new folder unless `output` names one, and check the exit status."""
    numbers = itertools.count()

    def run(*flags, output=None, status=0, serving=False):
        folder = output or tmp_path / f"out{next(numbers)}"
        skip = [] if serving else ["--no_serving_graph"]
        # A second worker adds a third to the time of a tiny build. Tests of workers name their own number.
        workers = [] if THOROUGH else ["--direct_num_workers=1"]
        return command(*workers, *flags, f"--output={folder}", *skip, folder=folder, status=status)

    return run


@pytest.fixture
def every_command(build, command):
    """Plan, build, verify, inspect and read a dataset. Give the build, what plan and inspect printed, and a batch."""

    def run(*flags):
        planned = json.loads(command("plan", *flags, "--json").out)
        built = build(*flags)
        assert "Nothing to do" in build(*flags, output=built.folder).out
        assert "is whole" in command("verify", built.folder).out
        data = open_dataset(built.folder)
        batches = {digest_of(getattr(data, reader)("train", 2)) for reader in ("numpy", "tensorflow", "torch")}
        assert len(batches) == 1
        return built, planned, command("inspect", built.folder).out, next(data.numpy("train", 99))

    return run


@pytest.fixture
def refused(build):
    """Build what must be refused before anything is written, and give the message."""

    def run(*flags):
        built = build(*flags, status=2)
        assert not built.folder.exists()
        assert "Traceback" not in built.err
        return built.err

    return run


@pytest.fixture
def torch():
    """Import PyTorch only for the tests that use it."""
    return importlib.import_module("torch")


@pytest.fixture
def shrink(monkeypatch):
    """Make a small corpus cross every border that a large one does."""

    def apply():
        for name, value in (
            ("PAGE_BYTES", 256),
            ("SCAN_BYTES", 4096),
            ("SMALL_BYTES", 1024),
            ("BLOCK_BYTES", 30_000),
        ):
            monkeypatch.setattr(lines, name, value)
        monkeypatch.setattr(plan, "BLOCK_BYTES", 30_000)
        monkeypatch.setattr(spill, "BUFFER_BYTES", 60_000)
        monkeypatch.setattr(spill, "SORT_BYTES", 40_000)

    return apply
