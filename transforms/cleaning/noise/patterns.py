"""Finding markup and addresses, by RE2, which takes linear time."""

from html.entities import name2codepoint

import numpy as np
import pyarrow
import pyarrow.compute

from transforms.core.arrow import column_to_arrow
from transforms.core.ragged import Ragged
from transforms.kernels.noise.marks import find_address_marks, find_markup_marks

_NAME = r"[A-Za-z][\w:-]*"
_ENTITIES = "|".join([*name2codepoint, "apos"])
_MARKUP = (
    rf"</?{_NAME} ?/?>|<(?:hr|input|option|td|script|video)(?: [a-z]+)+ ?/?>",
    rf"<{_NAME}(?: +{_NAME})* +{_NAME} ?=",  # A tag with a value need not be closed, since lines are often cut.
    rf"{_NAME}=(?:\"[^\"]*\"|'[^']*') ?/?>",
    rf"< /? ?(?:p|br|em|li|td|div|span|strong) /? ?>|< / {_NAME} >",  # A tokenizer has put spaces in.
    r"<!--|-->|<!\[CDATA\[|<!(?i:doctype)|<\?(?:xml|php)",
    rf"& ?(?:{_ENTITIES}|# ?[0-9]+|# ?[xX][0-9A-Fa-f]+) ?;|&(?:nbsp|amp|quot)\b|&[A-Za-z][a-z]{{3,}};",
    r"\[/[A-Za-z]+\]|\[(?i:url|img|quote|color|size|font)[=\]]",  # BBCode
    r"\[\[[^\]]+\]\]|\{\{[^}]+\}\}",  # wiki links and templates
)

# A bare name counts only under these domains. Others, such as .it and .no, are words after a lost space too.
_DOMAINS = "com|org|net|edu|gov|info|biz|io|eu|uk|cz|sk|pl|ru|ua|fr|nl|ch|cn|jp|kr|br|au|de"
_URL = (
    r"(?i:https?|ftps?) ?: ?/ ?/",
    r"\b(?i:www)\d?\.[\w-]+\.\w",
    rf"\b[a-z0-9][a-z0-9-]*\.(?:{_DOMAINS})\b",  # With a capital, as in Amazon.com, it is a company's name.
    r"[A-Za-z]\.[a-z]{2,6}/\w",
    r"\w@[\w-]+\.[A-Za-z]{2}",
)


def has_markup(text: Ragged) -> np.ndarray:
    """Find tags, entities, BBCode and wiki markup.

    >>> has_markup(Ragged.of_text(["a<br>b", "Q&amp;A", "a < b > c", "AT&T;"])).tolist()
    [True, True, False, False]
    """
    return matches(text, "|".join(_MARKUP), among=find_markup_marks(text.values, text.starts, text.stops))


def has_entity(text: Ragged) -> np.ndarray:
    return matches(text, r"&#?\w+;", among=text.count(ord("&")) > 0)


def has_url(text: Ragged) -> np.ndarray:
    """Find web and mail addresses.

    >>> has_url(Ragged.of_text(["See example.org.", "me@example.es", "It ended.No one came."])).tolist()
    [True, True, False]
    """
    return matches(text, "|".join(_URL), among=find_address_marks(text.values, text.starts, text.stops))


def matches(text: Ragged, pattern: str, *, among: np.ndarray) -> np.ndarray:
    """Return for each row whether it holds the pattern. Only the rows `among` are searched, which saves most time."""
    found = np.zeros(len(text), bool)
    if len(rows := np.flatnonzero(among)):
        strings = column_to_arrow(text[rows]).view(pyarrow.large_string())
        found[rows] = pyarrow.compute.match_substring_regex(strings, pattern).to_numpy(zero_copy_only=False)
    return found
