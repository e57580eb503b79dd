"""Small Hugging Face models, saved as `save_pretrained` saves them. A word's id is its place in TOKENS."""

import json

SPECIAL = ["<s>", "<pad>", "</s>", "<unk>", "<|im_end|>", "en_XX", "cs_CZ", "de_DE"]
TOKENS = [*SPECIAL, "a", "b", "c"]
START, PAD, END, UNKNOWN, TURN_END, EN, CS, DE, A, B, C = range(len(TOKENS))
ROBERTA = {
    "type": "RobertaProcessing",
    "sep": ["</s>", END],
    "cls": ["<s>", START],
    "trim_offsets": True,
    "add_prefix_space": False,
}


def template(single, pair="$A $B"):
    """Write a post-processor. A piece may end in its segment id, as in `$B:1`."""

    def piece(word):
        name, _, segment = word.partition(":")
        return {
            "Sequence" if name[0] == "$" else "SpecialToken": {"id": name.lstrip("$"), "type_id": int(segment or 0)}
        }

    return {
        "type": "TemplateProcessing",
        "single": list(map(piece, single.split())),
        "pair": list(map(piece, pair.split())),
        "special_tokens": {token: {"id": token, "ids": [n], "tokens": [token]} for n, token in enumerate(SPECIAL)},
    }


MBART = template("$A </s> en_XX", "$A $B </s> en_XX")


def save_model(folder, post_processor=None, *, config=None, special_tokens_map=None, padding=None):
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    tokenizer = {
        "version": "1.0",
        "truncation": None,
        "padding": padding,
        "added_tokens": [{"id": n, "content": token, **flags} for n, token in enumerate(SPECIAL)],
        "normalizer": None,
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "post_processor": post_processor,
        "decoder": None,
        "model": {"type": "WordLevel", "vocab": {token: n for n, token in enumerate(TOKENS)}, "unk_token": "<unk>"},
    }
    files = {"tokenizer": tokenizer, "tokenizer_config": config, "special_tokens_map": special_tokens_map}
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        if content is not None:
            (folder / f"{name}.json").write_text(json.dumps(content))
    return str(folder)
