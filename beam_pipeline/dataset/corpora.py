"""What the manifest says of a dataset's corpora: their names, their shards, and their shares in a mix."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

from beam_pipeline.dataset.options import ReaderOptions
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


def default_unit(settings: Mapping[str, Any]) -> str:
    """Return what a mix counts without `mix_by`. In running text, a row is of any length and no unit of training."""
    is_running_text = settings["concatenate"] or settings["output_format"] == "megatron"
    return "tokens" if is_running_text and settings.get("shares_by") == "task" else "rows"


def has_own_mix(manifest: Manifest, split: str) -> bool:
    """Return whether the config asks a reader for other shares than the corpora have by their sizes."""
    settings = manifest.settings
    is_weighted = any(corpus["weight"] != 1 or corpus.get("share") is not None for corpus in settings["corpora"])
    return settings["mix_on_read"] and split == "train" and (is_weighted or settings["temperature"] != 1)


def asks_for_mix(options: ReaderOptions) -> bool:
    if options.mix_by is not None and options.corpus is not None:
        raise ValueError("mix_by says how corpora are mixed, and corpus reads one alone. Leave one of them out.")
    return any(each is not None for each in (options.mix, options.mix_by, options.temperature))


def is_schedule(mix: Any) -> bool:
    return isinstance(mix, list | tuple) and any(isinstance(each, list | tuple) for each in mix)


def mix_weights(manifest: Manifest, split: str, options: ReaderOptions) -> dict[str, float]:
    """Return each corpus's weight in records, in the manifest's order. A corpus that is not read is left out.

    `mix` gives shares of the rows or the tokens. Without it, the shares are those of the config.
    """
    mix, mix_by, temperature = options.mix, options.mix_by, options.temperature
    if is_schedule(mix):
        raise ValueError("A schedule goes by steps, which only numpy, torch and tensorflow count. Give one mix here.")
    if not manifest.settings.get("mix_on_read"):
        raise ValueError("mix, mix_by and temperature need a dataset that was built with --mix_on_read.")
    if mix_by not in (None, "rows", "tokens"):
        raise ValueError(f'mix_by is {mix_by!r}. It must be "rows" or "tokens".')
    shards = shards_by_corpus(manifest, split)
    stated = {corpus["name"]: corpus.get("share") for corpus in manifest.settings["corpora"]}
    if mix is None and temperature is None and None not in stated.values():
        if mix_by == "rows":
            raise ValueError('The shares of the config count tokens. Give mix_by="rows" a mix or a temperature.')
        mix, mix_by = {name: stated[name] for name in shards}, "tokens"
    sizes = _sizes(manifest, split, list(shards), mix_by or default_unit(manifest.settings))
    if mix is None:
        shares = _stored_shares(manifest, sizes, temperature or manifest.settings["temperature"])
    else:
        shares = _checked_shares(manifest, split, mix, sizes)
    weights = {
        name: shares[name] * sum(shard.records for shard in shards[name]) / sizes[name]
        for name in corpus_names(manifest)
        if shares.get(name)
    }
    if not weights:
        raise ValueError(f"No corpus with records in {split} has a weight above 0. Give one in mix.")
    return weights


def _sizes(manifest: Manifest, split: str, names: list[str], unit: str) -> dict[str, int]:
    counts, key = manifest.splits[split].corpora, "tokens" if unit == "tokens" else "examples"
    if lacking := [name for name in names if key not in counts[name]]:
        raise ValueError(
            f"The manifest has no count of the tokens of {lacking[0]}. Mix by rows, or build the dataset again "
            "with --config=DATASET/manifest.json --output=NEW."
        )
    return {name: counts[name][key] for name in names}


def _stored_shares(manifest: Manifest, sizes: Mapping[str, int], temperature: float) -> dict[str, float]:
    """Lift small corpora towards the largest. The power is rounded, because machines differ in its last bits."""
    most = max(sizes.values(), default=0)
    lifts = {name: round((most / count) ** (1 - 1 / temperature), 6) for name, count in sizes.items()}
    return {name: manifest.corpora[name].weight * lifts[name] * count for name, count in sizes.items()}


def _checked_shares(manifest: Manifest, split: str, mix: Any, sizes: Mapping[str, int]) -> dict[str, float]:
    if not isinstance(mix, Mapping):
        raise ValueError(f"mix is {mix!r}. It must be a dict from a corpus's name to its share, or a schedule.")
    for name, share in mix.items():
        require_corpus(manifest, name)
        if not (isinstance(share, Real) and 0 <= float(share) < math.inf):
            raise ValueError(f"mix gives {name} the share {share!r}. It must be a number from 0.")
        if share and name not in sizes:
            raise ValueError(f"{name} has no records in {split}. Leave it out of mix.")
    return {name: float(share) for name, share in mix.items()}
