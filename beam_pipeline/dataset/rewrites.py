"""The rewrites that `encode` applies. A manifest is data that anyone may have written, so the caller hands them in."""

from argparse import ArgumentTypeError
from typing import Any

from beam_pipeline.publishing.manifest import Manifest
from transforms.cleaning.functions.function import UserFunction, are_as_recorded
from transforms.cleaning.functions.loading import functions_of

_REWRITTEN_ALREADY = "If you rewrite the text yourself, pass rewrite=[]."


def checked_rewrites(manifest: Manifest, given: Any) -> tuple[UserFunction, ...]:
    """Return the functions that the caller gave, or raise unless they are the build's."""
    recorded = manifest.settings["rewrite"]
    names = ", ".join(each.rpartition("@")[0] for each in recorded)
    if given is None and recorded:
        raise ValueError(
            f"This dataset was built with --rewrite ({names}), and new text needs the same. "
            f"Pass each function again, as in open_dataset(folder, rewrite=FUNCTION). {_REWRITTEN_ALREADY}"
        )
    try:
        functions = functions_of(() if given is None else given, flag="rewrite")
    except ArgumentTypeError as error:
        raise ValueError(f"rewrite: {error}.") from None
    if functions and not recorded:
        raise ValueError("This dataset was built without --rewrite. Leave rewrite= out.")
    # The caller need not repeat the names that the build gave them.
    hashes = [each.rpartition("@")[2] for each in recorded]
    are_same = [each.digest for each in functions] == hashes or are_as_recorded([*map(str, functions)], recorded)
    if functions and not are_same:
        raise ValueError(
            f"The dataset was built with another --rewrite ({names}), or with another version of it. "
            f"Pass the functions that the build had, in their order. {_REWRITTEN_ALREADY}"
        )
    return functions
