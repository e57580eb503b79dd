#!/usr/bin/env python3
"""OpusFilter's length, ratio and duplicate rules: opusfilter_script.py SOURCE TARGET OUTPUT"""

import os
import sys

from opusfilter.opusfilter import OpusFilter


def main(source, target, output):
    filters = [
        {"LengthFilter": {"unit": "word", "min_length": 3, "max_length": 50}},
        {"LengthRatioFilter": {"unit": "word", "threshold": 2.0001}},  # it keeps ratios below, we keep up to
    ]
    middle = ["filtered.en", "filtered.cs"]
    steps = [
        {"type": "filter", "parameters": {"inputs": [source, target], "outputs": middle, "filters": filters}},
        {"type": "remove_duplicates", "parameters": {"inputs": middle, "outputs": ["kept.en", "kept.cs"]}},
    ]
    os.makedirs(output, exist_ok=True)
    OpusFilter({"common": {"output_directory": output}, "steps": steps}).execute_steps(overwrite=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
