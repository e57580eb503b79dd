"""How a run can fail, and which failures a retry may mend."""

import errno
import re
from collections.abc import Sequence

from transforms.core.errors import IncompleteFileError, InputError

EXIT_FAILED, EXIT_WRONG_INPUT, EXIT_BUSY = 1, 2, 3
_WRONG_PATH = {
    errno.EACCES,
    errno.EPERM,
    errno.ENOTDIR,
    errno.EISDIR,
    errno.EEXIST,
    errno.EROFS,
    errno.ENAMETOOLONG,
    errno.ELOOP,
}
_INPUT_ERROR = (
    rf"(?s){re.escape(InputError.__module__)}\.(InputError|IncompleteFileError): (.*?)(?: \[while running|\n\n|\Z)"
)
_JAVA_FRAME = r"(\t|\\t)(at |\.\.\. \d+ more)"  # A Java trace ends with these, and its cause stands above them.
_NO_SPACE = r"No space left on device|Disk quota exceeded"
_NO_WORKER = r"No container running for id|Process died with exit code"  # as Beam's job servers say it
# These come from a fault in the code, so they come again on every run.
_FAULTS = (ArithmeticError, AssertionError, AttributeError, ImportError, LookupError, NameError, TypeError, ValueError)
_FAULT_NAMES = (
    r"\b(ZeroDivision|Overflow|Assertion|Attribute|Import|ModuleNotFound|Key|Index|Name|Type|Value|Unicode\w+)Error: "
)
# Storage clients are wrapped by Beam and then by the runner, so their errors are known by their text.
_STORE_REFUSALS = {
    r"\(403\)|\b403 (GET|POST|PUT)|AccessDenied|InvalidAccessKeyId|"
    r"SignatureDoesNotMatch|Unable to locate credentials": (
        "The object store refused access. Check the credentials and the bucket's permissions."
    ),
    r"NoSuchBucket|specified bucket does not exist": "The bucket does not exist. Check its name, or create it.",
}


_FREE_SPACE = "Free some space there, and run the same command again. It keeps the finished shards."
_REPORT = "This looks like a fault in the program, which a retry will not mend. Please report it."


class JobError(RuntimeError):
    """The job failed. `advice` says whether running it again may help."""

    _may_pass = True  # whether its cause may go away by itself

    def __init__(self, message: str, advice: str = "The job failed. Running the same command again may help.") -> None:
        super().__init__(message)
        self.advice = advice


class BusyError(RuntimeError):
    """Another run holds the output."""


class DamagedDatasetError(InputError):
    """A dataset is not as its manifest says. `problems` names each damaged, missing or stray file, and the way out."""

    def __init__(self, message: str, problems: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.problems = list(problems)


def explained(error: Exception) -> InputError | JobError | BusyError:
    """Return the error as one of ours. A worker's error reaches the launcher as text, inside the runner's own."""
    text = str(error)
    if found := re.findall(_INPUT_ERROR, text):
        name, message = found[-1]
        return IncompleteFileError(message) if name == IncompleteFileError.__name__ else InputError(message)
    message = text.partition(" [while running")[0]
    if isinstance(error, InputError):
        kind = IncompleteFileError if isinstance(error, IncompleteFileError) else InputError
        return error if message == text else kind(message)
    if isinstance(error, JobError | BusyError):
        return error
    if isinstance(error, OSError) and error.errno in _WRONG_PATH:
        return InputError(f"{message}. Check the path and its permissions.")
    lines = [line for line in message.strip().splitlines() if not re.match(_JAVA_FRAME, line)]
    last_lines = "\n".join(lines[-3:])
    for pattern, advice in _STORE_REFUSALS.items():
        if re.search(pattern, text):
            return InputError(f"{advice}\n{last_lines}")
    details = f"{type(error).__name__}: {last_lines}\n--verbose shows the details."
    if re.search(_NO_WORKER, text):
        return JobError(
            details,
            "A worker did not start, and the cluster's log says why. Its image must be built from our Dockerfile, "
            "with the launcher's versions, and it must reach the temp folder.",
        )
    if re.search(_NO_SPACE, text):
        return _lasting(details, _FREE_SPACE)
    if not isinstance(error, OSError) and (isinstance(error, _FAULTS) or re.search(_FAULT_NAMES, last_lines)):
        return _lasting(details, _REPORT)
    return JobError(details)


def _lasting(message: str, advice: str) -> JobError:
    error = JobError(message, advice)
    error._may_pass = False
    return error


def is_transient(error: BaseException) -> bool:
    """Return whether the run was stopped from outside, or failed in a way that may pass by itself."""
    if not isinstance(error, Exception):
        return True
    reason = explained(error)
    return isinstance(reason, JobError) and reason._may_pass
