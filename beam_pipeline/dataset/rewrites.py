"""The rewrites that `encode` applies. A manifest is data that anyone may have written, so the caller hands them in."""

from argparse import ArgumentTypeError
from collections.abc import Mapping, Sequence
from typing import Any

from beam_pipeline.publishing.manifest import Manifest
from transforms.cleaning.functions.function import UserFunction, are_as_recorded
from transforms.cleaning.functions.loading import functions_of

_REWRITTEN_ALREADY = "If you rewrite the text yourself, pass rewrite=[]."


def checked_rewrites(manifest: Manifest, given: Any) -> dict[str, UserFunction]:
    """Return the functions that the caller gave, by what the manifest calls each. Raise unless they are the build's."""
    recorded = manifest.functions("rewrite")
    try:
        functions = list(dict.fromkeys(functions_of(given, flag="rewrite")))
    except ArgumentTypeError as error:
        raise ValueError(f"rewrite: {error}.") from None
    if not functions:
        return {}
    if not recorded:
        raise ValueError("This dataset was built without --rewrite. Leave rewrite= out.")
    if whole := [function for function in functions if function.rewrites_rows]:
        raise ValueError(f"{whole[0].title} takes a table's row, and encode gets only text. {_REWRITTEN_ALREADY}")
    # The caller need not repeat the names that the build gave them.
    hashes = [each.rpartition("@")[2] for each in recorded]
    if [each.digest for each in functions] != hashes and not are_as_recorded([*map(str, functions)], recorded):
        raise ValueError(
            f"The dataset was built with another --rewrite ({_names(recorded)}), or with another version of it. "
            f"Pass the functions that the build had, in their order. {_REWRITTEN_ALREADY}"
        )
    return dict(zip(recorded, functions, strict=True))


def rewrites_for(recorded: Sequence[str], checked: Mapping[str, UserFunction] | None) -> list[UserFunction]:
    """Return those of the checked functions that a corpus has. `checked` is None if the caller has said nothing."""
    if checked is None and recorded:
        raise ValueError(
            f"This dataset was built with --rewrite ({_names(recorded)}), and new text needs the same. "
            f"Pass each function again, as in open_dataset(folder, rewrite=FUNCTION). {_REWRITTEN_ALREADY}"
        )
    return [checked[each] for each in recorded] if checked else []


def _names(recorded: Sequence[str]) -> str:
    return ", ".join(each.rpartition("@")[0] for each in recorded)
