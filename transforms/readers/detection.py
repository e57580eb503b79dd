"""Telling a file's format, by its content where that is certain and else by its name."""

import json
import re
from contextlib import suppress

from transforms import storage
from transforms.core.errors import InputError
from transforms.readers.compression import open_decompressed
from transforms.readers.fields import Fields
from transforms.readers.formats.tsv import is_quoted
from transforms.readers.registry import FORMATS
from transforms.readers.source import Source
from transforms.readers.staged import head_text
from transforms.storage import FileInfo

_MAGIC = {b"PAR1": "parquet", b"ARROW1": "arrow", b"\xff\xff\xff\xff": "arrow", b"\x93NUMPY": "npy"}
_EMPTY_ARCHIVE_BYTES = 300  # gzip notes the file's name
_ENDINGS = {"ndjson": "jsonl", "tab": "tsv", "feather": "arrow", "xml": "tmx"} | {name: name for name in FORMATS}


def open_table(file: FileInfo, fields: Fields, given_format: str | None = None) -> Source:
    return FORMATS.load(given_format or _format_of(file, fields))(file, fields)


def _format_of(file: FileInfo, fields: Fields) -> str:
    with open_decompressed(file.path) as stream:
        start = stream.read(6)
    if binary := next((name for magic, name in _MAGIC.items() if start.startswith(magic)), None):
        if storage.read_range(file.path, 0, 6).tobytes() != start:
            raise InputError(
                f"{file.path} is {binary} inside an archive, which cannot be read in parts. Decompress it."
            )
        return binary
    named = _ENDINGS.get(re.sub(r"\.(gz|bz2|xz|zst|zstd)$", "", file.path.lower()).rpartition(".")[2])
    if named and named not in ("json", "tsv"):
        return named
    head = head_text(file, fields.encoding)
    text_format = "tsv" if named == "tsv" else _text_format(head.lstrip(), named, fields)
    return "quoted_tsv" if text_format == "tsv" and is_quoted(head) else text_format


def _text_format(head: str, named: str | None, fields: Fields) -> str:
    with suppress(ValueError, RecursionError):
        first = json.loads(head.partition("\n")[0])
        if isinstance(first, dict) and not isinstance(first.get("data"), list):
            return "jsonl"
    if named or re.search(r"<tmx[\s>]", head[:2000]):
        return named or "tmx"
    wants_columns = any(fields.named.values()) or len(fields.named) - len(fields.optional) > 1
    return "tsv" if wants_columns and "\t" in head else "text"


def is_empty(file: FileInfo) -> bool:
    """Jobs that write many parts leave some without a byte."""
    if file.size > _EMPTY_ARCHIVE_BYTES:
        return False
    with open_decompressed(file.path) as stream:
        return not stream.read(1)
