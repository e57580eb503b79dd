"""The pass that counts tokens, on the runners that RUNNERS names."""

import pytest

from tests.helpers import thorough
from tests.mixing import config, with_shares
from tests.runners.test_runners import assert_same_as_direct, cluster  # noqa: F401

pytestmark = [pytest.mark.xdist_group("runners"), thorough]


def test_shares_and_a_budget_give_the_local_runners_bytes(assert_same_as_direct, tmp_path):  # noqa: F811
    given = config(tmp_path, with_shares(tmp_path, a=3, b=1, c=1), task="lm", concatenate=True, sequence_length=16)
    assert_same_as_direct(given, "--token_budget=9000", "--num_shards=3", "--valid_fraction=0.1", "--dedup=exact")
