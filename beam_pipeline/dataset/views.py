"""Finding the `View` that turns a stored dataset's records into batches."""

from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.publishing.task_class import layout_of
from transforms.tasks.layouts.view import View
from transforms.tasks.registry import TASKS


def require_option(manifest: Manifest, option: str) -> None:
    """Raise unless the dataset's task takes this option of the readers."""
    if option not in layout_of(manifest.settings).reader_options:
        tasks = TASKS.load_all().values()
        names = [task.name for task in tasks if any(option in each.reader_options for each in task.layouts.values())]
        if manifest.task in names:
            raise ValueError(f"{option} is not for this dataset's layout, whose batches have what its models take.")
        raise ValueError(f"{option} is for {' and '.join(names)}, and this dataset's task is {manifest.task}.")


def view_of(manifest: Manifest, *, masks: bool = False, stacked: bool = False, next_sentence: bool = False) -> View:
    if not layout_of(manifest.settings).writes_ids:
        raise ValueError(
            "This dataset holds text and no ids. Read the files of its shards, which have a row on each line."
        )
    for option, is_on in (("masks", masks), ("stacked", stacked), ("next_sentence", next_sentence)):
        if is_on:
            require_option(manifest, option)
    return View(
        layout=layout_of(manifest.settings),
        special_ids={side: entry.special_ids() for side, entry in manifest.tokenizers.items()},
        vocabulary_sizes={side: entry.size for side, entry in manifest.tokenizers.items()},
        templates={side: entry.template for side, entry in manifest.tokenizers.items() if entry.template},
        tags={side: entry.tag for side, entry in manifest.tokenizers.items() if entry.tag is not None},
        settings=manifest.settings,
        masks=masks,
        stacked=stacked,
        next_sentence=next_sentence,
    )
