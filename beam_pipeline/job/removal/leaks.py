"""Finding the rows of earlier runs that match the held-out rows which an append brings."""

from functools import partial

import numpy as np

from beam_pipeline.job.removal.rewriting import RunTasks, stored_shard
from beam_pipeline.publishing.manifest import Manifest
from transforms import storage
from transforms.cleaning.earlier_runs import LEAK, EarlierRuns, leaking_origins
from transforms.core.origins import UNKNOWN, Ranges
from transforms.removal.search import keys_by_origin


def leaking_rows(
    folder: str, base: Manifest, earlier: EarlierRuns, leak_file: str, run_tasks: RunTasks
) -> Ranges | None:
    """Return their origins, or None if they cannot be taken out.

    That is so for rows without origins, and for over half of train, where a glob most likely names the wrong files.
    """
    leaks = np.frombuffer(storage.read(leak_file), LEAK)
    search = partial(
        keys_by_origin, earlier=earlier, wanted=np.unique(leaks["key"]), word_runs=bool(leaks["is_word_run"].any())
    )
    pairs = run_tasks([partial(search, stored_shard(folder, base, shard)) for shard in base.splits["train"].files])
    origins = Ranges.of(leaking_origins(leaks, np.unique(np.concatenate(pairs), axis=0)))
    return None if origins.has(UNKNOWN) or 2 * len(origins) > base.splits["train"].examples else origins
