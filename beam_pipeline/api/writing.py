"""Building a dataset inside a pipeline of the user's own."""

import os
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Unpack

import apache_beam as beam

from beam_pipeline.api.building import BuildResult, result_of
from beam_pipeline.job.in_pipeline import BuildInPipeline, State
from beam_pipeline.job.packed import PublishPacked
from beam_pipeline.running import own_pipeline
from beam_pipeline.running.runner import REMEMBERING_SIGNATURES
from beam_pipeline.settings.build import Settings
from beam_pipeline.settings.keywords import values_of, with_config
from beam_pipeline.settings.of_collections import check_values, settings_for
from transforms import storage
from transforms.compat.beam import caching_views, loads
from transforms.core.errors import InputError
from transforms.core.row_type import Kind
from transforms.readers.fields import NOT_TOKENIZED
from transforms.stages.base import CompositeStage
from transforms.stages.element_types import is_packed, require_rows
from transforms.tasks.registry import TASKS

if TYPE_CHECKING:
    from beam_pipeline.settings.keyword_types import DatasetKeywords


class WriteDataset(CompositeStage):
    """Write strings, tuples, dicts or Beam Rows as a whole dataset, and give one `BuildResult` once it is published.

    Apply it to one collection for `train`, or to a dict with a collection for each split. The keywords are those of
    `build`, except for the input's. The bytes depend only on which rows there are, and how often.

    It may also follow `Pack` in place of `WriteShards`, and then takes no keyword but `overwrite`.

    Raises:
        InputError: The keywords are wrong, or the output cannot take the dataset. Whatever can be known without the
            rows is raised as the transform is applied.
        TypeCheckError: A collection has elements that are no rows.
    """

    def __init__(self, output: str | os.PathLike[str], **keywords: Unpack["DatasetKeywords"]) -> None:
        super().__init__()
        self._values = with_config(values_of({**keywords, "output": output}))
        if not self._values.get("output"):
            raise InputError("WriteDataset has no output. Name the folder for the dataset.")
        self.folder = storage.absolute(self._values["output"])
        self._values["output"] = self.folder
        check_values(self._values)

    def expand(self, rows: Any) -> beam.PCollection[BuildResult]:
        state = rows | PublishPacked(self._values) if is_packed(rows) else self._build(rows)
        own_pipeline.check_output(state.pipeline, self.folder, WriteDataset)
        own_pipeline.ship_job(state.pipeline)
        return state | "Report" >> beam.Map(_result).with_output_types(BuildResult)

    def _build(self, rows: Any) -> beam.PCollection[bytes]:
        collections = dict(rows) if isinstance(rows, Mapping) else {"train": rows}
        settings = settings_for(self._values, collections)
        for collection in collections.values():
            require_rows(collection, "WriteDataset", sides=_needed_sides(settings))
        pipeline = next(iter(collections.values())).pipeline
        with caching_views(pipeline), REMEMBERING_SIGNATURES():
            return collections | "Build" >> BuildInPipeline(settings)


def _needed_sides(settings: Settings) -> list[str]:
    """Return the texts that each row must bring. A template can make one from another."""
    task = TASKS.load(settings.task)
    if task.fields.has(Kind.MESSAGES):  # One text may hold all turns.
        return []
    spared = (*task.optional_fields, *NOT_TOKENIZED, *settings.templates())
    return [side for side in task.fields if side not in spared]


def _result(data: bytes) -> BuildResult:
    state: State = loads(data)
    assert state.outcome is not None
    return result_of(state.outcome, state.settings, findings=state.findings, seconds=time.time() - state.started)
