"""The examples of `--task=bert --pretraining`, which are made from documents of many lines."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from transforms.core.block import Block, Split
from transforms.core.counts import Counts
from transforms.core.errors import InputError
from transforms.core.features import Feature
from transforms.core.findings import Finding
from transforms.core.hashing import hashes_of
from transforms.core.origins import CUT, ORIGIN, ROWS, TRIMMED
from transforms.core.ragged import Ragged, joined
from transforms.core.row_type import Kind, RowType
from transforms.core.table import Table
from transforms.kernels.sentence_pairs import draw_pairs
from transforms.shuffle.order import PIECE, ROW
from transforms.tasks.bert import Bert
from transforms.tokenizers.base import Tokenizer

LINES = "lines"  # This column says how many lines an example accounts for. Each line belongs to one example.
_GROUP = "group"  # Lines with different values in this column are never in one document.
_IS_RANDOM, _LOST, _SEPARATORS = "next_sentence", "lost", "separators"
_SHARD_BYTES_PER_TEXT_BYTE = 2

_IN_THE_WAY = {
    "valid_fraction": "it would take single lines out of their documents. Give documents as --valid_input",
    "test_fraction": "it would take single lines out of their documents. Give documents as --test_input",
    **dict.fromkeys(("target", "target_field", "target_template"), "the pairs come from the documents. Leave it out"),
    **dict.fromkeys(("label_file", "label_field", "label_names"), "the text is its own label. Leave it out"),
    **dict.fromkeys(("source_tag", "target_tag", "row_ids"), "a record is made of many rows. Leave it out"),
    "corpora": "a record may hold text of any of them. Give all files as --input",
}


@dataclass(frozen=True)
class Documents:
    """Line `n` is `ids[borders[n]:borders[n + 1]]`, and document `n` has the lines from `firsts[n]` to the next."""

    ids: np.ndarray
    borders: np.ndarray
    firsts: np.ndarray
    rows: np.ndarray  # each line's row in the split
    origins: np.ndarray | None = None  # each line's

    @classmethod
    def of(cls, block: Block) -> "Documents":
        """Find the documents. Any missing row ends one, be it blank or dropped, since the next does not follow on."""
        if not len(block):
            return cls(np.empty(0, np.int32), np.zeros(1, np.int64), np.zeros(1, np.int64), block.rows)
        lines = block.tokenized()["source"].compact()
        ends = np.flatnonzero((np.diff(block.rows) != 1) | (np.diff(block.tokenized()[_GROUP]) != 0))
        firsts = np.concatenate([[0], ends + 1, [len(block)]])
        return cls(lines.values, np.append(0, lines.stops), firsts, block.rows, block.tokenized().columns.get(ORIGIN))

    def origins_column(self, *spans: tuple[np.ndarray, np.ndarray, bool]) -> dict[str, Ragged]:
        """Return the examples' origins, given ranges of lines and whether the examples account for those."""
        if (origins := self.origins) is None:
            return {}
        borrowed = ~origins
        return {ORIGIN: joined([Ragged(origins if is_own else borrowed, first, stop) for first, stop, is_own in spans])}


