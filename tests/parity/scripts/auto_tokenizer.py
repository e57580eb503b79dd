"""Prints what transformers makes of some rows.

Its request has the `models`, the `pairs` of texts, the `length` and a `folder`. The models in
BUILT are not downloaded: transformers builds them from other models' vocabularies, and saves them in the folder.
A model named saved/NAME is downloaded, and saved there too.
"""

import json
import sys
from pathlib import Path

sys.modules["torch"] = None  # Tokenizers do not need it, and it takes seconds to import.

import transformers  # noqa: E402
from huggingface_hub import hf_hub_download  # noqa: E402


def parts_of(name):
    return json.loads(Path(hf_hub_download(name, "tokenizer.json")).read_bytes())["model"]


def unigram_pieces():
    """Return T5's pieces in fairseq's order, with two language codes."""
    pieces = [tuple(piece) for piece in parts_of("google-t5/t5-small")["vocab"][3:8000]]
    before, after = ["<s>", "<pad>", "</s>", "<unk>"], ["en_XX", "cs_CZ", "<mask>"]
    return [*((token, 0.0) for token in before), *pieces, *((token, 0.0) for token in after)]


def nllb(**options):
    letters = "▁abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.,"
    merges = [("▁", "a"), ("t", "h"), ("th", "e"), ("▁", "the"), ("i", "n")]
    tokens = ["<s>", "<pad>", "</s>", "<unk>", *letters, *map("".join, merges)]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    return transformers.NllbTokenizer(vocabulary, merges, extra_special_tokens=["eng_Latn", "ces_Latn"], **options)


BUILT = {
    "mbart": lambda: transformers.MBartTokenizer(vocab=unigram_pieces()),
    "mbart-50": lambda: transformers.MBart50Tokenizer(vocab=unigram_pieces()),
    "nllb": nllb,
    "nllb-legacy": lambda: nllb(legacy_behaviour=True),
}


def load(name, tags, folder):
    if name == "byt5":
        return transformers.ByT5Tokenizer()
    if name.startswith("saved/"):
        tokenizer = transformers.AutoTokenizer.from_pretrained(name.removeprefix("saved/"))
        tokenizer.save_pretrained(Path(folder, name))
        return tokenizer
    if name not in BUILT:
        return transformers.AutoTokenizer.from_pretrained(name)
    BUILT[name]().save_pretrained(Path(folder, name))
    return transformers.AutoTokenizer.from_pretrained(Path(folder, name), src_lang=tags[0], tgt_lang=tags[1])


def describe(tokenizer, pairs, length):
    sources, targets = map(list, zip(*pairs, strict=True))
    facts = {role: getattr(tokenizer, f"{role}_token_id") for role in ("pad", "bos", "eos", "sep")}
    facts["inputs"] = tokenizer.model_input_names
    facts["bare"] = tokenizer(sources, add_special_tokens=False)["input_ids"]
    for cut in (length, length + 1):  # One of the two leaves an odd room for a pair.
        options = {"truncation": True, "max_length": cut, "return_token_type_ids": True}
        facts[f"single {cut}"] = dict(tokenizer(sources, **options))
        facts[f"pair {cut}"] = dict(tokenizer(sources, targets, **options))
        facts[f"labels {cut}"] = tokenizer(text_target=targets, **options)["input_ids"]
    return facts


if __name__ == "__main__":
    request = json.load(sys.stdin)
    described = {
        name: describe(load(name, tags, request["folder"]), request["pairs"], request["length"])
        for name, tags in request["models"].items()
    }
    print(json.dumps(described))
