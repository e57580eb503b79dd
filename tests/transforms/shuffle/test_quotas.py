import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from transforms.shuffle.quotas import LOTS, Quota, lots_of


def written(tokens, target, seed=0):
    lots = lots_of(np.arange(len(tokens)), seed=seed)
    return Quota.of(np.bincount(lots, tokens, LOTS).astype(np.int64), target).copies(lots)


@given(st.lists(st.integers(1, 1000), min_size=1, max_size=60), st.integers(0, 100_000), st.integers(0, 9))
def test_rows_come_equally_often_and_miss_by_at_most_half_a_lot(tokens, target, seed):
    copies = written(tokens, target, seed)
    assert set(copies) <= {target // sum(tokens), -(-target // sum(tokens))}
    largest = np.bincount(lots_of(np.arange(len(tokens)), seed=seed), tokens).max()
    assert 2 * abs(copies @ tokens - target) <= largest


@pytest.mark.parametrize(("rows", "part"), [(200, 0.3), (200, 2.5), (2_000_000, 0.0001), (2_000_000, 0.9)])
def test_few_unequal_rows_and_a_tiny_part_of_many_both_hit_the_target(rows, part):
    tokens = np.random.default_rng(0).lognormal(5, 1.5, rows).astype(np.int64) + 1
    target = round(tokens.sum() * part)
    assert written(tokens, target) @ tokens == pytest.approx(target, rel=0.002)


def test_the_chosen_rows_are_a_fair_sample():
    tokens = np.tile([10, 1000], 50_000)
    copies = written(tokens, tokens.sum() // 5)
    parts = [copies[::2], copies[1::2], copies[:50_000], copies[50_000:]]
    assert [part.mean() for part in parts] == pytest.approx([0.2] * 4, abs=0.01)
    assert (copies != written(tokens, tokens.sum() // 5, seed=1)).mean() > 0.3
