"""Random cases: a few seeded ones, or fresh ones for FUZZ_SECONDS a test. docs/development.md has the command."""

import os
import random
import time

import numpy as np
import pytest

from tests.helpers import THOROUGH
from transforms.core.ragged import Ragged

slow = pytest.mark.skipif(not (THOROUGH or os.environ.get("FUZZ_SECONDS")), reason="slow: THOROUGH=1 runs it")
_SEEDED = 150
# Each of these takes a path of its own in some kernel: by its width, its case, or as a space.
CHARACTERS = (
    "aaabbZ   .'1\t\0\x1c\x7f\x85\xa0\xadžžŽİȺẞΣσſ\u0301ʰ\u0800\u1680\u2003\u2126\u3000中\ud7ff\ufeff😀𐐀\U0010ffff"
)
ODD_BYTES = b"\0\t\n\r \"',;\\{}[]<>&\x80\x9f\xa0\xbf\xc0\xc2\xe0\xed\xef\xf0\xf4\xff"


def run(check):
    seconds, started = float(os.environ.get("FUZZ_SECONDS", 0)), time.monotonic()
    first = count = random.randrange(1 << 40) if seconds else 0
    while time.monotonic() - started < seconds or count - first < _SEEDED:
        try:
            check(random.Random(count))
        except BaseException as error:
            error.add_note(f"The seed is {count}.")
            raise
        count += 1
    print(f"{count - first:,} cases")


def text(noise, characters=CHARACTERS):
    """Often of a length beside a multiple of the kernels' 32-byte windows."""
    some = noise.choices(characters, k=noise.choice([1, 2, 4, 12, 60]))
    return "".join(
        noise.choices(some, k=noise.choice([noise.randrange(9), noise.randrange(28, 36), noise.randrange(140)]))
    )


def mutated(noise, content):
    data = bytearray(content)
    for _ in range(noise.choice([1, 1, 2, 6])):
        at, size = noise.randrange(len(data) + 1), noise.choice([0, 1, 1, 1, 4, 40])
        data[at : at + size] = noise.choice(
            [b"", bytes([noise.choice(ODD_BYTES)]), noise.randbytes(size), data[at : at + size] * 3]
        )
    return bytes(data[: noise.randrange(len(data) + 1)] if noise.random() < 0.1 else data)


def scattered(noise, rows):
    """Rows with stray bytes between them, and sometimes none after the last."""
    spaced = Ragged.of_text(part for row in rows for part in (noise.randbytes(noise.randrange(3)), row))
    values = np.append(spaced.values, np.full(noise.choice([0, 0, 1, 70]), 32, np.uint8))
    return Ragged(values, spaced.starts[1::2].copy(), spaced.stops[1::2].copy())
