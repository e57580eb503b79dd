"""Finding the class that writes and reads a dataset's records."""

import pkgutil
from collections.abc import Mapping
from typing import Any

from transforms.core.errors import InputError
from transforms.tasks.base import Task
from transforms.tasks.registry import TASKS
from transforms.writers.registry import OUTPUT_FORMATS


def task_class(settings: Mapping[str, Any]) -> type[Task]:
    """Return the class that the output format or else the task chooses. A missing setting has its default."""
    task = TASKS.load(settings.get("task", "translation"))
    output_format = OUTPUT_FORMATS.load(settings.get("output_format", "tfrecord"))
    if not output_format.task_classes:
        return task.for_settings(settings)
    if task.name not in output_format.task_classes:
        raise InputError(
            f"--output_format={output_format.name} is for --task={' or '.join(output_format.task_classes)}, "
            f"not {task.name}, whose records it cannot hold. Choose another task or another format."
        )
    return pkgutil.resolve_name(output_format.task_classes[task.name])
