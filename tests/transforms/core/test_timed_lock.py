import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from transforms.core.activity import Activity, StoppedError
from transforms.core.timed_lock import TimedLock


def enter(lock):
    with lock.take():
        return True


def test_a_thread_waits_for_another_but_not_for_itself():
    lock, entered = TimedLock(timeout=600), threading.Event()
    other = threading.Thread(target=lambda: enter(lock) and entered.set())
    with lock.take():
        other.start()
        assert not entered.wait(0.05)
        assert enter(lock)
    other.join()
    assert entered.is_set()


def test_a_turn_that_is_never_given_back_does_not_block_for_ever():
    lock = TimedLock(timeout=0.01)
    with lock.take(), ThreadPoolExecutor(1) as pool:
        assert pool.submit(enter, lock).result()


def test_a_waiting_thread_ends_when_the_run_is_stopped():
    lock, activity = TimedLock(timeout=600), Activity()

    def work():
        with activity.working():
            activity.stop(timeout=0)
            enter(lock)

    with lock.take(), ThreadPoolExecutor(1) as pool, pytest.raises(StoppedError):
        pool.submit(work).result()
