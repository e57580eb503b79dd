"""Tags: tokens such as `<2cs>` or `en_XX` that tell a model the language or the origin of a text."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from transforms.core.block import Block
from transforms.core.table import Table


def spare_tags(count: int) -> list[str]:
    """Return the tokens that a learned vocabulary reserves for later tags.

    >>> spare_tags(2)
    ['<spare0>', '<spare1>']
    """
    return [f"<spare{number}>" for number in range(count)]


@dataclass(frozen=True)
class Tags:
    """Holds the tags' ids by side. In the rows of a corpus, its own tags take the place of those in `by_side`."""

    by_side: Mapping[str, int] = field(default_factory=dict)
    by_corpus: tuple[Mapping[str, int], ...] = ()
    spares: Mapping[str, str] = field(default_factory=dict)  # the spare tag that stands for each tag that has no token
    words: Sequence[str] = ()  # Where tags are written as text, the ids are places in this.

    def of_corpus(self, number: int) -> dict[str, int]:
        """Return the tag of each side that has one in the rows of this corpus."""
        return {**self.by_side, **self.by_corpus[number]}

    def all_corpora_have(self, side: str) -> bool:
        """Return whether there are corpora, and each has a tag of its own for this side."""
        return bool(self.by_corpus) and all(side in own for own in self.by_corpus)

    def without(self, ids: Mapping[str, Collection[int]]) -> "Tags":
        """Return the tags that are not among their side's `ids`."""

        def others(tags: Mapping[str, int]) -> dict[str, int]:
            return {side: tag for side, tag in tags.items() if tag not in ids.get(side, ())}

        return Tags(others(self.by_side), tuple(map(others, self.by_corpus)), self.spares)

    def prepend(self, block: Block) -> Table:
        """Return the block's ids, with each row's tag before them where it has one."""
        ids = block.tokenized()
        is_from_corpora = block.split.name == "train" or bool(block.split.corpus_rows)
        tags = self.of_corpus(block.corpus) if is_from_corpora and self.by_corpus else self.by_side
        return ids.with_columns(**{side: ids[side].wrap(start=tags[side]) for side in ids.columns if side in tags})
