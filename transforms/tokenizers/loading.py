"""From what a user names to a tokenizer."""

from pathlib import Path

from transforms import storage
from transforms.core.errors import InputError
from transforms.readers.compression import open_decompressed
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.registry import TOKENIZERS

HUB_PREFIX = "hf:"
MAX_MODEL_BYTES = 256 << 20


def load_tokenizer(vocabulary: str, *, kind: str | None = None, lowercase: bool = False) -> Tokenizer:
    """Load a vocabulary file, a SentencePiece model, a tokenizer.json or `hf:NAME`.

    The kind is told from the content unless it is given.
    """
    model = read_model(vocabulary)
    return TOKENIZERS.load(kind or kind_of(model, vocabulary))(model, lowercase=lowercase, name=vocabulary)


def read_model(vocabulary: str) -> bytes:
    if vocabulary.startswith(HUB_PREFIX):
        return _download(vocabulary.removeprefix(HUB_PREFIX))
    path = storage.absolute(vocabulary)
    if storage.info(path) is None:
        path = storage.join(path, "tokenizer.json")  # a folder from save_pretrained
    if storage.info(path) is None:
        raise InputError(
            f"The vocabulary {vocabulary} does not exist or is no file. Check the path; "
            f"a model on the Hugging Face Hub is named as {HUB_PREFIX}NAME."
        )
    with open_decompressed(path) as stream:
        model = stream.read(MAX_MODEL_BYTES + 1)
    if len(model) > MAX_MODEL_BYTES:
        raise InputError(
            f"{vocabulary} is over the limit of {MAX_MODEL_BYTES >> 20} MiB for a vocabulary. Is it the right file?"
        )
    return model


def _download(name: str) -> bytes:
    from huggingface_hub import hf_hub_download

    repository, _, revision = name.partition("@")
    try:
        return Path(hf_hub_download(repository, "tokenizer.json", revision=revision or None)).read_bytes()
    except Exception as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        if (isinstance(error, ValueError) and not isinstance(error, OSError)) or status in (401, 403, 404):
            raise InputError(
                f"The Hugging Face Hub has no tokenizer.json for {name} that you may read. Check the name, "
                "log in if the model is gated, or give the path of a tokenizer.json."
            ) from None
        raise OSError(f"Could not download {HUB_PREFIX}{name}: {error}") from error


def kind_of(model: bytes, name: str) -> str:
    """Tell a vocabulary's kind by its content. A list of tokens has no mark, so it is what no other kind claims."""
    return next((kind for kind in TOKENIZERS if TOKENIZERS.load(kind).recognizes(model, name)), "wordpiece")
