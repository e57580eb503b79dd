"""OpenNMT-py's vocabularies, read without OpenNMT, torchtext or torch."""

import io
import pickle
import pickletools
import re
import zipfile
from collections import OrderedDict
from typing import Any

from transforms import storage
from transforms.core.errors import InputError
from transforms.tokenizers.saved import decoded

_SPECIALS = ("<unk>", "<blank>", "<s>", "</s>")  # OpenNMT puts these first when it loads a text vocabulary
_TORCH_MAGIC = pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2)[2:]


def is_counted(content: bytes) -> bool:
    return bool(re.match(rb"([^\n]*\S[\t ]\d+\r?(\n|\Z)){2}", content))


def text_vocabulary(content: bytes, name: str) -> list[str]:
    """A `token<TAB>count` or a token a line."""
    lines = [line.rstrip("\r") for line in decoded(content, name).split("\n") if line.strip()]
    tokens = [re.sub(r"[\t ]\d+$", "", line) for line in lines] if is_counted(content) else lines
    return list(dict.fromkeys([*_SPECIALS, *tokens]))


class _Inert:
    """Stands for every class and function that a pickle names. It keeps state, and does nothing."""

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
        """A tensor's storage, which no vocabulary needs."""


def _saved_object(content: bytes) -> Any:
    stream = io.BytesIO(content)
    if zipfile.is_zipfile(stream) and content.startswith(b"PK"):
        with zipfile.ZipFile(stream) as archive:
            stream = io.BytesIO(archive.read(next(name for name in archive.namelist() if name.endswith("data.pkl"))))
    stream.seek(0)
    for _ in range(3 if _TORCH_MAGIC in content[:32] else 0):  # torch's older format starts with three small pickles
        list(pickletools.genops(stream))
    return _Unpickler(stream, encoding="utf-8").load()


def _itos(field: Any, depth: int = 0) -> list[str] | None:
    """A field holds its vocabulary, or is a list of fields of which the first has the words."""
    content = field.state if isinstance(field, _Inert) else field
    if isinstance(content, dict):
        if isinstance(content.get("itos"), list):
            return content["itos"]
        content = [content.get("vocab"), content.get("fields")]
    inner = content if isinstance(content, list | tuple) and depth < 8 else ()
    return next(filter(None, (_itos(each, depth + 1) for each in inner)), None)


def read_dict_file(path: str) -> tuple[list[str], list[str]]:
    """The source's and the target's tokens, by id. A text file serves both sides."""
    content = storage.read(path)
    if not content.startswith((b"PK\x03\x04", b"\x80")):
        return (tokens := text_vocabulary(content, path)), tokens
    try:
        fields = dict(_saved_object(content))
        source, target = _itos(fields["src"]), _itos(fields["tgt"])
        if source and target and all(isinstance(token, str) for token in source + target):
            return source, target
    except Exception:  # unpickling can raise anything
        pass
    raise InputError(
        f"{path} is not a .vocab.pt of OpenNMT-py 1.x with 'src' and 'tgt'. Give --source_vocab and --target_vocab."
    )
