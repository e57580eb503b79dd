"""`--output_format=megatron`. tests/parity/test_megatron.py compares it with Megatron Core itself."""

import errno
import struct

import numpy as np
import pytest

from beam_pipeline import open_dataset
from tests.helpers import SPECIALS, replacing, tree_of, write_lines
from tests.transforms.writers.shards import written
from transforms import load_tokenizer
from transforms.core.features import Unpadded
from transforms.core.ragged import Ragged
from transforms.stages import write
from transforms.tasks.lm import LanguageModel
from transforms.writers.megatron import Megatron

FLAGS = ["--task=lm", "--tokenizer=byte", "--output_format=megatron", "--num_shards=2"]
DOCUMENTS = ["One.", "A long one. " * 3000, "Tři", "4"]


def ids_of(text):
    return [*(byte + 3 for byte in text.encode()), 1]


@pytest.mark.parametrize(("size", "code", "form"), [(65_499, 8, "H"), (65_500, 4, "i")])
def test_the_two_files_byte_for_byte(tmp_path, size, code, form):
    vocabulary = write_lines(tmp_path / "vocab.txt", [*SPECIALS, *map(str, range(size - 4))])
    schema = LanguageModel({"text": load_tokenizer(str(vocabulary))}, output_format="megatron").features()
    chunks = [{"input_ids": Unpadded(Ragged.of(rows), 9)} for rows in ([[5, 6, 3], [65_000, 3]], [[7, 3]])]
    written(Megatron(), schema, [*chunks, {}], tmp_path)
    width = struct.calcsize(form)
    assert (tmp_path / "part.bin").read_bytes() == struct.pack(f"<7{form}", 5, 6, 3, 65_000, 3, 7, 3)
    index = struct.pack("<QBQQ3i3q4q", 1, code, 3, 4, *(3, 2, 2), *(0, 3 * width, 5 * width), *range(4))
    assert (tmp_path / "part.idx").read_bytes() == b"MMIDIDX\0\0" + index


def test_whole_documents_run_through_every_command(every_command, build, command, tmp_path):
    flags = [f"--source={write_lines(tmp_path / 'a.txt', ['', *DOCUMENTS])}", *FLAGS, "--no_shuffle"]
    built, planned, inspected, batch = every_command(*flags)
    rows = [ids[mask > 0].tolist() for ids, mask in zip(batch["input_ids"], batch["attention_mask"], strict=True)]
    assert rows == list(map(ids_of, DOCUMENTS)) and "text 5 tokens\n  text  One." in inspected
    data = open_dataset(built.folder)
    assert [record["labels"].tolist() for record in data.records().of_one_batch([2, 3])] == [
        ids_of("Tři"),
        [*ids_of("4"), -100, -100, -100],
    ]
    assert data.encode(text=["Tři"])["input_ids"].tolist() == [ids_of("Tři")]
    counts = built.counts()
    assert (counts["dropped"], counts["cut"], counts["tokens"]) == ({"empty": 1}, 0, {"text": 36_009})
    size = sum(map(len, tree_of(built.folder / "train").values()))
    assert [each["unpacked"]["nbytes"] for each in planned["candidates"]] == [size - 42]  # It counts one header.
    assert "4 whole rows in" in command("plan", *flags).out

    build(f"--source={write_lines(tmp_path / 'b.txt', ['e', 'f'])}", *flags[1:], "--append", output=built.folder)
    names = [f"part-0000{n}.{extension}" for n in range(4) for extension in ("bin", "idx")]
    assert list(tree_of(built.folder / "train")) == names
    assert np.fromfile(built.shards()[3], np.uint16).tolist() == ids_of("f")

    (built.folder / "train/part-00002.idx").unlink()
    assert "train/part-00002.idx is missing" in command("verify", built.folder, status=2).err
    build(*replacing(flags, "--num_shards=1"), "--overwrite", output=built.folder)
    assert list(tree_of(built.folder / "train")) == ["run0003-part-00000.bin", "run0003-part-00000.idx"]


def test_a_shard_without_a_document_is_left_out(build, command, tmp_path):
    flags = [
        *replacing(FLAGS, "--num_shards=4"),
        "--no_shuffle",
        "--allow=mostly_dropped",
        f"--valid_source={write_lines(tmp_path / 'v.txt', [' '])}",
    ]
    folder = None
    for number, lines in enumerate((["a", "", "b", ""], ["c"], [" "], ["d", "e", "f", "g"])):
        source = write_lines(tmp_path / f"{number}.txt", lines)
        built = build(f"--source={source}", *flags, *(["--append"] if folder else []), output=folder)
        folder = built.folder
    files = sorted(folder.glob("[tv]*/*.bin"))
    assert [np.fromfile(file, np.uint16).tolist() for file in files] == list(map(ids_of, "abcdefg"))
    assert sorted(folder.glob("*/*.idx")) == [file.with_suffix(".idx") for file in files]
    data = open_dataset(folder)
    assert len(data.records()) == 7 and len(data.records("valid")) == 0 and not list(data.numpy("valid", 2))
    assert built.counts()["dropped"] == {"empty": 3} and "is whole" in command("verify", folder).out


def test_an_interrupted_runs_shard_is_taken_over_with_its_index(build, tmp_path, monkeypatch):
    flags = [f"--source={write_lines(tmp_path / 'a.txt', DOCUMENTS)}", *FLAGS]
    finish, calls = write._OpenShard.finish, []

    def fail_the_second(shard):
        calls.append(shard)
        if len(calls) == 2:
            raise OSError(errno.EIO, "503 SlowDown")
        return finish(shard)

    monkeypatch.setattr(write._OpenShard, "finish", fail_the_second)
    folder = build(*flags, "--direct_num_workers=1", status=1).folder
    assert "Taking over 1 shards" in build(*flags, output=folder).err
    assert tree_of(folder) == tree_of(build(*flags).folder)


@pytest.mark.parametrize(
    ("flag", "reason"),
    [
        ("--task=translation", "is for --task=lm, not translation"),
        ("--compression=gzip", "cannot have --compression=gzip"),
        ("--layout=seqio", "so --layout=seqio has no meaning"),
        *((f"--{name}", f"so --{name} has no meaning") for name in ("pack", "concatenate")),
        ("--sequence_length=256", "holds whole documents"),
        ("--overlong=split", "so --overlong has no meaning"),
    ],
)
def test_what_makes_no_sense_is_refused(refused, flag, reason):
    assert reason in refused("--source=absent.txt", *replacing(FLAGS, flag))
