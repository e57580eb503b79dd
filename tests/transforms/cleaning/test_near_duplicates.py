"""The hashes of a long row, which stored state holds, do not depend on the parts in which it is hashed."""

import random

import pytest
import rensa

from transforms.cleaning import near_duplicates
from transforms.core.ragged import Ragged


def whole_signature(document):
    words = document.split()
    if len(words) * 20 > len(document):
        shingles = [" ".join(words[at : at + 5]) for at in range(len(words) - 4)]
    else:
        shingles = [document[at : at + 12] for at in range(len(document) - 11)]
    minhash = rensa.RMinHash(num_perm=128, seed=0)
    minhash.update(shingles)
    return minhash.digest()


@pytest.mark.parametrize("part_bytes", [1, 7, 100, 900, 10_000])
def test_a_row_has_the_same_signature_in_parts(monkeypatch, part_bytes):
    monkeypatch.setattr(near_duplicates, "PART_BYTES", part_bytes)
    noise = random.Random(0)

    def side(spaces):
        letters = [*"abž中😀" * 8, *noise.choices(" \t\u3000\x1c", k=spaces)]
        return "".join(noise.choices(letters, k=noise.choice([200, 300])))

    rows = [(side(spaces), noise.choice(["", "a", side(spaces)])) for spaces in (0, 1, 2, 3, 20) * 6]
    signatures = near_duplicates._signatures([Ragged.of_text(column) for column in zip(*rows, strict=True)])
    assert signatures.tolist() == [whole_signature(" ".join(row)) for row in rows]
