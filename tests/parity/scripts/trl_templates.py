"""Prints each model's chat template that TRL has a copy of, with what transformers renders for some conversations."""

import json
import sys
from importlib.util import find_spec
from pathlib import Path

sys.modules["torch"] = None

from jinja2 import TemplateError  # noqa: E402
from transformers.utils.chat_template_utils import render_jinja_template  # noqa: E402


def rendered(template, messages):
    try:
        return render_jinja_template([messages], chat_template=template, bos_token="<s>", eos_token="</s>")[0][0]
    except (TemplateError, TypeError):
        return None


conversations, results = json.load(sys.stdin), {}
for path in sorted(Path(find_spec("trl").origin).parent.glob("chat_templates/*.jinja")):
    if not path.stem.endswith("_training"):  # Those are the ones that TRL has patched.
        template = path.read_text(encoding="utf-8")
        results[path.stem] = {"template": template, "texts": [rendered(template, each) for each in conversations]}
print(json.dumps(results))
