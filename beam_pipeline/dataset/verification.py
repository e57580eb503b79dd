"""Finding how a dataset's files differ from its manifest."""

import errno
from collections.abc import Iterator

from beam_pipeline import console
from beam_pipeline.publishing import commit, integrity, replaced
from beam_pipeline.publishing.lock import locked
from beam_pipeline.publishing.manifest import Manifest, require_manifest
from beam_pipeline.publishing.ownership import has_journal
from transforms import storage
from transforms.core.dataset_files import MANIFEST, REPLACED_LIST
from transforms.core.errors import InputError
from transforms.writers.base import DamagedShardError


def problems_of(given: str) -> Iterator[str]:
    folder = storage.absolute(given)
    if has_journal(folder):
        _settle(folder)
    manifest = require_manifest(folder)
    present = {path for path in storage.list_tree(folder) if not path.startswith(".")} - {MANIFEST}
    if kept := replaced.kept_files(folder):
        present -= {REPLACED_LIST, *kept}
    damage = list(integrity.all_damage(folder, manifest))
    yield from damage
    yield from (f"{path} is stray: the manifest does not name it." for path in sorted(present - manifest.owned_paths()))
    if damage:
        yield integrity.way_out(folder, damage)
    else:
        yield from _unreadable_shards(folder, manifest)


def _settle(folder: str) -> None:
    """Do what the next run would do first. Until then the files of two datasets are mixed, which looks like damage."""
    try:
        with locked(folder):
            commit.settle(folder)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise
        raise InputError(
            f"A run has not finished publishing in {folder}, which loses no rows. Tidying up after it needs to write "
            f"there ({error}). Run its command again, or run verify as a user who may write there."
        ) from error
    console.note("A run was stopped while it was publishing. Its journal has been completed or undone.")


def _unreadable_shards(folder: str, manifest: Manifest) -> Iterator[str]:
    """Read every record, which checks the manifest's counts and shapes against the shards."""
    output_format = manifest.output_format()
    for shard in manifest.shards():
        try:
            output_format.check(shard.within(folder), manifest.features)
        except DamagedShardError as error:
            yield str(error)
