"""The column that holds conversations: a list of messages for each row.

A row's `target` is its last answer with whatever follows it, and its `source` is all that comes before.
Whatever takes a side as one text, such as a hash or a rule on characters, gets its transcript. Datasets hold those
and their hashes, so that form never changes: a side that is one plain message is just its text. In any other, each
message is the mark, a line with its role, its text and a line end. With further keys, that line is their JSON.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import islice
from typing import Any

import numpy as np

from transforms.core.ragged import Ragged, joined, numbered_repeats
from transforms.core.token_finder import TokenFinder

USER, ASSISTANT, SYSTEM, DEVELOPER, TOOL = ROLES = "user", "assistant", "system", "developer", "tool"
OTHER_ROLE, TOOL_LIST = len(ROLES), len(ROLES) + 1  # The second stands first in a row that has {"tools": [...]}.
INSTRUCTING_ROLES = (ROLES.index(SYSTEM), ROLES.index(DEVELOPER), TOOL_LIST)
REASONING, CALLS = "reasoning_content", "tool_calls"
VERBATIM = "verbatim"  # This key of a rejected answer says that its pair is plain text, which gets no template.
VARIABLES = "chat_template_kwargs"  # Under this key, the first message holds the row's variables for the template.
_MARK = "\ufdd0"  # Unicode reserves this character for a program's own use, and no normalization changes it.
# In RE2's syntax, this matches what transcripts share whatever they are about: system prompts, and each role's line.
BOILERPLATE = r"\x{FDD0}(?:system|developer)\n[^\x{FDD0}]*|\x{FDD0}[^\n]*\n"
_ROLE_NUMBERS = {role: number for number, role in enumerate(ROLES)} | {None: TOOL_LIST}
_OPENINGS = Ragged.of_text([*(f"{_MARK}{role}" for role in ROLES), _MARK, ""])
_LINE_ENDS = Ragged.of_text(["\n", ""])

Message = dict[str, Any]
Encoded = tuple[tuple[Any, ...], ...]  # the role's number, the content and the keys of each message of a row


@dataclass(frozen=True, eq=False)
class Messages:
    """Row `n` has the messages from `starts[n]` to `stops[n]`. Selecting rows copies none of them.

    >>> column = Messages.of([[{"role": "user", "content": "Hi"}], [{"role": "tool", "content": "7"}]], USER)
    >>> column[::-1].tolist()[0], column.text.strings()
    ([{'role': 'tool', 'content': '7'}], ['Hi', '\\ufdd0tool\\n7\\n'])
    """

    roles: np.ndarray  # each message's place in ROLES
    contents: Ragged
    keys: Ragged  # the JSON of a message that has more than a usual role and a text, and otherwise nothing
    starts: np.ndarray
    stops: np.ndarray
    speaker: str  # the role of a message that is the side's plain text

    @classmethod
    def from_counts(
        cls, roles: np.ndarray, contents: Ragged, counts: np.ndarray, speaker: str, keys: Ragged | None = None
    ) -> "Messages":
        stops, no_keys = np.cumsum(counts, dtype=np.int64), np.zeros(len(roles), np.int64)
        keys = Ragged(np.empty(0, np.uint8), no_keys, no_keys) if keys is None else keys
        return cls(roles.astype(np.uint8), contents, keys, stops - counts, stops, speaker)

    @classmethod
    def of(cls, rows: Sequence[Sequence[Message]], speaker: str) -> "Messages":
        return cls.of_encoded(list(map(encoded, rows)), speaker)

    @classmethod
    def of_encoded(cls, rows: Sequence[Encoded], speaker: str) -> "Messages":
        roles, contents, keys = ([message[part] for row in rows for message in row] for part in range(3))
        counts = np.array(list(map(len, rows)), np.int64)
        return cls.from_counts(np.array(roles), Ragged.of_text(contents), counts, speaker, Ragged.of_text(keys))

    @classmethod
    def of_text(cls, text: Ragged, speaker: str) -> "Messages":
        """Make each text one message."""
        if has_mark(text).any():
            return cls.of([[{"role": speaker, "content": row}] for row in text.strings("surrogateescape")], speaker)
        return cls.from_counts(np.full(len(text), ROLES.index(speaker)), text, np.ones(len(text), np.int64), speaker)

    @classmethod
    def concatenate(cls, parts: Sequence["Messages"]) -> "Messages":
        parts = [part.in_order() for part in parts]
        return cls.from_counts(
            np.concatenate([part.roles for part in parts]),
            Ragged.concatenate([part.contents for part in parts]),
            np.concatenate([part.counts for part in parts]),
            parts[0].speaker,
            Ragged.concatenate([part.keys for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: slice | np.ndarray) -> "Messages":
        chosen = replace(self, starts=self.starts[rows], stops=self.stops[rows])
        if "text" in vars(self):  # The transcripts need not be written again.
            vars(chosen)["text"] = self.text[rows]
        return chosen

    def __reduce__(self) -> tuple[Any, ...]:
        own = self.in_order()
        return Messages.from_counts, (own.roles, own.contents, own.counts, own.speaker, own.keys)

    @property
    def counts(self) -> np.ndarray:
        return self.stops - self.starts

    @property
    def nbytes(self) -> int:
        return self.contents.nbytes + self.keys.nbytes

    def in_order(self) -> "Messages":
        """Return the same rows, with their messages one after another and no others."""
        owners, numbers = numbered_repeats(self.counts)
        places = self.starts[owners] + numbers
        return self.from_counts(self.roles[places], self.contents[places], self.counts, self.speaker, self.keys[places])

    def compact(self) -> "Messages":
        own = self.in_order()
        return replace(own, contents=own.contents.compact(), keys=own.keys.compact())

    def followed_by(self, other: "Messages") -> "Messages":
        """Join the messages of both columns row by row."""
        both = Messages.concatenate([self, other])[np.arange(2 * len(self)).reshape(2, -1).T.ravel()].in_order()
        return replace(both, starts=both.starts[::2], stops=both.stops[1::2])

    @cached_property
    def text(self) -> Ragged:
        """The transcript of each row."""
        own = self.in_order()
        has_keys = own.keys.lengths > 0
        is_bare = np.repeat(own.counts == 1, own.counts) & (own.roles == ROLES.index(own.speaker)) & ~has_keys
        if is_bare.all() and len(own.roles) == len(own):
            return own.contents
        openings = _OPENINGS[np.where(is_bare, len(ROLES) + 1, np.where(has_keys, len(ROLES), own.roles))]
        line_ends = _LINE_ENDS[is_bare.astype(np.int64)]
        entries = joined([openings, own.keys, line_ends, own.contents, line_ends])
        borders = np.append(0, entries.stops)
        return Ragged(entries.values, borders[own.starts], borders[own.stops])

    def tolist(self) -> list[list[Message]]:
        own = self.in_order()
        messages = map(_message, own.roles.tolist(), own.contents.strings("replace"), own.keys.strings())
        return [list(islice(messages, count)) for count in own.counts.tolist()]

    def shown(self) -> Ragged:
        """Return each row for people to read: a plain text as it is, and other messages each after its role.

        >>> Messages.of([[{"role": "system", "content": "Be brief."}]], USER).shown().strings()
        ['[system] Be brief.']
        """
        rows = []
        for text, messages in zip(self.text.strings("replace"), self.tolist(), strict=True):
            rows.append(" ".join(map(_shown, messages)) if text.startswith(_MARK) else text)
        return Ragged.of_text(row.encode(errors="replace") for row in rows)


@cache
def _mark_finder() -> TokenFinder:
    return TokenFinder([_MARK])


def has_mark(text: Ragged) -> np.ndarray:
    """Return which texts would be ambiguous in a transcript. Only `Messages.of` takes those."""
    return _mark_finder().rows_with_any(text)


def speaker_of(side: str) -> str:
    """Return whose words a side is, where it is a plain text."""
    return USER if side == "source" else ASSISTANT


def encoded(messages: Sequence[Message]) -> Encoded:
    return tuple((_ROLE_NUMBERS.get(each.get("role"), OTHER_ROLE), *_content_and_keys(each)) for each in messages)


def _content_and_keys(message: Message) -> tuple[bytes, str]:
    """A lone surrogate gives bytes that are not UTF-8, so that its row is dropped like any badly encoded one."""
    text = message.get("content")
    if isinstance(text, str) and _MARK not in text:
        if len(message) == 2 and message["role"] in ROLES:
            return text.encode(errors="surrogatepass"), ""
        message = message | {"content": ""}
    else:
        text = ""
    keys = json.dumps(message)
    if "\\ud" in keys:  # The escapes would hide a surrogate.
        text += "".join(char for char in json.dumps(message, ensure_ascii=False) if "\ud800" <= char <= "\udfff")
    return text.encode(errors="surrogatepass"), keys


def _message(role: int, content: str, keys: str) -> Message:
    if not keys:
        return {"role": ROLES[role], "content": content}
    message = json.loads(keys)
    return message | {"content": content} if message.get("content") == "" else message


def _shown(message: Message) -> str:
    rest = {key: value for key, value in message.items() if key not in ("role", "content")}
    parts = [message.get("content", "").strip(), json.dumps(rest, ensure_ascii=False) if rest else ""]
    return " ".join(filter(None, [f"[{message.get('role', 'tools')}]", *parts]))


def sides_of(messages: Sequence[Message], tools: list[Any] | None = None) -> tuple[list[Message], list[Message]]:
    """Return a conversation's source and target. The target is empty if the assistant never speaks."""
    answers = [turn for turn, message in enumerate(messages) if message["role"] == ASSISTANT]
    last = answers[-1] if answers else len(messages)
    return with_tools(messages[:last], tools), list(messages[last:])


