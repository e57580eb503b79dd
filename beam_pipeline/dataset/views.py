"""Finding the `View` that turns a stored dataset's records into batches."""

from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.publishing.task_class import task_class
from transforms.tasks.registry import TASKS
from transforms.tasks.view import View


def require_option(manifest: Manifest, option: str) -> None:
    """Raise unless the dataset's task takes this option of the readers."""
    task = TASKS.load(manifest.task)
    if option not in task_class(manifest.settings).view.reader_options:
        if option in task.view.reader_options:
            raise ValueError(f"{option} is not for this dataset's layout, whose batches have what its models take.")
        takers = " and ".join(name for name, each in TASKS.load_all().items() if option in each.view.reader_options)
        raise ValueError(f"{option} is for {takers}, and this dataset's task is {manifest.task}.")


def view_of(manifest: Manifest, *, masks: bool = False, stacked: bool = False, next_sentence: bool = False) -> View:
    if not task_class(manifest.settings).writes_ids:
        raise ValueError(
            "This dataset holds text and no ids. Read the files of its shards, which have a row on each line."
        )
    for option, is_on in (("masks", masks), ("stacked", stacked), ("next_sentence", next_sentence)):
        if is_on:
            require_option(manifest, option)
    return task_class(manifest.settings).view(
        layout=manifest.settings["layout"],
        is_packed=manifest.settings["pack"],
        special_ids={side: entry.special_ids() for side, entry in manifest.tokenizers.items()},
        vocabulary_sizes={side: entry.size for side, entry in manifest.tokenizers.items()},
        templates={side: entry.template for side, entry in manifest.tokenizers.items() if entry.template},
        tags={side: entry.tag for side, entry in manifest.tokenizers.items() if entry.tag is not None},
        settings=manifest.settings,
        masks=masks,
        stacked=stacked,
        next_sentence=next_sentence,
    )
