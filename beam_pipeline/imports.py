"""A lighter start. Beam imports every connector whose library is installed: a second and 150 MB."""

import sys

_CONNECTOR_LIBRARIES = ("google.cloud", "google.auth", "google.api_core", "apitools", "boto3", "pymongo", "pandas")


def hide_connectors() -> None:
    """Let Beam find none of them. Only for a process of our own that uses no cloud service."""
    for name in _CONNECTOR_LIBRARIES:
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]


def is_all_local(arguments: list[str]) -> bool:
    """Whether the command line surely names no other runner and no remote path."""
    others = [argument for argument in arguments if argument != "--runner=DirectRunner"]
    return not any("://" in argument or argument.startswith(("--runner", "--config")) for argument in others)
