"""Describing an exception in the user's code on one line, since a user's mistake prints no traceback."""

import traceback
from pathlib import Path

from transforms.cleaning.functions.ownership import is_own_file

_LONGEST_TEXT = 500


def describe_exception(error: BaseException) -> str:
    """Return the exception's type and text, and the last line of the user's own code that it passed."""
    text = " ".join(str(error).split())[:_LONGEST_TEXT]
    described = f"{type(error).__name__}: {text}" if text else type(error).__name__
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_own_file(frame.filename)]
    if not frames:
        return described
    return f"{described} (at {Path(frames[-1].filename).name}, line {frames[-1].lineno}, in {frames[-1].name})"
