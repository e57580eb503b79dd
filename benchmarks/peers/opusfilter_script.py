#!/usr/bin/env python3
"""Clean a corpus with OpusFilter: opusfilter_script.py SOURCE TARGET OUTPUT [lengths|noise]"""

import os
import sys

from opusfilter.opusfilter import OpusFilter

# It has no rule of its own for these, so they are regular expressions, as its manual suggests.
ENTITY = r"&#?\w+;"
MOJIBAKE = r"[\u0080-\u009f\ufffd]|[ÂÃÄÅĂĹ][\u00a0-\u00bf]|â€"
URL = r"(?:https?|ftp)://|www\.|\w\.(?:com|org|net)\b|\w@\w"

FILTERS = {
    "lengths": [
        {"LengthFilter": {"unit": "word", "min_length": 3, "max_length": 50}},
        {"LengthRatioFilter": {"unit": "word", "threshold": 2.0001}},  # it keeps ratios below, we keep up to
    ],
    "noise": [
        {"HtmlTagFilter": {}},
        {"RegExpFilter": {"regexps": "|".join([ENTITY, MOJIBAKE, URL])}},
        {"AlphabetRatioFilter": {"threshold": 0.0001}},
        {"RepetitionFilter": {}},
        {"LongWordFilter": {"threshold": 31}},
        {"NonZeroNumeralsFilter": {}},
    ],
}


def main(source, target, output, rules="lengths"):
    kept = ["kept.en", "kept.cs"]
    middle = ["filtered.en", "filtered.cs"] if rules == "lengths" else kept
    steps = [{"type": "filter", "parameters": {"inputs": [source, target], "outputs": middle, "filters": FILTERS[rules]}}]
    if rules == "lengths":
        steps.append({"type": "remove_duplicates", "parameters": {"inputs": middle, "outputs": kept}})
    os.makedirs(output, exist_ok=True)
    OpusFilter({"common": {"output_directory": output}, "steps": steps}).execute_steps(overwrite=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
