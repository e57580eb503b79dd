"""What the workers of one run are doing, for a launcher that shares its process with them."""

import threading
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class StoppedError(RuntimeError):
    """The run was stopped, by the launcher or by another worker's failure."""


class Activity:
    """Counts a run's progress, and lets its workers be stopped. Each run has its own, so none can stop another.

    `stop_on_failure` is for a runner that never retries: one worker's failure then ends the others.
    """

    def __init__(self, *, stop_on_failure: bool = False) -> None:
        self.run_id = uuid.uuid4().hex
        self.failure: Exception | None = None
        self._stop_on_failure = stop_on_failure
        self._stopping = False
        self._busy = 0
        self._counts: Counter[str] = Counter()
        self._changed = threading.Condition()

    def add(self, name: str, amount: int) -> None:
        with self._changed:
            self._counts[name] += amount

    def counts(self) -> Counter[str]:
        with self._changed:
            return self._counts.copy()

    def check(self) -> None:
        if self._stopping:
            raise StoppedError("The job was stopped.")

    @contextmanager
    def launching(self) -> Iterator[None]:
        """Let the stages that are created inside report to this activity."""
        _RUNS[self.run_id] = self
        token = _CURRENT.set(self)
        try:
            yield
        finally:
            _CURRENT.reset(token)
            if not self._stopping:  # A stopped run stays known, because one of its threads may wake up later.
                del _RUNS[self.run_id]

    @contextmanager
    def working(self) -> Iterator[None]:
        """Mark a piece of a worker's work, for whose end `stop` waits."""
        with self._changed:
            self.check()
            self._busy += 1
        token = _CURRENT.set(self)
        try:
            yield
        except Exception as error:
            if self._stop_on_failure and not self._stopping:
                self._stopping = True
                self.failure = error
            raise
        finally:
            _CURRENT.reset(token)
            with self._changed:
                self._busy -= 1
                self._changed.notify_all()

    def stop(self, *, timeout: float) -> None:
        """Ask the workers to stop, and wait until none of them is writing."""
        with self._changed:
            self._stopping = True
            self._changed.wait_for(lambda: not self._busy, timeout)


_UNWATCHED = Activity()  # Stages in a user's own pipeline or on a remote worker report here, and it is never stopped.
_RUNS: dict[str, Activity] = {}
_CURRENT: ContextVar[Activity] = ContextVar("activity")


def current_activity() -> Activity:
    """Return the activity of the run that this thread works for. A long loop calls its `check`."""
    return _CURRENT.get(_UNWATCHED)


def activity_of(run_id: str) -> Activity:
    return _RUNS.get(run_id, _UNWATCHED)
