"""A mix that changes at given steps. Each corpus is one endless stream, from which every mix takes the next records.

The ranks share each step's records, and not each epoch's. So all that was read lies before one place in each corpus,
and a state can go on with other ranks, another batch size, or another schedule. The price is that every rank passes
over every record.
"""

import itertools
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from beam_pipeline.dataset.corpora import mix_weights, shards_by_corpus
from beam_pipeline.dataset.epoch import RecordOrder, Selection, buffer_records
from beam_pipeline.dataset.epoch_source import EpochSource, short_hash
from beam_pipeline.dataset.interleaving import InterleavedOrder, interleave
from beam_pipeline.dataset.mixed_corpora import CorpusStream, buffer_part, phases_of
from beam_pipeline.dataset.options import ReaderOptions
from beam_pipeline.dataset.row_batches import RowBatchReader
from beam_pipeline.dataset.schedule import Span, share_of
from beam_pipeline.dataset.state import was_replaced
from beam_pipeline.publishing.manifest import Manifest
from transforms.core.features import Arrays

_ENDLESS = 1 << 62
_EXAMPLE = 'as in [(0, {"web": 9, "books": 1}), (5000, {"web": 1, "books": 1})]'


class _Place(NamedTuple):
    """A position in a corpus's stream, with the two sizes that decide the stream's order. An append changes them."""

    records: int
    at_a_time: int
    position: int = 0

    def parts(self, first: int, stop: int, now: "_Place") -> Iterator[tuple["_Place", int]]:
        """Yield where these records lie, counted from here, and how many. A pass ends with the sizes it began with."""
        passes, left = -(-self.position // self.records), -self.position % self.records
        if first < left:
            yield self._replace(position=self.position + first), min(stop, left) - first
        if stop >= left:
            yield now._replace(position=passes * now.records + max(first - left, 0)), stop - max(first, left)


@dataclass(frozen=True)
class _Stage:
    """One mix of the schedule, as far as this reader gives it."""

    step: int
    weights: dict[str, float]
    phases: np.ndarray
    origin: int = 0  # the position at which the mix begins, among all records of the schedule
    offsets: Mapping[str, int] = field(default_factory=dict)  # where each corpus stood then, from the reader's start

    @property
    def hash(self) -> str:
        return short_hash([self.step, self.weights])

    def given_before(self, position: int) -> dict[str, int]:
        """Return how many records of each corpus the mix has given before a position."""
        within = position - self.origin
        firsts, _, _ = interleave(np.array(list(self.weights.values())), self.phases, within, within)
        return dict(zip(self.weights, firsts.tolist(), strict=True))

    def offsets_at(self, position: int) -> dict[str, int]:
        given = self.given_before(position)
        return {name: offset + given.get(name, 0) for name, offset in self.offsets.items()}


@dataclass(frozen=True, eq=False)
class _ScheduledSource(EpochSource):
    """All records of a schedule, as one epoch without end."""

    stages: list[_Stage]
    starts: dict[str, _Place]  # where the reader begins in each corpus
    sizes: dict[str, _Place]  # those of a pass that begins now

    def order(self, epoch: int) -> RecordOrder:
        return _ScheduledOrder(self)

    @property
    def order_hash(self) -> str:
        return short_hash(["schedule", self.options.shuffle and str(self.options.seed)])

    def stage_at(self, position: int) -> int:
        return bisect_right(self.stages, position, key=lambda stage: stage.origin) - 1


class _ContinuedCorpus:
    """A corpus's stream from the reader's start on. `offset` is where the present mix begins in it."""

    def __init__(self, source: _ScheduledSource, name: str) -> None:
        self._source, self._name, self.offset = source, name, 0
        self._opened: tuple[tuple[int, int], CorpusStream] | None = None

    def select(self, first: int, stop: int) -> Iterator[Selection]:
        start, now = self._source.starts[self._name], self._source.sizes[self._name]
        for place, count in start.parts(self.offset + first, self.offset + stop, now):
            if count:
                yield from self._stream(place).select(place.position, place.position + count)

    def _stream(self, place: _Place) -> CorpusStream:
        if self._opened is None or self._opened[0] != place[:2]:
            source = self._source
            shards = shards_by_corpus(source.manifest, source.split)[self._name]
            shards = shards[: np.cumsum([shard.records for shard in shards]).searchsorted(place.records) + 1]
            seed = f"{source.options.seed}/{self._name}" if source.options.shuffle else None
            stream = CorpusStream(
                source.folder, source.manifest, shards, seed=seed, at_a_time=place.at_a_time, mixes_runs=True
            )
            self._opened = place[:2], stream
        return self._opened[1]


class _ScheduledOrder(RecordOrder):
    def __init__(self, source: _ScheduledSource) -> None:
        self._source, self._schema = source, source.manifest.features
        self._corpora = {name: _ContinuedCorpus(source, name) for name in source.starts}
        self._mix: tuple[_Stage, RecordOrder] | None = None

    def _load(self, position: int) -> Selection:
        stages, number = self._source.stages, self._source.stage_at(position)
        stage = stages[number]
        if self._mix is None or self._mix[0] is not stage:
            for name, offset in stage.offsets.items():
                self._corpora[name].offset = offset
            order = InterleavedOrder(
                self._source.manifest,
                [self._corpora[name] for name in stage.weights],
                weights=np.array(list(stage.weights.values())),
                phases=stage.phases,
                positions=range(stages[number + 1].origin - stage.origin if stage is not stages[-1] else _ENDLESS),
                at_a_time=buffer_records(self._schema),
            )
            self._mix = stage, order
        return self._mix[1]._load(position - stage.origin)


class ScheduledReader(RowBatchReader):
    """Reads a split with a list of `(step, shares)` as its `mix`."""

    def __init__(self, folder: str, manifest: Manifest, split: str, options: ReaderOptions) -> None:
        mixes = _checked_mixes(options)
        super().__init__(folder, manifest, split, replace(options, mix=mixes[0][1], state=None, repeat=False))
        self.options, state = options, options.state or {}
        stages = []
        for step, mix in mixes:
            weights = mix_weights(manifest, split, replace(options, mix=mix))
            stages.append(_Stage(step, weights, phases_of(len(weights), seed=f"{options.seed}/phases/{step}")))

        # Each corpus gets the same part of the buffer in every mix, because that part decides its order.
        shards = shards_by_corpus(manifest, split)
        at_a_time = buffer_part(buffer_records(self.schema) / len(shards))
        sizes = {name: _Place(sum(shard.records for shard in own), at_a_time) for name, own in shards.items()}
        self._source = _ScheduledSource(folder, manifest, split, options, {}, [], False, [], dict(sizes), sizes)
        self._first_source = self._later_source = self._source
        if state:
            _check_state(self._source, state)
            self._source.starts.update({name: _Place(*place) for name, place in state["corpora"].items()})
        self._first_step, self._first_position = state.get("step", 0), state.get("read", 0)
        self._step_records = options.world_size * options.batch_size
        self._source.stages.extend(self._placed(stages, state))

        self._epoch_records = sum(sizes[name].records for name in {name for each in stages for name in each.weights})
        left = _ENDLESS if options.repeat is True else max(options.repeat, 1) * self._epoch_records
        left = max(left - self._first_position, 0)
        self._stop = self._first_position + left - (left % self._step_records if options.drop_remainder else 0)
        if not state and stages[-1].step and self._source.stages[-1].origin >= self._stop:
            raise ValueError(
                f"The mix from step {stages[-1].step:,} would never come, because the reader ends after "
                f"{-(-self._stop // self._step_records):,} steps. Pass repeat=True, or more epochs as repeat."
            )

    def _placed(self, stages: list[_Stage], state: Mapping[str, Any]) -> Iterator[_Stage]:
        """Yield the mixes from the reader's first step on. The first goes on where the state was, if it is the same."""
        stage = [each for each in stages if each.step <= self._first_step][-1]
        within = state["within"] if state.get("mix") == stage.hash else 0
        stage = replace(stage, origin=self._first_position - within)
        given = stage.given_before(self._first_position)
        stage = replace(stage, offsets={name: -given.get(name, 0) for name in self._source.starts})
        yield stage
        for later in stages:
            if later.step > self._first_step:
                origin = self._position_after(later.step - self._first_step)
                yield (stage := replace(later, origin=origin, offsets=stage.offsets_at(origin)))

    def _position_after(self, steps: int) -> int:
        return self._first_position + steps * self._step_records

    def state_after(self, steps: int) -> dict[str, Any]:
        source, position = self._source, min(self._position_after(steps), self._stop)
        stage = source.stages[source.stage_at(position)]
        places = {
            name: list(next(source.starts[name].parts(offset, offset, source.sizes[name]))[0])
            for name, offset in stage.offsets_at(position).items()
        }
        return self._state(
            position // self._epoch_records,
            step=self._first_step - (self._first_position - position) // self._step_records,
            read=position,
            mix=stage.hash,
            within=position - stage.origin,
            corpora=places,
        )

    def _share(self, step: int) -> list[Span]:
        """Return this rank's positions in one of the reader's steps."""
        first = min(self._position_after(step), self._stop)
        return share_of(
            [(first, min(first + self._step_records, self._stop))], self.options.rank, self.options.world_size
        )

    def steps(self) -> int | None:
        full = (self._stop - self._first_position) // self._step_records
        return None if self.options.repeat is True else full + len(self._share(full))

    def pools(self, worker: int = 0, workers: int = 1, *, pool_values: int = 0) -> Iterator[Arrays]:
        order, count = self._order_of(0), self.steps()
        steps = iter(range(worker, _ENDLESS if count is None else count, workers))
        while pool := list(itertools.islice(steps, self._pool_steps(pool_values))):
            spans = [span for step in pool for span in self._share(step)]
            are_adjacent = workers == self.options.world_size == 1
            yield order.read([(spans[0][0], spans[-1][1])] if are_adjacent else spans)


def _checked_mixes(options: ReaderOptions) -> list[tuple[int, Mapping[str, float]]]:
    mixes: list[Any] = list(options.mix or ())
    for each in mixes:
        if not (isinstance(each, list | tuple) and len(each) == 2 and isinstance(each[0], Integral)):
            raise ValueError(f"mix holds {each!r}. A schedule is a list of a step and its shares, {_EXAMPLE}.")
        if not isinstance(each[1], Mapping):
            raise ValueError(f"mix has {each[1]!r} at step {each[0]}. Give a dict of shares, {_EXAMPLE}.")
    steps = [int(step) for step, _ in mixes]
    if steps[0] != 0 or steps != sorted(set(steps)):
        raise ValueError(f"mix has the steps {steps}. They must start at 0 and rise, {_EXAMPLE}.")
    if options.max_tokens is not None or options.bucket:
        name = "bucket" if options.bucket else "max_tokens"
        raise ValueError(
            f"{name} sorts the records of many steps together, so a mix could not change at its step without skipping "
            "some of them. For a schedule, save padding with trim=True or with a build with --pack."
        )
    if options.epoch:
        raise ValueError(
            "A schedule counts its steps through all epochs, so it cannot start at an epoch. "
            "Read with repeat, and go on from a state."
        )
    return [(step, shares) for step, (_, shares) in zip(steps, mixes, strict=True)]


def _check_state(source: EpochSource, state: Mapping[str, Any]) -> None:
    if "corpora" not in state:
        raise ValueError(
            "This state was saved without a schedule, so it does not say where each corpus stopped. Pass the mix that "
            "it was saved with. A reader that starts with mix=[(0, {...})] can get further mixes later."
        )
    if was_replaced(source, state):
        raise ValueError(
            f"This state was saved on shards that {source.split} of {source.folder} does not have. The dataset was "
            "overwritten or compacted since, or the state is for another dataset or split. "
            f"Leave out the state, and count the schedule's steps from step {state['step']:,}."
        )
    if state["order"] != source.order_hash:
        raise ValueError("This state was saved with another shuffle or seed. Pass the same.")
