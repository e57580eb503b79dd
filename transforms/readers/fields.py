"""Which column of a table holds which side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from transforms.core.errors import InputError

VECTOR = "embedding"  # the one side that is not text
NOT_TOKENIZED = ("label", "id", VECTOR)
_CUSTOMARY = {
    "source": ("source", "src", "text_a", "sentence1"),
    "target": ("target", "tgt", "text_b", "sentence2"),
    "text": ("caption_multi", "text"),
}


@dataclass(frozen=True)
class Fields:
    """The sides that a task takes, each with the field that the user named, or None."""

    named: Mapping[str, str | None]
    optional: frozenset[str] = field(default_factory=frozenset)
    header: str = "auto"
    encoding: str | None = None

    @property
    def required(self) -> list[str]:
        return [side for side in self.named if side not in self.optional]

    def choose(self, columns: Sequence[str], prose: Sequence[bool], path: str) -> dict[str, int]:
        """Each side's column. `prose` says which columns could hold sentences."""
        chosen = {}
        for side, name in self.named.items():
            found = (find_column(each, columns) for each in ([name] if name else _CUSTOMARY.get(side, (side,))))
            if (column := next((each for each in found if each is not None), None)) is not None:
                chosen[side] = column
            elif name:
                raise _unclear(f"has no field {name!r}", side, columns, path)
        left = [
            n
            for n, column in enumerate(columns)
            if prose[n] and n not in chosen.values() and folded(column) not in NOT_TOKENIZED
        ]
        open_sides = [side for side in self.named if side not in chosen and side not in NOT_TOKENIZED]
        needed = [side for side in open_sides if side not in self.optional]
        if needed and len(needed) <= len(left) <= len(open_sides):
            chosen |= zip(open_sides, left, strict=False)
        if missing := [side for side in self.named if side not in chosen and side not in self.optional]:
            raise _unclear(f"does not show which field is the {missing[0]}", missing[0], columns, path)
        return {side: chosen[side] for side in self.named if side in chosen}


def folded(name: str) -> str:
    return name.strip().casefold()


def find_column(name: str, columns: Sequence[str]) -> int | None:
    if name in columns:
        return columns.index(name)
    alike = [
        n for n, column in enumerate(columns) if folded(name) in (folded(column), folded(column).rpartition(".")[2])
    ]
    if len(alike) == 1:
        return alike[0]
    return int(name) - 1 if name.isdecimal() and 1 <= int(name) <= len(columns) else None


def _unclear(problem: str, side: str, columns: Sequence[str], path: str) -> InputError:
    listed = ", ".join(f"{n} ({name})" if name else str(n) for n, name in enumerate(columns, 1)) or "none"
    way_out = f"Name a column {side}." if side in ("id", VECTOR) else f"Pass --{side}_field with a name or a number."
    return InputError(f"{path} {problem}. Its fields are: {listed}. {way_out}")
