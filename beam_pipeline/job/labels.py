"""Finding the labels of a build."""

from collections.abc import Mapping, Sequence

import apache_beam as beam

from beam_pipeline.running.runner import Runner
from transforms.readers.source import Source
from transforms.stages.labels import GatherLabels
from transforms.stages.read import ReadCorpus
from transforms.stages.scan import Corpus
from transforms.tasks.labels import Labels


def learn_labels(sources: Mapping[str, Sequence[Source]], runner: Runner, temp_folder: str) -> Labels:
    def graph(pipeline: beam.Pipeline) -> beam.PCollection:
        corpus = pipeline | ReadCorpus(Corpus(sources), temp_folder=temp_folder)
        return corpus.blocks | GatherLabels()

    return Labels.of(set().union(*dict(runner.collect(graph, title="learning", temp_folder=temp_folder)).values()))
