"""What both kinds of pretraining records share: finding the documents, and counting their lines."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from transforms.core.block import Block, Split
from transforms.core.counts import Counts
from transforms.core.errors import InputError
from transforms.core.features import Columns, record_count
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.tasks.bert import Bert

LINES = "lines"  # This column says how many lines an example accounts for. Each line belongs to one example.
_GROUP = "group"  # Lines with different values in this column are never in one document.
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

    @classmethod
    def of(cls, block: Block) -> "Documents":
        """Find the documents. Any missing row ends one, be it blank or dropped, since the next does not follow on."""
        if not len(block):
            return cls(np.empty(0, np.int32), np.zeros(1, np.int64), np.zeros(1, np.int64), block.rows)
        lines = block.tokenized()["source"].compact()
        ends = np.flatnonzero((np.diff(block.rows) != 1) | (np.diff(block.tokenized()[_GROUP]) != 0))
        return cls(lines.values, np.append(0, lines.stops), np.concatenate([[0], ends + 1, [len(block)]]), block.rows)


class Pretraining(Bert):
    """A row is a line, and blank lines part the documents."""

    fields = ("source",)
    optional_fields = ()
    options: ClassVar[tuple[str, ...]] = ("layout",)
    spans_rows = True
    expected_drops = ("empty",)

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

    @property
    def measures_text(self) -> bool:
        return True

    def row_bytes(self, split: Split) -> int:
        return _SHARD_BYTES_PER_TEXT_BYTE * max(1, split.text_bytes // split.rows)

    def drop_unusable(self, block: Block) -> Block:
        """Drop the lines without a token, and note where a file or a row of several lines ends a document."""
        block = block.drop(block.tokenized()["source"].lengths == 0, "empty", side="source")
        files = np.array([origin.source for origin in block.origins])[block.origin_numbers(block.rows)]
        groups = np.where(self._is_whole_document(block), -1 - block.rows, files)
        return replace(block, ids=block.tokenized().with_columns(**{_GROUP: groups}))

    def _is_whole_document(self, block: Block) -> np.ndarray:
        """Return which rows of a table have a line break inside them."""
        text = block.text["source"]
        return text.cut(np.maximum(text.lengths - 1, 0)).count(ord("\n")) > 0

    def examples(self, block: Block) -> Table:
        return self._examples_of(Documents.of(block), seed=f"{block.split.name}/{block.first_row}")

    @abstractmethod
    def _examples_of(self, documents: Documents, *, seed: str) -> Table:
        """Return examples that have the columns LINES and ROW beside their ids."""

    def _count(self, examples: Table, records: Columns, texts: list[Ragged]) -> Counts:
        """Count the lines that the examples account for, and the tokens of `texts`."""
        lines, unknown = int(examples[LINES].sum()), self.special_ids["source"].unknown
        ids: Any = records["input_ids"]
        return Counts(
            read=lines,
            examples=lines,
            records=record_count(records),
            tokens={"source": sum(int(text.lengths.sum()) for text in texts)},
            unknown={"source": 0 if unknown is None else sum(int(text.count(unknown).sum()) for text in texts)},
            filled={"source": int(ids.rows.lengths.sum())},
        )
