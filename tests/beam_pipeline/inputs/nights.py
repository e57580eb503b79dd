"""A folder into which numbered rows arrive, and the dataset that a nightly command makes of it."""

import csv
import io
import json
import os
import time

import beam_pipeline
from tests.helpers import digits_vocabulary, row_numbers


def text_of(number):
    """Spell the number in six digits. The length of what follows tells neighbouring rows apart."""
    return " ".join(f"{number:06d}") + " x" * (number * number % 23)


def lines(numbers):
    return "".join(f"{text_of(number)}\n" for number in numbers).encode()


def table(ending, numbers, *, header=True):
    """Return rows as a file. In CSV, every third row has a cell of two lines, and every fifth a CR."""
    rows = [(text_of(number), text_of(number)) for number in numbers]
    if ending == "jsonl":
        return "".join(json.dumps({"source": source, "target": target}) + "\n" for source, target in rows).encode()
    names = [("source", "target")] * header
    if ending == "tsv":
        return "".join("\t".join(row) + "\n" for row in names + rows).encode()
    endings = ["\nx" * (number % 3 == 0) + "\rx" * (number % 5 == 0) for number in numbers]
    text = io.StringIO(newline="")
    csv.writer(text).writerows(
        names + [(source + end, target) for (source, target), end in zip(rows, endings, strict=True)]
    )
    return text.getvalue().encode()


def age(*paths, seconds=86_400):
    for path in paths:
        os.utime(path, (time.time() - seconds,) * 2)


class Nights:
    def __init__(self, folder):
        self.input = folder / "in"
        self.input.mkdir(parents=True)
        self.output = folder / "out"
        self._vocabulary = digits_vocabulary(folder)
        self._globs = {"source": self.input / "*.en*", "target": self.input / "*.cs*"}

    def read_tables(self):
        self._globs = {"input": self.input / "*.*"}

    def add(self, name, data):
        with open(self.input / name, "ab") as file:
            file.write(data)
        return self.input / name

    def add_pair(self, name, numbers):
        return [self.add(f"{name}.{language}", lines(numbers)) for language in ("en", "cs")]

    def keywords(self, **keywords):
        usual = {"vocab": self._vocabulary, "output": self.output, "append": True, "no_serving_graph": True}
        return self._globs | usual | keywords

    def run(self, **keywords):
        return beam_pipeline.build(**self.keywords(**keywords))

    def batches(self):
        return beam_pipeline.open_dataset(self.output).numpy("train", 1000)

    def rows(self):
        """Return the number of each row of the dataset, and check that its sides belong together."""
        numbers = []
        for inputs, targets in self.batches():
            assert row_numbers(inputs["encoder_inputs"]) == row_numbers(targets)
            numbers += row_numbers(targets)
        return numbers
