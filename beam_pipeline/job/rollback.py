"""Making an earlier version of a dataset the current one."""

from beam_pipeline.job import stored_files
from beam_pipeline.publishing import commit, statistics_file, versions
from beam_pipeline.publishing.manifest import Manifest, require_manifest
from beam_pipeline.publishing.new_files import NewFiles
from beam_pipeline.publishing.output import hold_output, stored_dataset
from beam_pipeline.publishing.ownership import has_journal
from beam_pipeline.publishing.tokenizers import load_tokenizers
from beam_pipeline.serving import launcher as serving
from beam_pipeline.serving.stored import graph_files
from beam_pipeline.settings.build import Settings
from transforms import storage
from transforms.core.dataset_files import TOKENIZERS_FOLDER
from transforms.core.errors import InputError


def roll_back(given_folder: str, to: int | None, *, keep_seconds: float) -> tuple[Manifest, Manifest]:
    """Return the manifest as it was, and as it is now."""
    folder = storage.absolute(given_folder)
    if not has_journal(folder):
        require_manifest(folder)  # A folder without a dataset is not touched.
    # The same command must finish a rollback that was interrupted, and not go back by one more version.
    is_finishing = commit.is_finishing(folder) and (seen := require_manifest(folder)).last_undone > seen.version
    with hold_output(folder, None) as output:
        contents = stored_dataset(folder, overwrite=False)
        before = contents.manifest or require_manifest(folder)
        if to == before.version or (to is None and is_finishing):
            return before, before
        version = versions.require_version(folder, _version_before(folder, before) if to is None else to)
        manifest, new = version.manifest.copy(), NewFiles(output.staging_folder(stored_files.STAGING_NAME))
        places = version.places(storage.list_tree(folder)) or {}
        new.staged |= {path: storage.join(folder, place) for path, place in places.items() if place != path}
        manifest.last_undone, manifest.removals = before.last_run, before.removals
        _restore_tokenizers(folder, manifest, before, new)
        data = statistics_file.parse(version.statistics, lambda: manifest)
        stored_files.renew_descriptions(folder, manifest, new, data, is_new_run=False)
        output.publish(manifest, new.staged, replacing=contents, keep_seconds=keep_seconds)
        return before, manifest


def _version_before(folder: str, manifest: Manifest) -> int:
    """Return the version that the current one was made from, or that it overwrote."""
    if len(manifest.runs) > 1:
        return manifest.runs[-2].run
    if manifest.version == 1:
        raise InputError(f"{folder} is at its first version, so there is none to go back to.")
    return max(
        (number for number in versions.kept_numbers(folder) if number < manifest.version), default=manifest.version - 1
    )


def _restore_tokenizers(folder: str, manifest: Manifest, before: Manifest, new: NewFiles) -> None:
    """Give the fixed names to this version's tokenizers, and make their serving graph again if it was replaced."""
    graph = graph_files(manifest)
    has_graph = all(file in before.other_checksums for file in manifest.other_checksums if file.path in graph)
    if manifest.tokenizers == before.tokenizers and has_graph and {*graph} <= {*before.other_files}:
        return
    tokenizers = load_tokenizers(folder, manifest)
    new.add_others(
        manifest, {}, replacing=[*graph, *(path for path in manifest.other_files if path.startswith(TOKENIZERS_FOLDER))]
    )
    new.add_tokenizers(manifest, tokenizers)
    with serving.exporting(manifest, tokenizers, Settings(output=folder, no_serving_graph=not graph)) as export:
        new.add_others(manifest, export.files())
