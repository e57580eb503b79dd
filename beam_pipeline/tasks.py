"""From settings to the task that they describe."""

from collections.abc import Mapping

from beam_pipeline.settings import Settings
from transforms.tasks.base import Task
from transforms.tasks.translation import Translation
from transforms.tokenizers.base import Tokenizer


def make_task(settings: Settings, tokenizers: Mapping[str, Tokenizer]) -> Task:
    return Translation(
        tokenizers,
        sequence_length=settings.sequence_length,
        overlong=settings.overlong,
        pack=settings.pack,
        layout=settings.layout,
        end_source=settings.end_source,
        special_tokens=settings.special_tokens(),
    )
