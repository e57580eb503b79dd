"""How a run can fail, and which failures a retry will not mend."""

import re

from transforms.core.errors import InputError

_WRONG_PATH = (PermissionError, NotADirectoryError, IsADirectoryError, FileExistsError)
# Storage clients are wrapped by Beam and then by the runner, so their errors are known by their text.
_STORE_REFUSALS = {
    r"\(403\)|\b403 (GET|POST|PUT)|AccessDenied|InvalidAccessKeyId|"
    r"SignatureDoesNotMatch|Unable to locate credentials": (
        "The object store refused access. Check the credentials and the bucket's permissions."
    ),
    r"NoSuchBucket|specified bucket does not exist": "The bucket does not exist. Check its name, or create it.",
}


class JobError(RuntimeError):
    """The job failed, and a retry may help."""


class BusyError(RuntimeError):
    """Another run holds the output."""


def explained(error: Exception) -> InputError | JobError | BusyError:
    """A worker's error reaches the launcher as text, inside the runner's own."""
    text = str(error)
    if found := re.findall(
        rf"(?s){re.escape(InputError.__module__)}\.InputError: (.*?)(?: \[while running|\n\n|\Z)", text
    ):
        return InputError(found[-1])
    message = text.partition(" [while running")[0]
    if isinstance(error, InputError | JobError | BusyError):
        return type(error)(message)
    if isinstance(error, _WRONG_PATH):
        return InputError(f"{message}. Check the path and its permissions.")
    last_lines = "\n".join(message.strip().splitlines()[-3:])
    for pattern, advice in _STORE_REFUSALS.items():
        if re.search(pattern, text):
            return InputError(f"{advice}\n{last_lines}")
    return JobError(f"{type(error).__name__}: {last_lines}\n--verbose shows the details.")
