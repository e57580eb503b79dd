"""Which records each rank reads at each step. It is pure arithmetic, so a saved position is a few numbers.

An epoch puts the records in one order. Each rank reads a range of that order. If the number of ranks
or the batch size changes mid-epoch, what is left of all ranges is shared out anew.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

Span = tuple[int, int]
Phase = tuple[int, int, int]  # a part of an epoch with one setting, as (world_size, steps, batch_size)


def size_of(spans: list[Span]) -> int:
    return sum(stop - start for start, stop in spans)


def part_of(spans: list[Span], first: int, stop: int) -> list[Span]:
    """Return the positions `first` up to `stop`, counting through `spans`.

    >>> part_of([(0, 3), (10, 15)], 2, 5)
    [(2, 3), (10, 12)]
    """
    parts, passed = [], 0
    for start, end in spans:
        low, high = max(start, start + first - passed), min(end, start + stop - passed)
        if low < high:
            parts.append((low, high))
        passed += end - start
    return parts


def share_of(spans: list[Span], rank: int, world_size: int) -> list[Span]:
    size = size_of(spans)
    return part_of(spans, -(-size * rank // world_size), -(-size * (rank + 1) // world_size))


@dataclass(frozen=True)
class Schedule:
    records: int
    batch_size: int
    world_size: int
    drop_remainder: bool
    epoch: int = 0
    phases: tuple[Phase, ...] = ()  # what has been read of this epoch so far
    appended: int = 0  # the records that later epochs have beyond those of this one

    def _current_phase(self) -> tuple[tuple[Phase, ...], int]:
        """Return the phases before the one that goes on now, and the steps that this one has taken."""
        if self.phases and (self.phases[-1][0], self.phases[-1][2]) == (self.world_size, self.batch_size):
            return self.phases[:-1], self.phases[-1][1]
        return self.phases, 0

    @property
    def steps_done(self) -> int:
        return self._current_phase()[1]

    def _to_share(self) -> list[Span]:
        """Return the positions that the earlier phases left unread."""
        left = [(0, self.records)]
        for world_size, steps, batch_size in self._current_phase()[0]:
            shares = (share_of(left, rank, world_size) for rank in range(world_size))
            left = [span for share in shares for span in part_of(share, steps * batch_size, self.records)]
        return left

    def share(self, rank: int) -> list[Span]:
        """Return the rank's positions in this epoch's order, those of `steps_done` included."""
        share = share_of(self._to_share(), rank, self.world_size)
        return part_of(share, 0, self.longest_steps() * self.batch_size) if self.drop_remainder else share

    def longest_steps(self) -> int:
        records, per_step = size_of(self._to_share()), self.world_size * self.batch_size
        return records // per_step if self.drop_remainder else -(-records // per_step)

    def steps_left(self, rank: int) -> int:
        return max(0, -(-size_of(self.share(rank)) // self.batch_size) - self.steps_done)

    def next_epoch(self) -> "Schedule":
        return replace(self, records=self.records + self.appended, epoch=self.epoch + 1, phases=(), appended=0)

    def epochs(self, count: int | None) -> Iterator["Schedule"]:
        """Yield the rest of this epoch and those after it, `count` in all, or without end."""
        schedule = self
        while count is None or schedule.epoch < self.epoch + count:
            yield schedule
            schedule = schedule.next_epoch()

    def after(self, steps: int) -> "Schedule":
        phases, done = self._current_phase()
        if done + steps < self.longest_steps():
            return replace(self, phases=(*phases, (self.world_size, done + steps, self.batch_size))) if steps else self
        fresh = self.next_epoch()
        epochs, steps = divmod(done + steps - self.longest_steps(), max(fresh.longest_steps(), 1))
        return replace(
            fresh, epoch=fresh.epoch + epochs, phases=((self.world_size, steps, self.batch_size),) if steps else ()
        )
