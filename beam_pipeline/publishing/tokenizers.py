"""Loading the tokenizers that a dataset stores, as its manifest describes them."""

from beam_pipeline.publishing.manifest import Manifest, TokenizerEntry
from transforms import storage
from transforms.core import dataset_files
from transforms.tokenizers.base import Tokenizer, TokenizerOptions
from transforms.tokenizers.stored import StoredTokenizer


def stored_tokenizers(folder: str, manifest: Manifest) -> dict[str, StoredTokenizer]:
    return {
        side: stored_tokenizer(manifest, side, _current_path(folder, entry))
        for side, entry in manifest.tokenizers.items()
    }


def stored_tokenizer(manifest: Manifest, side: str, path: str) -> StoredTokenizer:
    """Describe a side's tokenizer, whose file is at `path`, with the ids and templates that the dataset has."""
    entry = manifest.tokenizers[side]
    options = TokenizerOptions(
        config=entry.config,
        match_special_tokens=manifest.settings["match_special_tokens"],
        stored_ids=entry.special_ids(),
        special_tokens_by="ends" if entry.template is None else manifest.settings["special_tokens_by"],
    )
    return StoredTokenizer(entry.kind, path, entry.sha256, entry.lowercase, options)


def load_tokenizers(folder: str, manifest: Manifest) -> dict[str, Tokenizer]:
    return {side: stored.load() for side, stored in stored_tokenizers(folder, manifest).items()}


def _current_path(folder: str, entry: TokenizerEntry) -> str:
    """Return the path of the kept copy if that is this very tokenizer, since a later one has then taken its name."""
    kept = storage.join(folder, dataset_files.with_run(entry.path, 1))
    return kept if storage.info(kept) and storage.sha256(kept) == entry.sha256 else storage.join(folder, entry.path)