class Pretraining(Bert):
    """A row is a line, and blank lines part the documents."""

    fields = RowType(source=Kind.LINE)
    optional_fields = ()
    measures_text = True

    @classmethod
    def check_settings(cls, settings: Mapping[str, Any]) -> None:
        super().check_settings(settings)
        for name, reason in _IN_THE_WAY.items():
            if settings.get(name):
                flag = "A config's corpora" if name == "corpora" else f"--{name}"
                raise InputError(f"{flag} cannot be used with --pretraining, because {reason}.")
        if settings["overlong"] != "truncate":
            raise InputError("--overlong is not for --pretraining, which fits the text into records. Leave it out.")
        if settings["format"] == "document":
            raise InputError("--pretraining finds the documents by blank lines. Leave out --format=document.")

    @property
    def splits_rows(self) -> bool:
        return True

    def row_bytes(self, split: Split) -> int:
        return _SHARD_BYTES_PER_TEXT_BYTE * max(1, split.text_bytes // split.rows)

    def drop_unusable(self, block: Block) -> Block:
        """Drop the lines without a token, and note where a file or a row of several lines ends a document."""
        block = block.drop(block.tokenized()["source"].lengths == 0, "empty", side="source")
        files = np.array([origin.source for origin in block.origins])[block.origin_numbers(block.rows)]
        groups = np.where(self._is_whole_document(block), -1 - block.rows, files)
        columns = {_GROUP: groups} | ({} if (origins := block.row_origins()) is None else {ORIGIN: origins})
        return replace(block, ids=block.tokenized().with_columns(**columns))

    def _is_whole_document(self, block: Block) -> np.ndarray:
        """Return which rows of a table have a line break inside them."""
        text = block.text["source"]
        return text.cut(np.maximum(text.lengths - 1, 0)).count(ord("\n")) > 0

    def examples(self, block: Block) -> Table:
        return self._examples_of(Documents.of(block), seed=f"{block.split.name}/{block.first_row}")

    @abstractmethod
    def _examples_of(self, documents: Documents, *, seed: str) -> Table:
        """Return examples that have the columns LINES and ROW beside their ids."""

    def tally(self, examples: Table) -> Table:
        return super().tally(examples).with_columns(**{ROWS: examples[LINES]})


class SentencePairs(Pretraining):
    """With [CLS] 2 and [SEP] 3, a document of the lines `7 8` and `9` becomes this half of the time:

    input_ids             2 7 8 3 9 3
    segment_ids           0 0 0 0 1 1
    next_sentence_labels  0

    Otherwise B comes from another document, the label is 1, and `9` starts the next pair.
    """

    shared_flags = (*Bert.shared_flags, "seed")
    advice_on_cutting = "BERT's rule trims each pair, so raise it, and put one sentence on each line."

    def __init__(self, tokenizers: Mapping[str, Tokenizer], *, seed: int = 0, **settings: Any) -> None:
        super().__init__(dict.fromkeys(("source", "target"), tokenizers["source"]), **settings)
        self.special_ids = {"source": self.special_ids["source"]}  # The input has one side, and the records have two.
        self.value_features = {_IS_RANDOM: Feature("int64", ())}
        self._seed = seed

    def _is_whole_document(self, block: Block) -> np.ndarray:
        found = super()._is_whole_document(block)
        if found.any():
            first = found.argmax()
            raise InputError(
                f"{block.origin_of(block.rows[first]).file_of(None)}, line {block.lines[first]:,}: this row has "
                "several lines, and pairs need one sentence in each row. Write the documents as text with blank "
                "lines between them, or pass --no_next_sentence."
            )
        return found

    def _examples_of(self, documents: Documents, *, seed: str) -> Table:
        state = hashes_of(Ragged.of_text([f"{self._seed}/{seed}"]))[0]
        pairs = draw_pairs(documents.borders, documents.firsts, self.room, state)
        first_lines, stop_lines, a_starts, a_stops, b_starts, b_stops, is_random = pairs.T.copy()
        first, second = Ragged(documents.ids, a_starts, a_stops), Ragged(documents.ids, b_starts, b_stops)

        # A random B is only borrowed: its lines count where their own document uses them.
        own_texts = (first, second.cut(np.where(is_random, 0, self.room)))
        lines, tokens = stop_lines - first_lines, documents.borders[stop_lines] - documents.borders[first_lines]
        columns = {
            "source": first,
            "target": second,
            _IS_RANDOM: is_random,
            ROW: documents.rows[first_lines],
            LINES: lines,
            CUT: lines - sum(_whole_lines(text, documents.borders) for text in own_texts),
            _LOST: tokens - sum(text.lengths for text in own_texts),
        }
        b_firsts = documents.borders.searchsorted(b_starts, "right") - 1
        borrowed = b_firsts, np.where(is_random, documents.borders.searchsorted(b_stops), b_firsts), False
        return Table(columns | documents.origins_column((first_lines, stop_lines, True), borrowed)).compact()

    def counted_ids(self, examples: Table) -> Mapping[str, Ragged]:
        own_second = examples["target"].cut(np.where(examples[_IS_RANDOM], 0, self.room))
        return {"source": joined([examples["source"], own_second])}

    def tally(self, examples: Table) -> Table:
        return super().tally(examples).with_columns(**{TRIMMED: examples[_LOST]})

    def findings(self, train: Counts) -> list[Finding]:
        if "empty" in train.dropped:
            return []
        return [
            Finding.warning(
                "one_document",
                "The text of train has no blank line, so each file was taken as one document, and a random B may come "
                "from the document of A. Put a blank line after each document.",
            )
        ]


def _whole_lines(spans: Ragged, borders: np.ndarray) -> np.ndarray:
    """Return how many lines each span holds from their first id to their last."""
    return np.maximum(borders.searchsorted(spans.stops, "right") - borders.searchsorted(spans.starts) - 1, 0)


class FullSegments(Pretraining):
    """With [CLS] 2, [SEP] 3 and length 6, the documents `5 6` and `7 8 9` become:

    input_ids  2 5 6 3 7 3    2 8 9 3 0 0
    """

    def __init__(self, tokenizers: Mapping[str, Tokenizer], **settings: Any) -> None:
        super().__init__(tokenizers, **settings)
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
        own_firsts, own_stops = line_starts.searchsorted(starts), line_starts.searchsorted(stops)
        return Table(
            {
                **documents.origins_column((lines, own_firsts, False), (own_firsts, own_stops, True)),
                "source": Ragged(ids, starts, stops),
                ROW: documents.rows[lines],
                PIECE: (starts - line_starts[lines]) // self.room,
                LINES: own_stops - own_firsts,
                _SEPARATORS: separators.searchsorted(stops) - separators.searchsorted(starts),
            }
        )

    def tally(self, examples: Table) -> Table:
        tally = super().tally(examples)
        is_unknown = self._separator == self.special_ids["source"].unknown
        names = ("tokens/source", "unknown/source") if is_unknown else ("tokens/source",)
        return tally.with_columns(**{name: tally[name] - examples[_SEPARATORS] for name in names})
