"""Seeded nights of input with its usual accidents, the nightly command, and an operator who changes the dataset."""

import gzip
import os
import random
import shutil
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import beam_pipeline

MIN_AGE = 600
_DIGITS, _REPEATED_LINES = 7, 3
_SPECIALS = ["[PAD]", "[UNK]", "[START]", "[END]"]

Delivery = Iterator[None]  # It writes files, and yields when it is done for the night.


class SimulatedNights:
    """Each night starts the delivery of one pair of files. Every row spells its own number on both sides."""

    def __init__(self, folder: Path, *, seed: int, rows_a_night: int, **keywords: Any) -> None:
        self.input = folder / "raw"
        self.input.mkdir(parents=True)
        self._archive = folder / "archive"
        self._archive.mkdir()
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
        self._under_way: dict[str, Delivery] = {}
        self._lines: dict[str, list[bytes]] = defaultdict(list)  # what each delivery has in the end
        self._plain: list[str] = []  # the deliveries that came whole and stay, which others may repeat
        self._removed_files: set[str] = set()
        self._removed_rows: set[int] = set()
        self._rows_read = 0
        self.operations: Counter[str] = Counter()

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
            *[self._repeating] * ("dedup" in self.keywords),
        ]

    def deliver(self, *deliveries: Callable[[str], Delivery]) -> None:
        """Let the deliveries under way go on, and start these. By default, every other night has an accident."""
        self._night += 1
        if not deliveries:
            deliveries = (self._random.choice(self.accidents()) if self._random.random() < 0.5 else self.whole,)
        names = [f"{self._night:04d}-{number}" for number in range(len(deliveries))]
        self._under_way |= {name: start(name) for name, start in zip(names, deliveries, strict=True)}
        self._go_on()

    def _go_on(self) -> None:
        self._under_way = {name: each for name, each in self._under_way.items() if next(each, "done") is None}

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

    def operate(self, *operations: Callable[[], None]) -> None:
        """Do these to the dataset, or by default one of them on every fourth night."""
        if not operations and self._plain and self._random.random() < 0.25:
            operations = (self._random.choice(self.all_operations()),)
        for operation in operations:
            operation()
            self.operations[operation.__name__.lstrip("_")] += 1

    def all_operations(self) -> list[Callable[[], None]]:
        return [self._roll_back, self._remove_rows, self._compact, self._remove_text, self._correct, self._remove_file]

    def _compact(self) -> None:
        beam_pipeline.compact(self.output)

    def _roll_back(self) -> None:
        """Go back to one of the last kept versions, fetch from the archive what it lacks, and append."""
        listed = beam_pipeline.versions(self.output).versions
        if kept := [each.version for each in listed if each.status == "kept"][-4:]:
            for path in beam_pipeline.rollback(self.output, to=self._random.choice(kept)).untaken:
                for archived in self._archive.glob(f"{_delivery_of(path)}.*"):
                    archived.rename(self.input / archived.name)
            self.build()

    def _remove_file(self) -> None:
        name = self._random.choice(sorted(self._lines.keys() - self._under_way.keys() - self._removed_files))
        beam_pipeline.remove(self.output, file=f"{name}*")
        self._removed_files.add(name)
        self._plain = [each for each in self._plain if each != name]

    def _correct(self) -> None:
        """Remove a delivery, and send it again in reverse order."""
        name = self._plain.pop(self._random.randrange(len(self._plain)))
        beam_pipeline.remove(self.output, file=f"{name}.en")
        self._lines[name] = [line for line in self._lines[name][::-1] if _number_of(line) not in self._removed_rows]
        self._write_pair(name, b"".join(self._lines[name]))
        self._rows_read += len(self._lines[name])
        self.build()

    def _chosen_line(self) -> tuple[str, int]:
        name = self._random.choice(self._plain)
        line = self._random.randrange(_REPEATED_LINES, len(self._lines[name]))
        self._removed_rows.add(_number_of(self._lines[name][line]))
        return name, line

    def _remove_rows(self) -> None:
        listed = self._archive / "rows.txt"
        listed.write_text("".join(f"{name}.en:{line + 1}\n" for name, line in (self._chosen_line() for _ in range(3))))
        beam_pipeline.remove(self.output, rows=listed)

    def _remove_text(self) -> None:
        name, line = self._chosen_line()
        beam_pipeline.remove(self.output, text=self._lines[name][line][: 2 * _DIGITS - 1].decode())

    def check(self) -> int:
        """Raise unless each row that should be there is there once, with both sides and its origin. Count them."""
        beam_pipeline.verify(self.output)
        data = beam_pipeline.open_dataset(self.output)
        parts = []
        for inputs, targets in data.numpy("train", 4096):
            np.testing.assert_array_equal(_numbers(inputs["encoder_inputs"]), _numbers(targets))
            parts.append(_numbers(targets))
        numbers = np.concatenate(parts)
        staying = (line for name, lines in self._lines.items() if name not in self._removed_files for line in lines)
        np.testing.assert_array_equal(np.sort(numbers), sorted(set(map(_number_of, staying)) - self._removed_rows))
        for record, number in enumerate(numbers.tolist()):
            ((path, line),) = data.origins("train", record)
            if _number_of(self._lines[_delivery_of(path)][line - 1]) != number:
                raise AssertionError(f"Record {record} holds row {number}, which is not line {line} of {path}.")
        train = data.manifest["splits"]["train"]
        np.testing.assert_equal(train["examples"], len(numbers))
        np.testing.assert_equal(train["read"], train["examples"] + sum(train["dropped"].values()))
        if not self.operations:  # A rollback forgets that a removed file was read.
            np.testing.assert_equal(train["read"], self._rows_read)
        return len(numbers)

    def _new_text(self, name: str) -> bytes:
        numbers = range(self.rows, self.rows + self._rows_a_night)
        self.rows += self._rows_a_night
        self._rows_read += self._rows_a_night
        lines = [(" ".join(f"{n:0{_DIGITS}d}") + " x" * self._random.randrange(20) + "\n").encode() for n in numbers]
        self._lines[name] += lines
        return b"".join(lines)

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
        self._write_pair(name, self._new_text(name))
        yield
        self._plain.append(name)

    def _repeating(self, name: str) -> Delivery:
        self._new_text(name)
        for earlier in self._random.sample(self._plain, min(3, len(self._plain))):
            self._lines[name] += self._lines[earlier][:_REPEATED_LINES]
            self._rows_read += _REPEATED_LINES
        self._write_pair(name, b"".join(self._lines[name]))
        yield

    def _growing(self, name: str) -> Delivery:
        text = self._new_text(name)
        self._write_pair(name, text)
        for _ in range(2):
            yield
            known = len(text)
            text += self._new_text(name)
            self._write_pair(name, self._cut(text, known))
        yield
        self._write_pair(name, text)

    def _one_side_ahead(self, name: str) -> Delivery:
        text = self._new_text(name)
        self._write_pair(name, text)
        yield
        text += self._new_text(name)
        self._write(f"{name}.en", text)
        yield
        self._write(f"{name}.cs", text)

    def _late_partner(self, name: str) -> Delivery:
        text = self._new_text(name)
        for language in self._random.sample(["en", "cs"], 2):
            self._write(f"{name}.{language}", text)
            yield

    def _cut_gzip(self, name: str) -> Delivery:
        data = gzip.compress(self._new_text(name))
        self._write(f"{name}.en.gz", data)
        self._write(f"{name}.cs.gz", self._cut(data, 2))
        yield
        self._write(f"{name}.cs.gz", data)

    def _gzip_members(self, name: str) -> Delivery:
        first, second = gzip.compress(self._new_text(name)), gzip.compress(self._new_text(name))
        for data in (first, first + self._cut(second), first + second):
            self._write_pair(name, data, ".gz")
            yield

    def _compressed_again(self, name: str) -> Delivery:
        text = self._new_text(name)
        self._write_pair(name, text)
        for level in (1, 9):
            yield
            self._remove(name)
            self._write_pair(name, gzip.compress(text, level), ".gz")

    def _misaligned(self, name: str) -> Delivery:
        text = self._new_text(name)
        self._write(f"{name}.en", text)
        self._write(f"{name}.cs", text.partition(b"\n")[2])
        for _ in range(self._random.randint(1, 3)):
            yield
        self._write(f"{name}.cs", text)

    def _empty_at_first(self, name: str) -> Delivery:
        self._write_pair(name, b"")
        yield
        self._write_pair(name, self._new_text(name))

    def _young(self, name: str) -> Delivery:
        text = self._new_text(name)
        half = self._cut(text)
        self._write(f"{name}.en", half)
        self._write(f"{name}.cs", half, is_young=True)
        yield
        self._write_pair(name, text)

    def _renamed_and_grown(self, name: str) -> Delivery:
        text = self._new_text(name)
        self._write_pair(f"{name}-part", text)
        yield
        self._remove(f"{name}-part")
        self._write_pair(name, text + self._new_text(name))

    def _delivered_twice(self, name: str) -> Delivery:
        self._write_pair(name, self._new_text(name))
        yield
        for language in ("en", "cs"):
            shutil.copy2(self.input / f"{name}.{language}", self.input / f"{name}-again.{language}")

    def _archived(self, name: str) -> Delivery:
        self._write_pair(name, self._new_text(name))
        yield
        for path in self.input.glob(f"{name}.*"):
            path.rename(self._archive / path.name)


def _numbers(ids: np.ndarray) -> np.ndarray:
    return (ids[:, :_DIGITS] - len(_SPECIALS)) @ 10 ** np.arange(_DIGITS - 1, -1, -1)


def _number_of(line: bytes) -> int:
    return int(line[: 2 * _DIGITS : 2])


def _delivery_of(path: str) -> str:
    return "-".join(Path(path).name.partition(".")[0].split("-")[:2])
