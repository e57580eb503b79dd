"""report.html: one page that needs no other file and runs no script."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup

from beam_pipeline import console
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.report import charts, facts
from beam_pipeline.report.summary import OVERLONG_WORDS, unknown_rate
from beam_pipeline.report.warnings import remarks
from transforms.tokenizers.base import Tokenizer

NAME = "report.html"


def files(
    manifest: Manifest, results: Sequence[Any], tokenizers: Mapping[str, Tokenizer], *, earlier: str | None
) -> dict[str, bytes]:
    """The page, and the facts from which the next append goes on. `earlier` is the folder that is appended to."""
    known = facts.with_run(facts.read(earlier) if earlier else facts.Facts(), results)
    page = (
        _environment()
        .get_template(NAME)
        .render(
            manifest=manifest,
            facts=known,
            tokenizers=tokenizers,
            warnings=list(remarks(results, manifest)),
            newest=_newest_inputs(manifest),
        )
    )
    return {NAME: page.encode(), facts.NAME: known.encoded()}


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
    environment.globals |= {"charts": charts, "unknown_rate": unknown_rate, "overlong_words": OVERLONG_WORDS}
    environment.filters |= {"n": "{:,}".format, "share": _share, "size": console.size}
    return environment


def _spelled_out(value: Any) -> Any:
    """Invisible characters are what a reader looks for here, and direction marks could reorder the page."""
    return console.printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _share(part: float, whole: float = 1) -> str:
    share = part / whole if whole else 0
    return "<0.01%" if 0 < share < 0.00005 else f"{share:.{1 if 0.1 <= share < 0.999 else 2}%}"


def _newest_inputs(manifest: Manifest) -> dict[int, str]:
    """The date of each run's newest file. A dataset holds no time of its runs."""
    times = sorted((file["modified"], item["run"]) for item in manifest["inputs"] for file in item["files"].values())
    return {run: datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%d") for time, run in times}
