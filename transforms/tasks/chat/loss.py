"""Finding the records of a conversation, and in each the text that the assistant must produce.

No answer is searched for. For each answer the template gives the prompt that the model gets when it is served, and
the conversation that ends with that answer. The answer is what the second has beyond the first. If the last prompt
starts with every earlier prompt and its answer, one record holds them all. Otherwise each answer needs its own.
"""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from os.path import commonprefix
from typing import NamedTuple

from transforms.core.messages import ASSISTANT, CALLS, USER, Message
from transforms.tasks.chat.placeholders import ANY_PLACEHOLDER, Placeholders, UnprovedError

Render = Callable[[Sequence[Message], bool], str]  # It takes the messages, and whether to add the generation prompt.
MOST_RECORDS = 500  # Each record repeats the turns before it, so their size grows with the square.
THINK_TAGS = ("<think>", "</think>")
_NEAR = 16  # An answer that is further from the start is rendered with only the turns that are nearest to it.
_QUESTION = {"role": USER, "content": "?"}
_TAG = r"<[^<>\s]{1,40}>|\[/?[A-Z_]{1,40}\]"
_CLOSING_TAG = re.compile(r"(</[^<>\s]+>|<\w+\|>|\[/[A-Z_]+\])\s*$")


class OtherPromptError(UnprovedError):
    """The template writes an answer after another prompt than the one that it serves."""


class Markup:
    """Knows the special tokens of a tokenizer, and divides rendered text into units that are compared whole."""

    def __init__(self, added: Collection[str], special: Collection[str], end_token: str) -> None:
        self.end_token = end_token
        self.special_tokens = (end_token, *special)
        self.special = re.compile(any_of(set(self.special_tokens)))
        self._unit = re.compile(rf"{any_of({*filter(str.strip, added), end_token})}|{_TAG}|\w+|.", re.DOTALL)

    def shared_length(self, one: str, other: str) -> int:
        """Return the length of the common start of two texts, without a word or a tag that only begins alike."""
        length = len(commonprefix([one, other]))  # noqa: RUF071 (These are no paths.)
        if length == len(other):
            return length
        for text in (one, other):
            units = self._unit.finditer(text, text.rfind("\n", 0, length) + 1)
            length = next((unit.start() for unit in units if unit.end() > length), length)
        return length


def any_of(tokens: Collection[str]) -> str:
    return "|".join(map(re.escape, sorted(tokens, key=lambda token: (-len(token), token))))


@dataclass(frozen=True)
class Endings:
    """How a template ends the last answer of a conversation."""

    tail: str  # what it writes after the token at which the model stops
    after_text: str  # what must be added to a text for which it writes no such token
    after_call: str


def split_ending(ending: str, followed: str, markup: Markup, *, opens_turns: bool) -> int:
    """Return where the model stops in what a template writes after a last answer, or 0 if no token stops it.

    `followed` is what it writes there if a question follows. With `opens_turns`, it starts a further turn unasked.
    """
    tokens = list(markup.special.finditer(ending))
    shared = markup.shared_length(ending, followed)
    run = tokens[:1]
    for token in () if opens_turns else tokens[1:]:
        if (
            token.start() == run[-1].end()
            and run[-1][0] != markup.end_token
            and not run[0].end() <= shared < token.end()
        ):
            run.append(token)
    return run[-1].end() if run else 0


def missing_stop(as_last: str, followed: str, markup: Markup) -> str:
    """Return what stops a turn that has no token for it: the one that starts the next turn, or else the end token."""
    rest = followed[len(as_last) :] if followed.startswith(as_last) else ""
    token = markup.special.match(rest, len(rest) - len(rest.lstrip()))
    return rest[: token.end()] if token else markup.end_token


class Record(NamedTuple):
    text: str
    spans: dict[int, tuple[int, int]]  # by the number of each message that is trained on, in order


class _Answer(NamedTuple):
    text: str  # the served prompt, the answer with its stop token, and what the template writes after that
    start: int
    stop: int


def is_trained(message: Message) -> bool:
    return message["role"] == ASSISTANT and message.get("weight") != 0


def title_of(messages: Sequence[Message], turn: int) -> str:
    return f"message {turn + 1} ({messages[turn]['role']})"


