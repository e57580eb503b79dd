"""report.html: one page that needs no other file and runs no script."""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup

from beam_pipeline import console
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.publishing.statistics_file import ReportData
from beam_pipeline.report import charts, reading
from beam_pipeline.report.corpora import corpus_table
from beam_pipeline.report.paths import PathRemover
from beam_pipeline.report.reasons import dropped_by_reason
from beam_pipeline.report.summary import OVERLONG_WORDS
from transforms.core.dataset_files import REPORT
from transforms.tokenizers.base import Tokenizer


def render(manifest: Manifest, data: ReportData, tokenizers: Mapping[str, Tokenizer]) -> bytes:
    """Use only what a dataset stores, so that a compaction can write the page again."""
    template = _environment().get_template(REPORT)
    return template.render(
        manifest=manifest,
        data=data,
        without_paths=PathRemover(manifest),
        tokenizers=tokenizers,
        input_lines=reading.input_lines(manifest.readings, manifest.task, manifest.stored_labels()),
        reasons=dropped_by_reason(manifest, data),
        newest=_newest_inputs(manifest),
    ).encode()


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("beam_pipeline.report", ""),
        autoescape=True,
        finalize=_spelled_out,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"n": "{:,}".format, "share": _share, "size": console.size}
    environment.globals |= {"charts": charts, "corpus_table": corpus_table, "overlong_words": OVERLONG_WORDS}
    return environment


def _spelled_out(value: Any) -> Any:
    """Spell out invisible characters. Readers look for them here, and direction marks could reorder the page."""
    return console.printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _share(part: float, whole: float = 1) -> str:
    share = part / whole if whole else 0
    return "<0.01%" if 0 < share < 0.00005 else f"{share:.{1 if 0.1 <= share < 0.999 else 2}%}"


def _newest_inputs(manifest: Manifest) -> dict[int, str]:
    """Return the date of each run's newest input file. A dataset does not record when its runs took place."""
    times = sorted((file.modified, entry.run) for entry in manifest.inputs for file in entry.files.values())
    return {run: datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%d") for time, run in times}
