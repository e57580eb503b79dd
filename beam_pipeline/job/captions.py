"""Setting up the join of embeddings to their captions."""

from collections import Counter
from collections.abc import Mapping, Sequence

from beam_pipeline.changes.pending import PendingRun
from transforms.core.errors import InputError
from transforms.joins.captions import CAPTIONS, CaptionJoin
from transforms.readers.source import Source


def caption_join(work: PendingRun, sources: Mapping[str, Sequence[Source]]) -> CaptionJoin:
    """Make the join. Rows without ids go by their numbers, which an append counts on if it names the old captions."""
    captions = [item.paths[0] for item in work.inputs if item.split == CAPTIONS]
    old_captions = [entry.paths[0] for entry in work.base.inputs if entry.split == CAPTIONS] if work.base else []
    earlier_rows: Counter[str] = Counter()
    if work.base and set(old_captions) & set(captions):
        all_have_ids = all("id" in source.paths for each in sources.values() for source in each)
        if not all_have_ids and captions[: len(old_captions)] != old_captions:
            raise InputError(
                "Rows without an id are joined by their numbers, which would now shift. Name all of the dataset's "
                f"caption files first and in their old order, starting with {old_captions[0]}, or name only new ones."
            )
        given = {entry.split for entry in work.base.inputs}
        for name, split in work.base.splits.items():
            earlier_rows[name if name in given else "train"] += split.read  # A carved split's rows were train's.
    return CaptionJoin(
        captions,
        has_ids="id" in sources[CAPTIONS][0].paths,
        input_bytes=sum(item.size for item in work.inputs),
        earlier_rows=earlier_rows,
    )
