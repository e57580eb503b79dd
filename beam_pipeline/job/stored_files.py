"""What a build requires of the files of the dataset that it finds."""

from beam_pipeline import console
from beam_pipeline.publishing import integrity, tfds
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.report import page, statistics_file
from transforms.core.errors import InputError

_WRITTEN_BY_EVERY_RUN = (page.NAME, statistics_file.NAME, *tfds.NAMES)


def require_whole(folder: str, manifest: Manifest, *, append: bool, has_work: bool) -> None:
    """Raise if a file is missing or has the wrong size. The files that an append reads must also have their bytes."""
    problems = list(integrity.missing_or_resized(folder, manifest, may_lack=_WRITTEN_BY_EVERY_RUN if append else ()))
    if has_work:
        statistics = [file for file in manifest.other_checksums if file.path == statistics_file.NAME]
        problems += integrity.changed(folder, [*manifest.state, *manifest.tokenizers.values(), *statistics])
        problems += integrity.unparsable(folder, manifest)
    if not problems:
        return
    way_out = integrity.way_out(folder, problems)
    if append and all(problem.startswith(_WRITTEN_BY_EVERY_RUN) for problem in problems):
        way_out = "Restore the files from a copy, or delete them: the next run that adds rows writes them anew."
    raise InputError(f"{folder} is not as its manifest says:\n{console.first_few(problems)}{way_out}")


def reason_to_rebuild(folder: str, manifest: Manifest) -> str | None:
    """Read the whole dataset, and return a warning if any file of it is damaged."""
    problems = list(integrity.all_damage(folder, manifest))
    return f"{folder} is damaged, so it is built again:\n{console.first_few(problems)}".rstrip() if problems else None
