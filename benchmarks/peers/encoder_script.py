"""Score pairs by the cosine of LaBSE's vectors: encoder_script.py SOURCE TARGET OUT."""

import sys

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

NAME = "sentence-transformers/LaBSE"

torch.set_num_threads(1)
tokenizer, model = AutoTokenizer.from_pretrained(NAME), AutoModel.from_pretrained(NAME)


@torch.inference_mode()
def vectors(path):
    with open(path, encoding="utf-8", newline="\n") as file:
        lines = [line.rstrip("\n") for line in file]
    order, out = np.argsort([len(line) for line in lines]), torch.empty(len(lines), model.config.hidden_size)
    for rows in np.array_split(order, -(-len(lines) // 32)):
        batch = tokenizer(
            [lines[row] for row in rows], padding=True, truncation=True, max_length=128, return_tensors="pt"
        )
        out[rows] = model(**batch).pooler_output
    return out


np.savetxt(sys.argv[3], torch.cosine_similarity(vectors(sys.argv[1]), vectors(sys.argv[2])).numpy())
