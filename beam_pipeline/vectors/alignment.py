"""A matrix of pretrained vectors for each side's vocabulary."""

import importlib.util
import io
import uuid

import numpy as np
from apache_beam.options.pipeline_options import PipelineOptions

from beam_pipeline import console
from beam_pipeline.publishing.manifest import require_manifest, stored_tokenizers
from beam_pipeline.running.runner import Runner
from beam_pipeline.settings.vectors import VectorSettings
from beam_pipeline.vectors import opennmt
from transforms import storage
from transforms.core.errors import InputError
from transforms.readers.files import find_files
from transforms.stages.vectors import FindVectors
from transforms.storage import FileInfo
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.loading import kind_of, load_tokenizer, read_model
from transforms.tokenizers.saved import decoded
from transforms.vectors.files import Found, VectorFile


def align_vectors(settings: VectorSettings, options: PipelineOptions) -> None:
    tokens = dict(zip(("enc", "dec"), _vocabularies(settings), strict=True))
    files = {
        side: _one_file(settings.emb_file_both or getattr(settings, f"emb_file_{side}"), "vectors") for side in tokens
    }
    readers = {file: VectorFile(file, skip_lines=settings.skip_lines) for file in dict.fromkeys(files.values())}
    searches = [
        (reader, sorted({t for side in tokens if files[side] == file for t in tokens[side]}))
        for file, reader in readers.items()
    ]
    output = storage.absolute(settings.output_file)
    found = dict(zip(readers, _search(searches, Runner(options), output), strict=True))
    for file, each in found.items():
        for reason, lines in each.first_skipped.items():
            listed = ", ".join(f"{line:,}" for line in lines) + (", ..." if each.skipped[reason] > len(lines) else "")
            console.warn(f"{file.path}: {each.skipped[reason]:,} lines skipped as {reason}: {listed}")
    matrices = {
        side: _matrix(side, tokens[side], found[file], readers[file], verbose=settings.verbose)
        for side, file in files.items()
    }
    for side, matrix in matrices.items():
        for ending, content in _saved_forms(matrix).items():
            _replace_file(f"{output}.{side}.{ending}", content)
            console.show(f"Wrote {settings.output_file}.{side}.{ending}: {len(matrix):,} x {matrix.shape[1]}")


def _unused_name(path: str, ending: str) -> str:
    """Return a new name beside `path`, so that deleting it later can only delete what this run made."""
    return f"{path}.{uuid.uuid4().hex}.{ending}"


def _replace_file(path: str, content: bytes) -> None:
    """Write the file under another name first, so that a failure never leaves half of it at `path`."""
    partial = _unused_name(path, "partial")
    try:
        storage.write(partial, content)
        storage.move(partial, path)
    finally:
        storage.delete([partial])


def _one_file(path: str, role: str) -> FileInfo:
    files = find_files(path, role=role)
    if len(files) > 1:
        raise InputError(f"{path} ({role}) matches {len(files)} files. Name one.")
    return files[0]


def _vocabularies(settings: VectorSettings) -> tuple[list[str], list[str]]:
    if settings.dict_file:
        return opennmt.read_dict_file(_one_file(settings.dict_file, "-dict_file").path)
    if settings.dataset:
        folder = storage.absolute(settings.dataset)
        stored = list(stored_tokenizers(folder, require_manifest(folder)).values())
        return _tokens_of(stored[0].load()), _tokens_of(stored[-1].load())
    return _vocabulary(settings.source_vocab or ""), _vocabulary(settings.target_vocab or "")


def _vocabulary(name: str) -> list[str]:
    model = read_model(name)
    if kind_of(model, name) != "wordpiece":
        return _tokens_of(load_tokenizer(name))
    if opennmt.is_counted(model):
        return opennmt.text_vocabulary(model, name)
    return [line.rstrip() for line in decoded(model, name).removesuffix("\n").split("\n")]  # it needs no [UNK]


def _tokens_of(tokenizer: Tokenizer) -> list[str]:
    return list(map(tokenizer.id_to_token, range(len(tokenizer))))


def _search(searches: list[tuple[VectorFile, list[str]]], runner: Runner, output: str) -> list[Found]:
    if runner.temp_location:
        temp_folder = storage.unique_path(storage.absolute(runner.temp_location))
    else:
        temp_folder = _unused_name(output, "work")
    try:
        parts = runner.collect(
            lambda pipeline: pipeline | FindVectors(searches), title="searching", temp_folder=temp_folder
        )
    finally:
        storage.delete_tree(temp_folder)
    found = [Found() for _ in searches]
    for search, _, part in sorted(parts, key=lambda part: part[:2]):
        found[search].extend(part)
    return found


def _matrix(side: str, tokens: list[str], found: Found, file: VectorFile, *, verbose: bool) -> np.ndarray:
    missing = [token for token in tokens if token not in found.vectors]
    if len(missing) == len(tokens):
        raise InputError(
            f"{file.file.path} has no word in common with the {side} vocabulary. "
            "Check the language and the letter case."
        )
    for token in missing if verbose else ():
        console.show(f"not found in {side}: {token}")
    matched = len(tokens) - len(missing)
    console.show(f"{side}: {matched} match, {len(missing)} missing, ({matched / len(tokens):.2%})")
    zeros = np.zeros(file.width, np.float32)
    return np.stack([found.vectors.get(token, zeros) for token in tokens])


def _saved_forms(matrix: np.ndarray) -> dict[str, bytes]:
    forms = {"npy": io.BytesIO()}
    np.save(forms["npy"], matrix)
    if importlib.util.find_spec("torch"):
        import torch

        torch.save(torch.from_numpy(matrix), forms.setdefault("pt", io.BytesIO()))
    return {ending: stream.getvalue() for ending, stream in forms.items()}
