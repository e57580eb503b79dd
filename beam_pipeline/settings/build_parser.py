"""The parser of `build` and `plan`, whose flags are too many for one screen of --help."""

from collections.abc import Mapping
from dataclasses import replace

from beam_pipeline.settings.build import build_flags
from beam_pipeline.settings.parser import Parser, nearest
from beam_pipeline.settings.topics import RUNNING, TOPICS
from transforms.core.errors import InputError
from transforms.core.flags import Flag

# A bare --help shows these.
_COMMON_FLAGS = (
    "source",
    "target",
    "input",
    "output",
    "task",
    "vocab",
    "sequence_length",
    "pack",
    "layout",
    "output_format",
    "valid_fraction",
    "config",
)
_ALL = "all"
_OTHER_FLAGS = "Beam's own flags, such as --runner and --temp_location, are passed on to Beam."


class BuildParser(Parser):
    def __init__(self, command: str, description: str, epilog: str) -> None:
        super().__init__(command, description, epilog)
        self._command = command
        self._flags = build_flags()
        self.add_flags(self._flags)

    def help_on(self, topic: str | None) -> str:
        """Return the common flags and the list of topics, or else the flags of a topic, all flags, or one flag."""
        if topic is None:
            common = {name: replace(self._flags[name], group="common flags") for name in _COMMON_FLAGS}
            return self._page(common, self.description, f"{_topic_list()}\n\n{_OTHER_FLAGS}\n\n{self.epilog}")
        if topic == _ALL:
            return self._page(self._flags, self.description, _OTHER_FLAGS)
        if topic in TOPICS:
            flags = {name: declared for name, declared in self._flags.items() if declared.group == topic}
            return self._page(flags, TOPICS[topic], _OTHER_FLAGS if topic == RUNNING else "")
        if (name := topic.lstrip("-").replace("-", "_")) in self._flags:
            return self._page({name: self._flags[name]})
        raise InputError(
            f"--help has no topic {topic!r}. Did you mean --help={nearest(topic, [*TOPICS, _ALL, *self._flags])}? "
            f"The topics are {', '.join(TOPICS)} and {_ALL}."
        )

    def _page(self, flags: Mapping[str, Flag], description: str | None = None, epilog: str = "") -> str:
        page = Parser(self._command, description or "", epilog)
        page.add_flags(flags)
        return page.format_help()


def _topic_list() -> str:
    lines = [f"  --help={topic:<12}{about}" for topic, about in (TOPICS | {_ALL: "Every flag."}).items()]
    return "\n".join(["more flags, by topic:", *lines])
