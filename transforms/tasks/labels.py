"""Labels: whole numbers stay as they are, other numbers become floats, and names get ids in sorted order."""

import re
import struct
from collections.abc import Collection
from dataclasses import dataclass

from transforms.core.arrow import column_to_arrow
from transforms.core.errors import InputError
from transforms.core.ragged import Ragged

MAX_NAMES = 100_000
_WHOLE = re.compile(r"[-+]?[0-9]{1,18}")
_NUMBER = re.compile(r"[-+]?([0-9]{1,30}\.?[0-9]*|\.[0-9]+)([eE](-[0-9]+|\+?0*[0-8]))?")


def distinct(labels: Ragged) -> list[str]:
    return [label.decode().strip() for label in column_to_arrow(labels).unique().to_pylist()]


def thinned(labels: Collection[str]) -> set[str]:
    """Few enough to gather, and of the same kind: beyond the limit, numbers need only stand for their kind."""
    names = sorted(label for label in labels if not _NUMBER.fullmatch(label))
    fractions = sorted(label for label in labels if _NUMBER.fullmatch(label) and not _WHOLE.fullmatch(label))
    return set((names + fractions + sorted(filter(_WHOLE.fullmatch, labels)))[: MAX_NAMES + 1])


@dataclass(frozen=True)
class Labels:
    dtype: str
    names: tuple[str, ...] | None = None

    @classmethod
    def of(cls, seen: Collection[str]) -> "Labels":
        if all(map(_NUMBER.fullmatch, seen)):
            return cls("int64" if all(map(_WHOLE.fullmatch, seen)) else "float32")
        if len(seen) > MAX_NAMES:
            raise InputError(
                f"There are over {MAX_NAMES:,} different labels, such as {max(seen)!r}. Is --label_field right?"
            )
        return cls("int64", tuple(sorted(seen)))

    def encode(self, labels: Ragged) -> Ragged:
        """Each label in the wire format, or empty if it is not of this kind."""
        coded = column_to_arrow(labels).dictionary_encode()
        ids = {name: number for number, name in enumerate(self.names or ())}
        wired = Ragged.of_text(self._wired(label.decode().strip(), ids) for label in coded.dictionary.to_pylist())
        return wired[coded.indices.to_numpy()]

    def _wired(self, label: str, ids: dict[str, int]) -> bytes:
        if self.dtype == "float32":
            return struct.pack("<f", float(label)) if _NUMBER.fullmatch(label) else b""
        value = ids.get(label) if self.names else int(label) if _WHOLE.fullmatch(label) else None
        if value is None:
            return b""
        value %= 1 << 64
        return bytes(
            value >> shift & 0x7F | (value >> shift > 0x7F) << 7 for shift in range(0, value.bit_length() or 1, 7)
        )
