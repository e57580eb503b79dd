"""Give batches with corrupted spans to the pretrained T5, and return its losses."""

import json
import sys

import torch
import transformers

import beam_pipeline

request = json.load(sys.stdin)
torch.set_num_threads(1)
model = transformers.T5ForConditionalGeneration.from_pretrained(request["model"]).eval()
batch = next(iter(beam_pipeline.open_dataset(request["folder"]).torch("train", 2, corrupt_spans=0.15)))
with torch.no_grad():
    others = batch | {"labels": batch["labels"].flip(0)}
    print(json.dumps({"own": model(**batch).loss.item(), "of_another_row": model(**others).loss.item()}))
