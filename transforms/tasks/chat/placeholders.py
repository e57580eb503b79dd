"""Characters that stand for a message's text while a template runs, so that its place in the output is known."""

import re
from typing import NamedTuple

_FIRST, _COUNT = 0x100000, 0xFFFE  # Unicode's last plane is for private use.
ANY_PLACEHOLDER = re.compile(f"[{chr(_FIRST)}-{chr(_FIRST + _COUNT - 1)}]")

Strip = tuple[str, str | None]  # the name of a method such as "lstrip", and the characters that it was given


class UnprovedError(Exception):
    """It cannot be proved which text of a conversation the assistant produces. The message is a clause."""


class Placeholder(NamedTuple):
    """Stands for the row's text with the number `text`, once these `strips` are applied to it."""

    text: int
    message: int | None  # None if the placeholder is not to show where a message stands
    strips: tuple[Strip, ...] = ()


class Placeholders:
    """Gives each placeholder of one conversation a character."""

    def __init__(self) -> None:
        self._chars: dict[Placeholder, str] = {}
        self._by_char: dict[str, Placeholder] = {}

    def char_of(self, placeholder: Placeholder) -> str:
        if placeholder not in self._chars:
            if len(self._chars) == _COUNT:
                raise UnprovedError(f"it has more than {_COUNT:,} messages and special tokens")
            char = self._chars[placeholder] = chr(_FIRST + len(self._chars))
            self._by_char[char] = placeholder
        return self._chars[placeholder]

    def __getitem__(self, char: str) -> Placeholder:
        if char not in self._by_char:
            raise UnprovedError(f"the template writes the private character U+{ord(char):X}")
        return self._by_char[char]
