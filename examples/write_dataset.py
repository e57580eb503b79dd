"""A whole dataset from a pipeline of your own, with a vocabulary that is learned on the way. Further flags go to Beam.

python -m examples.write_dataset PAIRS_TSV OUTPUT
"""

import html
import sys
from collections.abc import Iterator, Sequence

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

import beam_pipeline


class ParsePair(beam.DoFn):
    """Turns a line into a row. This is the place for any edit of your own, and for any other source of rows."""

    def process(self, line: str) -> Iterator[tuple[str, ...]]:
        yield tuple(html.unescape(line).split("\t"))


def main(arguments: Sequence[str]) -> None:
    pairs, output, *beam_flags = arguments
    write = beam_pipeline.WriteDataset(output, vocab_size=500, dedup="exact", valid_fraction=0.1, pack=True)
    with beam.Pipeline(options=PipelineOptions(["--runner=FnApiRunner", *beam_flags])) as pipeline:
        rows = pipeline | beam.io.ReadFromText(pairs) | beam.ParDo(ParsePair())
        _ = rows | write | beam.Map(print)


if __name__ == "__main__":
    main(sys.argv[1:])
