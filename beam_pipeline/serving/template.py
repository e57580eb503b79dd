"""A traced graph without its vocabularies, which any vocabularies of the same kinds can fill without TensorFlow.

A vocabulary is an asset of the graph where the operation can read a file. SentencePiece's operation takes its model
only as an attribute, so there the bytes are exchanged inside the SavedModel's protocol buffer.
"""

from collections.abc import Mapping

from transforms.core.dataset_files import GRAPH, GRAPH_ASSETS, GRAPH_FINGERPRINT
from transforms.serving.wire_format import replace_strings

Files = dict[str, bytes]  # the content of each file, by its path in the dataset


def placeholders(vocabularies: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return what stands for each side's vocabulary in a template.

    Equal vocabularies cannot be told apart inside a graph, so they get the same placeholder.

    >>> placeholders({"source": b"a", "target": b"a"})
    {'source': b'<vocabulary 0 of the template>', 'target': b'<vocabulary 0 of the template>'}
    """
    contents = list(vocabularies.values())
    return {side: b"<vocabulary %d of the template>" % contents.index(each) for side, each in vocabularies.items()}


def without_vocabularies(graph: Files, vocabularies: Mapping[str, bytes]) -> Files:
    """Return the template of a graph that was traced with these vocabularies.

    The optional fingerprint is left out, because it would claim that graphs with different vocabularies are the same.
    """
    kept = {path: content for path, content in graph.items() if path != GRAPH_FINGERPRINT}
    return _exchanged(kept, vocabularies, placeholders(vocabularies))


def with_vocabularies(template: Files, vocabularies: Mapping[str, bytes]) -> Files:
    """Return the graph that a template gives with these vocabularies."""
    return _exchanged(template, placeholders(vocabularies), vocabularies)


def _exchanged(files: Files, old: Mapping[str, bytes], new: Mapping[str, bytes]) -> Files:
    files = dict(files)
    embedded = {}
    for side in old:
        if f"{GRAPH_ASSETS}/{side}" in files:
            files[f"{GRAPH_ASSETS}/{side}"] = new[side]
        else:
            embedded[old[side]] = new[side]
    if not all(value in files[GRAPH] for value in embedded):
        raise ValueError("The serving graph holds a vocabulary neither as an asset nor as a string.")
    if embedded:
        files[GRAPH] = replace_strings(files[GRAPH], embedded)
    return files
