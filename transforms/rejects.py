"""The account of dropped rows. Half of a corpus may be dropped, so no row gets a Python object for its line."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from json.encoder import encode_basestring_ascii as as_json  # escapes keep U+2028 from ending a line for others
from typing import TypeAlias

import numpy as np
import pyarrow
import pyarrow.compute

from transforms.arrow import from_arrow
from transforms.ragged import Ragged

QUOTED_BYTES = 500
Field: TypeAlias = str | np.ndarray | pyarrow.Array  # one text for all rows, whole numbers, or JSON for each row


@dataclass(frozen=True, eq=False)
class Rejects:
    """Rows that were dropped for one reason."""

    reason: str
    side: str | None
    rows: np.ndarray
    fields: Mapping[str, Field]

    def json_lines(self) -> Ragged:
        pieces: list[str | pyarrow.Array] = []
        between = "{"
        for name, field in self.fields.items():
            if isinstance(field, str):
                between += f"{as_json(name)}: {as_json(field)}, "
            else:
                pieces += [f"{between}{as_json(name)}: ", pyarrow.compute.cast(field, pyarrow.string())]
                between = ", "
        return from_arrow(pyarrow.compute.binary_join_element_wise(*pieces, between[:-2] + "}\n", ""))


def chosen(texts: Sequence[str], choices: np.ndarray) -> Field:
    used = np.flatnonzero(np.bincount(choices))
    if len(used) == 1:
        return texts[used[0]]
    encoded = pyarrow.array([as_json(texts[choice]) for choice in used.tolist()], pyarrow.string())
    return encoded.take(used.searchsorted(choices))


def quoted(text: Ragged) -> Field:
    return pyarrow.array(map(as_json, text.cut(QUOTED_BYTES).strings(errors="backslashreplace")), pyarrow.string())


def in_input_order(all_rejects: Sequence[Rejects]) -> memoryview:
    order = np.argsort(np.concatenate([rejects.rows for rejects in all_rejects]), kind="stable")
    return Ragged.gather([rejects.json_lines() for rejects in all_rejects], order).values.data
