"""`--output_format=megatron` beside Megatron Core's own tokenizer, builder and datasets."""

import json
from pathlib import Path

import numpy as np

from beam_pipeline import open_dataset
from tests.helpers import SAMPLE, hub_file, lines_of, tree_of, write_lines
from tests.parity.environments import MEGATRON

LINES = lines_of(SAMPLE / "train.en")[:29] + lines_of(SAMPLE / "train.cs")[:29]
DOCUMENTS = ["\n\n".join(LINES * 40), "日本語 🙂", *LINES]
GPT2, XLM_R = "openai-community/gpt2", "FacebookAI/xlm-roberta-base"


def with_start_token(folder):
    """Save GPT-2's tokenizer such that it puts a token before each text, as Llama's does."""
    model, token = json.loads(Path(hub_file(GPT2)).read_text()), "<|endoftext|>"
    start = {"SpecialToken": {"id": token, "type_id": 0}}
    first, second = ({"Sequence": {"id": name, "type_id": 0}} for name in "AB")
    model["post_processor"] = {
        "type": "TemplateProcessing",
        "single": [start, first],
        "pair": [start, first, second],
        "special_tokens": {token: {"id": token, "ids": [50256], "tokens": [token]}},
    }
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": token, "eos_token": token}
    write_lines(folder / "tokenizer_config.json", [json.dumps(config)])
    return write_lines(folder / "tokenizer.json", [json.dumps(model)])


def test_the_files_are_those_of_megatrons_builder_and_its_datasets_read_them(build, tmp_path):
    MEGATRON.python()
    source = write_lines(tmp_path / "documents.jsonl", [json.dumps({"text": text}) for text in DOCUMENTS])
    flags = ["--task=lm", f"--input={source}", "--output_format=megatron", "--no_shuffle", "--num_shards=2"]
    built, request = {}, {}
    starting = with_start_token(tmp_path / "starting")
    models = {
        GPT2: [f"--vocab=hf:{GPT2}"],
        XLM_R: [f"--vocab=hf:{XLM_R}"],  # Its ids take four bytes.
        str(starting.parent): [f"--vocab={starting}", "--source_tag=<|endoftext|>"],
    }
    for number, (model, more) in enumerate(models.items()):
        built[model] = build(*flags, *more)
        (theirs := tmp_path / f"theirs{number}").mkdir()
        prefixes = [path.with_suffix("") for path in built[model].shards()]
        request[model] = {"ours": prefixes, "documents": [DOCUMENTS[:30], DOCUMENTS[30:]], "folder": theirs}
        request[model]["include_special_tokens"] = model != XLM_R  # Its template would double the end token.

    for model, result in MEGATRON.run("megatron_core.py", request).items():
        assert tree_of(built[model].folder / "train") == tree_of(request[model]["folder"]), model
        records = open_dataset(built[model].folder).records()
        assert result["documents"] == [records[number]["input_ids"].tolist() for number in range(len(DOCUMENTS))]
        stored, sampled = np.concatenate(result["documents"]), np.ravel(result["samples"])
        assert len(stored) - 2 * 17 <= len(sampled) < len(stored)  # Each shard's last tokens fill no sample.
        assert (np.bincount(sampled, minlength=stored.max() + 1) <= np.bincount(stored)).all()
