import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.shuffle.short_ids import with_full_ids, with_short_ids

ROWS = st.lists(st.lists(st.sampled_from([0, 7, 65_535, 65_536, -100]), max_size=3), min_size=1, max_size=3)


@given(st.lists(ROWS, min_size=1, max_size=4))
def test_ids_come_back_whole_also_where_only_some_tables_fit_in_two_bytes(parts):
    tables = [with_short_ids(Table({"ids": Ragged.of(rows)})) for rows in parts]
    rows = [row for part in parts for row in part]

    gathered = with_full_ids(Table.gather(tables, np.arange(len(rows))[::-1]))["ids"]
    joined = with_full_ids(Table.concatenate(tables))["ids"]

    assert (gathered.tolist(), joined.tolist()) == (rows[::-1], rows)
    assert gathered.values.dtype == joined.values.dtype == np.int32
