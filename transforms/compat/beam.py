"""The private names of Beam that we use. tests/transforms/compat/test_beam.py and storage/test_remote.py check each."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from types import FunctionType, MethodType
from typing import Any

import apache_beam as beam
from apache_beam.internal import cloudpickle_pickler
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions, _BeamArgumentParser
from apache_beam.options.value_provider import RuntimeValueProvider
from apache_beam.pipeline import AppliedPTransform
from apache_beam.transforms import core
from apache_beam.utils.retry import with_exponential_backoff as with_exponential_backoff  # Beam calls it internal.
from isal import isal_zlib


def dumps(value: Any) -> bytes:
    """Pickle as Beam does, which also takes lambdas. Beam would use bzip2, at a second for a large tokenizer."""
    return isal_zlib.compress(cloudpickle_pickler._dumps(value))


def loads(data: bytes) -> Any:
    return cloudpickle_pickler._loads(isal_zlib.decompress(data))


def add_beam_flags(parser: argparse.ArgumentParser) -> list[str]:
    """Add all of Beam's flags to `parser`, and return their spellings.

    Beam only warns of a flag that it does not know, and has no public way to list those that it does.
    """
    for group in {group.__name__: group for group in PipelineOptions.__subclasses__()}.values():
        group._add_argparse_args(parser)
    return list(parser._option_string_actions)


def was_given(options: PipelineOptions, name: str) -> bool:
    """Return whether a flag stood on the command line. Its value cannot tell, since it may equal the default."""
    return any(name in flag for flag in options._flags)


def unknown_flags(options: PipelineOptions) -> list[tuple[str, str]]:
    """Return the name and the value of each flag that no class of options declares. Only a job server knows them."""
    known = add_beam_flags(_BeamArgumentParser(conflict_handler="resolve"))
    flags = (flag.partition("=") for flag in options._flags or ())
    return [(name[2:], value) for name, _, value in flags if name.startswith("--") and value and name not in known]


def file_system_options() -> Any:
    """Return the options that Beam's own file systems would use in this process, or None if there are none.

    Beam has a public way to set them, but none to read them back. We make clients of our own from them, because
    `FileSystems` opens a new connection for every call.
    """
    return FileSystems._pipeline_options or RuntimeValueProvider.runtime_options


class CachedViews(PipelineOptions):
    """Options that keep their views. Beam asks for hundreds as it builds a graph, and makes a flag parser for each.

    This is safe because all views of one `PipelineOptions` share their values.
    """

    def view_as(self, cls: Any) -> Any:
        views = self.__dict__.setdefault("_views", {})
        if cls not in views:
            views[cls] = super().view_as(cls)
        return views[cls]


@contextmanager
def caching_views(pipeline: beam.Pipeline) -> Iterator[None]:
    """Let someone else's pipeline use `CachedViews` of its options for a while."""
    options = pipeline._options
    pipeline._options = options.view_as(CachedViews)
    try:
        yield
    finally:
        pipeline._options = options


@contextmanager
def remembering_signatures() -> Iterator[None]:
    """Let Beam inspect each method's signature only once.

    Beam inspects every method of a DoFn six times or more, which takes most of the time for building a graph.
    """
    inspect_arguments = core.get_function_args_defaults
    known: dict[Any, tuple[list[str], list[Any]]] = {}

    def remembered(function: Any) -> tuple[list[str], list[Any]]:
        if not isinstance(function, MethodType) or not isinstance(function.__func__, FunctionType):
            return inspect_arguments(function)
        if function.__func__ not in known:
            known[function.__func__] = inspect_arguments(function)
        names, defaults = known[function.__func__]
        return list(names), list(defaults)

    core.get_function_args_defaults = remembered
    try:
        yield
    finally:
        core.get_function_args_defaults = inspect_arguments


def upstream(elements: beam.PCollection[Any], kind: type[beam.PTransform]) -> list[AppliedPTransform]:
    """Return the transforms of one kind that `elements` come from, in the order of the inputs that lead to them."""
    found: list[AppliedPTransform] = []
    seen, waiting = set(), [elements.producer]
    while waiting:
        node = waiting.pop()
        if node is None or node in seen:
            continue
        seen.add(node)
        owner = next((each for each in _with_parents(node) if isinstance(each.transform, kind)), None)
        if owner is None:
            waiting += [each.producer for each in reversed(node.inputs)]
        elif owner not in found:
            found.append(owner)
    return found


def upstream_types(elements: beam.PCollection[Any]) -> list[Any]:
    """Return the element type of every collection that `elements` are made from."""
    seen = set()
    waiting = [elements]
    while waiting:
        collection = waiting.pop()
        if collection not in seen:
            seen.add(collection)
            waiting += collection.producer.inputs if collection.producer else ()
    return [collection.element_type for collection in seen]


def _with_parents(node: AppliedPTransform | None) -> Iterator[AppliedPTransform]:
    while node is not None:
        yield node
        node = node.parent


def applied(pipeline: beam.Pipeline, kind: type[beam.PTransform]) -> list[AppliedPTransform]:
    """Return the transforms of one kind that have been applied to the pipeline so far."""
    found, waiting = [], [pipeline.transforms_stack[0]]
    while waiting:
        node = waiting.pop()
        waiting += node.parts
        if isinstance(node.transform, kind) and node not in pipeline.transforms_stack:
            found.append(node)
    return found
