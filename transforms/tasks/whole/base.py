"""What the tasks share that neither cut nor pad a row."""

from collections.abc import Mapping
from typing import Any, ClassVar

from transforms.core.block import Split
from transforms.core.errors import InputError
from transforms.tasks.base import Task

NO_LIMIT = (1 << 31) - 1  # No row is so long.
_CHUNK_BYTES = 4 << 20
_RECORD_FLAGS = ("sequence_length", "overlong", "pack", "concatenate", "end_source", "row_ids", "pretraining")


class WholeRows(Task):
    """An output format names such a class in its `task_classes`, and it then takes the place of the task's own."""

    stores: ClassVar[str]  # what the shards hold, for messages
    defaults: ClassVar[dict[str, Any]] = {"sequence_length": None, "overlong": None}
    cuts_rows = False
    length = NO_LIMIT
    overlong = "truncate"

    @classmethod
    def check_settings(cls, settings: Mapping[str, Any]) -> None:
        given = [f"--{name}" for name in cls.refused_flags() if settings.get(name)]
        if settings["layout"] != cls.defaults["layout"]:
            given.append(f"--layout={settings['layout']}")
        if given:
            raise InputError(
                f"--output_format={settings['output_format']} holds {cls.stores}, so {given[0]} has no meaning "
                "there. Leave it out, or choose another format."
            )

    @classmethod
    def refused_flags(cls) -> tuple[str, ...]:
        return _RECORD_FLAGS

    def main_features(self) -> dict[str, str]:
        """Return none, since a record without a length has no fill."""
        return {}

    def limits(self) -> dict[str, int]:
        return {side: self.length - template.added_length for side, template in self.templates.items()}

    @property
    def measures_text(self) -> bool:
        return True

    def chunk_rows(self, split: Split) -> int:
        """Go by the rows' text, which may be short lines or whole books."""
        return max(1, _CHUNK_BYTES // (_mean_text_bytes(split) + 16))

    def example_size(self) -> int:
        """Return the least, so that `plan` measures all rows of its sample. Their sizes differ widely."""
        return 1


def _mean_text_bytes(split: Split) -> int:
    return split.text_bytes // split.rows
