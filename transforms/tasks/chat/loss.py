"""Finding the text that the assistant must produce in each of its turns.

No answer is searched for. The template is asked for the prompt that the model would get before each turn, and for the
conversation that ends with that turn, and both are compared with the whole. Each comparison starts at a placeholder
that both renderings hold, so it does not matter how a template rewrites the turns before it.
"""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from os.path import commonprefix

from transforms.readers.transcripts import ASSISTANT, USER, Message
from transforms.tasks.chat.placeholders import ANY_PLACEHOLDER, Placeholders, UnprovedError
from transforms.tasks.chat.sandbox import RenderError

Render = Callable[[Sequence[Message], bool], str]  # It takes the messages, and whether to add the generation prompt.
_FURTHER_QUESTION = {"role": USER, "content": "?"}
_TAG = r"<[^<>\s]{1,40}>|\[/?[A-Z_]{1,40}\]"


class Markup:
    """Knows the special tokens of a tokenizer, and divides rendered text into units that are compared whole."""

    def __init__(self, added: Collection[str], special: Collection[str], end_token: str) -> None:
        self.end_token = end_token
        self.special = re.compile(_any_of({*special, end_token}))
        self.tag = re.compile(_any_of({each for each in added if each.strip()} | {end_token}) + f"|{_TAG}")
        self.unit = re.compile(rf"{self.tag.pattern}|\w+|.", re.DOTALL)


def _any_of(tokens: Collection[str]) -> str:
    return "|".join(map(re.escape, sorted(tokens, key=lambda token: (-len(token), token))))


@dataclass(frozen=True)
class LossSpans:
    text: str
    spans: list[tuple[int, int]]
    openers: set[str]  # what a generation prompt ends with that an answer is taken not to start with


def find_loss(render: Render, messages: Sequence[Message], placeholders: Placeholders, markup: Markup) -> LossSpans:
    """Render the messages and find the assistant's spans, or raise UnprovedError.

    A message with the weight 0 has no span, as in OpenAI's format.
    """
    finder = _Finder(render, messages, placeholders, markup)
    spans: list[tuple[int, int]] = []
    for turn, message in enumerate(messages):
        if message["role"] == ASSISTANT and message.get("weight") != 0:
            start, stop = finder.span(turn)
            if spans and start < spans[-1][1]:
                raise UnprovedError("the template does not keep the assistant's turns apart")
            spans.append((start, stop))
    return LossSpans(finder.whole, spans, finder.openers)


