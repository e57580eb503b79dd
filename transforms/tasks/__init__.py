"""Tasks: each file says what it reads, how ids become its features, and how those become batches."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from transforms.tasks.base import Task

# Each is imported when it is asked for, so that --help needs no NumPy.
TASKS = {"translation": "Translation", "bert": "Bert", "distill": "Distill", "lm": "LanguageModel"}


def task_class(name: str) -> type["Task"]:
    return getattr(importlib.import_module(f"{__name__}.{name}"), TASKS[name])
