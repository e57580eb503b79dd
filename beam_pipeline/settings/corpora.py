"""Turning an entry of `corpora`, in a config file or among Python's keywords, into one corpus or two."""

from collections.abc import Mapping
from typing import Any

from beam_pipeline.settings import topics
from beam_pipeline.settings.build import build_flags
from beam_pipeline.settings.inputs import INPUT_FLAGS, SPLITS, Corpus, input_flag
from transforms.core.flags import Flag, flags_of

# These say when any row of train matches a held-out one, whose hashes are stored for the whole dataset.
_FOR_ALL_CORPORA = ("decontaminate", "decontaminate_words")
# These differ between the directions in a way that swapping cannot tell: `<2cs>` does not say what its reverse is.
_STATED_KEYS = ("tag", "target_tag", "source_template", "target_template")
_SWAPPED_KEYS = [
    *((input_flag(split, "source"), input_flag(split, "target")) for split in SPLITS),
    ("source_field", "target_field"),
    ("source_language", "target_language"),
]

_OWN_FLAGS = flags_of(Corpus) | {"source_tag": flags_of(Corpus)["tag"]}
REVERSE_FLAGS = {key: _OWN_FLAGS[key] for key in ("name", "weight", "share", "source_tag", *_STATED_KEYS)}


def corpus_flags() -> dict[str, Flag]:
    """Return the keys of a corpus: those for its files, and the cleaning flags."""
    cleaning = {name: declared for name, declared in build_flags().items() if declared.group == topics.CLEANING}
    return _OWN_FLAGS | {name: declared for name, declared in cleaning.items() if name not in _FOR_ALL_CORPORA}


def directions_of(
    values: Mapping[str, Any], reverse: Mapping[str, Any] | None, shared: Mapping[str, Any]
) -> list[Corpus]:
    """Return the corpora of one entry, or raise ValueError. `shared` is what the settings say for all corpora."""
    own = _with_one_tag(values)
    if values.get("drop_markup_lines") is False and shared.get("drop_markup_lines"):
        raise ValueError("a corpus cannot turn drop_markup_lines off. Set it only in the corpora that need it.")
    directions = [own] if reverse is None else [own, _reverse_of(own, _with_one_tag(reverse), shared)]
    return list(map(Corpus.of, directions))


def losing_flag(corpus: Corpus, flags: Mapping[str, Any]) -> str | None:
    """Say which of the flags the corpus would overrule with a value of its own, if any."""
    for name, own in corpus.overrides().items():
        if flags.get(name, own) != own:
            return f"--{name}={flags[name]} would not apply to the corpus {corpus.name}, which has {own} of its own"
    return None


def _with_one_tag(values: Mapping[str, Any]) -> dict[str, Any]:
    """Rename `source_tag` to `tag`, which is the name that manifests have."""
    if "tag" in values and "source_tag" in values:
        raise ValueError("tag and source_tag mean the same. Keep one.")
    return {"tag" if key == "source_tag" else key: value for key, value in values.items()}


def _reverse_of(own: Mapping[str, Any], stated: Mapping[str, Any], shared: Mapping[str, Any]) -> dict[str, Any]:
    """Return a corpus's keys with its sides swapped, and with what is `stated` under `reverse`."""
    name = own.get("name", "")
    if not stated.get("name"):
        raise ValueError(f"the reverse of {name} needs a name. Write it as in `reverse: {{name: cs-en}}`.")
    if missing := [key for key in _STATED_KEYS if own.get(key) and key not in stated]:
        raise ValueError(f"{name} has a {missing[0]}, so its reverse needs one of its own. Give it here.")
    values = {key: value for key, value in shared.items() if key not in INPUT_FLAGS} | dict(own)
    has_tables = any(own.get(input_flag(split, "input")) for split in SPLITS)
    if has_tables and not (values.get("source_field") and values.get("target_field")):
        raise ValueError(f"to reverse the tables of {name}, give it a source_field and a target_field.")
    partners = dict(_SWAPPED_KEYS) | {other: one for one, other in _SWAPPED_KEYS}
    swapped = {partner: values[key] for key, partner in partners.items() if values.get(key)}
    return {key: value for key, value in own.items() if key not in partners} | swapped | dict(stated)
