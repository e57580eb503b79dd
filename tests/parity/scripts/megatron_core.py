"""Read our shards with Megatron Core, and build the same documents with its own tokenizer and builder."""

import json
import sys

from megatron.core.datasets.blended_megatron_dataset_builder import BlendedMegatronDatasetBuilder
from megatron.core.datasets.gpt_dataset import GPTDataset, GPTDatasetConfig
from megatron.core.datasets.indexed_dataset import DType, IndexedDataset, IndexedDatasetBuilder
from megatron.core.datasets.utils import get_blend_from_list
from megatron.core.tokenizers import MegatronTokenizer


def build(tokenizer, documents, prefix):
    """Take the steps that `tools/preprocess_data.py --append-eod` takes for each document."""
    builder = IndexedDatasetBuilder(f"{prefix}.bin", dtype=DType.optimal_dtype(tokenizer.vocab_size))
    for document in documents:
        ids = [*tokenizer.tokenize(document), tokenizer.eod]
        builder.add_document(ids, [len(ids)])
    builder.finalize(f"{prefix}.idx")


def samples(tokenizer, prefixes, cache):
    """Return an epoch of the samples that a trainer gets for `--train-data-path PREFIX ...`."""
    config = GPTDatasetConfig(
        random_seed=0,
        sequence_length=16,
        blend_per_split=[get_blend_from_list(prefixes), None, None],
        path_to_cache=cache,
        tokenizer=tokenizer,
        reset_position_ids=False,
        reset_attention_mask=False,
        eod_mask_loss=False,
    )
    train, _, _ = BlendedMegatronDatasetBuilder(GPTDataset, [None] * 3, lambda: True, config).build()
    return [train[number]["tokens"].tolist() for number in range(len(train))]


def main(request):
    results = {}
    for model, case in request.items():
        tokenizer = MegatronTokenizer.from_pretrained(
            model, {"library": "huggingface"}, include_special_tokens=case["include_special_tokens"]
        )
        read = []
        for prefix, documents in zip(case["ours"], case["documents"], strict=True):
            build(tokenizer, documents, f"{case['folder']}/{prefix.rpartition('/')[2]}")
            dataset = IndexedDataset(prefix)
            read += [dataset[number].tolist() for number in range(len(dataset))]
        results[model] = {"documents": read, "samples": samples(tokenizer, case["ours"], f"{case['folder']}-cache")}
    return results


print(json.dumps(main(json.load(sys.stdin))))
