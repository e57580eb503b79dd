"""A decoder's inputs and targets: the same ids, one step apart."""

from transforms.core.features import Padded
from transforms.core.ragged import Ragged
from transforms.shuffle.packing import Packing
from transforms.tasks.view import SideFeatures
from transforms.tokenizers.specials import SpecialIds

_NAMES = {
    "keras": ["decoder_inputs", "decoder_targets"],
    "seqio": ["decoder_input_tokens", "decoder_target_tokens", "decoder_loss_weights"],
}


def decoder_names(layout: str, packed: bool) -> list[str]:
    """Return the names of a decoder's features. Its inputs come first, and its targets second."""
    return _NAMES[layout] + (["decoder_segment_ids", "decoder_positions"] if packed else [])


def decoder_side(names: list[str], prefix: str) -> SideFeatures:
    """Describe a decoder's features, given their names in the order of `decoder_names`."""
    segments = [name for name in names if name.endswith(("loss_weights", "segment_ids"))]
    return SideFeatures(names[1], prefix, segments[-1] if segments else None, inputs=names[0])


def decoder_features(
    sequences: Ragged, special: SpecialIds, packing: Packing | None, *, length: int, layout: str
) -> dict[str, Padded]:
    """Lay out sequences. The inputs lack each one's last id, and the targets lack its first."""
    inputs = sequences  # Without packing, the last id stays in the input where it fits.
    targets = Ragged(sequences.values, sequences.starts + 1, sequences.stops)
    packing_features = []
    if packing:
        packing_features = [Padded(each, length) for each in packing.segments_and_positions(targets.lengths)]
        inputs = packing.join(Ragged(sequences.values, sequences.starts, sequences.stops - 1))
        targets = packing.join(targets)
        if layout == "seqio":  # To seqio the padding is one more segment, so it starts like one.
            inputs = inputs.wrap(end=special.start)
    features = [Padded(inputs, length, special.pad), Padded(targets, length, special.pad)]
    if layout == "seqio":
        features.append(Padded.ones(targets.lengths, length))
    return dict(zip(decoder_names(layout, packing is not None), features + packing_features, strict=True))
