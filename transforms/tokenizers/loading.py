"""Loading the tokenizer that a user names."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

from transforms import storage
from transforms.core.errors import InputError
from transforms.readers.text.compression import open_decompressed
from transforms.tokenizers.auto_tokenizer import auto_tokenizer_file
from transforms.tokenizers.base import Tokenizer, TokenizerOptions
from transforms.tokenizers.chat_config import MODEL_FILE, TEMPLATE_FILE, ChatConfig, template_text
from transforms.tokenizers.hub import HUB_PREFIX, download_if_present, download_tokenizer, downloading
from transforms.tokenizers.model_config import (
    CONFIG_FILE,
    SPECIAL_TOKENS_FILE,
    ModelConfig,
    parse_stored_config,
    read_length_limit,
    read_model_config,
    stored_config_path,
)
from transforms.tokenizers.ranks import TEKKEN_FILE, as_huggingface, is_ranks
from transforms.tokenizers.registry import TOKENIZERS
from transforms.tokenizers.saved import parsed_json

MAX_MODEL_BYTES = 256 << 20

_TOKENIZER_FILE = "tokenizer.json"
_TOKEN_AND_NUMBER = re.compile(rb"[^ \t]+[ \t](-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)(?: #fairseq:overwrite)?\s*")
_SAMPLED_BYTES = 4096


def load_tokenizer(
    vocabulary: str,
    *,
    kind: str | None = None,
    lowercase: bool = False,
    match_special_tokens: bool = False,
    chat: bool = False,
) -> Tokenizer:
    """Load a vocabulary file, a SentencePiece model, a tokenizer.json or its like, a model's folder, or `hf:NAME`.

    The content tells the kind, unless `kind` is given. With `match_special_tokens`, a special token that is typed
    in a text gets its id from `encode_corpus`, and so from the `Tokenize` stage. With `chat`, the model's chat
    template is read too.
    """
    model = read_model(vocabulary)
    config = None
    if is_ranks(model):
        if (kind := kind or "huggingface") != "huggingface":
            raise InputError(f"{vocabulary} is a byte-level model, and no {kind} vocabulary. Leave --tokenizer out.")
        model, config_file = as_huggingface(model, vocabulary)
        config = read_model_config({CONFIG_FILE: config_file}.get, vocabulary, chat=chat)
    _refuse_counts(model, vocabulary)
    tokenizer_class = TOKENIZERS.load(kind or kind_of(model, vocabulary))
    if config is None:
        config = _read_config(vocabulary, chat=chat) if tokenizer_class.has_model_config else ModelConfig()
    options = TokenizerOptions(config=config, match_special_tokens=match_special_tokens)
    tokenizer = tokenizer_class(model, lowercase=lowercase, name=vocabulary, options=options)
    tokenizer.check_given_file()
    return tokenizer


def as_auto_tokenizer(tokenizer: Tokenizer) -> Tokenizer:
    """Return a loaded tokenizer with the ids that `AutoTokenizer` gives for the model that it was loaded from."""
    if not tokenizer.has_model_config:
        return tokenizer
    model = auto_tokenizer_file(tokenizer.model, partial(_model_file, tokenizer.name), tokenizer.name)
    if model is tokenizer.model:
        return tokenizer
    return type(tokenizer)(model, lowercase=tokenizer.lowercase, name=tokenizer.name, options=tokenizer.options)


def length_limit(tokenizer: Tokenizer) -> int | None:
    """Return how many tokens the model that a tokenizer was loaded from can take, if its config says so."""
    return (
        read_length_limit(partial(_model_file, tokenizer.name), tokenizer.name) if tokenizer.has_model_config else None
    )


def architecture_of(tokenizer: Tokenizer) -> dict[str, Any]:
    """Return the config.json of the model that a tokenizer was loaded from. It is empty if there is none."""
    content = _model_file(tokenizer.name, MODEL_FILE) if tokenizer.has_model_config else None
    values = parsed_json(content or b"{}", f"{MODEL_FILE} of {tokenizer.name}")
    return values if isinstance(values, dict) else {}


def with_chat_template(tokenizer: Tokenizer, path: str) -> Tokenizer:
    """Return the tokenizer with the template in this file, in place of those that its model has."""
    if not tokenizer.has_model_config:
        raise InputError(f"A chat template needs a tokenizer.json, and {tokenizer.name} is none. Give --vocab one.")
    content = _read_if_present(storage.absolute(path))
    if not content:
        raise InputError(f"The chat template {path} is empty, or is no file. Give the path of a Jinja file.")
    config = tokenizer.options.config
    chat = replace(config.chat or ChatConfig(), template=template_text(content, path), tool_template=None)
    return tokenizer.with_options(replace(tokenizer.options, config=replace(config, chat=chat)))


def read_model(vocabulary: str) -> bytes:
    """Return the bytes of the vocabulary or model file."""
    if vocabulary.startswith(HUB_PREFIX):
        return download_tokenizer(vocabulary.removeprefix(HUB_PREFIX))
    model = _read_if_present(_model_path(vocabulary))
    if model is None:
        raise InputError(
            f"The vocabulary {vocabulary} does not exist or is no file. Check the path; "
            f"a model on the Hugging Face Hub is named as {HUB_PREFIX}NAME."
        )
    return model


def kind_of(model: bytes, name: str) -> str:
    """Tell a vocabulary's kind by its content. A list of tokens has no mark, so it is what no other kind claims."""
    return next((kind for kind in TOKENIZERS if TOKENIZERS.load(kind).recognizes(model, name)), "wordpiece")


