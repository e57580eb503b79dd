"""Making a matrix of pretrained vectors for each side's vocabulary."""

import importlib.util
import io
import uuid

import numpy as np
from apache_beam.options.pipeline_options import PipelineOptions

from beam_pipeline import console
from beam_pipeline.findings import report
from beam_pipeline.publishing.manifest import require_manifest
from beam_pipeline.publishing.tokenizers import stored_tokenizers
from beam_pipeline.running.runner import Runner
from beam_pipeline.settings.vectors import VectorSettings
from beam_pipeline.vectors.vocabularies import read_dict_file, read_vocabulary, tokens_of
from transforms import storage
from transforms.core.errors import InputError
from transforms.core.findings import Finding
from transforms.readers.files import check_is_no_archive, match_pattern
from transforms.stages.vectors import FindVectors, Search
from transforms.storage import FileInfo
from transforms.vectors.files import FoundVectors, VectorFile

_SIDES = ("enc", "dec")
_WORD_START_MARKS = {"▁": "SentencePiece", "Ġ": "byte-level BPE"}


def align_vectors(settings: VectorSettings, options: PipelineOptions) -> None:
    """Look each side's tokens up in its file of vectors, and write the matrices."""
    tokens = dict(zip(_SIDES, _read_vocabularies(settings), strict=True))
    files = {}
    for side in _SIDES:
        files[side] = _find_one_file(settings.emb_file_both or getattr(settings, f"emb_file_{side}"), "vectors")

    searches = {}  # A file that serves both sides is searched only once.
    for file in dict.fromkeys(files.values()):
        words = {token for side in _SIDES if files[side] == file for token in tokens[side]}
        searches[file] = Search(VectorFile(file, skip_lines=settings.skip_lines), sorted(words))
    output = storage.absolute(settings.output_file)
    found = dict(zip(searches, _run_searches(list(searches.values()), Runner(options), output), strict=True))
    for file in found:
        _warn_of_skipped_lines(file, found[file])

    matrices = {}
    for side, file in files.items():
        _report_coverage(side, tokens[side], found[file], file, verbose=settings.verbose)
        zeros = np.zeros(searches[file].vectors.width, np.float32)
        matrices[side] = np.stack([found[file].vectors.get(token, zeros) for token in tokens[side]])
    for side, matrix in matrices.items():
        for ending, content in _serialize(matrix).items():
            _replace_file(f"{output}.{side}.{ending}", content)
            console.show(f"Wrote {settings.output_file}.{side}.{ending}: {len(matrix):,} x {matrix.shape[1]}")
    if not importlib.util.find_spec("torch"):
        report(
            [
                Finding.warning(
                    "no_torch",
                    f"No {settings.output_file}.enc.pt or .dec.pt was written, because PyTorch is not installed. "
                    "OpenNMT-py needs them: install the extra beam-pipeline[torch], and run this again.",
                )
            ]
        )


def _find_one_file(path: str, role: str) -> FileInfo:
    files = match_pattern(path, role=role)
    if len(files) > 1:
        raise InputError(f"{path} ({role}) matches {len(files)} files. Name one.")
    return files[0]


def _read_vocabularies(settings: VectorSettings) -> tuple[list[str], list[str]]:
    if settings.dict_file:
        file = _find_one_file(settings.dict_file, "-dict_file")
        check_is_no_archive(file, role="-dict_file")
        return read_dict_file(file.path)
    if settings.dataset:
        folder = storage.absolute(settings.dataset)
        stored = list(stored_tokenizers(folder, require_manifest(folder)).values())
        return tokens_of(stored[0].load()), tokens_of(stored[-1].load())
    return read_vocabulary(settings.source_vocab or ""), read_vocabulary(settings.target_vocab or "")


def _run_searches(searches: list[Search], runner: Runner, output: str) -> list[FoundVectors]:
    if runner.temp_location:
        temp_folder = storage.unique_path(storage.absolute(runner.temp_location))
    else:
        temp_folder = _unused_name(output, "work")
    try:
        spans = runner.collect(lambda start: start | FindVectors(searches), title="searching", temp_folder=temp_folder)
    finally:
        storage.delete_tree(temp_folder)
    found = [FoundVectors() for _ in searches]
    for search_number, _, in_span in sorted(spans, key=lambda span: span[:2]):
        found[search_number].extend(in_span)
    return found


def _warn_of_skipped_lines(file: FileInfo, found: FoundVectors) -> None:
    for reason, lines in found.first_skipped.items():
        listed = [f"{line:,}" for line in lines]
        if found.skipped[reason] > len(lines):
            listed.append("...")
        report(
            [
                Finding.warning(
                    "skipped_vectors",
                    f"{file.path}: {found.skipped[reason]:,} lines skipped as {reason}: {', '.join(listed)}",
                )
            ]
        )


def _report_coverage(side: str, tokens: list[str], found: FoundVectors, file: FileInfo, *, verbose: bool) -> None:
    """Print how many tokens have a vector, and raise an error if none has."""
    missing = [token for token in tokens if token not in found.vectors]
    mismatch = _subword_mismatch(tokens, found)
    if len(missing) == len(tokens):
        advice = mismatch or "Check the language and the letter case."
        raise InputError(f"{file.path} has no word in common with the {side} vocabulary. {advice}")
    if mismatch:
        report([Finding.warning("vocabulary_fit", f"{file.path} does not suit the {side} vocabulary. {mismatch}")])
    if verbose:
        for token in missing:
            console.show(f"not found in {side}: {token}")
    matched = len(tokens) - len(missing)
    console.show(f"{side}: {matched} match, {len(missing)} missing, ({matched / len(tokens):.2%})")


def _subword_mismatch(tokens: list[str], found: FoundVectors) -> str | None:
    """Return an explanation if the vocabulary marks where words start and the vectors do not."""
    for mark, scheme in _WORD_START_MARKS.items():
        marked = [token for token in tokens if token.startswith(mark) and token != mark]
        is_marking = len(marked) > len(tokens) // 10  # A few words of Maltese start with Ġ too.
        if is_marking and not any(token in found.vectors for token in marked):
            return (
                f"The vocabulary marks the start of a word with {mark}, as {scheme} does, and none of its tokens "
                f"such as {marked[0]} has a vector. Use vectors that were trained on these tokens, "
                "or a vocabulary of whole words."
            )
    return None


def _serialize(matrix: np.ndarray) -> dict[str, bytes]:
    """Return the content of each output file by its ending: .npy, and .pt if torch is installed."""
    streams = {"npy": io.BytesIO()}
    np.save(streams["npy"], matrix)
    if importlib.util.find_spec("torch"):
        import torch

        streams["pt"] = io.BytesIO()
        torch.save(torch.from_numpy(matrix), streams["pt"])
    return {ending: stream.getvalue() for ending, stream in streams.items()}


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
