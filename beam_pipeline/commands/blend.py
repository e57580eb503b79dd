"""Print a dataset's shards with their weights, as JSON for Megatron-LM's --per-split-data-args-path."""

import json
from argparse import ArgumentTypeError
from collections.abc import Sequence

from beam_pipeline import console
from beam_pipeline.running.options import beam_options, quiet_libraries
from beam_pipeline.settings.parser import Parser
from transforms.core.errors import InputError
from transforms.core.flags import Flag, number


def _named_share(text: str) -> tuple[str, float]:
    name, _, share = text.rpartition("=")
    if not name:
        raise ArgumentTypeError(f"{text!r} names no corpus. Write it as in web=60")
    return name, number(float, 0, 10**15)(share)


_FLAGS = {
    "mix": Flag(
        (),
        "A corpus's share of the tokens, in place of the config's. It needs a build with --mix_on_read.",
        group="corpora",
        parse=_named_share,
        metavar="NAME=SHARE",
    ),
    "json": Flag(False, "Print an error as JSON too.", group="running"),
}


def run(arguments: Sequence[str]) -> int:
    parser = Parser("blend", __doc__)
    parser.add_folder()
    parser.add_flags(_FLAGS)
    given, others = parser.parse(arguments)
    quiet_libraries(verbose=False)
    beam_options(others, our_flags=parser.names)

    from beam_pipeline.dataset.dataset import open_dataset  # It is imported late, so that --help is quick.

    data, mix = open_dataset(given["folder"]), dict(given.get("mix", ()))
    if len(mix) < len(given.get("mix", ())):
        raise InputError("--mix names a corpus twice. Give each one share.")
    try:
        blend = data.megatron_blend(mix=mix, mix_by="tokens") if mix else data.megatron_blend()
    except ValueError as error:
        raise InputError(str(error)) from None
    console.show(json.dumps(blend))
    return 0
