"""A decoder's inputs and targets: the same ids, one step apart."""

from transforms.core.features import Padded
from transforms.core.ragged import Ragged
from transforms.shuffle.packing import Packing
from transforms.tasks.view import Track
from transforms.tokenizers.specials import SpecialIds

_NAMES = {
    "keras": ["decoder_inputs", "decoder_targets"],
    "seqio": ["decoder_input_tokens", "decoder_target_tokens", "decoder_loss_weights"],
}


def decoder_names(layout: str, packed: bool) -> list[str]:
    return _NAMES[layout] + (["decoder_segment_ids", "decoder_positions"] if packed else [])


def decoder_track(names: list[str], prefix: str) -> Track:
    """`names` are `decoder_names`, or stand for them."""
    marks = [name for name in names if name.endswith(("loss_weights", "segment_ids"))]
    return Track(names[1], prefix, marks[-1] if marks else None, inputs=names[0])


def decoder_features(
    ids: Ragged, specials: SpecialIds, packing: Packing | None, *, length: int, layout: str
) -> dict[str, Padded]:
    return shifted_features(
        ids.wrap(start=specials.start, end=specials.end), specials, packing, length=length, layout=layout
    )


def shifted_features(
    sequences: Ragged, specials: SpecialIds, packing: Packing | None, *, length: int, layout: str
) -> dict[str, Padded]:
    """Each sequence but for its last id is the input, and but for its first the target."""
    targets = Ragged(sequences.values, sequences.starts + 1, sequences.stops)
    inputs, marks = sequences, []  # unpacked, the last id stays in the input where it fits
    if packing:
        inputs = packing.join(Ragged(sequences.values, sequences.starts, sequences.stops - 1))
        marks = [Padded(mark, length) for mark in packing.marks(targets.lengths)]
        targets = packing.join(targets)
        if layout == "seqio":  # to seqio the padding is one more segment, so it starts like one
            inputs = inputs.wrap(end=specials.start)
    features = [Padded(inputs, length, specials.pad), Padded(targets, length, specials.pad)]
    if layout == "seqio":
        features.append(Padded.ones(targets.lengths, length))
    return dict(zip(decoder_names(layout, packing is not None), features + marks, strict=True))
