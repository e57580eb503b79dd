"""Settings from a YAML file, or from the manifest of a dataset that is to be built again."""

from argparse import ArgumentTypeError
from collections.abc import Mapping
from typing import Any

import yaml

from beam_pipeline.publishing import manifest as manifests
from beam_pipeline.settings.build import Settings
from beam_pipeline.settings.inputs import Corpus, input_flag
from beam_pipeline.settings.parser import nearest
from transforms import storage
from transforms.core.errors import InputError
from transforms.core.flags import Flag, flags_of
from transforms.tokenizers.saved import decoded

_SWITCH_VALUES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def read_config(given: str) -> dict[str, Any]:
    path = storage.absolute(given)
    if storage.info(path) is None:
        raise InputError(f"--config: {given} does not exist or is no file. Check the path.")
    folder, _, name = path.rpartition("/")
    if name == manifests.NAME:
        return _settings_of(manifests.require_manifest(folder), folder)
    try:
        # Nodes, not values: every scalar stays text, as on a command line, and knows its line.
        root = yaml.compose(decoded(storage.read(path), given), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{given} is not YAML. Mend it there:\n{error}") from None
    return {} if root is None else _values(root, Settings, given)


def _wrong(file: str, node: yaml.Node, problem: str) -> InputError:
    return InputError(f"{file}, line {node.start_mark.line + 1}: {problem}")


def _values(mapping: yaml.Node, declared: type, file: str) -> dict[str, Any]:
    if not isinstance(mapping, yaml.MappingNode):
        raise _wrong(file, mapping, "write `key: value` lines here.")
    flags = {name: flag for name, flag in flags_of(declared).items() if name != "config"}
    known = [*flags, *(["corpora"] if declared is Settings else [])]
    values: dict[str, Any] = {}
    for key, node in mapping.value:
        name = str(key.value).replace("-", "_")
        if name not in known:
            raise _wrong(file, key, f"there is no key {name!r}. Did you mean {nearest(name, known)}?")
        if name in values:
            raise _wrong(file, key, f"{name} stands twice. Keep one.")
        if name == "corpora":
            items = node.value if isinstance(node, yaml.SequenceNode) else [node]
            values[name] = tuple(Corpus(**_values(item, Corpus, file)) for item in items)
        elif not (isinstance(node, yaml.ScalarNode) and not node.style and node.value in ("", "~", "null")):
            try:
                values[name] = _value(node, flags[name], flags[name].default)
            except ArgumentTypeError as error:
                raise _wrong(file, node, f"{name}: {error}.") from None
    return values


def _value(node: yaml.Node, declared: Flag, default: Any) -> Any:
    if default == () and isinstance(node, yaml.SequenceNode):
        return tuple(_value(item, declared, None) for item in node.value)
    if not isinstance(node, yaml.ScalarNode):
        raise ArgumentTypeError("give a single value")
    choices = tuple(_SWITCH_VALUES) if default is False else declared.choices
    if choices and node.value.lower() not in choices:
        raise ArgumentTypeError(f"{node.value!r} is not one of {', '.join(choices)}")
    value = (
        _SWITCH_VALUES[node.value.lower()]
        if default is False
        else declared.parse(node.value.lower() if choices else node.value)
    )
    return (value,) if default == () else value


def _settings_of(manifest: Mapping[str, Any], folder: str) -> dict[str, Any]:
    values = {name: value for name, value in manifest["settings"].items() if value is not None}
    corpora = {corpus["name"]: dict(corpus) for corpus in values.pop("corpora", ())}
    for entry in manifest["inputs"]:
        holder = corpora.get(entry.get("corpus"), values)
        for kind, file in entry["files"].items():
            name = kind if entry["split"] == "captions" else input_flag(entry["split"], kind)
            holder[name] = (*holder.get(name, ()), file["path"])
    for side, entry in manifest["tokenizers"].items():
        if not entry["learned"] and entry["kind"] != "byte":
            sided = manifest["task"] == "translation" and not values.get("shared_vocab")
            values[f"{side}_vocab" if sided else "vocab"] = storage.join(folder, entry["path"])
    return values | ({"corpora": tuple(Corpus(**corpus) for corpus in corpora.values())} if corpora else {})
