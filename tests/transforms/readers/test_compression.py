import bz2
import gzip
import io
import lzma
import random
import shutil
import subprocess
import tracemalloc

import pyarrow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import lacks, numbered_corpus
from transforms.core.errors import InputError
from transforms.readers.text.compression import decompressed

COMPRESS = {
    "gzip": gzip.compress,
    "bzip2": lambda data: bz2.compress(data, 1),
    "xz": lambda data: lzma.compress(data, preset=0),
    "zstd": lambda data: pyarrow.compress(data, "zstd", asbytes=True),
}
TEXT = b"".join(b"row %d\n" % number for number in range(500))
each_compression = pytest.mark.parametrize("name", COMPRESS)


def read(content, size=1 << 20):
    with decompressed(io.BytesIO(content), "the.file") as stream:
        return b"".join(iter(lambda: stream.read(size), b""))


@each_compression
@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.sampled_from([0, 1, 5000, 40_000]), st.sampled_from([0, 4, 40_000])), min_size=1, max_size=4),
    st.sampled_from([100, 8192, 1 << 20]),
)
def test_all_streams_are_read_whatever_padding_follows_them(name, streams, read_size):
    parts = [random.Random(size).randbytes(size) for size, _ in streams]
    content = b"".join(COMPRESS[name](part) + bytes(padding) for part, (_, padding) in zip(parts, streams, strict=True))
    assert read(content, read_size) == b"".join(parts)


@each_compression
def test_a_flipped_bit_at_the_start_of_a_later_stream_loses_no_rows_unnoticed(name):
    stream = COMPRESS[name](TEXT)
    for bit in range(16 * 8):
        later = bytearray(stream)
        later[bit // 8] ^= 1 << bit % 8
        try:
            rows = read(stream + later)
        except InputError as error:
            assert f"the.file is a damaged or unfinished {name} file" in str(error)
        else:  # Some bits, such as those of gzip's timestamp, mean nothing. Arrow's zstd writes no checksum.
            assert bit >= 24 and (rows == 2 * TEXT or (name == "zstd" and len(rows) == 2 * len(TEXT)))


@each_compression
def test_trailing_garbage_and_every_truncation_are_errors(name):
    stream = COMPRESS[name](TEXT[:200])
    endings = [b"x", b"\n", b"more rows\n" * 9, bytes(8) + b"x", *(stream[:cut] for cut in range(1, len(stream)))]
    for ending in endings:
        with pytest.raises(InputError, match="damaged or unfinished"):
            read(stream + ending)


@each_compression
def test_memory_does_not_grow_with_how_well_a_file_compresses(name):
    content = COMPRESS[name](bytes(16 << 20))
    tracemalloc.start()
    with decompressed(io.BytesIO(content), "the.file") as stream:
        size = sum(map(len, iter(lambda: stream.read(1 << 16), b"")))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert size == 16 << 20 and peak < 4 << 20


@pytest.mark.parametrize("command", ["zstd --long=31", "pzstd", "xz -T2 --block-size=1000", "bzip2", "gzip"])
def test_what_the_programs_themselves_write_is_read(command):
    if not shutil.which(command.split()[0]):
        lacks(f"{command.split()[0]} is not installed")
    content = subprocess.run([*command.split(), "-c"], input=TEXT, capture_output=True, check=True).stdout
    assert read(2 * content) == 2 * TEXT


def test_a_build_takes_all_rows_of_a_padded_xz_file(build, tmp_path):
    flags = numbered_corpus(tmp_path, 100)
    plain = build(*flags)
    text = (tmp_path / "train.en").read_bytes()
    (tmp_path / "train.en").write_bytes(lzma.compress(text[:999]) + bytes(4) + lzma.compress(text[999:]))
    assert build(*flags).hashes() == plain.hashes()
