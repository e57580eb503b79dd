import ast
from pathlib import Path

from transforms.kernels import jit

KERNELS = Path(jit.__file__).parent


def test_a_stamp_changes_with_a_file_that_is_imported_indirectly(tmp_path, monkeypatch):
    monkeypatch.setattr(jit, "__file__", str(tmp_path / "jit.py"))
    (tmp_path / "outer.py").write_text("from transforms.kernels.middle import a\n")
    (tmp_path / "middle.py").write_text("from transforms.kernels.inner import b\n")

    def stamp(*, inner, unrelated):
        (tmp_path / "inner.py").write_text(inner)
        (tmp_path / "unrelated.py").write_text(unrelated)
        jit.sources_stamp.cache_clear()
        return jit.sources_stamp(tmp_path / "outer.py")

    first = stamp(inner="b = 1", unrelated="c = 1")
    assert stamp(inner="b = 1", unrelated="c = 2") == first
    assert stamp(inner="b = 2", unrelated="c = 1") != first


def test_kernels_import_each_other_only_in_the_form_that_the_stamp_follows():
    for path in KERNELS.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                assert not any(name.name.startswith("transforms") for name in node.names), path
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, path
                if node.module.startswith("transforms"):
                    assert node.col_offset == 0, path
                    assert (KERNELS.parents[1] / f"{node.module.replace('.', '/')}.py").is_file(), path
