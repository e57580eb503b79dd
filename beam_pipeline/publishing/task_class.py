"""Finding the task and the layout that settings ask for. A missing setting has its default."""

from collections.abc import Callable, Mapping
from typing import Any

from transforms.core.errors import InputError
from transforms.tasks.base import Task
from transforms.tasks.layouts.layout import Layout
from transforms.tasks.lines import Lines
from transforms.tasks.registry import TASKS
from transforms.tokenizers.base import Tokenizer
from transforms.writers.registry import OUTPUT_FORMATS


def task_class(settings: Mapping[str, Any]) -> type[Task]:
    task, name = TASKS.load(settings.get("task", "translation")), settings.get("output_format", "tfrecord")
    if name not in task.layouts and OUTPUT_FORMATS.load(name).has_own_layout:
        takers = " or ".join(each.name for each in TASKS.load_all().values() if name in each.layouts)
        raise InputError(
            f"--output_format={name} is for --task={takers}, not {task.name}, whose records it cannot hold. "
            "Choose another task or another format."
        )
    return task.for_settings(settings)


def layout_of(settings: Mapping[str, Any]) -> Layout:
    return task_class(settings).layout_for(settings)


def task_of(settings: Mapping[str, Any], tokenizers: Mapping[str, Tokenizer], **late: Callable[[], Any]) -> Task:
    """Make the task. `late` gives the values that come from the input, and is asked only for those that it takes."""
    task = task_class(settings)
    named = {role: token for role in ("pad", "start", "end") if (token := settings[f"{role}_token"]) is not None}
    values = {**settings, "special_tokens": named, "task": task}
    made = task if task.layout_for(settings).writes_ids else Lines
    return made.from_values(tokenizers, lambda name: late[name]() if name in late else values[name])
