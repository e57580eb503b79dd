"""Vocabulary files as people save them."""

import json
import re
from typing import Any

from transforms.core.errors import InputError
from transforms.readers.streams import check_is_text, encoding_of


def decoded(model: bytes, name: str) -> str:
    encoding = encoding_of(model, None)
    if encoding == "utf-8":
        check_is_text(name, model[:4096])
    try:
        return model.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = model.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}, line {line:,}: the file is not UTF-8. Save it as UTF-8.") from None


def parsed_json(model: bytes, name: str) -> Any:
    try:
        return json.loads(decoded(model, name))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, line {error.lineno:,}: this is not JSON ({error.msg}). Mend or replace the file."
        ) from None


def json_object(model: bytes, name: str) -> dict[str, Any]:
    """Return the JSON object that a file holds, or an empty one if the file does not start like one."""
    start = model[:4096].decode(encoding_of(model, None), "ignore")
    return parsed_json(model, name) if re.match(r'\ufeff?\s*\{\s*"[^\n]*"\s*:', start) else {}
