"""Small chat models in the manner of the main families, saved as `save_pretrained` saves them.

Each template has `generation` tags around what the assistant must produce, so that transformers can give its mask.
"""

import json
import re
from itertools import groupby
from pathlib import Path

import numpy as np

from beam_pipeline import open_dataset
from transforms.core.block import Block, Origin, Split
from transforms.core.messages import Messages, sides_of, speaker_of, without_tools
from transforms.core.table import Table
from transforms.readers.tables.messages import read_messages
from transforms.tasks.chat.task import Chat
from transforms.tokenizers.loading import load_tokenizer

TEMPLATES = {path.stem: path.read_text() for path in sorted(Path(__file__).parent.glob("templates/*.jinja"))}
_SPECIAL = {
    "chatml": "<|im_start|> <|im_end|>",
    "llama3": "<|start_header_id|> <|end_header_id|> <|eot_id|> <|python_tag|>",
    "mistral": "[INST] [/INST]",
    "gemma": "<start_of_turn> <end_of_turn>",
    "qwen3": "<|im_start|> <|im_end|>",
    "phi3": "<|system|> <|user|> <|assistant|> <|tool|> <|end|>",
}
_ORDINARY = {"qwen3": "<think> </think> <tool_call> </tool_call>"}
_MERGES = ["_ P", "a r", "i s", "_P ar", "_Par is", "_ a", "_ [", "~ ~", "Y e", "Ye s"]  # A ~ is a line end.
_MARK_SPACES = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
_METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": False}
_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}
_PREPENDING = {"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": "▁"}, _MARK_SPACES]}
# The normalizer and the pre-tokenizer of those that are not byte-level.
_SENTENCEPIECE = {
    "llama2": (_PREPENDING, None),
    "mistral": (None, _METASPACE),
    "gemma": (_MARK_SPACES, None),
    "phi3": (_PREPENDING, None),
}


def without_tags(template):
    return re.sub(r"\{%- (end)?generation -%\}", "{#- -#}", template)


def _tokenizer(family):
    normalizer, pre_tokenizer = _SENTENCEPIECE.get(family, (None, _BYTE_LEVEL))
    if family in _SENTENCEPIECE:
        alphabet, spaces = [*(f"<0x{byte:02X}>" for byte in range(256)), "▁", "\n", *map(chr, range(33, 127))], "▁\n"
        decoder = {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}
    else:
        alphabet, spaces = [chr(code) for code in (*range(33, 127), *range(161, 173), *range(174, 324))], "ĠĊ"
        decoder = _BYTE_LEVEL
    merges = [merge.translate(str.maketrans("_~", spaces)).split(" ") for merge in _MERGES]
    ordinary = _ORDINARY.get(family, "").split()
    added = ["<unk>", "<s>", "</s>", *_SPECIAL.get(family, "").split(), *ordinary]
    vocabulary = {token: number for number, token in enumerate([*added, *alphabet, *map("".join, merges)])}
    flags = {"single_word": False, "lstrip": False, "normalized": False}
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [
            {"id": n, "content": token, "special": token not in ordinary, "rstrip": family == "phi3" and n > 2} | flags
            for n, token in enumerate(added)
        ],
        "normalizer": normalizer,
        "pre_tokenizer": pre_tokenizer,
        "post_processor": None,
        "decoder": decoder,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": merges, "byte_fallback": family in _SENTENCEPIECE},
    }


def save_model(folder, family="chatml", *, template=None, **config):
    """Save a family's tokenizer, with its template bare of tags unless another is given."""
    folder.mkdir(parents=True, exist_ok=True)
    config = {
        "tokenizer_class": "LlamaTokenizer" if family in ("llama2", "phi3") else "PreTrainedTokenizerFast",
        "bos_token": "<s>",
        "eos_token": "</s>",
        "unk_token": "<unk>",
        "chat_template": without_tags(TEMPLATES[family]) if template is None else template,
    } | config
    (folder / "tokenizer.json").write_text(json.dumps(_tokenizer(family)))
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    if family in ("llama2", "phi3"):  # transformers heeds the tokenizer's class for the first type only.
        (folder / "config.json").write_text(json.dumps({"model_type": family.removesuffix("2")}))
    return folder


def conversation(*texts, system=None):
    """The user and the assistant take turns. A dict gives further keys of a message."""
    messages = [{"role": "system", "content": system}] if system else []
    for turn, text in enumerate(texts):
        messages.append({"role": ("user", "assistant")[turn % 2]} | (text if type(text) is dict else {"content": text}))
    return messages


def conversation_in(shape, row):
    """Return the messages of a row's sides, one after another, and its tools."""
    sides = (Messages.of_encoded([side], "user").tolist()[0] for side in shape.messages(row))
    return without_tools([message for side in sides for message in side])


def encoded(vocabulary, conversations, *, tools=None, match_special_tokens=False, **options):
    """Return the tokenizer, and for each conversation its ids and labels, or the reason why it is dropped.

    A conversation with several records has a list of those.
    """
    tokenizer = load_tokenizer(str(vocabulary), chat=True, match_special_tokens=match_special_tokens)
    tokenizers = {"source": tokenizer, "target": tokenizer}
    task = Chat(tokenizers, **{"overlong": "truncate"} | options)
    sides = zip(*(sides_of(read_messages(messages, "messages"), tools) for messages in conversations), strict=True)
    text = Table({side: Messages.of(rows, speaker_of(side)) for side, rows in zip(tokenizers, sides, strict=True)})
    rows = np.arange(len(conversations))
    block = Block(Split("train", len(rows)), 0, (Origin(0, {"source": "file"}),), rows, rows + 1, text)
    block = task.drop_unusable(task.encode_block(block, tokenizers))
    results = {row: rejects.reason for rejects in block.rejects for row in rejects.rows.tolist()}
    if len(block):
        examples, by_row = task.examples(block), {}
        records = task.lay_out(examples, seed=None)
        pairs = zip(records["input_ids"].rows.tolist(), records["labels"].rows.tolist(), strict=True)
        for row, pair in zip(examples.columns.get("row", block.rows).tolist(), pairs, strict=True):
            by_row.setdefault(row, []).append(pair)
        results |= {row: pairs if len(pairs) > 1 else pairs[0] for row, pairs in by_row.items()}
    return tokenizer, [results[row] for row in rows]


def shown(built):
    """Return the text of each record of a build, with brackets around what carries a loss."""
    tokenizer = load_tokenizer(str(built.folder / built.manifest["tokenizers"]["target"]["path"]))
    texts = []
    for batch in open_dataset(built.folder).numpy("train", 1):
        pairs = zip(batch["input_ids"][0].tolist(), batch["labels"][0].tolist(), strict=True)
        runs = [(has_loss, [n for n, _ in run]) for has_loss, run in groupby(pairs, lambda pair: pair[1] != -100)]
        texts.append(
            "".join(f"⟦{tokenizer.decode(ids)}⟧" if has_loss else tokenizer.decode(ids) for has_loss, ids in runs)
        )
    return [text.replace("<|im_start|>", "<").replace("<|im_end|>", ">") for text in texts]


def causes(built):
    return [(each["line"], each["reason"], each.get("cause")) for each in built.rejects()]
