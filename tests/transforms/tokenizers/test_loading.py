"""What is read beside a tokenizer's file, and which files are refused."""

import json
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import pytest

from tests.helpers import SPECIALS, write_lines
from tests.transforms.tasks.chat import models as chat_models
from tests.transforms.tokenizers.models import END, PAD, START, TURN_END, UNKNOWN, save_model
from transforms import load_tokenizer
from transforms.core.errors import InputError
from transforms.tokenizers import hub
from transforms.tokenizers.specials import find_special_ids

PADDING = {
    "strategy": "BatchLongest",
    "direction": "Right",
    "pad_to_multiple_of": None,
    "pad_id": UNKNOWN,
    "pad_type_id": 0,
    "pad_token": "<unk>",
}
TURN = {"eos_token": "<|im_end|>"}


def ids_of(vocabulary, named=None):
    special = find_special_ids(load_tokenizer(vocabulary), ("start", "end"), named)
    return special.pad, special.start, special.end


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, (PAD, START, END)),
        ({"config": TURN | {"bos_token": None}}, (PAD, START, TURN_END)),
        ({"special_tokens_map": {"eos_token": {"content": "<|im_end|>"}}}, (PAD, START, TURN_END)),
        ({"config": {"eos_token": "<s>"}, "special_tokens_map": TURN}, (PAD, START, TURN_END)),
        ({"config": {"eos_token": "<s>", "added_tokens_decoder": {}}, "special_tokens_map": TURN}, (PAD, START, START)),
        ({"config": {"cls_token": "<unk>", "sep_token": "<s>"}}, (PAD, UNKNOWN, START)),
        ({"padding": PADDING}, (UNKNOWN, START, END)),
        ({"padding": PADDING, "config": {"pad_token": "</s>"}}, (END, START, END)),
    ],
)
def test_the_files_of_a_model_decide(files, expected, tmp_path):
    folder = save_model(tmp_path, **files)
    assert ids_of(folder) == ids_of(f"{folder}/tokenizer.json") == expected


def test_a_config_does_not_apply_to_another_file_in_its_folder(tmp_path):
    save_model(tmp_path, config=TURN)
    assert ids_of(str((tmp_path / "tokenizer.json").rename(tmp_path / "other.json"))) == (PAD, START, END)


def test_a_declared_token_must_exist_unless_a_flag_replaces_it(tmp_path):
    folder = save_model(tmp_path, config={"pad_token": "[PAD]"})
    with pytest.raises(InputError, match=r"names \[PAD\] as its pad token.*--pad_token"):
        ids_of(folder)
    assert ids_of(folder, {"pad": "</s>"})[0] == END


@pytest.mark.parametrize(
    ("content", "cause"), [("{", "line 1: this is not JSON"), ("[]", "JSON object"), ('{"eos_token": 2}', "is 2")]
)
def test_a_damaged_config_is_refused(content, cause, tmp_path):
    (tmp_path / "tokenizer_config.json").write_text(content)
    with pytest.raises(InputError, match=f"tokenizer_config.json.*{cause}"):
        load_tokenizer(save_model(tmp_path))


@pytest.mark.parametrize("status", [404, 403, 503])
def test_a_failed_download_is_not_taken_for_a_missing_config(status, tmp_path, monkeypatch):
    def download(name, file):
        if file == "tokenizer.json":
            return Path(save_model(tmp_path), file).read_bytes()
        error = OSError(status)
        error.response = SimpleNamespace(status_code=status)
        raise error

    monkeypatch.setattr(hub, "_download", download)
    if status == 404:
        assert ids_of("hf:some/model") == (PAD, START, END)
    elif status == 403:
        with pytest.raises(InputError, match=r"does not let you read tokenizer_config\.json"):
            load_tokenizer("hf:some/model")
    else:
        with pytest.raises(OSError, match=r"Could not download tokenizer_config\.json"):
            load_tokenizer("hf:some/model")


def test_an_offline_cache_need_not_remember_which_files_a_model_lacks(tmp_path, monkeypatch):
    stored, commit = tmp_path / "models--some--model", "a" * 40
    chat_models.save_model(stored / "snapshots" / commit)
    (stored / "refs").mkdir()
    (stored / "refs/main").write_text(commit)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    assert "<|im_start|>" in load_tokenizer("hf:some/model", chat=True).options.config.chat.template


@pytest.mark.parametrize("added", [[], SPECIALS])
def test_the_dictionary_of_fairseq_is_refused_for_its_counts(added, tmp_path):
    lines = Path(__file__).with_name("dict.en.txt").read_text().splitlines()
    with pytest.raises(InputError, match=r"hold counts.*SentencePiece \.model") as caught:
        load_tokenizer(str(write_lines(tmp_path / "dict.txt", [*lines, *added])))
    assert "[UNK]" not in str(caught.value)


def test_the_vocab_file_of_sentencepiece_is_refused_for_its_scores(tmp_path):
    with pytest.raises(InputError, match=r"hold scores.*Give the \.model"):
        load_tokenizer(str(write_lines(tmp_path / "a.vocab", ["<unk>\t0", "<s>\t0", "▁the\t-3.1"])))


@pytest.mark.parametrize("piece", ["Ġthe", "▁the", "the</w>"])
def test_a_vocabulary_of_subwords_is_not_taken_for_words(piece, tmp_path):
    path = write_lines(tmp_path / "vocab.json", [json.dumps({"<s>": 0, "the": 1, piece: 2})])
    with pytest.raises(InputError, match=rf"subword model, such as {piece}.*merges\.txt.*tokenizer\.json"):
        load_tokenizer(str(path))


def test_a_maltese_name_does_not_make_a_vocabulary_byte_level(tmp_path):
    words = ["Ġanni", *(f"kelma{n}" for n in range(20))]
    path = write_lines(tmp_path / "vocab.json", [json.dumps({word: n for n, word in enumerate(words)})])
    assert load_tokenizer(str(path)).kind == "alnum"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("".join(f"{letter}Q== {rank}\n" for rank, letter in enumerate("IJKLMNOPQ")), "tiktoken's format.*hf:NAME"),
        ('{"config": {"default_num_special_tokens": 20}}', "damaged tekken.json: it lacks 'default_vocab_size'"),
        ('{"config": {"default_num_special_tokens": 20', "damaged tekken.json: .*truncated"),
    ],
)
def test_a_makers_file_that_cannot_be_used_is_called_what_it_is(tmp_path, content, cause):
    (tmp_path / "tokenizer.model").write_text(content)
    with pytest.raises(InputError, match=cause):
        load_tokenizer(str(tmp_path / "tokenizer.model"))
