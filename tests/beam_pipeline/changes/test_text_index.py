"""Many files that start alike, as those with a licence at the top do."""

import gzip
import io
import random

import numpy as np
import pytest

from tests.beam_pipeline.inputs.nights import Nights, table
from transforms import storage
from transforms.storage import fingerprints

SHARED = range(100)  # These rows fill more than the head by which files are indexed.


@pytest.fixture
def nights(tmp_path):
    made = Nights(tmp_path)
    made.read_tables()
    return made


def day(number):
    return table("tsv", [*SHARED, 1000 + number])


def own_rows(nights):
    return sorted(number for number in nights.rows() if number >= 1000)


@pytest.mark.parametrize("keeps_days", [True, False])
def test_an_append_opens_each_file_only_a_few_times(nights, monkeypatch, keeps_days):
    days = [nights.add(f"{number}.tsv", day(number)) for number in range(60)]
    nights.run()
    for path in () if keeps_days else days:
        path.unlink()
    for number in range(60, 120):
        nights.add(f"{number}.tsv", day(number))
    opened, open_stream = [], storage.open_stream
    monkeypatch.setattr(storage, "open_stream", lambda path: opened.append(path) or open_stream(path))
    nights.run()
    assert max(map(opened.count, map(str, nights.input.iterdir()))) < 30
    assert own_rows(nights) == list(range(1000, 1120))


def test_among_them_renamed_grown_joined_and_partial_files_are_all_known(nights):
    for number in range(30):
        nights.add(f"{number:02d}.tsv", day(number))
    nights.add("30.tsv", day(30) + table("tsv", [1031], header=False))
    nights.add("joined-at-once.tsv", day(15) + day(16) + table("tsv", [1032], header=False))
    nights.run()
    assert own_rows(nights) == list(range(1000, 1033))
    (nights.input / "10.tsv").rename(nights.input / "grown.tsv")
    nights.add("grown.tsv", table("tsv", [1033], header=False))
    (nights.input / "11.tsv").unlink()
    nights.add("packed.tsv.gz", gzip.compress(day(11)))
    nights.add("joined.tsv", day(12) + day(13) + table("tsv", [1034], header=False))
    nights.add("partial.tsv", day(30))
    nights.add("new.tsv", day(35))
    nights.run()
    assert own_rows(nights) == list(range(1000, 1036))


@pytest.mark.parametrize("seed", range(20))
def test_one_pass_gives_each_prefix_the_fingerprint_of_such_a_file(monkeypatch, seed):
    monkeypatch.setattr(fingerprints, "PIECE_BYTES", 64)
    noise = random.Random(seed)
    data = noise.randbytes(noise.choice([0, 64, 128, noise.randrange(300)]))
    sizes = sorted({*noise.sample(range(1, 320), 40), 64, 128})[: noise.randrange(1, 60)]
    expected = []
    for size in (size for size in sizes if size <= len(data)):
        running = fingerprints.RunningFingerprint()
        running.update(data[:size])
        expected.append(running.content().fingerprint)
    assert list(fingerprints.prefix_fingerprints(io.BytesIO(data), np.array(sizes))) == expected
