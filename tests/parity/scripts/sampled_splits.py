"""Count the splits that tokenizers' BPE-dropout gives. Its version 1.0 has no dropout, so this runs with an earlier."""

import json
import sys
from collections import Counter

import tokenizers


def counts(path, texts, rate, draws):
    with open(path) as file:
        description = json.load(file)
    description["model"]["dropout"] = rate
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps(description))
    encoded = (tokenizer.encode_batch_fast([text] * draws, add_special_tokens=False) for text in texts)
    return [list(Counter(tuple(each.ids) for each in encodings).items()) for encodings in encoded]


print(json.dumps({name: counts(**case) for name, case in json.load(sys.stdin).items()}))
