"""A pipeline of your own, from our PTransforms and a DoFn of yours. Further flags go to Beam.

python -m examples.own_pipeline OUTPUT
"""

import sys
from collections.abc import Iterator, Sequence

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from beam_pipeline import WriteDataset
from beam_pipeline.sample import FOLDER as SAMPLE
from transforms import Block, Pack, ReadParallelText, Tokenize, Translation, load_tokenizer


class DropLoneQuestions(beam.DoFn):
    """A question should be one on both sides. Spaces after it do not count."""

    def process(self, block: Block) -> Iterator[Block]:
        block = block.with_text(**{side: map(str.rstrip, block.text[side].strings()) for side in ("source", "target")})
        source, target = ([row.endswith("?") for row in block.text[side].strings()] for side in ("source", "target"))
        yield block.drop([one != other for one, other in zip(source, target, strict=True)], "lone_question")


def main(arguments: Sequence[str]) -> None:
    output, *beam_flags = arguments
    tokenizers = {
        "source": load_tokenizer(f"{SAMPLE}/vocab.en", lowercase=True),
        "target": load_tokenizer(f"{SAMPLE}/vocab.cs", lowercase=True),
    }
    with beam.Pipeline(options=PipelineOptions(["--runner=FnApiRunner", *beam_flags])) as pipeline:
        rows = pipeline | ReadParallelText(f"{SAMPLE}/train.en", f"{SAMPLE}/train.cs") | beam.ParDo(DropLoneQuestions())
        records = rows | Tokenize(tokenizers) | Pack(Translation(tokenizers, pack=True), seed=1)
        _ = records | WriteDataset(output, overwrite=True) | beam.Map(print)


if __name__ == "__main__":
    main(sys.argv[1:])
