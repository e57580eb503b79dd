"""The account of dropped rows. Half of a corpus may be dropped, so no row gets a dict of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from json.encoder import encode_basestring_ascii

import numpy as np

from transforms.ragged import Ragged

QUOTED_BYTES = 500


@dataclass(frozen=True, eq=False)
class Rejects:
    """Rows that were dropped for one reason. `fields` holds JSON text or whole numbers, a value a row."""

    reason: str
    side: str | None
    rows: np.ndarray
    fields: Mapping[str, Sequence[str] | Sequence[int]]

    def json_lines(self) -> list[str]:
        keys = (as_json(name).replace("%", "%%") for name in self.fields)
        template = "{" + ", ".join(f"{key}: %s" for key in keys) + "}\n"
        return [template % values for values in zip(*self.fields.values(), strict=True)]


def as_json(text: str) -> str:
    """Escapes keep U+2028 and its kin from ending a line in other people's readers."""
    return encode_basestring_ascii(text)


def chosen_json(texts: Sequence[str], choices: np.ndarray) -> list[str]:
    encoded = {choice: as_json(texts[choice]) for choice in np.unique(choices).tolist()}
    return [encoded[choice] for choice in choices.tolist()]


def quoted(text: Ragged) -> list[str]:
    return list(map(encode_basestring_ascii, text.cut(QUOTED_BYTES).strings(errors="backslashreplace")))


def in_input_order(all_rejects: Sequence[Rejects]) -> bytes:
    lines = [line for rejects in all_rejects for line in rejects.json_lines()]
    order = np.argsort(np.concatenate([rejects.rows for rejects in all_rejects]), kind="stable")
    return "".join([lines[number] for number in order.tolist()]).encode()
