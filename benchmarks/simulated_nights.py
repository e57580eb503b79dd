"""Seeded nights of input with its usual accidents, and the nightly command that takes it in."""

import gzip
import os
import random
import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import beam_pipeline

MIN_AGE = 600
_DIGITS = 7
_SPECIALS = ["[PAD]", "[UNK]", "[START]", "[END]"]

Delivery = Iterator[None]  # It writes files, and yields when it is done for the night.


class SimulatedNights:
    """Each night starts the delivery of one pair of files. Every row spells its own number on both sides."""

    def __init__(self, folder: Path, *, seed: int, rows_a_night: int, **keywords: Any) -> None:
        self.input = folder / "raw"
        self.input.mkdir(parents=True)
        self.output = folder / "dataset"
        (folder / "vocab.txt").write_text("\n".join([*_SPECIALS, *"0123456789x", ""]))
        self.keywords: dict[str, Any] = {
            "source": self.input / "*.en*",
            "target": self.input / "*.cs*",
            "vocab": folder / "vocab.txt",
            "output": self.output,
            "append": True,
            "min_age": MIN_AGE,
            "skip_bad_files": True,
            "no_serving_graph": True,
            **keywords,
        }
        self.rows = 0  # how many have been made
        self.skipped: Counter[str] = Counter()  # by reason
        self._random = random.Random(seed)
        self._rows_a_night = rows_a_night
        self._night = 0
        self._under_way: list[Delivery] = []

    def accidents(self) -> list[Callable[[str], Delivery]]:
        return [
            self._growing,
            self._one_side_ahead,
            self._late_partner,
            self._cut_gzip,
            self._gzip_members,
            self._compressed_again,
            self._misaligned,
            self._empty_at_first,
            self._young,
            self._renamed_and_grown,
            self._delivered_twice,
            self._archived,
        ]

    def deliver(self, *deliveries: Callable[[str], Delivery]) -> None:
        """Let the deliveries under way go on, and start these. By default, every other night has an accident."""
        self._night += 1
        if not deliveries:
            deliveries = (self._random.choice(self.accidents()) if self._random.random() < 0.5 else self.whole,)
        self._under_way += [start(f"{self._night:04d}-{number}") for number, start in enumerate(deliveries)]
        self._go_on()

    def _go_on(self) -> None:
        self._under_way = [delivery for delivery in self._under_way if next(delivery, "done") is None]

    def build(self) -> beam_pipeline.BuildResult:
        result = beam_pipeline.build(**self.keywords)
        self.skipped.update(entry.reason for entry in result.skipped)
        return result

    def finish(self) -> beam_pipeline.BuildResult:
        """Run nights without new deliveries until none is under way."""
        while True:
            self._go_on()
            result = self.build()
            if not self._under_way:
                return result

    def check(self) -> None:
        """Raise unless the dataset holds each row once, with both of its sides, and has dropped none."""
        beam_pipeline.verify(self.output)
        data = beam_pipeline.open_dataset(self.output)
        numbers = []
        for inputs, targets in data.numpy("train", 4096):
            np.testing.assert_array_equal(_numbers(inputs["encoder_inputs"]), _numbers(targets))
            numbers.append(_numbers(targets))
        np.testing.assert_array_equal(np.sort(np.concatenate(numbers)), np.arange(self.rows))
        np.testing.assert_equal(data.manifest["splits"]["train"]["read"], self.rows)

    def _new_text(self) -> bytes:
        numbers = range(self.rows, self.rows + self._rows_a_night)
        self.rows += self._rows_a_night
        return "".join(
            " ".join(f"{n:0{_DIGITS}d}") + " x" * self._random.randrange(20) + "\n" for n in numbers
        ).encode()

    def _write(self, name: str, data: bytes, *, is_young: bool = False) -> None:
        """Write a file, and make it just old enough to be taken."""
        path = self.input / name
        path.write_bytes(data)
        if not is_young:
            os.utime(path, (time.time() - MIN_AGE - 1,) * 2)

    def _write_pair(self, name: str, data: bytes, ending: str = "") -> None:
        self._write(f"{name}.en{ending}", data)
        self._write(f"{name}.cs{ending}", data)

    def _remove(self, name: str) -> None:
        for path in self.input.glob(f"{name}.*"):
            path.unlink()

    def _cut(self, data: bytes, least: int = 1) -> bytes:
        return data[: self._random.randrange(least, len(data))]

    def whole(self, name: str) -> Delivery:
        self._write_pair(name, self._new_text())
        yield

    def _growing(self, name: str) -> Delivery:
        text = self._new_text()
        self._write_pair(name, text)
        for _ in range(2):
            yield
            known = len(text)
            text += self._new_text()
            self._write_pair(name, self._cut(text, known))
        yield
        self._write_pair(name, text)

    def _one_side_ahead(self, name: str) -> Delivery:
        text = self._new_text()
        self._write_pair(name, text)
        yield
        text += self._new_text()
        self._write(f"{name}.en", text)
        yield
        self._write(f"{name}.cs", text)

    def _late_partner(self, name: str) -> Delivery:
        text = self._new_text()
        for language in self._random.sample(["en", "cs"], 2):
            self._write(f"{name}.{language}", text)
            yield

    def _cut_gzip(self, name: str) -> Delivery:
        data = gzip.compress(self._new_text())
        self._write(f"{name}.en.gz", data)
        self._write(f"{name}.cs.gz", self._cut(data, 2))
        yield
        self._write(f"{name}.cs.gz", data)

    def _gzip_members(self, name: str) -> Delivery:
        first, second = gzip.compress(self._new_text()), gzip.compress(self._new_text())
        for data in (first, first + self._cut(second), first + second):
            self._write_pair(name, data, ".gz")
            yield

    def _compressed_again(self, name: str) -> Delivery:
        text = self._new_text()
        self._write_pair(name, text)
        for level in (1, 9):
            yield
            self._remove(name)
            self._write_pair(name, gzip.compress(text, level), ".gz")

    def _misaligned(self, name: str) -> Delivery:
        text = self._new_text()
        self._write(f"{name}.en", text)
        self._write(f"{name}.cs", text.partition(b"\n")[2])
        for _ in range(self._random.randint(1, 3)):
            yield
        self._write(f"{name}.cs", text)

    def _empty_at_first(self, name: str) -> Delivery:
        self._write_pair(name, b"")
        yield
        self._write_pair(name, self._new_text())

    def _young(self, name: str) -> Delivery:
        text = self._new_text()
        half = self._cut(text)
        self._write(f"{name}.en", half)
        self._write(f"{name}.cs", half, is_young=True)
        yield
        self._write_pair(name, text)

    def _renamed_and_grown(self, name: str) -> Delivery:
        text = self._new_text()
        self._write_pair(f"{name}-part", text)
        yield
        self._remove(f"{name}-part")
        self._write_pair(name, text + self._new_text())

    def _delivered_twice(self, name: str) -> Delivery:
        yield from self.whole(name)
        for language in ("en", "cs"):
            shutil.copy2(self.input / f"{name}.{language}", self.input / f"{name}-again.{language}")

    def _archived(self, name: str) -> Delivery:
        yield from self.whole(name)
        self._remove(name)


def _numbers(ids: np.ndarray) -> np.ndarray:
    return (ids[:, :_DIGITS] - len(_SPECIALS)) @ 10 ** np.arange(_DIGITS - 1, -1, -1)