class _Finder:
    def __init__(self, render: Render, messages: Sequence[Message], placeholders: Placeholders, markup: Markup) -> None:
        self._render, self._messages, self._placeholders, self._markup = render, messages, placeholders, markup
        self.whole = render(messages, False)
        self.openers: set[str] = set()
        self._landmarks = self._landmarks_in(self.whole)

    def _landmarks_in(self, text: str) -> list[tuple[int, int, int]]:
        """Return the place, the message and the text's number of each placeholder that shows where a message stands."""
        found = ((match.start(), self._placeholders[match[0]]) for match in ANY_PLACEHOLDER.finditer(text))
        return [(place, each.message, each.text) for place, each in found if each.message is not None]

    def span(self, turn: int) -> tuple[int, int]:
        own = [place for place, message, _ in self._landmarks if message == turn]
        has_calls = bool(self._messages[turn].get("tool_calls"))
        if has_calls:
            self._check_calls_are_written(turn)
        elif not own and _has_landmark(self._messages[turn]):
            raise UnprovedError("the template leaves out an answer")
        start = self._start(turn) if turn else self._start_of_greeting(own)
        if own and own[0] < start:
            raise UnprovedError("the template writes an answer before the prompt for it ends")
        after_text = own[-1] + 1 if own else start
        is_text = _has_landmark(self._messages[turn]) and not has_calls
        stop = self._stop_of_text(turn, after_text) if is_text else self._stop_as_last_turn(turn, after_text)
        if stop == start:
            raise UnprovedError("the template writes nothing for a turn")
        if any(start <= place < stop and message != turn for place, message, _ in self._landmarks):
            raise UnprovedError("the template writes another message within an answer")
        return start, stop

    def _agreement(self, other: str, last_message: int) -> tuple[int, int]:
        """Return where the whole and another rendering stop agreeing, as a place in each.

        They are compared from the last placeholder of the other that the whole has too, or else from their starts.
        """
        places = {text: place for place, message, text in self._landmarks if message <= last_message}
        shared = [(places[text] + 1, place + 1) for place, _, text in self._landmarks_in(other) if text in places]
        mine, theirs = shared[-1] if shared else (0, 0)
        length = self._shared_length(self.whole[mine:], other[theirs:])
        return mine + length, theirs + length

    def _shared_length(self, one: str, other: str) -> int:
        """Return the length of the common start of two texts, without a word or a tag that only begins alike."""
        length = len(commonprefix([one, other]))  # noqa: RUF071 (These are no paths.)
        if length == len(other):
            return length
        for text in (one, other):
            line = text.rfind("\n", 0, length) + 1
            units = self._markup.unit.finditer(text, line)
            length = next((unit.start() for unit in units if unit.end() > length), length)
        return length

    def _start(self, turn: int) -> int:
        prompt = self._render(self._messages[:turn], True)
        start, agreed = self._agreement(prompt, turn - 1)
        if agreed == len(prompt):
            return start

        # The prompt may go on to open a block, such as that of the reasoning, which this turn does not have.
        rest = prompt[agreed:].lstrip()
        opener = self._markup.tag.match(rest)
        closed, _ = self._agreement(self._render(self._messages[:turn], False), turn - 1)
        if (rest and not opener) or ANY_PLACEHOLDER.search(rest) or not self._has_header(closed, start):
            raise UnprovedError(f"its generation prompt ends with {_shown(prompt[agreed:])}, which the answer lacks")
        if ANY_PLACEHOLDER.match(self.whole, start):
            self.openers.add(opener[0] if opener else prompt[agreed])
        return start

    def _has_header(self, closed: int, start: int) -> bool:
        """Return whether what the prompt and the whole agree on reaches past the turn before, up to the answer."""
        return start > closed or not self._markup.special.match(self.whole[start:].lstrip())

    def _start_of_greeting(self, own: list[int]) -> int:
        """Find a first turn by the generation prompt that follows a question, since no template takes no messages."""
        prompt, closed = (self._render([_FURTHER_QUESTION], each) for each in (True, False))
        header = prompt[self._shared_length(prompt, closed) :]
        found = self.whole.find(header, 0, own[0]) if header and own else -1
        if found < 0:
            raise UnprovedError("the assistant speaks first, and the template has no prompt for that")
        return found + len(header)

    def _stop_of_text(self, turn: int, after_text: int) -> int:
        """Return where a turn of plain text ends, which is with the special tokens that follow that text."""
        closed = self._closed_at(turn)
        if closed < after_text:  # The turn's last text is not always written, as if it were reasoning.
            return self._stop_as_last_turn(turn, after_text)
        tokens = list(self._markup.special.finditer(self.whole, after_text, closed))
        if not tokens:
            return self._with_next_token(closed)
        ending = tokens[:1]
        for token in tokens[1:]:
            if token.start() == ending[-1].end():
                ending.append(token)
        if len(ending) > 1 and self._render(self._messages, True) == self.whole:
            return ending[0].end()  # Such a template may open a further turn unasked.
        return self._last_needed(ending)

    def _closed_at(self, turn: int) -> int:
        """Return where the text stops that the template writes for a turn whatever follows it."""
        if turn + 1 < len(self._messages):
            return self._agreement(self._render(self._messages[: turn + 1], False), turn)[0]
        with suppress(RenderError):  # A template may take only one question.
            return self._agreement(self._render([*self._messages, _FURTHER_QUESTION], False), turn)[0]
        return len(self.whole)

    def _stop_as_last_turn(self, turn: int, after_text: int) -> int:
        """Return where a turn ends that does not end with text, such as a call. It may hold special tokens too."""
        as_last = self._render(self._messages[: turn + 1], False)
        closed, agreed = self._agreement(as_last, turn)
        if not self._markup.special.sub("", as_last[agreed:]).strip():
            tokens = list(self._markup.special.finditer(self.whole, after_text, closed))
            return self._last_needed(tokens) if tokens else self._with_next_token(max(closed, after_text))

        # The template writes a last turn otherwise, so only the token that ends it can be compared.
        for token in self._markup.special.findall(as_last, agreed)[-1:]:
            if (found := self.whole.find(token, max(closed, after_text))) >= 0:
                return found + len(token)
        raise UnprovedError("the template does not show where a turn without text ends")

    def _last_needed(self, tokens: list[re.Match[str]]) -> int:
        """Return the end of these special tokens. The model produces nothing after the tokenizer's end token."""
        return next((token for token in tokens if token[0] == self._markup.end_token), tokens[-1]).end()

    def _with_next_token(self, place: int) -> int:
        """Move past a special token that comes next, since it is all that tells the model to stop.

        The last turn may end with another token than the others, or the next turn's first token may end this one.
        """
        rest = self.whole[place:]
        token = self._markup.special.match(rest, len(rest) - len(rest.lstrip()))
        return place + token.end() if token else place

    def _check_calls_are_written(self, turn: int) -> None:
        messages = list(self._messages)
        messages[turn] = {key: value for key, value in messages[turn].items() if key != "tool_calls"}
        with suppress(RenderError):
            if self._render(messages, False) == self.whole:
                raise UnprovedError("the template leaves out the calls of tools")


def _has_landmark(message: Message) -> bool:
    content = message.get("content")
    texts = [part["text"] for part in content] if isinstance(content, list) else [content]
    return any(isinstance(text, str) and ANY_PLACEHOLDER.search(text) for text in texts)


def _shown(text: str) -> str:
    return repr(ANY_PLACEHOLDER.sub("…", text[:60]))
