"""Reading settings from a YAML file."""

from argparse import ArgumentTypeError
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import yaml

from beam_pipeline.settings.build import build_flags
from beam_pipeline.settings.corpora import REVERSE_FLAGS, corpus_flags, directions_of, losing_flag
from beam_pipeline.settings.inputs import Corpus
from beam_pipeline.settings.parser import nearest
from beam_pipeline.settings.rebuild import settings_to_rebuild
from transforms import storage
from transforms.core.dataset_files import MANIFEST
from transforms.core.errors import InputError
from transforms.core.flags import Flag
from transforms.tokenizers.saved import decoded

_MAX_BYTES, _MAX_DEPTH = 16 << 20, 20
_TEXT = Flag(None, "")
_SWITCH_VALUES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def read_config(given: str, *, flags: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values in a config file or a manifest. `flags` are those of the command line."""
    path = storage.absolute(given)
    if (file := storage.info(path)) is None:
        raise InputError(f"--config: {given} does not exist or is no file. Check the path.")
    folder, _, name = path.rpartition("/")
    if name == MANIFEST:
        return _rebuilding(folder, flags)
    root = _nodes_of(file, given)
    if root is None:
        return {}
    declared = {name: flag for name, flag in build_flags().items() if name != "config"}
    values = _values(root, declared, given, nested=["corpora"])
    if "corpora" in values:
        values["corpora"] = tuple(_corpora(values["corpora"], values, flags, given))
    return values


def _nodes_of(file: storage.FileInfo, given: str) -> yaml.Node | None:
    """Parse the file into nodes, in which every scalar stays text, as on a command line, and knows its line."""
    if file.size > _MAX_BYTES:
        raise InputError(
            f"--config: {given} has {file.size:,} bytes, and a config file may have {_MAX_BYTES >> 20} MiB. "
            "Check the path, or name the input with globs."
        )
    try:
        text = decoded(storage.read(file.path), given)
        depth = 0
        for event in yaml.parse(text, yaml.BaseLoader):  # Unlike `compose`, this does not recurse.
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _MAX_DEPTH and event.start_mark:
                raise InputError(
                    f"{given}, line {event.start_mark.line + 1}: lists and mappings are nested over {_MAX_DEPTH} "
                    "deep. Write `key: value` lines."
                )
        return yaml.compose(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{given} is not YAML. Mend it there:\n{error}") from None


def _rebuilding(folder: str, flags: Mapping[str, Any]) -> dict[str, Any]:
    values = settings_to_rebuild(folder, flags)
    changed = {name: value for name, value in flags.items() if value != values.get(name)}
    for corpus in () if "corpora" in flags else values.get("corpora", ()):
        if loser := losing_flag(corpus, changed):
            raise InputError(
                f"{loser}. A rebuild keeps that. To change it, build from the config file that names the corpora."
            )
    return values


def _wrong(file: str, node: yaml.Node, problem: str) -> InputError:
    return InputError(f"{file}, line {node.start_mark.line + 1}: {problem}")


def _corpora(node: yaml.Node, shared: Mapping[str, Any], flags: Mapping[str, Any], file: str) -> Iterator[Corpus]:
    """Yield each corpus, followed by its reverse if it has one. `flags` are those of the command line."""
    keys = corpus_flags()
    for item in node.value if isinstance(node, yaml.SequenceNode) else [node]:
        values = _values(item, keys, file, nested=["reverse"])
        reverse, stated = values.pop("reverse", None), None
        if reverse is not None and not _is_null(reverse):
            stated = _values(reverse, REVERSE_FLAGS, file) if isinstance(reverse, yaml.MappingNode) else {}
        try:
            directions = directions_of(values, stated, {**shared, **flags})
        except ValueError as error:
            raise _wrong(file, item, str(error)) from None
        is_built = "corpora" not in flags and any(each.name in flags.get("corpus", [each.name]) for each in directions)
        if is_built and (loser := losing_flag(directions[0], flags)):
            way_out = "Change it here, or move the flag beside corpora, where it serves the corpora that have none."
            raise _wrong(file, item, f"{loser}. {way_out}")
        yield from directions


def _values(mapping: yaml.Node, flags: Mapping[str, Flag], file: str, nested: Collection[str] = ()) -> dict[str, Any]:
    """Return the values of a mapping. Those of the keys in `nested` stay nodes."""
    if not isinstance(mapping, yaml.MappingNode):
        raise _wrong(file, mapping, "write `key: value` lines here.")
    known = [*flags, *nested]
    values: dict[str, Any] = {}
    for key, node in mapping.value:
        if not isinstance(key, yaml.ScalarNode):  # Through aliases, it could take gigabytes to print.
            raise _wrong(file, key, "a key is a list or a mapping. Write the name of a flag.")
        name = key.value.replace("-", "_")
        if "reverse" in nested and name not in known and name in build_flags():
            raise _wrong(file, key, f"{name} cannot be set for a single corpus. Move it beside corpora.")
        if name not in known:
            raise _wrong(file, key, f"there is no key {name!r}. Did you mean {nearest(name, known)}?")
        if name in values:
            raise _wrong(file, key, f"{name} stands twice. Keep one.")
        if name in nested:
            values[name] = node
        elif not _is_null(node):
            try:
                values[name] = _value(node, flags[name])
            except ArgumentTypeError as error:
                raise _wrong(file, node, f"{name}: {error}.") from None
    return values


def _is_null(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style and node.value in ("", "~", "null")


def _value(node: yaml.Node, declared: Flag) -> Any:
    items = node.value if isinstance(node, yaml.SequenceNode) else [node]
    if declared.adds_up:
        return declared.parse(",".join(_single_value(item, declared) for item in items))
    if declared.metavar == "NAME=X" and isinstance(node, yaml.MappingNode):
        pairs = ((_single_value(key, _TEXT), _single_value(each, _TEXT)) for key, each in node.value)
        return tuple(declared.parse(f"{name}={text}") for name, text in pairs)
    if declared.default != ():
        return _single_value(node, declared)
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
