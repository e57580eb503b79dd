import pytest
from hypothesis import given
from hypothesis import strategies as st

from transforms import storage
from transforms.core.errors import InputError
from transforms.readers.formats.aligned import AlignedFiles
from transforms.readers.text import decoding, streams
from transforms.tokenizers.saved import decoded

MARKED = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@given(st.text().map("a".__add__), st.sampled_from(MARKED), st.sampled_from([None, "cp1250"]), st.integers(4, 9))
def test_a_mark_decides_wherever_the_chunks_end(text, encoding, named, size):
    content = f"\ufeff{text}".encode(encoding)
    chunks = [content[at : at + size] for at in range(0, len(content), size)]
    assert b"".join(decoding.to_utf8(chunks, named)) == text.encode()


@pytest.mark.parametrize("encoding", MARKED)
def test_a_vocabulary_with_bad_bytes_is_refused_with_their_line(encoding):
    assert decoded("\ufeffa\nž\n".encode(encoding), "v") == "a\nž\n"
    with pytest.raises(InputError, match="v, line 2: "):
        decoded("\ufeffa\n\ud800\n".encode(encoding, "surrogatepass"), "v")


def test_utf16_without_a_mark_needs_its_byte_order(tmp_path):
    (tmp_path / "t").write_bytes("abc\n".encode("utf-16-le"))
    with pytest.raises(InputError, match="--encoding=utf-16-le"):
        list(streams.read_utf8(str(tmp_path / "t"), "utf-16"))


def test_text_with_the_word_of_a_tar_header_is_text(tmp_path):
    content = b"x" * 256 + b"mustar is a word.\n"
    (tmp_path / "t").write_bytes(content)
    assert b"".join(streams.read_utf8(str(tmp_path / "t"), None)) == content


@pytest.mark.parametrize("count", [200, 2000])
def test_a_file_that_cannot_seek_is_only_read_from_its_start(tmp_path, monkeypatch, shrink, count):
    shrink()
    path, read_range = str(tmp_path / "t"), storage.read_range
    (tmp_path / "t").write_text("".join(f"{n}\n" for n in range(count)))

    def from_the_start(name, start, stop):
        assert name != path or start == 0
        return read_range(name, start, stop)

    monkeypatch.setattr(storage, "is_seekable", lambda name: name != path)
    monkeypatch.setattr(storage, "read_range", from_the_start)
    source = AlignedFiles({"text": storage.info(path)})
    ranges = source.row_ranges([scan.run(str(tmp_path / "temp")) for scan in source.scans()])
    lines = [line for each in ranges for rows in each.read() for line in rows.text["text"].strings()]
    assert lines == [str(n) for n in range(count)]
    assert source.preview(100).parts[0].text["text"].strings()[:2] == ["0", "1"]
