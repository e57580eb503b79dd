"""What every call from Python does around its work: reading the keywords, and raising only our own errors."""

import json
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

from beam_pipeline import console
from beam_pipeline.api import host
from beam_pipeline.errors import explained
from beam_pipeline.running.options import options_from_python, split_keywords
from beam_pipeline.settings.build import build_flags
from beam_pipeline.settings.keywords import values_of
from transforms.core.errors import InputError

if TYPE_CHECKING:
    from apache_beam.options.pipeline_options import PipelineOptions

BeamOptions: TypeAlias = "PipelineOptions | Sequence[str] | Mapping[str, Any] | None"


class Result(Protocol):
    def as_dict(self) -> dict[str, Any]: ...


_Result = TypeVar("_Result", bound=Result)


@dataclass(frozen=True)
class Call:
    our_keywords: Mapping[str, Any]
    options: Any  # Beam's PipelineOptions
    started: float

    def shown(self, result: _Result) -> _Result:
        """Print the result as the command would, if the caller asked for that, and return it."""
        if self.our_keywords.get("json"):
            console.show(json.dumps(result.as_dict()))
        elif self.our_keywords.get("verbose"):
            console.show(str(result))
        return result


@contextmanager
def called_with(keywords: Mapping[str, Any], options: BeamOptions) -> Iterator[Call]:
    """Set the process up for one call, put it back afterwards, and turn any failure into one of our errors."""
    started = time.monotonic()
    with console.collecting(prints=keywords.get("verbose") is True), host.borrowed():
        try:
            ours, beams = split_keywords(keywords, our_names=[*build_flags(), "corpora"])
            runner_options = values_of({"runner_option": ours.get("runner_option")}).get("runner_option", ())
            pipeline_options = options_from_python(options, beams, runner_options=runner_options)
            with host.using_stores_of(pipeline_options):
                yield Call(ours, pipeline_options, started)
        except Exception as error:
            reason = explained(error)
            if reason is error:
                raise
            raise reason from error


@contextmanager
def called_on(command: str, folder: Any, keywords: Mapping[str, Any], options: BeamOptions) -> Iterator[Call]:
    """Do as `called_with` does, for a function that takes a dataset's folder and none of a build's settings."""
    with called_with(keywords, options) as call:
        if foreign := sorted(call.our_keywords.keys() - {"json", "verbose", "runner_option"}):
            raise InputError(f"{command} takes a folder and Beam's options, and not {foreign[0]}. Leave it out.")
        if not isinstance(folder, str | os.PathLike):
            raise InputError(f"{command} takes the path of a dataset's folder, not {folder!r:.80}.")
        yield call
