"""The private names of Beam's copy of cloudpickle. tests/transforms/cleaning/functions checks each.

Every worker has this copy. The public cloudpickle would also replace the methods of the caller's own classes when
a pickle is loaded in the same process, and it chooses what goes by value for the whole process.
"""

from collections.abc import Mapping
from typing import IO, Any

from apache_beam.internal.cloudpickle import cloudpickle

REDUCERS: Mapping[type, Any] = cloudpickle.Pickler.dispatch_table  # for methods, properties, patterns and the like


class CodePickler(cloudpickle.Pickler):
    """A pickler that can be told to store a function or a class itself, and not its name."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, config=cloudpickle.CloudPickleConfig(id_generator=None))

    def by_value(self, definition: Any) -> Any:
        """Return what `reducer_override` returns to store this function or class itself."""
        if isinstance(definition, type):
            return cloudpickle._dynamic_class_reduce(definition, self.config)
        return self._dynamic_function_reduce(definition)
