"""Telling the user's own code, which is hashed and shipped, from libraries, which are known by their names."""

import dis
import importlib.util
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

_OUR_PACKAGES = ("transforms", "beam_pipeline")
_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
_LONGEST_TEXT = 500


class LateImportError(Exception):
    """A function imports the user's own code only when it runs, so that code can be neither hashed nor shipped."""


@dataclass(frozen=True)
class OwnCode:
    """Own code is all that is not installed, and the package that the function comes from even if it is."""

    package: str = ""

    def has_module(self, module: ModuleType) -> bool:
        return module.__name__ == "__main__" or self._has(module.__name__, _place(module))

    def refuse_late_imports(self, function: CodeType) -> None:
        for code in code_within(function):
            steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
            for level, step in zip(steps, steps[2:], strict=False):
                if step.opname == "IMPORT_NAME" and (level.argval or self._would_import(step.argval)):
                    raise LateImportError(f"{code.co_name} imports {step.argval or 'its package'} inside its body")

    def _would_import(self, name: str) -> bool:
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

    def is_library_code(self, function: FunctionType) -> bool:
        module = sys.modules.get(function.__globals__.get("__name__", ""))
        return module is not None and vars(module) is function.__globals__ and not self.has_module(module)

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


def code_within(code: CodeType) -> Iterator[CodeType]:
    """Yield compiled code, and that of the functions, classes and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_within(constant)


def describe_exception(error: BaseException) -> str:
    """Return an exception's type and text, and the last line of own code that it passed, in place of a traceback."""
    text = " ".join(str(error).split())[:_LONGEST_TEXT]
    described = f"{type(error).__name__}: {text}" if text else type(error).__name__
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if _is_own_file(frame.filename)]
    if not frames:
        return described
    return f"{described} (at {Path(frames[-1].filename).name}, line {frames[-1].lineno}, in {frames[-1].name})"


def _is_own_file(filename: str) -> bool:
    """Return whether a frame of a traceback is in neither a library nor this package."""
    path = Path(filename)
    is_ours = path.is_relative_to(Path(__file__).parent)
    is_standard = path.is_relative_to(sysconfig.get_path("stdlib")) or filename.startswith("<frozen")
    return not is_ours and not is_standard and _LIBRARY_FOLDERS.isdisjoint(path.parts)
