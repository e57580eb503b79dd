"""Every format of ids gives back what it was given, and notices damage."""

import dataclasses
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import assert_same_records, numbered_corpus, row_numbers, thorough, tree_of
from tests.tasks import FORMS, VOCABULARY, input_of
from tests.transforms.writers.shards import written
from transforms.core.features import UNBOUNDED, Dense, Feature, Padded, Unpadded, joined
from transforms.core.ragged import Ragged
from transforms.writers import parquet
from transforms.writers.array_record import ArrayRecord
from transforms.writers.base import DamagedShardError
from transforms.writers.megatron import Megatron
from transforms.writers.parquet import Parquet

SCHEMA = {
    "padded": Feature("int64", (5,)),
    "ragged": Feature("int64", (8,), ragged=True),
    "label": Feature("int64", ()),
    "score": Feature("float32", ()),
    "embedding": Feature("float32", (2,)),
}
DOCUMENTS = {"input_ids": Feature("int32", UNBOUNDED, ragged=True)}
FORMATS = [(Parquet(), SCHEMA), (Parquet("gzip"), SCHEMA), (ArrayRecord(), SCHEMA), (Megatron(), DOCUMENTS)]
each_format = pytest.mark.parametrize(("output_format", "schema"), FORMATS, ids=["parquet", "gzip", "array", "bin"])
ROWS = st.lists(st.sampled_from([0, 7, 300, 65_535, 65_536, (1 << 31) - 1, -100]), min_size=1, max_size=8)


def columns_of(rows, schema):
    if not rows:
        return {}
    ids, numbers = Ragged.of(rows)[::-1], np.array([row[0] for row in rows])
    columns = {
        "padded": Padded(ids, 5, pad=3),
        "ragged": Unpadded(ids, 8),
        "label": Dense(numbers << 3),
        "score": Dense(numbers.astype(np.float32) / 3),
        "embedding": Dense(np.stack([numbers, -numbers], axis=1).astype(np.float32)),
        "input_ids": Unpadded(ids, int(ids.lengths.max())),
    }
    return {name: columns[name] for name in schema}


@each_format
@settings(max_examples=15)
@given(chunks=st.lists(st.lists(ROWS, max_size=6), max_size=3), at_a_time=st.integers(1, 7))
def test_records_come_back_in_order_and_by_number(output_format, schema, tmp_path_factory, chunks, at_a_time):
    chunks = [columns_of(rows, schema) for rows in chunks]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parquet, "_ROW_GROUP_VALUES", 30)
        shard = written(output_format, schema, chunks, tmp_path_factory.mktemp("shard"))
    output_format.check(shard, schema)
    parts = [records.parse(slice(None), schema) for records in output_format.read(shard, at_a_time=at_a_time)]
    sizes = [len(part[next(iter(schema))]) for part in parts]
    assert sizes == [min(at_a_time, shard.records - first) for first in range(0, shard.records, at_a_time)]
    if shard.records:
        expected = joined([{name: each.to_array() for name, each in chunk.items()} for chunk in chunks if chunk])
        assert_same_records(joined(parts), expected)
        assert [values.dtype for values in parts[0].values()] == [values.dtype for values in expected.values()]
        read = pickle.loads(pickle.dumps(output_format.open_indexed(shard, schema)))
        assert_same_records(joined([read(number) for number in range(shard.records)]), expected)


def _flip(path):
    data = bytearray(path.read_bytes())
    data[{".parquet": 60, ".array_record": 600, ".idx": 70}[path.suffix]] ^= 1
    path.write_bytes(data)


@each_format
@pytest.mark.parametrize("damage", [Path.unlink, _flip, lambda path: path.write_bytes(path.read_bytes()[:-4]), None])
def test_damage_is_named(output_format, schema, tmp_path, damage):
    shard = written(output_format, schema, [columns_of([[n, 6, 7] for n in range(30)], schema)], tmp_path)
    if damage:
        damage(Path([shard.path, *shard.companions][-1]))
    else:
        shard = dataclasses.replace(shard, records=29)
    with pytest.raises(DamagedShardError, match=r"part\.\w+ is damaged"):
        output_format.check(shard, schema)


@pytest.mark.parametrize("name", ["parquet", "array_record"])
def test_a_format_runs_through_every_command(every_command, build, tmp_path, name):
    flags = [*numbered_corpus(tmp_path, 9), "--num_shards=2", "--no_shuffle", f"--output_format={name}"]
    built, _, inspected, (inputs, _) = every_command(*flags)
    assert row_numbers(inputs["encoder_inputs"]) == list(range(9)) and "source  0 0 0 0 0" in inspected
    build(*numbered_corpus(tmp_path, 3, first=9, name="night2"), *flags[3:], "--append", output=built.folder)
    assert [path.name for path in built.shards()] == [f"part-0000{n}.{name}" for n in range(4)]


@thorough
@pytest.mark.parametrize(
    ("task", "more"), [*FORMS, ("lm", ["--layout=huggingface", "--pack"]), ("lm", ["--concatenate"])]
)
def test_every_task_gives_the_batches_of_tfrecord_and_the_same_bytes_each_time(
    every_command, build, shrink, tmp_path, task, more
):
    flags = [*input_of(task, tmp_path), *VOCABULARY, *more, "--valid_fraction=0.2", "--num_shards=2"]
    expected = every_command(*flags)
    first = {name: every_command(*flags, f"--output_format={name}") for name in ("parquet", "array_record")}
    shrink()
    for name, (built, _, inspected, batch) in first.items():
        np.testing.assert_equal(batch, expected[3])
        assert inspected.splitlines()[1:] == expected[2].splitlines()[1:]
        again = build(*flags, f"--output_format={name}", "--direct_num_workers=3")
        assert tree_of(again.folder / "train") == tree_of(built.folder / "train")
