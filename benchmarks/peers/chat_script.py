"""Prepare conversations for TRL as most people do: `datasets.map` with `apply_chat_template`, on every core.

Usage: chat_script.py ROWS.jsonl MODEL OUTPUT. It finds no loss mask, which the model's template cannot give it.
"""

import os
import sys

import datasets
from transformers import AutoTokenizer

path, model, output = sys.argv[1:]
tokenizer = AutoTokenizer.from_pretrained(model)


def encode(batch: dict[str, list[object]]) -> dict[str, object]:
    return {"input_ids": tokenizer.apply_chat_template(batch["messages"], truncation=True, max_length=2048).input_ids}


rows = datasets.load_dataset("json", data_files=path, split="train", cache_dir=output)
rows.map(encode, batched=True, num_proc=os.cpu_count(), remove_columns=rows.column_names)
