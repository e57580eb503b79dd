"""Telling whether the serving graph that a dataset holds gives the ids of its shards, without loading TensorFlow."""

from collections.abc import Iterable, Mapping

from beam_pipeline.dataset.preprocessing import recipes_of
from beam_pipeline.publishing.manifest import Manifest
from transforms import storage
from transforms.core.dataset_files import GRAPH, GRAPH_FINGERPRINT, GRAPH_FOLDERS
from transforms.tokenizers.base import Tokenizer

_CORPUS_ERROR = "The corpus must be one of "


def unknown_corpus_error(names: Iterable[str | None]) -> str:
    """Return the graph's message for an unknown corpus. It also shows which corpora a stored graph knows."""
    return f"{_CORPUS_ERROR}{', '.join(map(str, names))}, and is:"


def graph_files(manifest: Manifest) -> list[str]:
    return [path for path in manifest.other_files if path.startswith(GRAPH_FOLDERS)]


def fault(folder: str, manifest: Manifest, tokenizers: Mapping[str, Tokenizer]) -> str | None:
    """Return what is wrong with the dataset's graph, or None."""
    if manifest.functions("rewrite"):
        return "did not apply --rewrite"
    recipes = recipes_of(manifest, tokenizers)
    if None not in recipes:
        return None if _holds(folder, unknown_corpus_error(recipes)) else "did not know every corpus"
    if GRAPH_FINGERPRINT not in manifest.other_files:  # Only the first release wrote one.
        return None
    if recipes[None].tags:
        return "added no tag"
    if len({each.model for each in tokenizers.values() if each.kind == "sentencepiece"}) > 1:
        return "encoded the target with the source's model"
    return None


def refuses_unknown_corpora(folder: str, manifest: Manifest) -> bool:
    """Return whether the graph is right for the corpora that it knows, and fails for the others."""
    return not manifest.functions("rewrite") and _holds(folder, _CORPUS_ERROR)


def _holds(folder: str, text: str) -> bool:
    return text.encode() in storage.read(storage.join(folder, GRAPH))
