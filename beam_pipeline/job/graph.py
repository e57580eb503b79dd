"""The pipeline of a build."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import apache_beam as beam

from beam_pipeline.job.cleaning import Cleaning
from transforms.core.block import Block
from transforms.joins.base import CorpusWideCheck
from transforms.readers.aligned import AlignedFiles
from transforms.readers.source import Source
from transforms.stages.annotate import ReadCompared
from transforms.stages.base import Gather
from transforms.stages.clean import Apply
from transforms.stages.diagnose import Review
from transforms.stages.fingerprint import Fingerprint
from transforms.stages.hold_out import HashHeldOut, HoldOut, SaveHeldOut
from transforms.stages.measure import Measure
from transforms.stages.pack import PackBy
from transforms.stages.read import PlanReading, ReadBlocks, ReadSplits
from transforms.stages.shuffle import Routing
from transforms.stages.tokenize import Tokenize
from transforms.stages.write import StageFiles
from transforms.storage import FileInfo
from transforms.tokenizers.stored import StoredTokenizer

Results = list[beam.PCollection]


@dataclass(frozen=True, kw_only=True)
class BuildGraph:
    files: Sequence[FileInfo]
    sources: Mapping[str, Sequence[Source]]
    tokenizers: Mapping[str, StoredTokenizer]
    cleaning: Cleaning
    routing: Routing
    staging_folder: str
    comparison: CorpusWideCheck | None = None
    gzip: bool = False
    corpora: Sequence[int] = ()  # of each source of train

    def __call__(self, pipeline: beam.Pipeline) -> beam.PCollection:
        """Gives a `WrittenFile` for each file, the input's `Fingerprints` and `Statistics`, and remarks on it."""
        results, task = [pipeline | Fingerprint(self.files)], self.routing.task
        rows = self._read(pipeline, results) | "Normalize" >> Apply([self.cleaning.splitter.spelling.normalized])
        examples = rows | Tokenize(self.tokenizers) | "Filter" >> Apply(self.cleaning.rules, split="train")
        examples = self._hold_out(examples, results)
        records = examples | "Pack" >> PackBy(self.routing)
        results.append(records | "Write" >> StageFiles(self.staging_folder, gzip=self.gzip))
        results.append(examples | Measure(task, self.tokenizers))
        aligned = any(isinstance(source, AlignedFiles) for sources in self.sources.values() for source in sources)
        results.append(rows | "Review" >> beam.ParDo(Review(self.tokenizers, aligned and task.name == "translation")))
        return results | "Results" >> beam.Flatten()

    def _read(self, pipeline: beam.Pipeline, results: Results) -> beam.PCollection:
        tasks = pipeline | "Plan" >> PlanReading(
            self.sources, temp_folder=self.routing.temp_folder, corpora=self.corpora
        )
        if self.comparison is None:
            return tasks | "ReadBlocks" >> beam.ParDo(ReadBlocks()).with_output_types(Block)
        compared = tasks | ReadCompared(
            self.comparison,
            temp_folder=self.routing.temp_folder,
            groups=self.routing.max_groups,
            in_order=bool(self.routing.relay),
        )
        results.append(compared["state"])
        return compared["blocks"]

    def _hold_out(self, examples: beam.PCollection, results: Results) -> beam.PCollection:
        splitter, pipeline = self.cleaning.splitter, examples.pipeline
        held = {split: each for split, each in self.sources.items() if split != "train" or splitter.carves}
        if not held and not self.cleaning.held_out_state:
            return examples
        hashes = pipeline | "NoHashes" >> beam.Create([b""])
        if held and self.routing.task.name != "distill":
            # Read apart: a side input made from `examples` would make the runner store them all.
            again = ReadSplits(held, temp_folder=self.routing.temp_folder, counted=False)
            hashes = pipeline | "ReadHeldOut" >> again | beam.ParDo(HashHeldOut(splitter))
            if splitter.decontaminate:
                results.append(hashes | "GatherHeldOut" >> Gather() | beam.ParDo(SaveHeldOut(self.staging_folder)))
        stage = beam.ParDo(HoldOut(splitter, self.cleaning.held_out_state), beam.pvalue.AsIter(hashes))
        outputs = examples | "HoldOut" >> stage.with_outputs("overlap", main="blocks")
        outputs.blocks.element_type = Block
        results.append(outputs.overlap)
        return outputs.blocks
