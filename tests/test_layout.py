"""The rules of the source's layout that the import check cannot hold."""

import ast

import pytest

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
