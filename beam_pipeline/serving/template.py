"""A traced graph without its vocabularies, which any vocabularies of the same kinds can fill without TensorFlow.

A vocabulary is an asset of the graph where the operation can read a file. SentencePiece's operation takes its model
only as an attribute, so there the bytes are exchanged inside the SavedModel's protocol buffer.
"""

from collections.abc import Mapping

Files = dict[str, bytes]  # the content of each file, by its path in the dataset

_GRAPH = "transform_fn/saved_model.pb"
_FINGERPRINT = "transform_fn/fingerprint.pb"
_ASSETS = "transform_fn/assets"

# These are the wire types of protocol buffers.
_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_WIDTHS = {1: 8, 5: 4}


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
    kept = {path: content for path, content in graph.items() if path != _FINGERPRINT}
    return _exchanged(kept, vocabularies, placeholders(vocabularies))


def with_vocabularies(template: Files, vocabularies: Mapping[str, bytes]) -> Files:
    """Return the graph that a template gives with these vocabularies."""
    return _exchanged(template, placeholders(vocabularies), vocabularies)


def _exchanged(files: Files, old: Mapping[str, bytes], new: Mapping[str, bytes]) -> Files:
    files = dict(files)
    embedded = {}
    for side in old:
        if f"{_ASSETS}/{side}" in files:
            files[f"{_ASSETS}/{side}"] = new[side]
        else:
            embedded[old[side]] = new[side]
    if not all(value in files[_GRAPH] for value in embedded):
        raise ValueError("The serving graph holds a vocabulary neither as an asset nor as a string.")
    if embedded:
        files[_GRAPH] = replace_strings(files[_GRAPH], embedded)
    return files


def replace_strings(message: bytes, replacements: Mapping[bytes, bytes]) -> bytes:
    """Replace whole string fields at any depth of a protocol buffer, and correct the lengths around them.

    It works on the wire format, because the message classes of a SavedModel can only be imported with TensorFlow.
    """
    parts = []
    at = 0
    while at < len(message):
        start = at
        tag, at = _read_varint(message, at)
        wire_type = tag & 7
        if wire_type != _LENGTH_DELIMITED:
            at = _read_varint(message, at)[1] if wire_type == _VARINT else at + _FIXED_WIDTHS[wire_type]
            parts.append(message[start:at])
            continue
        length, at = _read_varint(message, at)
        value = message[at : at + length]
        at += length
        if value in replacements:
            value = replacements[value]
        elif any(old in value for old in replacements):
            value = replace_strings(value, replacements)
        parts += [_varint(tag), _varint(len(value)), value]
    return b"".join(parts)


def _read_varint(message: bytes, at: int) -> tuple[int, int]:
    """Return the number that starts at `at`, and where it ends."""
    number = shift = 0
    while message[at] & 0x80:
        number |= (message[at] & 0x7F) << shift
        shift += 7
        at += 1
    return number | message[at] << shift, at + 1


def _varint(number: int) -> bytes:
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)
