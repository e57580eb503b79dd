"""Tags: tokens such as `<2cs>` or `en_XX` that tell a model the language or the origin of a text."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from transforms.core.block import Block
from transforms.core.ragged import Ragged
from transforms.core.table import Table

_NO_TAG = -1


@dataclass(frozen=True)
class Tags:
    """Holds the tags' ids. The tag of a corpus takes the place of the first side's tag in the rows of that corpus."""

    by_side: Mapping[str, int] = field(default_factory=dict)
    by_corpus: tuple[int | None, ...] = ()

    def prepend(self, block: Block) -> Table:
        """Return the block's ids, with each row's tag before them where it has one."""
        ids = block.tokenized()
        tagged = {side: ids[side].wrap(start=tag) for side, tag in self.by_side.items()}
        is_from_corpora = block.split.name == "train" or bool(block.split.corpus_rows)
        if is_from_corpora and any(tag is not None for tag in self.by_corpus):
            side = next(iter(ids.columns))
            default = self.by_side.get(side, _NO_TAG)
            tags = np.array([default if tag is None else tag for tag in self.by_corpus], np.int32)
            tagged[side] = _prepend_each(ids[side], tags[block.corpora()])
        return ids.with_columns(**tagged)


def _prepend_each(ids: Ragged, tags: np.ndarray) -> Ragged:
    ids = ids.wrap(start=_NO_TAG)
    ids.values[ids.starts] = tags
    return Ragged(ids.values, ids.starts + (tags == _NO_TAG), ids.stops)  # A row without a tag skips that place.
