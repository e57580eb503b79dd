"""The manual's commands and code run as they stand, print what it quotes, and its links lead somewhere."""

import re

import pytest

from tests import manual
from tests.helpers import PROJECT, hub_file
from tools import flags_page, keyword_types

PAGES = sorted([*PROJECT.glob("*.md"), *PROJECT.glob("docs/**/*.md")])


def name_of(page):
    return str(page.relative_to(PROJECT))


def links_of(page):
    """Return the file and the anchor of each link within the project."""
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", manual.prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links]


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", manual.prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_flags_page_is_current():
    assert flags_page.TARGET.read_text() == flags_page.page()
    assert keyword_types.TARGET.read_text() == keyword_types.module()


def test_links_lead_to_a_file_and_a_heading():
    links = [(page, target, anchor) for page in PAGES for target, anchor in links_of(page)]
    broken = [
        f"{name_of(page)}: {target.name}#{anchor}"
        for page, target, anchor in links
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert len(links) > 20
    assert not broken, "\n".join(broken)


@pytest.mark.parametrize("page", [page for page in PAGES if manual.code_blocks(page)], ids=name_of)
def test_a_page_runs_and_prints_what_it_quotes(page, request, tmp_path, monkeypatch):
    code = "".join(manual.code_blocks(page))
    if "torch" in code:
        request.getfixturevalue("torch")
    if "tensorflow_datasets" in code:
        import tensorflow_datasets as tfds

        monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
    for model in re.findall(r"hf:([\w./-]+)", code):
        hub_file(model)
    for quotation in manual.run_page(page, tmp_path):
        advice = f"If the new output is right, run: python -m tests.manual {name_of(page)}"
        assert quotation.matches(), f"The page quotes:\n{quotation.quoted}\nIt printed:\n{quotation.printed}\n{advice}"


@pytest.mark.parametrize(
    ("quoted", "matches"),
    [
        ("read 300 rows\ndropped 2\ndone in 9.1 s\n", True),
        ("read 300 rows\n...\n", True),
        ("...\ndropped 2\n...\n", True),
        ("read 300 rows\n", False),
        ("read 301 rows\n...\n", False),
        ("dropped 2\n...\nread 300 rows\n", False),
    ],
)
def test_a_quotation_may_differ_only_in_times_and_marked_gaps(quoted, matches):
    assert manual.Quotation((0, 0), quoted, "read 300 rows\ndropped 2\ndone in 0.4 s\n").matches() == matches


def test_a_renewed_quotation_keeps_its_gaps():
    quotation = manual.Quotation((0, 0), "...\nold heading\nrow 1\n...\n", "a\nb\nnew heading\nrow 1\nc\n")
    assert quotation.renewed() == "...\nnew heading\nrow 1\n...\n"