@dataclass
class RecordFinder:
    """Finds the records of one conversation, or raises UnprovedError. Placeholders show where its messages stand."""

    render: Render
    messages: Sequence[Message]
    placeholders: Placeholders
    markup: Markup
    endings: Endings

    def records(self, turns: str | None) -> list[Record]:
        """`turns` is "all" for one record, "each" for one for each answer, or None for as few as are right."""
        trained = [turn for turn, message in enumerate(self.messages) if is_trained(message)]
        if not trained:
            return []
        if turns != "each" and (record := self._one_record(trained, is_forced=turns == "all")):
            return [self._checked(record)]
        if len(trained) > MOST_RECORDS:
            raise UnprovedError(f"it needs a record for each answer, and has more than {MOST_RECORDS}; divide it")
        answers = ((turn, self._answer(self.messages[: turn + 1], turn)) for turn in trained)
        return [self._checked(Record(each.text, {turn: (each.start, each.stop)})) for turn, each in answers]

    def _one_record(self, trained: list[int], *, is_forced: bool) -> Record | None:
        last = self._answer(self.messages[: trained[-1] + 1], trained[-1])
        text, spans = last.text, {}
        places = {text[place]: place for place, _ in self._landmarks(text)} if trained[-1] > _NEAR else {}
        for turn in trained[:-1]:
            if turn > _NEAR and (span := self._span_nearby(turn, text, places)):
                spans[turn] = span
                continue
            answer = self._answer(self.messages[: turn + 1], turn)
            if text.startswith(answer.text[: answer.stop]):
                spans[turn] = answer.start, answer.stop
            elif is_forced:
                spans[turn] = answer.start, self._stop_of_rewritten(turn, answer, text)
            else:
                return None
        if trained[-1] + 1 < len(self.messages):
            whole = self.render(self.messages, False)
            text = whole if whole.startswith(text[: last.stop]) else text
        return Record(text, spans | {trained[-1]: (last.start, last.stop)})

    @cached_property
    def _answer_before(self) -> dict[int, int]:
        answers = [turn for turn, message in enumerate(self.messages) if message["role"] == ASSISTANT]
        return dict(zip(answers[1:], answers, strict=False))

    def _span_nearby(self, turn: int, text: str, places: dict[str, int]) -> tuple[int, int] | None:
        """Find an answer by rendering it after only the opening and the exchange before it, which saves time.

        All that this writes from that exchange on must stand in the record too.
        """
        opening, first = next(iter(self._answer_before.values())), self._answer_before.get(turn)
        if not opening or first is None:
            return None
        answer = self._answer([*self.messages[:opening], *self.messages[first : turn + 1]], turn)
        anchor = next((place for place, own in self._landmarks(answer.text) if first <= own < turn), None)
        if anchor is None or (place := places.get(answer.text[anchor])) is None:
            return None
        fits = text.startswith(answer.text[anchor : answer.stop], place)
        return (answer.start + place - anchor, answer.stop + place - anchor) if fits else None

    def _landmarks(self, text: str, start: int = 0, stop: int | None = None) -> list[tuple[int, int]]:
        """Return the place and the message of each placeholder that shows where a message stands."""
        found = ANY_PLACEHOLDER.finditer(text, start, len(text) if stop is None else stop)
        owners = ((match.start(), self.placeholders[match[0]].message) for match in found)
        return [(place, message) for place, message in owners if message is not None]

    def _answer(self, messages: Sequence[Message], turn: int) -> _Answer:
        """Return the last of these messages behind its served prompt."""
        text = self.render(messages, False)
        prompt = self.render(messages[:-1], True) if turn else self._prompt_of_greeting(text)
        if not text.startswith(prompt):
            text = prompt + self._continuation(messages, turn, prompt, text)
        tail = self.endings.tail
        stop = len(text) - len(tail) if tail and text.endswith(tail) else len(text.rstrip())
        if not text.endswith(self.markup.special_tokens, len(prompt), stop):
            text += self.endings.after_call if CALLS in messages[-1] else self.endings.after_text
            stop = len(text)
        return _Answer(text, len(prompt), stop)

    def _header(self, messages: Sequence[Message]) -> str:
        prompt, closed = (self.render(messages, each) for each in (True, False))
        return prompt[self.markup.shared_length(prompt, closed) :]

    def _prompt_of_greeting(self, text: str) -> str:
        """Find a first turn by the generation prompt that follows a question, since no template takes no messages."""
        header = self._header([_QUESTION])
        if not header or header not in text:
            raise UnprovedError("the assistant speaks first, and the template has no prompt for that")
        return text[: text.index(header) + len(header)]

    def _continuation(self, messages: Sequence[Message], turn: int, prompt: str, text: str) -> str:
        """Return the answer from a text that does not start with the served prompt."""
        earlier = {self.placeholders[text[at]].text: at + 1 for at, own in self._landmarks(text) if own < turn}
        numbers = ((self.placeholders[prompt[at]].text, at + 1) for at, _ in self._landmarks(prompt))
        mine, theirs = [(0, 0), *((earlier[number], at) for number, at in numbers if number in earlier)][-1]
        length = self.markup.shared_length(text[mine:], prompt[theirs:])
        answer, rest = text[mine + length :], prompt[theirs + length :]
        if not rest:
            return answer
        header = self._header(messages[:-1])
        own = next((place for place, own in self._landmarks(text) if own == turn), len(text))
        if header.strip() and (found := text.find(header, max(earlier.values(), default=0), own)) >= 0:
            return text[found + len(header) :]
        # A prompt may end with an empty block, such as that of the reasoning, which a finished turn lacks.
        closing = _CLOSING_TAG.search(rest)
        is_within_header = len(rest) < len(header)
        if is_within_header and (not rest.strip() or (closing and closing[1] not in answer)):
            return answer
        # If it opens the reasoning, an answer without any closes that at once.
        if is_within_header and rest.strip() == THINK_TAGS[0] and THINK_TAGS[0] not in answer:
            return answer if THINK_TAGS[1] in answer else f"\n{THINK_TAGS[1]}\n\n{answer}"
        shown = ANY_PLACEHOLDER.sub("…", rest[-60:])
        raise OtherPromptError(
            f"the generation prompt ends with {shown!r}, which {title_of(self.messages, turn)} lacks"
        )

    def _stop_of_rewritten(self, turn: int, answer: _Answer, text: str) -> int:
        """Return where an answer ends that the template writes otherwise once it is not the last."""
        if text.startswith(answer.text[: answer.start]):
            after = max([answer.start, *(place for place, own in self._landmarks(text) if own == turn)])
            last = self.markup.special.findall(answer.text, answer.start, answer.stop)[-1]
            for token in self.markup.special.finditer(text, after):
                if token[0] == last or CALLS not in self.messages[turn]:
                    return token.end()
        raise UnprovedError(
            f"later turns change the prompt or the end of {title_of(self.messages, turn)}; pass --chat_turns=each"
        )

    def _checked(self, record: Record) -> Record:
        for turn, (start, stop) in record.spans.items():
            if any(own != turn for _, own in self._landmarks(record.text, start, stop)):
                raise UnprovedError(f"the template writes another message within {title_of(self.messages, turn)}")
        return record
