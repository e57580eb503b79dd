import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from transforms.core.permutation import permuted
from transforms.shuffle.packing import pack


@given(st.integers(1, 40), st.data(), st.sampled_from([None, "0"]))
def test_every_example_is_packed_once_and_every_record_fits(length, data, seed):
    sizes = np.array(
        data.draw(st.lists(st.tuples(st.integers(0, length), st.integers(1, length)), min_size=1, max_size=120))
    )
    first, second = sizes[:, 0].copy(), sizes[:, 1].copy()
    packing = pack(first, second, length=length, seed=seed)
    assert sorted(packing.members.tolist()) == list(range(len(sizes)))
    assert np.add.reduceat(sizes[packing.members], packing.borders[:-1]).max() <= length


def test_the_order_of_packed_records_shows_no_trend_in_length():
    first, second = np.random.default_rng(0).integers(4, 50, (2, 20_000))
    packing = pack(first, second, length=64, seed="0")
    lengths = first[packing.members]
    assert abs(np.corrcoef(lengths, np.arange(len(lengths)))[0, 1]) < 0.03
    assert np.mean(lengths[1:] == lengths[:-1]) < 0.04


@given(st.integers(1, 3000), st.text(max_size=5))
def test_the_shuffle_is_a_permutation(count, seed):
    assert sorted(permuted(np.arange(count), count, seed=seed).tolist()) == list(range(count))


def test_the_shuffle_spreads_neighbours_evenly():
    count = 200_003
    tenths = permuted(np.arange(count), count, seed="7") * 10 // count
    for one, other in ((np.arange(count) * 10 // count, tenths), (tenths[1:], tenths[:-1])):
        table = np.bincount(one * 10 + other)
        assert ((table - table.mean()) ** 2 / table.mean()).sum() < 135  # chi-squared, 81 degrees, p = 0.0002
