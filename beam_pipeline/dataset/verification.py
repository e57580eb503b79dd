"""Finding how a dataset's files differ from its manifest."""

from collections.abc import Iterator

from beam_pipeline.publishing import integrity, replaced
from beam_pipeline.publishing.manifest import NAME, Manifest, require_manifest
from transforms import storage
from transforms.writers.base import DamagedShardError


def problems_of(given: str) -> Iterator[str]:
    folder = storage.absolute(given)
    manifest = require_manifest(folder)
    present = {path for path in storage.list_tree(folder) if not path.startswith(".")} - {NAME}
    if kept := replaced.kept_files(folder):
        present -= {replaced.NAME, *kept}
    damage = list(integrity.all_damage(folder, manifest))
    yield from damage
    yield from (f"{path} is stray: the manifest does not name it." for path in sorted(present - manifest.owned_paths()))
    if damage:
        yield integrity.way_out(folder, damage)
    else:
        yield from _unreadable_shards(folder, manifest)


def _unreadable_shards(folder: str, manifest: Manifest) -> Iterator[str]:
    """Read every record, which checks the manifest's counts and shapes against the shards."""
    output_format = manifest.output_format()
    for shard in manifest.shards():
        try:
            output_format.check(shard.within(folder), manifest.features)
        except DamagedShardError as error:
            yield str(error)
