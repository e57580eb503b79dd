"""Reading OpenNMT-py's vocabularies without OpenNMT, torchtext or torch."""

import io
import pickle
import pickletools
import re
import zipfile
from collections import OrderedDict
from contextlib import suppress
from typing import Any

from transforms.core.errors import InputError
from transforms.tokenizers.saved import decoded

_SPECIALS = ("<unk>", "<blank>", "<s>", "</s>")  # OpenNMT puts these first when it loads a text vocabulary.
_MAX_DEPTH = 8
_TORCH_MAGIC = pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2)[2:]


def has_counts(content: bytes) -> bool:
    """Return whether the first two lines each hold a token and a count."""
    return bool(re.match(rb"([^\n]*\S[\t ]\d+\r?(\n|\Z)){2}", content))


def text_vocabulary(content: bytes, name: str) -> list[str]:
    """Return the tokens, by id, of a file whose lines each hold a token, with or without a count."""
    lines = [line.rstrip("\r") for line in decoded(content, name).split("\n") if line.strip()]
    tokens = [re.sub(r"[\t ]\d+$", "", line) for line in lines] if has_counts(content) else lines
    return list(dict.fromkeys([*_SPECIALS, *tokens]))


class _Inert:
    """Stands in for every class and function that a pickle names. It keeps the state that it gets, and runs nothing."""

    state: Any = None

    def __init__(self, *_: Any, **__: Any) -> None: ...

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, *_: Any) -> None: ...

    def append(self, *_: Any) -> None: ...

    def __call__(self, *_: Any) -> "_Inert":
        return _Inert()


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return OrderedDict if (module, name) == ("collections", "OrderedDict") else _Inert

    def persistent_load(self, _: Any) -> None:
        """Skip the storage of a tensor, which no vocabulary needs."""


def _unpickle(content: bytes) -> Any:
    """Return what `torch.save` wrote, in its zip format or its older one."""
    stream = io.BytesIO(content)
    if content.startswith(b"PK"):
        with zipfile.ZipFile(stream) as archive:
            name = next(name for name in archive.namelist() if name.endswith("data.pkl"))
            stream = io.BytesIO(archive.read(name))
    elif _TORCH_MAGIC in content[:32]:
        for _ in range(3):  # The older format starts with three small pickles, which we skip.
            list(pickletools.genops(stream))
    return _Unpickler(stream, encoding="utf-8").load()


def _find_tokens(field: Any, depth: int = 0) -> list[str] | None:
    """Return a field's tokens. A field either holds a vocabulary, or lists fields of which the first has the words."""
    content = field.state if isinstance(field, _Inert) else field
    if isinstance(content, dict):
        if isinstance(content.get("itos"), list):
            return content["itos"]
        content = [content.get("vocab"), content.get("fields")]
    if isinstance(content, list | tuple) and depth < _MAX_DEPTH:
        for inner in content:
            if tokens := _find_tokens(inner, depth + 1):
                return tokens
    return None


def is_saved_by_torch(content: bytes) -> bool:
    """Return whether the file starts like a zip archive or a pickle."""
    return content.startswith((b"PK\x03\x04", b"\x80"))


def saved_vocabularies(content: bytes, path: str) -> tuple[list[str], list[str]]:
    """Return the source's and the target's tokens, by id, from a .vocab.pt."""
    with suppress(Exception):  # Unpickling a wrong file can raise anything.
        fields = dict(_unpickle(content))
        source = _find_tokens(fields["src"])
        target = _find_tokens(fields["tgt"])
        if source and target and all(isinstance(token, str) for token in source + target):
            return source, target
    raise InputError(
        f"{path} is not a .vocab.pt of OpenNMT-py 1.x with 'src' and 'tgt'. Give --source_vocab and --target_vocab."
    )
