"""Planning a build from Python."""

import json
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Unpack

from beam_pipeline import console
from beam_pipeline.api.calls import BeamOptions, called_with
from beam_pipeline.findings import reported
from beam_pipeline.planning import rendering
from beam_pipeline.planning.plan import Forecast, make_plan
from beam_pipeline.running.runner import Runner
from beam_pipeline.settings.build import Settings
from beam_pipeline.settings.keywords import settings_of

if TYPE_CHECKING:
    from beam_pipeline.settings.keyword_types import Keywords


@dataclass(frozen=True, kw_only=True, repr=False)
class PlanResult(Forecast):
    """What a build would make. `str(result)` is the text that the command prints."""

    status: str = "planned"
    _plan: Forecast = field(compare=False)
    _text: str

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return {"status": self.status, **json.loads(rendering.as_json(self._plan))}

    def __str__(self) -> str:
        return self._text


def plan(*, options: BeamOptions = None, **keywords: Unpack["Keywords"]) -> PlanResult:
    """Check the keywords and the input of a build, and estimate its lengths and sizes from a sample.

    It takes the keywords of `build`, needs no `output`, writes nothing, and raises the same errors.
    """
    with called_with(keywords, options) as call:
        result = run_plan(settings_of(call.our_keywords), call.options)
        for finding in result.findings[len(reported()) :]:
            if finding.level != "note":
                console.warn(finding.message)
        call.shown(result)
        return result


def run_plan(settings: Settings, options: Any) -> PlanResult:
    """Make the plan for checked settings and Beam's `PipelineOptions`."""
    Runner(options).check_reach(settings.all_patterns())
    found = make_plan(settings)
    with_earlier = replace(found, findings=[*reported(), *found.findings])
    return PlanResult(**vars(with_earlier), _plan=with_earlier, _text=rendering.as_text(found, settings))
