"""Telling the user's own code, which is hashed and shipped, from libraries, which are known by their names."""

import importlib.util
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

_OUR_PACKAGES = ("transforms", "beam_pipeline")
_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


@dataclass(frozen=True)
class OwnCode:
    """Own code is all that is not installed, and the package that the function comes from even if it is."""

    package: str = ""

    def has_module(self, module: ModuleType) -> bool:
        return module.__name__ == "__main__" or self._has(module.__name__, _place(module))

    def would_import(self, name: str) -> bool:
        """Return whether importing this name would load own code."""
        package = name.partition(".")[0]
        if package in sys.modules:
            return self.has_module(sys.modules[package])
        spec = importlib.util.find_spec(package)
        if spec is None:
            return False
        return self._has(package, spec.origin or next(iter(spec.submodule_search_locations or ()), ""))

    def is_library_name(self, value: Any) -> bool:
        """Return whether a function or a class can be imported from a library by its name."""
        module = sys.modules.get(getattr(value, "__module__", None) or "")
        if module is None or self.has_module(module):
            return False
        if isinstance(value, type):
            return "<locals>" not in value.__qualname__
        found: Any = module
        for name in value.__qualname__.split("."):
            found = getattr(found, name, None)
        return found is value

    def _has(self, name: str, place: str) -> bool:
        package = name.partition(".")[0]
        if package in sys.stdlib_module_names or package in _OUR_PACKAGES:
            return False
        path = Path(place)
        if not place or not (path.suffix == ".py" or path.is_dir()):  # A compiled extension cannot be shipped.
            return False
        return package == self.package or _LIBRARY_FOLDERS.isdisjoint(path.parts)


def _place(module: ModuleType) -> str:
    """Return a module's file, or the folder of a package that has none."""
    attributes = vars(module)
    return attributes.get("__file__") or next(iter(attributes.get("__path__", ())), "")


def is_own_file(filename: str) -> bool:
    """Return whether a frame of a traceback is in neither a library nor this package."""
    path = Path(filename)
    is_ours = path.is_relative_to(Path(__file__).parent)
    is_standard = path.is_relative_to(sysconfig.get_path("stdlib")) or filename.startswith("<frozen")
    return not is_ours and not is_standard and _LIBRARY_FOLDERS.isdisjoint(path.parts)
