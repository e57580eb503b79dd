import pickle

import pytest

from transforms.core.activity import Activity, StoppedError
from transforms.stages.base import Stage


class Echo(Stage):
    def apply(self, element):
        yield element


def test_a_late_worker_of_a_stopped_run_stays_stopped_and_stops_no_later_run():
    first, second = Activity(stop_on_failure=True), Activity(stop_on_failure=True)
    with first.launching():
        late = pickle.dumps(Echo())
        first.stop(timeout=0)
    with second.launching():
        with pytest.raises(StoppedError):
            list(pickle.loads(late).process(1))
        assert list(Echo().process(2)) == [2] and second.failure is None
    assert list(Echo().process(3)) == [3]
