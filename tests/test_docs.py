"""The manual's commands and code, run as they stand."""

import re
import shlex

import tensorflow_datasets as tfds

from beam_pipeline.main import main
from tests.helpers import PROJECT, SAMPLE
from tools import flags_page, keyword_types

PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]


def test_the_flags_page_is_current():
    assert flags_page.TARGET.read_text() == flags_page.page()
    assert keyword_types.TARGET.read_text() == keyword_types.module()


def test_links_lead_somewhere():
    links = [page.parent / link for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert len(links) > 20 and [link for link in links if not link.exists()] == []


def test_every_example_runs(torch, tmp_path, monkeypatch):
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
    monkeypatch.chdir(tmp_path)
    for name in ("beam_pipeline", "examples"):
        (tmp_path / name).symlink_to(PROJECT / name)
    (tmp_path / "raw").mkdir()
    for language in ("en", "cs"):
        (tmp_path / f"raw/a.{language}.gz").symlink_to(SAMPLE / f"train.{language}")
    blocks = [block for page in PAGES for block in re.findall(r"(?ms)^```(sh|python)\n(.*?)^```", page.read_text())]
    for language, code in blocks:
        if language == "python":
            exec(code, {"__name__": "__main__"})
            continue
        for program, *arguments in (shlex.split(line, comments=True) for line in code.replace("\\\n", "").splitlines()):
            assert program == "./run_local.sh"
            assert arguments == ["test"] or main(["--runner=DirectRunner", *arguments]) == 0, code
    assert len(blocks) > 15
