"""Whatever happens to the input, the nightly command exits 0 and the dataset ends up with each row once."""

import pytest

from benchmarks.simulated_nights import SimulatedNights
from tests.helpers import thorough


def test_every_accident_at_once(tmp_path):
    nights = SimulatedNights(tmp_path, seed=1, rows_a_night=40)
    nights.deliver(*nights.accidents())
    nights.build()
    assert not nights.finish().skipped
    nights.check()
    assert nights.skipped.keys() >= {"young", "arriving", "bad", "unfinished_line"}


@thorough
@pytest.mark.parametrize("seed", range(3))
def test_a_month_of_nights(tmp_path, seed):
    nights = SimulatedNights(tmp_path, seed=seed, rows_a_night=40, row_ids=True)
    for _ in range(30):
        nights.deliver()
        nights.build()
    assert not nights.finish().skipped
    nights.check()
