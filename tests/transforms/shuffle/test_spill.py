import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.shuffle import spill

ROWS = st.lists(st.tuples(st.integers(0, 999), st.lists(st.integers(0, 70_000), max_size=4)), max_size=30)


@given(st.lists(ROWS, max_size=6))
def test_rows_come_back_whole_and_sorted_when_they_do_not_fit_in_memory(tables):
    with mock.patch.multiple(spill, BUFFER_BYTES=300, SORT_BYTES=200), tempfile.TemporaryDirectory() as folder:
        spiller, spilled = spill.Spiller(folder, np.array([0, 400, 1000])), []
        for rows in tables:
            spilled += spiller.add(
                Table({"key": np.array([key for key, _ in rows], np.int64), "ids": Ragged.of([ids for _, ids in rows])})
            )
        spilled += spiller.flush()
        result = [
            row
            for group, span in enumerate([(0, 400), (400, 1000)])
            for table in spill.in_key_order([ref for n, ref in spilled if n == group], *span, folder)
            for row in zip(table["key"].tolist(), table["ids"].tolist(), strict=True)
        ]
        assert {str(path) for path in Path(folder).iterdir()} == {ref.path for _, ref in spilled}
    assert [key for key, _ in result] == sorted(key for key, _ in result)
    assert sorted(result) == sorted(row for rows in tables for row in rows)


@given(st.integers(1, 3000), st.integers(0, 63), st.integers(0, 100), st.integers(0, 2**32))
def test_keys_are_sorted_as_numpy_sorts_them_whether_they_are_spread_or_clump(count, bits, clumped, seed):
    random = np.random.default_rng(seed)
    spread = random.integers(0, 1 << bits, count)
    keys = random.permutation(np.append(spread, spread[0] // 2 + random.integers(0, 3, clumped)))
    assert spill._sorting_order(keys).tolist() == np.argsort(keys, kind="stable").tolist()
