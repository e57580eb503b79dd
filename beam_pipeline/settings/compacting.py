"""The flags of `compact`."""

from dataclasses import replace

from beam_pipeline.settings.build import Settings
from transforms.core.errors import InputError
from transforms.core.flags import Flag, flags_of

_OF_A_BUILD = ("keep_replaced", "json", "runner_option", "verbose")
_NUM_SHARDS = (
    "The number of training shards. By default each holds about 64 MiB, "
    "and there are at least as many as the build's --num_shards."
)


def compact_flags() -> dict[str, Flag]:
    flags = flags_of(Settings)
    return {"num_shards": replace(flags["num_shards"], help=_NUM_SHARDS, group="output")} | {
        name: flags[name] for name in _OF_A_BUILD
    }


def only_for_a_build(name: str) -> InputError:
    """Refuse a flag of `build` that `compact` does not take."""
    if name in ("output", "config", "append", "overwrite"):
        reason = "It rewrites the dataset in the folder that it is given, with the settings in that folder's manifest."
    else:
        reason = "It copies the records as they are, without the input. To change them, build again with --overwrite."
    return InputError(f"compact does not take {name if name == 'corpora' else f'--{name}'}. {reason}")
