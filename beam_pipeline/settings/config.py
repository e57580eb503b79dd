"""Reading settings from a YAML file."""

from argparse import ArgumentTypeError
from collections.abc import Mapping
from typing import Any

import yaml

from beam_pipeline.publishing import manifest as manifests
from beam_pipeline.settings.build import build_flags
from beam_pipeline.settings.inputs import Corpus
from beam_pipeline.settings.parser import nearest
from beam_pipeline.settings.rebuild import settings_to_rebuild
from transforms import storage
from transforms.core.errors import InputError
from transforms.core.flags import Flag, flags_of
from transforms.tokenizers.saved import decoded

_SWITCH_VALUES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def read_config(given: str, *, flags: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values in a config file or a manifest. `flags` are those of the command line."""
    path = storage.absolute(given)
    if storage.info(path) is None:
        raise InputError(f"--config: {given} does not exist or is no file. Check the path.")
    folder, _, name = path.rpartition("/")
    if name == manifests.NAME:
        return settings_to_rebuild(folder, flags)
    try:
        # In nodes, every scalar stays text, as on a command line, and knows its line.
        root = yaml.compose(decoded(storage.read(path), given), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{given} is not YAML. Mend it there:\n{error}") from None
    return {} if root is None else _values(root, build_flags(), given)


def _wrong(file: str, node: yaml.Node, problem: str) -> InputError:
    return InputError(f"{file}, line {node.start_mark.line + 1}: {problem}")


def _values(mapping: yaml.Node, declared: Mapping[str, Flag], file: str) -> dict[str, Any]:
    if not isinstance(mapping, yaml.MappingNode):
        raise _wrong(file, mapping, "write `key: value` lines here.")
    flags = {name: flag for name, flag in declared.items() if name != "config"}
    known = [*flags, *(["corpora"] if "config" in declared else [])]
    values: dict[str, Any] = {}
    for key, node in mapping.value:
        name = str(key.value).replace("-", "_")
        if name not in known:
            raise _wrong(file, key, f"there is no key {name!r}. Did you mean {nearest(name, known)}?")
        if name in values:
            raise _wrong(file, key, f"{name} stands twice. Keep one.")
        if name == "corpora":
            items = node.value if isinstance(node, yaml.SequenceNode) else [node]
            values[name] = tuple(Corpus(**_values(item, flags_of(Corpus), file)) for item in items)
        elif not _is_null(node):
            try:
                values[name] = _value(node, flags[name])
            except ArgumentTypeError as error:
                raise _wrong(file, node, f"{name}: {error}.") from None
    return values


def _is_null(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style and node.value in ("", "~", "null")


def _value(node: yaml.Node, declared: Flag) -> Any:
    if declared.default != ():
        return _single_value(node, declared)
    items = node.value if isinstance(node, yaml.SequenceNode) else [node]
    return tuple(_single_value(item, declared) for item in items)


def _single_value(node: yaml.Node, declared: Flag) -> Any:
    if not isinstance(node, yaml.ScalarNode):
        raise ArgumentTypeError("give a single value")
    is_switch = declared.default is False
    choices = _SWITCH_VALUES if is_switch else declared.choices
    text = node.value.lower() if choices else node.value
    if choices and text not in choices:
        raise ArgumentTypeError(f"{node.value!r} is not one of {', '.join(choices)}")
    return _SWITCH_VALUES[text] if is_switch else declared.parse(text)
