"""The pipeline of a build."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import apache_beam as beam

from transforms.readers.source import Source
from transforms.stages.annotate import Comparison
from transforms.stages.fingerprint import Fingerprint
from transforms.stages.pack import PackBy
from transforms.stages.read import ReadSplits
from transforms.stages.shuffle import Routing
from transforms.stages.tokenize import Tokenize
from transforms.stages.write import StageFiles
from transforms.storage import FileInfo
from transforms.tokenizers import StoredTokenizer


@dataclass(frozen=True, kw_only=True)
class BuildGraph:
    files: Sequence[FileInfo]
    sources: Mapping[str, Sequence[Source]]
    tokenizers: Mapping[str, StoredTokenizer]
    routing: Routing
    staging_folder: str
    comparison: Comparison | None = None

    def __call__(self, pipeline: beam.Pipeline) -> beam.PCollection:
        """Gives a `Written` for each file, and the input's `Fingerprints`."""
        rows = pipeline | "Read" >> ReadSplits(
            self.sources,
            temp_folder=self.routing.temp_folder,
            comparison=self.comparison,
            groups=self.routing.max_groups,
        )
        written = (
            rows
            | Tokenize(self.tokenizers)
            | "Pack" >> PackBy(self.routing)
            | "Write" >> StageFiles(self.staging_folder)
        )
        return (written, pipeline | Fingerprint(self.files)) | "Results" >> beam.Flatten()
