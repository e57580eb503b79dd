"""Write the types of the Python keywords from the flags' declarations. `python -m tools.flags_page` runs this."""

import json
import textwrap
from collections.abc import Mapping
from pathlib import Path

from beam_pipeline.settings.build import build_flags
from beam_pipeline.settings.corpora import REVERSE_FLAGS, corpus_flags
from beam_pipeline.settings.inputs import INPUT_FLAGS
from beam_pipeline.settings.keywords import is_comma_separated
from beam_pipeline.settings.parser import help_of
from transforms.core.flags import Flag, Number

TARGET = Path(__file__).resolve().parent.parent / "beam_pipeline" / "settings" / "keyword_types.pyi"
_WIDTH = 120
_BY_METAVAR = {"PATH": "StrPath", "FOLDER": "StrPath", "FIELD": "str | int"}
_HEAD = '''\
"""The types of the Python keywords, for type checkers and editors. `python -m tools.flags_page` writes this file."""

# fmt: off
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, TypeAlias, TypedDict

StrPath: TypeAlias = str | os.PathLike[str]
Function: TypeAlias = str | Callable[..., object]
Functions: TypeAlias = Function | Sequence[Function] | Mapping[str, Function]
'''
_REVERSE = '''
    reverse: ReverseKeywords | None
    """Adds the same files as a second corpus, with the sides swapped."""
'''
_CORPORA = '''
    corpora: Sequence[CorpusKeywords] | None
    """Several corpora that together are train, each with its name and its files."""
'''
_BEAM_TEXTS = (
    *("runner", "temp_location", "project", "region", "job_name", "flink_master", "job_endpoint", "environment_type"),
    *("environment_config", "sdk_container_image", "requirements_file", "s3_endpoint_url"),
)
_BEAM_NUMBERS = ("direct_num_workers", "num_workers", "max_num_workers", "parallelism")
_BEAMS = "Holds the most used of Beam's options. All others work too, and a type checker takes them in `options`."


def type_of(declared: Flag) -> str:
    if declared.metavar == "WHERE:NAME":
        return "Functions | None"
    if declared.metavar == "NAME=X":
        return "float | str | Sequence[str] | Mapping[str, float] | None"
    if declared.default is False:
        return "bool | None"
    if declared.choices:
        single = f"Literal[{', '.join(map(json.dumps, declared.choices))}]"
    elif isinstance(declared.parse, Number):
        single = declared.parse.kind.__name__
    else:
        single = _BY_METAVAR.get(declared.metavar or "", "str")
    takes_several = declared.default == () or is_comma_separated(declared)
    return f"{single} | Sequence[{single}] | None" if takes_several else f"{single} | None"


def _wrapped(text: str, indent: int) -> str:
    margin = " " * indent
    return textwrap.fill(text, _WIDTH, initial_indent=margin, subsequent_indent=margin, break_on_hyphens=False)


def _field(name: str, declared: Flag) -> str:
    line = f"    {name}: {type_of(declared)}"
    if len(line) > _WIDTH:
        line = f"    {name}: (\n{_wrapped(type_of(declared), 8)}\n    )"
    help = help_of(declared).replace("\\", "\\\\")
    docstring = _wrapped(f'"""{help}"""', 4)
    return f"\n{line}\n{docstring}\n"


def _class(head: str, docstring: str, flags: Mapping[str, Flag]) -> str:
    fields = "".join(_field(name, declared) for name, declared in flags.items())
    return f'\n\nclass {head}:\n    """{docstring}"""\n{fields}'


def module() -> str:
    flags = build_flags()
    files = {name: flags.pop(name) for name in list(flags) if name in (*INPUT_FLAGS, "output")}
    classes = [
        _class("ReverseKeywords(TypedDict, total=False)", "Describes the reverse of a corpus.", REVERSE_FLAGS),
        _class("CorpusKeywords(TypedDict, total=False)", "Describes one of the corpora.", corpus_flags()) + _REVERSE,
        _class("DatasetKeywords(TypedDict, total=False)", "Holds the flags that name no input and no output.", flags),
        _class("BuildKeywords(DatasetKeywords, total=False)", "Holds every flag of a build.", files),
    ]
    beams = [
        _class("BeamKeywords(TypedDict, total=False)", _BEAMS, {}) + "\n",
        *(f"    {name}: str | None\n" for name in _BEAM_TEXTS),
        *(f"    {name}: int | None\n" for name in _BEAM_NUMBERS),
        _class("Keywords(BuildKeywords, BeamKeywords, total=False)", "Holds our flags and Beam's.", {}),
    ]
    return "".join([_HEAD, *classes, _CORPORA, *beams])
