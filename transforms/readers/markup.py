"""Finding lines of markup in aligned text, such as Europarl's `<SPEAKER ID=1>` and IWSLT's `<url>...</url>`."""

import numpy as np
import pyarrow.compute

from transforms.core.arrow import column_to_arrow
from transforms.core.ragged import Ragged

_TAG_OR_ELEMENT = r"^\s*</?[A-Za-z][\w:-]*(\s[^<>]*)?/?>(.*</[\w:-]+>)?\s*$"
_STYLED_SENTENCE = r"(?i)^\s*<(i|b|u|em|strong|font|span)[\s>]"  # Subtitles put whole sentences in these.


def is_markup(lines: Ragged) -> np.ndarray:
    """Return which lines are a single tag, or a single element.

    >>> is_markup(Ragged.of_text(["<P>", "<talkid>1</talkid>", "1 < 2", "<i>Hello.</i>"])).tolist()
    [True, True, False, False]
    """
    column = column_to_arrow(lines)
    found = pyarrow.compute.match_substring_regex(column, _TAG_OR_ELEMENT).to_numpy(zero_copy_only=False)
    if not found.any():
        return found
    return found & ~pyarrow.compute.match_substring_regex(column, _STYLED_SENTENCE).to_numpy(zero_copy_only=False)
