"""The rules of the source's layout that the import check cannot hold."""

import ast
import sys

import pytest

from beam_pipeline.running.shipping import WORKER_NEEDS
from tests.helpers import PROJECT
from transforms.tasks.registry import TASKS

SOURCES = sorted(path for package in ("beam_pipeline", "transforms") for path in (PROJECT / package).rglob("*.py"))


def nodes_of(path):
    return ast.walk(ast.parse(path.read_text()))


def test_no_code_compares_anything_with_a_tasks_name():
    found = [
        f"{path}:{node.lineno}"
        for path in SOURCES
        for node in nodes_of(path)
        if isinstance(node, ast.Compare | ast.Match)
        and any(isinstance(each, ast.Constant) and each.value in TASKS for each in ast.walk(node))
    ]
    assert len(SOURCES) > 100 and found == []


def test_no_init_file_holds_logic():
    logic = ast.FunctionDef | ast.ClassDef | ast.For | ast.Lambda | ast.Try
    assert [
        path for path in SOURCES if path.name == "__init__.py" and any(isinstance(n, logic) for n in nodes_of(path))
    ] == []


@pytest.mark.parametrize("package", ["beam_pipeline", "transforms"])
def test_the_map_in_the_manual_names_every_folder(package):
    page = (PROJECT / "docs/architecture.md").read_text()
    folders = {path.parent.name for path in (PROJECT / package).glob("*/__init__.py")}
    section = page.partition(f"### `{package}/`")[2].partition("\n#")[0]
    assert len(folders) > 8 and {name for name in folders if f"`{name}/`" not in section} == set()


def test_workers_are_given_every_library_that_they_import():
    from_beam_or_the_launcher = {"apache_beam", "google", "boto3", "botocore", "azure", "requests", "huggingface_hub"}
    optional = {"array_record", "py3langid"}
    imported = {
        name.partition(".")[0]
        for path in SOURCES
        if path.is_relative_to(PROJECT / "transforms")
        for node in nodes_of(path)
        if isinstance(node, ast.Import | ast.ImportFrom)
        for name in ([node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names])
    }
    libraries = imported - sys.stdlib_module_names - from_beam_or_the_launcher - optional - {"transforms"}
    assert {name for name in libraries if not name.startswith("tensorflow")} == {
        name.partition(".")[0] for name in WORKER_NEEDS
    }
    assert [name for name in WORKER_NEEDS if name not in (PROJECT / "Dockerfile").read_text()] == ["llvmlite"]
