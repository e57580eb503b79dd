#!/usr/bin/env python3
"""datatrove's tokenizing of text files, a line a document and a process a file, unshuffled.

Usage: datatrove_script.py TOKENIZER OUTPUT FILE...
"""

import os
import sys

from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.base import PipelineStep
from datatrove.pipeline.tokens import DocumentTokenizer


class Lines(PipelineStep):
    """Cheaper than datatrove's JSONL reader, so that the comparison is of tokenizing."""

    name, type = "lines", "reader"

    def __init__(self, paths):
        super().__init__()
        self.paths = paths

    def run(self, data=None, rank=0, world_size=1):
        from datatrove.data import Document

        with open(self.paths[rank], encoding="utf-8") as file:
            for number, line in enumerate(file):
                yield Document(line.rstrip("\n"), str(number))


def main(tokenizer, output, *paths):
    write = DocumentTokenizer(output, tokenizer_name_or_path=tokenizer, eos_token="<|endoftext|>", shuffle_documents=False)
    executor = LocalPipelineExecutor([Lines(paths), write], tasks=len(paths), workers=os.cpu_count(), logging_dir=f"{output}/logs")
    executor.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
