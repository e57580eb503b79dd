"""What the workers in this process are doing, for a launcher that shares the process with them."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager


class StoppedError(RuntimeError):
    """The launcher asked the workers to stop."""


class Activity:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._busy = 0
        self._counts: Counter[str] = Counter()
        self._stopping = False
        self._stop_on_failure = False
        self.failure: Exception | None = None

    def reset(self, *, stop_on_failure: bool = False) -> None:
        """`stop_on_failure` is for a runner that never retries: one worker's failure then ends the others."""
        with self._changed:
            self._counts.clear()
            self._stopping, self._stop_on_failure, self.failure = False, stop_on_failure, None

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
    def working(self) -> Iterator[None]:
        with self._changed:
            self.check()
            self._busy += 1
        try:
            yield
        except Exception as error:
            if self._stop_on_failure and not self._stopping:
                self._stopping, self.failure = True, error
            raise
        finally:
            with self._changed:
                self._busy -= 1
                self._changed.notify_all()

    def stop(self, *, timeout: float) -> None:
        """Ask the workers to stop, and wait until none is writing."""
        with self._changed:
            self._stopping = True
            self._changed.wait_for(lambda: not self._busy, timeout)

    def release(self) -> None:
        """Let other pipelines in this process run."""
        with self._changed:
            self._stopping = self._stop_on_failure = False


ACTIVITY = Activity()
