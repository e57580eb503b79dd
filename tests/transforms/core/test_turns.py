import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from transforms.core.activity import Activity, StoppedError
from transforms.core.turns import Turns


def enter(turns):
    with turns.take():
        return True


def test_a_thread_waits_for_another_but_not_for_itself():
    turns, entered = Turns(patience=600), threading.Event()
    other = threading.Thread(target=lambda: enter(turns) and entered.set())
    with turns.take():
        other.start()
        assert not entered.wait(0.05)
        assert enter(turns)
    other.join()
    assert entered.is_set()


def test_a_turn_that_is_never_given_back_does_not_block_for_ever():
    turns = Turns(patience=0.01)
    with turns.take(), ThreadPoolExecutor(1) as pool:
        assert pool.submit(enter, turns).result()


def test_a_waiting_thread_ends_when_the_run_is_stopped():
    turns, activity = Turns(patience=600), Activity()

    def work():
        with activity.working():
            activity.stop(timeout=0)
            enter(turns)

    with turns.take(), ThreadPoolExecutor(1) as pool, pytest.raises(StoppedError):
        pool.submit(work).result()
