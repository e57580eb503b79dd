"""Making the opposite direction of a corpus, for the key `reverse` of a config file."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from beam_pipeline.settings.inputs import SPLITS, Corpus, input_flag

# These differ between the directions in a way that swapping cannot tell: `<2cs>` does not say what its reverse is.
_STATED_KEYS = ("tag", "target_tag", "source_template", "target_template")
REVERSE_KEYS = ("name", "weight", *_STATED_KEYS)
_SWAPPED_KEYS = [
    *((input_flag(split, "source"), input_flag(split, "target")) for split in SPLITS),
    ("source_field", "target_field"),
    ("source_language", "target_language"),
]


def reverse_of(corpus: Corpus, stated: Mapping[str, Any], shared: Mapping[str, Any]) -> Corpus:
    """Return the corpus with its sides swapped, or raise ValueError if something about the reverse is left open.

    `stated` is what stands under `reverse`, and `shared` is what the config file says for all corpora.
    """
    if not stated.get("name"):
        raise ValueError(f"the reverse of {corpus.name} needs a name. Write it as in `reverse: {{name: cs-en}}`.")
    if missing := [key for key in _STATED_KEYS if getattr(corpus, key) and key not in stated]:
        raise ValueError(f"{corpus.name} has a {missing[0]}, so its reverse needs one of its own. Give it here.")

    def value_of(key: str) -> Any:
        is_about_files = isinstance(getattr(corpus, key), tuple)
        return getattr(corpus, key) if is_about_files else getattr(corpus, key) or shared.get(key)

    has_tables = any(getattr(corpus, input_flag(split, "input")) for split in SPLITS)
    if has_tables and not (value_of("source_field") and value_of("target_field")):
        raise ValueError(f"to reverse the tables of {corpus.name}, give it a source_field and a target_field.")
    swapped = {}
    for one, other in _SWAPPED_KEYS:
        swapped[one] = value_of(other)
        swapped[other] = value_of(one)
    return replace(corpus, **swapped, **stated)
