"""Train small models on masked batches. The request gives a dataset for each class of transformers."""

import json
import sys

import torch
import transformers
from torch.nn.functional import cross_entropy

import beam_pipeline


def loss_by_hand(model, batch, plain):
    """Work out the loss from the stored ids, so that the labels must be right as well as accepted."""
    outputs = model(**{name: batch[name] for name in ("input_ids", "attention_mask", "token_type_ids")})
    chosen = batch["labels"] != -100
    loss = cross_entropy(outputs[0][chosen], plain["input_ids"][chosen])
    if "next_sentence_label" in plain:
        loss += cross_entropy(outputs.seq_relationship_logits, plain["next_sentence_label"])
    return loss.item()


def losses(name, folder):
    torch.manual_seed(0)
    data = beam_pipeline.open_dataset(folder)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.BertConfig(vocab_size=data.manifest["tokenizers"]["source"]["size"], **sizes)
    model = getattr(transformers, name)(config).eval()
    first, plain = next(iter(data.torch("train", 16, mask_rate=0.15))), next(iter(data.torch("train", 16)))
    result = {"first": model(**first).loss.item(), "by_hand": loss_by_hand(model, first, plain)}
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for batch in data.torch("train", 16, mask_rate=0.15, whole_words=True, shuffle=True, repeat=6):
        optimizer.zero_grad()
        model(**batch).loss.backward()
        optimizer.step()
    return result | {"last": model(**first).loss.item()}


torch.set_num_threads(1)
print(json.dumps({name: losses(name, folder) for name, folder in json.load(sys.stdin).items()}))
