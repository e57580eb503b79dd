"""An output format is one class with its writer and its records, and one line in a table."""

import json

import numpy as np

from tests.helpers import assert_same_records, numbered_corpus, row_numbers
from transforms import storage
from transforms.writers.base import OutputFormat, damaged
from transforms.writers.registry import OUTPUT_FORMATS


class Writer:
    def __init__(self, sink):
        self._sink = sink

    def write(self, records):
        columns = [feature.to_array().tolist() for feature in records.values()]
        for row in zip(*columns, strict=True):
            self._sink.write(json.dumps(dict(zip(records, row, strict=True))).encode() + b"\n")

    def close(self):
        self._sink.write(b"end\n")


class Lines(list):
    def parse(self, rows, schema):
        return {
            name: np.array([json.loads(line)[name] for line in self], each.dtype)[rows] for name, each in schema.items()
        }


class JsonLines(OutputFormat):
    name = "jsonl"

    def open_writer(self, sink, schema):
        return Writer(sink)

    def read(self, shard, *, at_a_time):
        *lines, last = storage.read(shard.path).splitlines()
        if (len(lines), last) != (shard.records, b"end"):
            raise damaged(shard.path, "it ends early")
        return (Lines(lines[first : first + at_a_time]) for first in range(0, len(lines), at_a_time))


def test_a_new_output_format_runs_through_every_command(every_command, build, refused, tmp_path, monkeypatch):
    monkeypatch.setitem(OUTPUT_FORMATS, "jsonl", f"{__name__}:JsonLines")
    flags = [*numbered_corpus(tmp_path, 9), "--num_shards=2"]
    built, planned, inspected, (inputs, targets) = every_command(*flags, "--output_format=jsonl")
    assert [path.name for path in built.shards()] == ["part-00000.jsonl", "part-00001.jsonl"]
    assert_same_records(inputs | {"decoder_targets": targets}, build(*flags).records())
    assert sorted(row_numbers(inputs["encoder_inputs"])) == list(range(9)) and "source  0 0 0 0 0" in inspected
    (estimate,) = (each["unpacked"]["nbytes"] for each in planned["candidates"] if each["sequence_length"] == 64)
    assert estimate == sum(path.stat().st_size for path in built.shards()) - len("end\n")
    assert "it reads no jsonl shards" in built.out

    night = numbered_corpus(tmp_path, 3, first=9, name="night2")
    assert (
        build(*night, flags[-1], "--output_format=jsonl", "--append", output=built.folder).shards()[-1].name
        == "part-00003.jsonl"
    )
    assert "cannot have --compression=gzip" in refused(*flags, "--output_format=jsonl", "--compression=gzip")