def _model_path(vocabulary: str) -> str:
    """Return the path of the file. A name that is no file may be a model's folder."""
    path = storage.absolute(vocabulary)
    within = [storage.join(path, file) for file in (_TOKENIZER_FILE, TEKKEN_FILE)]
    return next(filter(storage.info, [path, *within]), within[0])


def _read_if_present(path: str) -> bytes | None:
    if storage.info(path) is None:
        return None
    with open_decompressed(path) as stream:
        content = stream.read(MAX_MODEL_BYTES + 1)
    if len(content) > MAX_MODEL_BYTES:
        raise InputError(
            f"{path} is over the limit of {MAX_MODEL_BYTES >> 20} MiB for a vocabulary. Is it the right file?"
        )
    return content


def _model_file(vocabulary: str, file: str) -> bytes | None:
    """Return a file that stands beside a model's tokenizer.json. A file under another name has no such neighbours."""
    if vocabulary.startswith(HUB_PREFIX):
        return download_if_present(vocabulary.removeprefix(HUB_PREFIX), file)
    folder, _, name = _model_path(vocabulary).rpartition("/")
    return _read_if_present(f"{folder}/{file}") if name.startswith(_TOKENIZER_FILE) else None


def _read_config(vocabulary: str, *, chat: bool) -> ModelConfig:
    """Read the config beside a tokenizer.json. A file under another name has only what a dataset stored for it."""
    if vocabulary.startswith(HUB_PREFIX):
        files = [CONFIG_FILE, SPECIAL_TOKENS_FILE, *([TEMPLATE_FILE, MODEL_FILE] if chat else [])]
        with downloading(vocabulary.removeprefix(HUB_PREFIX), files) as download:
            return read_model_config(download, vocabulary, chat=chat)
    path = _model_path(vocabulary)
    folder, _, name = path.rpartition("/")
    if name.startswith(_TOKENIZER_FILE):  # It may be compressed.
        return read_model_config(partial(_model_file, vocabulary), folder, chat=chat)
    stored = _read_if_present(stored_config_path(path))
    return ModelConfig() if stored is None else parse_stored_config(stored, stored_config_path(path))


def _refuse_counts(model: bytes, name: str) -> None:
    """Refuse a list in which the tokens have numbers beside them. As a vocabulary, it would match no word."""
    lines = model[:_SAMPLED_BYTES].splitlines()
    numbers = [match[1] for line in lines if (match := _TOKEN_AND_NUMBER.fullmatch(line))]
    if 2 * len(numbers) <= len(lines):
        return
    if any(number.startswith(b"-") for number in numbers):
        raise InputError(
            f"The lines of {name} hold scores, as SentencePiece's .vocab file does, which cannot tokenize text. "
            "Give the .model file that was written with it."
        )
    raise InputError(
        f"The lines of {name} hold counts, as fairseq's dict.txt does. Such a file lists the tokens of text that is "
        "already split, and does not say how to split it. Give the SentencePiece .model or the tokenizer.json that "
        "split the text, or give no vocabulary, so that one is learned."
    )
