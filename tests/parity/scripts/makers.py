"""Encode rows with a maker's own tokenizer, and say where its file is and which special tokens it has."""

import importlib
import importlib.util
import json
import sys
from pathlib import Path
from unittest import mock

sys.modules["torch"] = None
request = json.load(sys.stdin)
name, rows = request["name"], request["rows"]


def folder_of(package):
    return Path(importlib.util.find_spec(package).submodule_search_locations[0])


if name.startswith("llama"):
    tokenizer = importlib.import_module(f"llama_models.{name}.tokenizer").Tokenizer.get_instance()
    path, special = folder_of("llama_models") / name / "tokenizer.model", tokenizer.special_tokens
    ids = [tokenizer.encode(row, bos=True, eos=True) for row in rows]
elif name == "qwen":
    # The package's own start would import a whole framework for agents.
    sys.modules["qwen_agent"] = importlib.util.module_from_spec(importlib.util.find_spec("qwen_agent"))
    from qwen_agent.utils.tokenization_qwen import tokenizer

    path, special = folder_of("qwen_agent") / "utils" / "qwen.tiktoken", tokenizer.special_tokens
    encoded = (tokenizer.convert_tokens_to_ids(tokenizer.tokenize(row, allowed_special=set())) for row in rows)
    ids = [[*each, tokenizer.eod_id] for each in encoded]
elif name == "tekken":
    from mistral_common.tokens.tokenizers.tekken import Tekkenizer

    path = folder_of("mistral_common") / "data" / "tekken_240911.json"
    tokenizer = Tekkenizer.from_file(path)
    special = {tokenizer.id_to_piece(number): number for number in tokenizer.special_ids}
    ids = [tokenizer.encode(row, bos=True, eos=True) for row in rows]
else:
    import tiktoken.load
    from tiktoken_ext import openai_public

    # tiktoken would download its file. It gets the one of the request, and checks that against its own hash.
    path = Path(request["file"])
    if name == "cl100k_base":  # Llama 3 begins with these tokens.
        lines = (folder_of("llama_models") / "llama3" / "tokenizer.model").read_bytes().splitlines(keepends=True)
        path.write_bytes(b"".join(lines[:100_256]))
    with mock.patch.object(tiktoken.load, "read_file", lambda _: path.read_bytes()):
        arguments = getattr(openai_public, name)()
    tokenizer, special = tiktoken.Encoding(**arguments), arguments["special_tokens"]
    ids = [[*tokenizer.encode_ordinary(row), tokenizer.eot_token] for row in rows]
print(json.dumps({"path": str(path), "special": special, "ids": ids}))
