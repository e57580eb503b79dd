"""Finding the labels of a build. They are inferred once, and an append takes them from the manifest."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from beam_pipeline.publishing.manifest import Manifest
from transforms.core.errors import InputError
from transforms.core.findings import Finding
from transforms.readers.fields import LABEL
from transforms.readers.source import Source
from transforms.tasks.label_inference import infer_labels, label_findings
from transforms.tasks.labels import Labels

Sources = Mapping[str, Sequence[Source]]
LabelCounts = Mapping[str, Counter[str]]  # by split


def labels_of(
    sources: Sources,
    names: Sequence[str] | None,
    base: Manifest | None,
    count: Callable[[], LabelCounts],
    *,
    is_sample: bool = False,
) -> tuple[Labels | None, list[Finding]]:
    """Return the labels, if the input has any, and findings about them.

    `names` are those of --label_names.
    `count` goes through the rows, or through a sample of them, which may miss a class of train.
    """
    labels, findings = None, []
    if base:
        _numbered_classes(sources, base.label_reading.numbered)
        labels = _stored_labels(base, {split: LABEL in each[0].paths for split, each in sources.items()})
    elif has_labels(sources):
        counts = count()
        labels = infer_labels(counts, names, _numbered_classes(sources))
        findings = [] if names else list(label_findings(labels, counts))
    if labels is None:
        return None, []
    findings += [
        Finding.warning("missing_labels", f"{split} has no labels, so its records get the label -1.")
        for split in labels.reading.unlabeled_splits
        if split in sources
    ]
    return replace(labels, refuses_misfits=not names and not is_sample), findings


def _numbered_classes(sources: Sources, known: Sequence[str] = ()) -> Sequence[str]:
    """Return the classes that the files' numbers stand for. The readers have made them agree within each corpus."""
    for source in (source for each in sources.values() for source in each):
        own = source.description.classes.get(LABEL)
        if own and known and list(own) != list(known):
            raise InputError(
                f"{source.paths[LABEL]} numbers its classes as {', '.join(own[:8])}, but other input as "
                f"{', '.join(known[:8])}. Give all corpora the same ClassLabel, or build them apart."
            )
        known = known or own or ()
    return known


def _stored_labels(base: Manifest, labeled: Mapping[str, bool]) -> Labels | None:
    labels = base.stored_labels()
    for split, is_labeled in labeled.items():
        if labels and split not in base.splits and not is_labeled:
            unlabeled = (*labels.reading.unlabeled_splits, split)
            labels = replace(labels, reading=replace(labels.reading, unlabeled_splits=unlabeled))
        # A split whose labels were all placeholders may get more files of that kind.
        is_unlabeled = labels is not None and split in labels.reading.unlabeled_splits
        if is_labeled != (labels is not None) and not is_unlabeled:
            raise InputError(
                f"The new files of {split} have {'labels' if is_labeled else 'no labels'}, unlike the dataset's rows. "
                "Check --label_field, or build them apart."
            )
    return labels


def has_labels(sources: Sources) -> bool:
    return any(LABEL in each[0].paths for each in sources.values())
