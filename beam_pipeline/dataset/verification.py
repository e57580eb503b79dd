"""How a dataset's files differ from its manifest."""

from collections.abc import Iterator

from beam_pipeline.dataset.shard import DamagedShardError, damaged, read_frames
from beam_pipeline.publishing import manifest as manifests
from transforms import storage

_RECORDS_AT_A_TIME = 4096


def problems_of(given: str) -> Iterator[str]:
    folder = storage.absolute(given)
    manifest = manifests.require_manifest(folder)
    present = {path for path in storage.list_tree(folder) if not path.startswith(".")} - {manifests.NAME}
    owned = manifests.owned_paths(manifest)
    yield from (f"{path} is missing." for path in sorted(owned - present))
    yield from (f"{path} is stray: the manifest does not name it." for path in sorted(present - owned))
    for entry in (entry for entry in manifests.checksummed_files(manifest) if entry["path"] in present):
        path = storage.join(folder, entry["path"])
        try:
            for frames in read_frames(path, entry, at_a_time=_RECORDS_AT_A_TIME) if "records" in entry else ():
                frames.parse(slice(None), manifest["features"])
            if storage.sha256(path) != entry["sha256"]:
                raise damaged(path, "its SHA-256 is not the manifest's")
        except DamagedShardError as error:
            yield str(error)
