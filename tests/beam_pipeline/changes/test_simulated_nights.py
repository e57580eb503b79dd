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


def test_every_operation_between_the_nights(tmp_path):
    nights = SimulatedNights(tmp_path, seed=2, rows_a_night=20, dedup="exact", direct_num_workers=1)
    for _ in range(2):
        nights.deliver(*[nights.whole] * 3)
        nights.build()
    for operation, accident in zip(nights.all_operations(), nights.accidents()[::-2], strict=False):
        nights.deliver(accident, nights.accidents()[-1])
        nights.build()
        nights.operate(operation)
    nights.finish()
    assert nights.check() < nights.rows and len(nights.operations) == 6


@thorough
@pytest.mark.parametrize("seed", range(3))
def test_a_month_of_nights(tmp_path, seed):
    nights = SimulatedNights(tmp_path, seed=seed, rows_a_night=40, row_ids=True, dedup="exact")
    for _ in range(30):
        nights.deliver()
        nights.build()
        nights.operate()
    assert not nights.finish().skipped
    nights.check()