def with_tools(messages: Iterable[Message], tools: list[Any] | None) -> list[Message]:
    return [{"tools": tools}, *messages] if tools else list(messages)


def without_tools(messages: list[Message]) -> tuple[list[Message], list[Any] | None]:
    """Undo `with_tools`."""
    return (messages[1:], messages[0]["tools"]) if messages and "role" not in messages[0] else (messages, None)


def without_loss(messages: Sequence[Message]) -> list[Message]:
    return [message | {"weight": 0} if message["role"] == ASSISTANT else message for message in messages]


def as_given(transcript: str) -> str:
    """Return a stored side that is one plain message as its text, and any other as the JSON of its messages.

    >>> as_given("\\ufdd0system\\nBe brief.\\n")
    '[{"role": "system", "content": "Be brief."}]'
    """
    if not transcript.startswith(_MARK):
        return transcript
    entries = (entry.removesuffix("\n").partition("\n") for entry in transcript.split(_MARK)[1:])
    try:
        messages = [
            _message(ROLES.index(line), text, "") if line in ROLES else _message(OTHER_ROLE, text, line)
            for line, _, text in entries
        ]
    except (ValueError, AttributeError, IndexError):
        return transcript  # The row was dropped for this.
    return json.dumps(messages, ensure_ascii=False)
