"""Prints what `apply_chat_template` gives. Each case has a `model`, `conversations`, and `options` for that method."""

import json
import sys

sys.modules["torch"] = None

from jinja2 import TemplateError  # noqa: E402
from transformers import AutoTokenizer  # noqa: E402


def applied(tokenizer, messages, options):
    try:
        return dict(tokenizer.apply_chat_template(messages, **options))
    except TemplateError:
        return None


results = {}
for name, case in json.load(sys.stdin).items():
    tokenizer = AutoTokenizer.from_pretrained(case["model"])
    results[name] = [applied(tokenizer, messages, case["options"]) for messages in case["conversations"]]
print(json.dumps(results))
