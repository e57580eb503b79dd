"""The report, as Chromium shows it."""

import json
import shutil
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import sync_playwright

from beam_pipeline.report import charts
from tests.helpers import digits_vocabulary, lacks, lines_of, numbered_corpus, write_lines
from tests.tasks import VOCABULARY, input_of
from transforms.diagnostics import statistics
from transforms.tasks.registry import TASKS

pytestmark = pytest.mark.xdist_group("chromium")
MARKUP = "</td><script>document.title='ran'</script><img src=x onerror=alert(1)>\"'&amp;{{7*7}}"


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium")):
        lacks("chromium is not on the path")
    with sync_playwright() as playwright:
        offline = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
        yield playwright.chromium.launch(executable_path=path, args=offline)


@pytest.fixture
def shown(browser):
    def open_report(built, width=1100):
        page, events = browser.new_page(viewport={"width": width, "height": 800}), []
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.goto(url := (built.folder / "report.html").as_uri())
        assert events == [url]
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    return open_report


def cells(page, section):
    return [row.inner_text().split() for row in page.locator(f"#{section} tr").all()]


def test_the_page_gives_the_counts_of_two_nights(build, shown, tmp_path):
    def night(name, rows):
        return [write_lines(tmp_path / f"{name}.{end}", rows) for end in ("en", "cs")]

    night("a", ["x x"] * 6 + ["x cat x dog", "Cat", "", "x " * 12])
    flags = [f"--source={tmp_path}/*.en", f"--target={tmp_path}/*.cs", f"--vocab={digits_vocabulary(tmp_path)}"]
    built = build(*(flags := [*flags, "--lowercase", "--sequence_length=10", "--overlong=drop", "--append"]))
    night("b", ["x cat", " "])
    page = shown(build(*flags, output=built.folder))
    assert cells(page, "rows") == [
        ["train", "read", "12", "100.00%"],
        ["−", "empty", "2", "16.7%"],
        ["−", "too_long", "1", "8.33%"],
        ["written", "9", "75.0%"],
    ]
    source = page.locator("#lengths svg").first
    titles = ["1 tokens: 1 rows", "2 tokens: 7 rows", "4 tokens: 1 rows", "12 tokens: 1 rows"]
    assert source.locator("rect title").all_text_contents() == titles
    kept, cut_off, over = (
        source.locator(each).last.bounding_box() for each in ("rect:not(.over)", ".mark", "rect.over")
    )
    assert kept["x"] + kept["width"] < cut_off["x"] < over["x"] and kept["height"] > 5
    assert "2 and 2 tokens: 7 rows" in page.locator("#lengths svg").last.locator("title").all_text_contents()
    assert page.locator("#unknown p").first.inner_text().split() == ["cat", "3", "dog", "1"]
    assert cells(page, "fill")[0] == ["train", "source", "9", "records", "21.1%"]
    assert [[row[0], row[4], row[6]] for row in cells(page, "growth")[1:]] == [["1", "8", "8"], ["2", "1", "9"]]
    assert page.locator("#rejects h3").all_inner_texts() == ["empty", "too_long"]
    assert "a.en, line\xa010" in page.locator("#rejects").inner_text() and "x cat" in page.inner_text("#samples")


def test_corpus_text_and_file_names_stay_text(build, shown, tmp_path):
    rows = [MARKUP + "\u202e\x1b", MARKUP * 9]
    sides = [f"--{side}={write_lines(tmp_path / (chr(34) + '><b>' + side), rows)}" for side in ("source", "target")]
    page = shown(build(*sides, "--tokenizer=alnum", "--max_length=200", "--length_unit=char"))
    assert MARKUP + r"\u202e\x1b" in page.inner_text("#samples") and MARKUP in page.inner_text("#rejects")
    assert '"><b>source' in page.inner_text("#rejects")
    assert page.locator("script, img, #rejects b, #samples b").count() == 0 and page.title().startswith("Dataset")


@pytest.mark.parametrize("task", TASKS)
def test_every_task_has_a_page_that_fits_a_phone(build, shown, tmp_path, task):
    page = shown(build(*input_of(task, tmp_path), *VOCABULARY), width=380)
    assert page.locator("#lengths svg").count() == {"translation": 3, "bert": 2, "chat": 2}.get(task, 1)
    assert "ꙮ" in page.inner_text("#unknown") and page.locator("#samples tr").count() == 8


def test_the_page_is_the_same_with_any_workers_and_counts_every_row(build, tmp_path, shrink):
    flags = numbered_corpus(tmp_path, 3000)
    shrink()
    one, other = (build(*flags, f"--direct_num_workers={workers}") for workers in (1, 3))
    assert (one.folder / "report.html").read_bytes() == (other.folder / "report.html").read_bytes()
    counts = json.loads((one.folder / "statistics.json").read_text())["counts"]
    assert counts["lengths/source"] == Counter(str(len(line.split())) for line in lines_of(tmp_path / "train.en"))


def test_an_append_without_earlier_statistics_says_what_the_charts_cover(build, tmp_path):
    built = build(*numbered_corpus(tmp_path, 5))
    (built.folder / "statistics.json").unlink()
    build(*numbered_corpus(tmp_path, 5, first=5, name="later"), "--append", output=built.folder)
    assert "cover the last 1 of 2 runs" in (built.folder / "report.html").read_text()


@given(st.lists(st.integers(0, 600) | st.integers(0, 1 << 26), min_size=1), st.integers(2, 1 << 18))
def test_charts_lose_no_row_and_stay_in_their_frame(lengths, cut_off):
    histogram, grid = statistics._histogram(np.array(lengths)), statistics._pairs(*np.array([lengths, lengths[::-1]]))
    assert max(lengths) <= charts.percentile(histogram, 1) <= max(lengths) * 1.004
    for chart in (charts.histogram(histogram, cut_off), charts.pairs(grid)):
        assert sum(int(box.title.split()[-2]) for box in chart.boxes) == len(lengths)
        assert all(
            0 <= box.x < box.x + box.width <= 1.001 and 0 <= box.y < box.y + box.height <= 1.001 for box in chart.boxes
        )
        assert (chart.cut_off or 0) <= 1
