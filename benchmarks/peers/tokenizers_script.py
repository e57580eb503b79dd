#!/usr/bin/env python3
"""Hugging Face's own batched encoder on all cores. It writes nothing, so it flatters the peer.

Usage: tokenizers_script.py TOKENIZER_JSON TEXT
Needs tokenizers 1.0 or later.
"""

import itertools
import sys

import tokenizers

BATCH = 16384


def main(tokenizer_json, text):
    tokenizer, count = tokenizers.Tokenizer.from_file(tokenizer_json).compile(), 0
    with open(text, encoding="utf-8", newline="\n") as lines:
        while batch := [line.rstrip("\n") for line in itertools.islice(lines, BATCH)]:
            count += sum(len(encoding.ids) for encoding in tokenizer.encode_batch(batch, add_special_tokens=False))
    print(count, "ids")


if __name__ == "__main__":
    main(*sys.argv[1:])
