"""A lighter start. Beam imports every connector whose library is installed: a second and 150 MB."""

import sys

_CONNECTOR_LIBRARIES = ("google.cloud", "google.auth", "google.api_core", "apitools", "boto3", "pymongo", "pandas")


class _Hider:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in _CONNECTOR_LIBRARIES:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def hide_connectors() -> None:
    """Let Beam find none of them. Only for a process of our own that uses no cloud service."""
    sys.meta_path.insert(0, _Hider())


def is_all_local(arguments: list[str]) -> bool:
    """Whether the command line surely names no other runner and no remote path."""
    others = [argument for argument in arguments if argument != "--runner=DirectRunner"]
    return not any("://" in argument or argument.startswith(("--runner", "--config")) for argument in others)
