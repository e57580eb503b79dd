"""Reading the text and JSON of small files, such as vocabularies and config files, as people save them."""

import json
import re
from typing import Any

from transforms.core.errors import InputError
from transforms.readers.text import decoding
from transforms.readers.text.streams import check_is_text

_START_BYTES = 4096


def decoded(model: bytes, name: str) -> str:
    """Return a file's text. Bad bytes are an error here, because such a file has no rows that could be dropped."""
    utf8 = _utf8(model)
    check_is_text(name, utf8[:_START_BYTES])
    text = decoding.to_text(utf8)
    if (place := text.find(decoding.BAD_BYTES)) >= 0:
        line = text.count("\n", 0, place) + 1
        raise InputError(f"{name}, line {line:,}: the file is not UTF-8. Save it as UTF-8.")
    return text


def parsed_json(model: bytes, name: str) -> Any:
    """Return the JSON value that a file holds."""
    try:
        return json.loads(decoded(model, name))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, line {error.lineno:,}: this is not JSON ({error.msg}). Fix or replace the file."
        ) from None


def json_object(model: bytes, name: str) -> dict[str, Any]:
    """Return the JSON object that a file holds, or an empty one if the file does not start like one."""
    start = decoding.to_text(_utf8(model[:_START_BYTES]))
    if not re.match(r'\s*\{\s*"[^\n]*"\s*:', start):
        return {}
    return parsed_json(model, name)


def _utf8(model: bytes) -> bytes:
    return b"".join(decoding.to_utf8([model], None))
