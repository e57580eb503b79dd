"""Sampled splits beside those of SentencePiece and of Hugging Face's tokenizers, and corrupted spans in T5."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import sentencepiece

import beam_pipeline
from tests.helpers import SAMPLE, hub_file, lines_of, thorough
from tests.parity.environments import TRANSFORMERS
from transforms.core.ragged import Ragged
from transforms.tokenizers.loading import load_tokenizer
from transforms.tokenizers.sampling import Sampler
from transforms.tokenizers.sentencepiece import SentencePiece
from transforms.tokenizers.training.sentencepiece import count_words, learn_sentencepiece

DRAWS = 20_000
TEXTS = ["children", "the station.", "is  looking", "aaaa llll", "heꙮre", "it's 2024", "na zahradě"]
T5 = "google-t5/t5-small"


def sampled(tokenizer, text, rate):
    ids = tokenizer.encode(Ragged.of_text([text] * DRAWS))
    return Counter(map(tuple, Sampler(tokenizer, rate).sample(ids, np.arange(DRAWS) << 20).tolist()))


def distance(one, other):
    """Return by how many standard deviations chi-squared exceeds its mean. Rare splits are counted together."""
    common = [split for split in one | other if one[split] + other[split] >= 20]
    table = np.array([[counts[split] for split in common] for counts in (one, other)])
    table = np.column_stack([table, DRAWS - table.sum(axis=1)])
    chi_squared = ((table[0] - table[1]) ** 2 / np.maximum(table.sum(axis=0), 1)).sum()
    return (chi_squared - len(common)) / np.sqrt(2 * max(len(common), 10))


def learned(model_type, **options):
    words = count_words([*lines_of(SAMPLE / "train.en"), *lines_of(SAMPLE / "train.cs")])
    return learn_sentencepiece(words, size=700, model_type=model_type, **options)


@pytest.mark.parametrize(("rate", "byte_fallback"), [(0.1, True), (0.5, False)])
@pytest.mark.parametrize("model_type", ["bpe", "unigram"])
def test_each_split_is_as_likely_as_in_sentencepiece(model_type, rate, byte_fallback):
    model = learned(model_type, byte_fallback=byte_fallback)
    tokenizer, library = SentencePiece(model), sentencepiece.SentencePieceProcessor(model_proto=model)
    sentencepiece.set_random_generator_seed(0)
    for text in TEXTS:
        options = {"enable_sampling": True, "alpha": rate, "nbest_size": -1, "num_threads": 1}
        theirs = Counter(map(tuple, library.encode([text] * DRAWS, **options)))
        assert distance(sampled(tokenizer, text, rate), theirs) < 7, text
        if text == TEXTS[1]:  # The test can tell another rate.
            assert distance(sampled(tokenizer, text, 1.5 * rate), theirs) > 14


def test_a_unigram_model_in_a_tokenizer_json_draws_as_its_sentencepiece_model():
    from huggingface_hub import hf_hub_download

    tokenizer = load_tokenizer(hub_file(T5))
    library = sentencepiece.SentencePieceProcessor(hf_hub_download(T5, "spiece.model"))
    for text in TEXTS[:3]:
        theirs = library.encode([text] * DRAWS, enable_sampling=True, alpha=0.2, nbest_size=-1, num_threads=1)
        assert distance(sampled(tokenizer, text, 0.2), Counter(map(tuple, theirs))) < 7, text


def test_each_split_is_as_likely_as_in_tokenizers(tmp_path):
    paths = {"byte-level": hub_file("openai-community/gpt2")}
    description = json.loads(Path(paths["byte-level"]).read_text().replace("Ġ", "▁"))
    for splits in (True, False):  # Without splitting, a whole row is one word to the library, as with Llama 2.
        marks = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": splits}
        paths[f"splits={splits}"] = path = tmp_path / f"{splits}.json"
        path.write_text(json.dumps(description | {"pre_tokenizer": marks, "decoder": marks, "post_processor": None}))
    cases = {
        name: {"path": path, "texts": TEXTS if name == "byte-level" else TEXTS[:4], "rate": 0.3, "draws": DRAWS}
        for name, path in paths.items()
    }
    for name, results in TRANSFORMERS.run("sampled_splits.py", cases).items():
        tokenizer = load_tokenizer(str(paths[name]))
        for text, counts in zip(cases[name]["texts"], results, strict=True):
            theirs = Counter({tuple(ids): count for ids, count in counts})
            assert len(theirs) > 1 and distance(sampled(tokenizer, text, 0.3), theirs) < 7, (name, text)


@thorough
def test_the_pretrained_t5_fills_in_the_spans(tmp_path):
    hub_file(T5)
    flags = {"task": "lm", "concatenate": True, "sequence_length": 568, "vocab": f"hf:{T5}", "no_serving_graph": True}
    beam_pipeline.build(input=SAMPLE / "train.en", output=tmp_path / "out", **flags)
    losses = TRANSFORMERS.run("t5_losses.py", {"model": T5, "folder": tmp_path / "out"})
    assert losses["own"] < 0.7 * losses["of_another_row"], losses
