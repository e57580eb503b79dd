"""Mending the serving graph of a dataset that gets no new rows."""

from functools import partial

from beam_pipeline.findings import report
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.publishing.new_files import NewFiles
from beam_pipeline.publishing.output import hold_output, stored_dataset
from beam_pipeline.publishing.tokenizers import load_tokenizers
from beam_pipeline.serving import launcher as serving
from beam_pipeline.settings.build import Settings

_PLAN = "0" * 16  # No run takes these files over, so their folder needs no telling name.


def with_right_graph(folder: str, manifest: Manifest, settings: Settings, temp_location: str | None) -> Manifest:
    """Return the manifest, after publishing the graph that the dataset should have. A right one is not touched."""
    change = serving.needed_change(manifest, partial(load_tokenizers, folder, manifest), settings)
    if not change.writes and not change.replaces:
        report(change.findings)
        return manifest
    with hold_output(folder, temp_location) as output:
        contents = stored_dataset(folder, overwrite=False)  # Another run may have changed it since the first look.
        if contents.manifest is None:
            return manifest
        mended, new = contents.manifest.copy(), NewFiles(output.staging_folder(_PLAN))
        with serving.exporting(mended, load_tokenizers(folder, mended), settings) as export:
            new.add_others(mended, export.files(), replacing=export.replaces)
        output.publish(mended, new.staged, replacing=contents)
        report(export.findings)
        return mended
