"""What the manifest says of a dataset's corpora: their names, their shards, and their shares in a mix."""

import math
from collections.abc import Mapping
from numbers import Real

from beam_pipeline.publishing.manifest import Manifest, Shard
from beam_pipeline.settings.parser import nearest

_LISTED_CORPORA = 12


def corpus_names(manifest: Manifest) -> list[str]:
    return list(manifest.corpora) or [corpus["name"] for corpus in manifest.settings["corpora"]]


def require_corpus(manifest: Manifest, corpus: str) -> None:
    """Raise unless the dataset has a corpus of this name."""
    names = corpus_names(manifest)
    if not names:
        raise ValueError(f"There is no corpus {corpus!r}: this dataset was not built from a config's corpora.")
    if corpus not in names:
        choices = f"Did you mean {nearest(str(corpus), names)}?" if len(names) > _LISTED_CORPORA else listed(names)
        raise ValueError(f"There is no corpus {corpus!r}. {choices}")


def listed(names: list[str]) -> str:
    more = ", ..." if len(names) > _LISTED_CORPORA else ""
    return f"This dataset has {', '.join(names[:_LISTED_CORPORA])}{more}."


def shards_by_corpus(manifest: Manifest, split: str) -> dict[str, list[Shard]]:
    """Return the shards of each corpus that has records of its own in a split."""
    shards: dict[str, list[Shard]] = {}
    for shard in manifest.splits[split].files:
        if shard.corpus is not None and shard.records:
            shards.setdefault(shard.corpus, []).append(shard)
    return shards


def shards_of(manifest: Manifest, split: str, corpus: str) -> list[Shard]:
    """Return the shards that hold all of a corpus's records in a split, and no others."""
    require_corpus(manifest, corpus)
    shards = shards_by_corpus(manifest, split).get(corpus, [])
    has_rows = manifest.splits[split].corpora.get(corpus, {}).get("examples", 0) > 0
    if has_rows and not shards:
        raise ValueError(
            f"The shards of {split} hold the corpora mixed, so {corpus} cannot be read alone. Build with --mix_on_read."
        )
    if not shards:
        raise ValueError(f"{corpus} has no records in {split}.")
    return shards


def mix_weights(
    manifest: Manifest, split: str, *, mix: Mapping[str, float] | None, temperature: float | None
) -> dict[str, float]:
    """Return each corpus's weight in records, in the manifest's order. A corpus that is not read is left out.

    `mix` gives shares of the rows. Without it, the shares are those that a build would have written.
    """
    if not manifest.settings.get("mix_on_read"):
        raise ValueError("mix and temperature need a dataset that was built with --mix_on_read.")
    shards = shards_by_corpus(manifest, split)
    rows = {name: manifest.splits[split].corpora[name]["examples"] for name in shards}
    if mix is None:
        shares = _stored_shares(manifest, rows, temperature or manifest.settings["temperature"])
    else:
        shares = _checked_shares(manifest, split, mix, rows)
    weights = {
        name: shares[name] * sum(shard.records for shard in shards[name]) / rows[name]
        for name in corpus_names(manifest)
        if shares.get(name)
    }
    if not weights:
        raise ValueError(f"No corpus with records in {split} has a weight above 0. Give one in mix.")
    return weights


def _stored_shares(manifest: Manifest, rows: Mapping[str, int], temperature: float) -> dict[str, float]:
    """Lift small corpora towards the largest. The power is rounded, because machines differ in its last bits."""
    most = max(rows.values(), default=0)
    lifts = {name: round((most / count) ** (1 - 1 / temperature), 6) for name, count in rows.items()}
    return {name: manifest.corpora[name].weight * lifts[name] * count for name, count in rows.items()}


def _checked_shares(
    manifest: Manifest, split: str, mix: Mapping[str, float], rows: Mapping[str, int]
) -> dict[str, float]:
    if not isinstance(mix, Mapping):
        raise ValueError(f"mix is {mix!r}. It must be a dict from a corpus's name to its share.")
    for name, share in mix.items():
        require_corpus(manifest, name)
        if not (isinstance(share, Real) and 0 <= float(share) < math.inf):
            raise ValueError(f"mix gives {name} the share {share!r}. It must be a number from 0.")
        if share and name not in rows:
            raise ValueError(f"{name} has no records in {split}. Leave it out of mix.")
    return {name: float(share) for name, share in mix.items()}
