"""Taking a few rows through a task without a pipeline."""

import numpy as np

from transforms.core.block import Block, Origin, Split
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.stages.tokenize import tokenize
from transforms.tasks.registry import TASKS
from transforms.tasks.tags import Tags


def records_of(name, tokenizer, texts, *, tags=(), **options):
    """Return each feature as a list of rows. `texts` holds the rows of each side, and `tags` a token for each."""
    tokenizers = dict.fromkeys(texts, tokenizer)
    kind = TASKS.load(name).for_settings(options)
    task = kind(
        tokenizers, **{key: value for key, value in options.items() if key not in ("pretraining", "no_next_sentence")}
    )
    task.set_tags(Tags({side: tokenizer.token_to_id(tag) for side, tag in zip(texts, tags, strict=False)}))
    text = Table({side: Ragged.of_text(rows) for side, rows in texts.items()})
    rows = np.arange(len(text))
    text = text.with_columns(embedding=Ragged.from_lengths(np.zeros(len(rows), np.float32), np.ones_like(rows)))
    block = Block(Split("train", len(rows)), 0, (Origin(0, {"text": "a"}),), rows, rows + 1, text)
    features = task.lay_out(task.examples(task.drop_unusable(tokenize(block, tokenizers))), seed=None)
    return {name: feature.to_array().tolist() for name, feature in features.items() if name != "embedding"}
