"""Corpora whose tokens can be told apart in the records: each has a letter of its own, and rows of its own length."""

import json
import random

import numpy as np

from tests.helpers import SPECIALS, write_lines

ROWS = {"a": 600, "b": 150, "c": 40}
MOST_WORDS = {"a": 6, "b": 60, "c": 20}
NUMBER_WORDS = 4
_IDS = {name: len(SPECIALS) + 10 + number for number, name in enumerate("abcd")}


def text_of(name, row):
    """A row spells its number, with its corpus's letter before and after."""
    more = random.Random(f"{name}{row}").randint(1, MOST_WORDS.get(name, 9))
    return " ".join([name, *f"{row:0{NUMBER_WORDS}d}", *name * more])


def corpus(folder, name, rows=None, **keys):
    rows = rows or range(ROWS[name])
    texts = [text_of(name, row) for row in rows]
    lines = ({"source": text, "target": text[:-2], "text": text, "label": "x"} for text in texts)
    return {"name": name, "input": str(write_lines(folder / f"{name}{rows[0]}.jsonl", map(json.dumps, lines))), **keys}


def vocabulary(folder):
    return str(write_lines(folder / "letters.txt", [*SPECIALS, *"0123456789abcd", "[CLS]", "[SEP]", "[MASK]"]))


def config(folder, corpora, **settings):
    settings = {"vocab": vocabulary(folder), "corpora": corpora} | settings
    return f"--config={write_lines(folder / 'config.yaml', [json.dumps(settings)])}"


def with_shares(folder, **shares):
    return [corpus(folder, name, share=share) for name, share in shares.items()]


def tokens_in(ids):
    """Count the ids that are no padding, by the corpus whose letter came last."""
    ids = np.concatenate([np.ravel(each) for each in ids])
    ids = ids[ids > 0]
    letters = np.flatnonzero(np.isin(ids, list(_IDS.values())))
    owners = ids[letters[(letters.searchsorted(np.arange(len(ids)), "right") - 1).clip(0)]]
    return np.array([np.count_nonzero(owners == _IDS[name]) for name in ROWS])


def tokens_in_unmixed(records):
    """Count the ids of full records that each hold one corpus, and may begin anywhere in a row."""
    records = np.vstack(list(records))
    return np.array([np.count_nonzero(records.max(axis=1) == _IDS[name]) for name in ROWS]) * records.shape[1]


def rows_in(ids):
    """Return the corpus and the number of each record's first row."""
    ids = np.asarray(ids)
    numbers = (ids[:, 1 : 1 + NUMBER_WORDS] - len(SPECIALS)) @ 10 ** np.arange(NUMBER_WORDS)[::-1]
    return [("abcd"[letter - _IDS["a"]], number) for letter, number in zip(ids[:, 0], numbers.tolist(), strict=True)]
