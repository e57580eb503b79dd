"""Full segments without pairs, on which RoBERTa and most later encoders are pretrained."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from transforms.core.counts import Counts
from transforms.core.errors import InputError
from transforms.core.features import Columns
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.shuffle.order import PIECE, ROW
from transforms.tasks.huggingface.bert import HuggingFaceBert
from transforms.tasks.pretraining.base import LINES, Documents, Pretraining
from transforms.tokenizers.base import Tokenizer

_SEPARATORS = "separators"


class FullSegments(Pretraining):
    """With [CLS] 2, [SEP] 3 and length 6, the documents `5 6` and `7 8 9` become:

    input_ids  2 5 6 3 7 3    2 8 9 3 0 0
    """

    def __init__(self, tokenizers: Mapping[str, Tokenizer], **options: Any) -> None:
        super().__init__(tokenizers, **options)
        separator = self.special_ids["source"].end
        if separator is None:
            raise InputError(f"{tokenizers['source'].name} has no token to put between documents. Name --end_token.")
        self._separator = separator

    def _examples_of(self, documents: Documents, *, seed: str) -> Table:
        later_documents = documents.firsts[1:-1]
        ids = np.insert(documents.ids, documents.borders[later_documents], self._separator)
        line_starts = documents.borders[:-1] + later_documents.searchsorted(np.arange(len(documents.rows)), "right")
        separators = line_starts[later_documents] - 1
        starts = np.arange(0, len(ids), self.room)
        stops = np.minimum(starts + self.room, len(ids))

        # A segment is numbered by the line in which it starts, and accounts for the lines that start in it.
        lines = line_starts.searchsorted(starts, "right") - 1
        return Table(
            {
                "source": Ragged(ids, starts, stops),
                ROW: documents.rows[lines],
                PIECE: (starts - line_starts[lines]) // self.room,
                LINES: line_starts.searchsorted(stops) - line_starts.searchsorted(starts),
                _SEPARATORS: separators.searchsorted(stops) - separators.searchsorted(starts),
            }
        )

    def count(self, examples: Table, records: Columns) -> Counts:
        counts = self._count(examples, records, [examples["source"]])
        separators = int(examples[_SEPARATORS].sum())
        counts.tokens["source"] -= separators
        if self._separator == self.special_ids["source"].unknown:
            counts.unknown["source"] -= separators
        return counts


class HuggingFaceFullSegments(FullSegments, HuggingFaceBert):
    """The same segments under the names of transformers."""
