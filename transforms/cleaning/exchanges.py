"""What a row says itself: its text without the templates' fixed words, and with any system prompt set apart."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow
import pyarrow.compute

from transforms.core.arrow import column_to_arrow, from_arrow
from transforms.core.messages import ASSISTANT, INSTRUCTING_ROLES, ROLES, Messages
from transforms.core.ragged import Ragged, joined
from transforms.readers.row_functions.templates import parse_template


@dataclass(frozen=True)
class Exchanges:
    """Rows as prompts and their answers. A pair is one exchange, and a single text is one without an answer."""

    prompts: Ragged
    answers: Ragged
    counts: np.ndarray  # how many exchanges each row has, which is at least one
    systems: Ragged | None = None  # each row's system prompt and tools

    @classmethod
    def of_sides(cls, sides: Sequence[Any]) -> "Exchanges":
        """Take the first text for the prompt, and all others for its answer. Messages go by their roles."""
        first, *others = sides
        if isinstance(first, Messages):
            return cls._of_messages(reduce(Messages.followed_by, sides))
        if len(others) > 1:
            others = [joined([*(side.wrap(end=ord(" ")) for side in others[:-1]), others[-1]])]
        return cls(first, others[0] if others else first.cut(0), np.ones(len(first), np.int64))

    @classmethod
    def _of_messages(cls, column: Messages) -> "Exchanges":
        """A message without text, such as a call of a tool, counts by its keys."""
        texts = zip(column.roles.tolist(), column.contents.strings(), column.keys.strings(), strict=True)
        messages = ((role, text if text.strip() or not keys else keys) for role, text, keys in texts)
        rows = [_turns(islice(messages, count)) for count in column.counts.tolist()]
        turns = Ragged.of_text(chain.from_iterable(turns for _, turns in rows))
        counts = np.array([len(turns) // 2 for _, turns in rows], np.int64)
        return cls(turns[::2], turns[1::2], counts, Ragged.of_text(system for system, _ in rows))

    def sides(self) -> list[Ragged]:
        """Return all prompts of each row as one text, and likewise its answers."""
        stops = np.cumsum(self.counts)
        spaced = (turns.wrap(end=ord(" ")) for turns in (self.prompts, self.answers))
        return [Ragged(each.values, each.starts[stops - self.counts], each.stops[stops - 1] - 1) for each in spaced]


def _turns(messages: Iterable[tuple[int, str]]) -> tuple[str, list[str]]:
    """Return a conversation's system prompt, and its prompts and answers by turns."""
    system, turns = "", ["", ""]
    for role, text in messages:
        if role in INSTRUCTING_ROLES:
            system += text
        elif role == ROLES.index(ASSISTANT):
            turns[-1] += text
        elif turns[-1]:
            turns += [text, ""]
        else:
            turns[-2] += text
    return system, turns if turns[-1] or len(turns) == 2 else turns[:-2]


@dataclass(frozen=True)
class RowText:
    """Takes rows apart into their `Exchanges`. `templates` has all that a side has in any corpus."""

    sides: tuple[str, ...]
    templates: Mapping[str, Sequence[str]] = field(default_factory=dict)
    tags: Sequence[str] = ()  # those that stand before a side as words

    def of(self, columns: Mapping[str, Any]) -> Exchanges:
        return self.without_fixed_text(Exchanges.of_sides([columns[side] for side in self.sides]))

    def without_fixed_text(self, rows: Exchanges, spelled: Callable[[str, str], str] | None = None) -> Exchanges:
        """Remove the templates' own text. `spelled` gives another form that such a text may have in a side."""
        first, *others = self.sides
        answers = reduce(lambda text, side: self.own_text(side, text, spelled), others, rows.answers)
        return replace(rows, prompts=self.own_text(first, rows.prompts, spelled), answers=answers)

    def own_text(self, side: str, text: Ragged, spelled: Callable[[str, str], str] | None = None) -> Ragged:
        if not (pattern := self._pattern(side, spelled)):
            return text
        rest = pyarrow.compute.replace_substring_regex(column_to_arrow(text).view(pyarrow.large_string()), pattern, " ")
        return from_arrow(pyarrow.compute.ascii_trim_whitespace(rest))

    def _pattern(self, side: str, spelled: Callable[[str, str], str] | None) -> str:
        """Return a pattern for RE2 that ignores case and spaces, since a rewrite or a tokenizer may change those."""
        before, between, after = set(self.tags), set[str](), set[str]()
        for template in self.templates.get(side, ()):
            first, *middle, last = _literals(template)
            before.add(first)
            between.update(text for text in middle if any(map(str.isalpha, text)))
            after.add(last)
        patterns = []
        for form, texts in ((r"^(?:\s*(?:%s))+", before), ("%s", between), (r"(?:%s)\s*$", after)):
            texts |= {spelled(side, text) for text in texts if spelled}
            bare = sorted({"".join(text.split()) for text in texts} - {""}, key=lambda text: (-len(text), text))
            if bare:
                patterns.append(form % "|".join(r"\s*".join(f"\\x{{{ord(c):x}}}" for c in text) for text in bare))
        return "(?i)" + "|".join(patterns) if patterns else ""


def _literals(template: str) -> list[str]:
    """Return the text before, between and after a template's names.

    >>> _literals("Q: {question} {{A}}: {answer}")
    ['Q: ', ' {A}: ', '']
    """
    literals = [""]
    for literal, name in parse_template(template):
        literals[-1] += literal
        if name:
            literals.append("")
    return literals
