"""The table of a dataset's corpora, for the summary of a build, for `inspect` and for the report."""

from collections.abc import Mapping

from beam_pipeline import console
from beam_pipeline.publishing.manifest import Manifest
from transforms.core.counts import Counts


def corpus_table(splits: Mapping[str, Counts], manifest: Manifest) -> list[list[str]]:
    """Return a head and a row for each corpus that these counts have rows of, or nothing if there are no corpora."""
    counted = {name: counts.corpora for name, counts in splits.items() if counts.corpora}
    has_repeats = any(each["repeats"] for each in counted.get("train", {}).values())
    tags = _tags(manifest)
    head = ["corpus", *counted, "dropped"]
    if has_repeats:
        head.append("repeats")
    train = counted.get("train", {})
    share = "share as stored" if manifest.settings["mix_on_read"] else "share"
    has_tokens = all("tokens" in each for each in train.values())
    if all_tokens := sum(each["tokens"] for each in train.values()) if has_tokens else 0:
        head += ["tokens in train", share]
    if any(tags.values()):
        head.append("tags")
    rows = []
    for name in tags:
        own = [corpora.get(name, {}) for corpora in counted.values()]
        if any(any(counts.values()) for counts in own):
            cells = {split: f"{counts.get('examples', 0):,}" for split, counts in zip(counted, own, strict=True)}
            cells |= {key: f"{sum(counts.get(key, 0) for counts in own):,}" for key in ("dropped", "repeats")}
            cells |= {"corpus": console.one_line(name), "tags": console.one_line(tags[name])}
            if all_tokens:
                own_tokens = train.get(name, {}).get("tokens", 0)
                cells |= {"tokens in train": f"{own_tokens:,}", share: f"{own_tokens / all_tokens:.1%}"}
            rows.append([cells[column] for column in head])
    return [head, *rows] if rows else []


def _tags(manifest: Manifest) -> dict[str, str]:
    """Return the tags of each corpus as they were written."""
    settings, found = manifest.settings, {}
    for corpus in settings.get("corpora", ()):
        source = corpus.get("tag") or settings.get("source_tag")
        target = corpus.get("target_tag") or settings.get("target_tag")
        found[corpus["name"]] = " ".join(filter(None, (source, target)))
    return found
