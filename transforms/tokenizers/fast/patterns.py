"""Turning the regular expression by which a tokenizer splits text into an automaton.

The automaton also tells where text can be cut without changing a match, so no pattern needs code of its own. It knows
sets, groups, alternatives, greedy repeats and a look at the next character, which is all that published models use.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from transforms.kernels.subwords.classes import CODE_POINTS, categories, tables
from transforms.kernels.subwords.splitter import DEAD, END, MATCHED, START
from transforms.tokenizers.fast.steps import UnsupportedError

_MOST_STATES, _MOST_KINDS = 1000, 255
_CONTRACTIONS = re.compile(r"\(\?i:([|'stremvld]+)\)")
_MEMBER = r"\\[pP]\{\w+\}|\\.|[^\\\[\]]"
_ATOM = re.compile(rf"\[(\^?)((?:{_MEMBER})+)\]|(?![.^$?*+{{])({_MEMBER})", re.DOTALL)
_RANGE = re.compile(rf"({_MEMBER})(?:-({_MEMBER}))?", re.DOTALL)
_REPEAT = re.compile(r"[?*+]|\{(\d\d?)(?:,(\d\d?))?\}")
_ESCAPES = {"r": "\r", "n": "\n", "t": "\t", "f": "\f"}


@dataclass(eq=False)
class _Set:
    """One character of a set. With `is_forbidden`, it is taken by nothing, and must not come next."""

    holds: np.ndarray  # for each stretch of code points, and later for each kind
    is_forbidden: bool = False


@dataclass(eq=False)
class _Choice:
    options: list["_Sequence"] = field(default_factory=list)  # The first that leads to a match is taken.


_Sequence = tuple[_Set | _Choice, ...]


def _unknown() -> UnsupportedError:
    return UnsupportedError("the kernels do not know the syntax of the pattern by which it splits text")


class _Parser:
    """Reads a pattern. Its sets are over `stretches` of code points, within which the pattern tells none apart."""

    def __init__(self, pattern: str) -> None:
        if re.search(r"&&|--|~~|\(\?i:[^)]*s[st]", pattern):  # These mean other things to other engines.
            raise _unknown()
        self._text = _CONTRACTIONS.sub(lambda group: f"(?:{re.sub('[a-z]', _in_both_cases, group[1])})", pattern)
        self._at = 0
        self.sets: list[_Set] = []
        firsts, names = categories()
        named = [*map(ord, self._text), *map(ord, _ESCAPES.values()), *np.ravel(tables()["whitespace"])]
        self.stretches = np.unique(np.concatenate([firsts, named, np.add(named, 1) % CODE_POINTS]))
        self._categories = names[firsts.searchsorted(self.stretches, "right") - 1]
        self.root = self._choice()
        if self._at < len(self._text):
            raise _unknown()

    def _takes(self, *starts: str) -> bool:
        taken = next((start for start in starts if self._text.startswith(start, self._at)), "")
        self._at += len(taken)
        return bool(taken)

    def _choice(self) -> _Choice:
        choice = _Choice([()])
        while self._at < len(self._text) and self._text[self._at] != ")":
            if self._takes("|"):
                choice.options.append(())
            else:
                choice.options[-1] += self._repeated(self._atom())
        return choice

    def _atom(self) -> _Set | _Choice:
        if self._takes("(?!"):
            atom: _Set | _Choice = self._set(is_forbidden=True)
        elif self._takes("(?:", "("):
            atom = self._choice()
        else:
            return self._set()
        if not self._takes(")"):
            raise _unknown()
        return atom

    def _repeated(self, atom: _Set | _Choice) -> _Sequence:
        if not (repeat := _REPEAT.match(self._text, self._at)):
            return (atom,)
        self._at = repeat.end()
        if repeat[0] in "*+":
            if _may_be_empty(atom):
                raise _unknown()
            loop = _Choice()
            loop.options += [(atom, loop), ()]
            return (loop,) if repeat[0] == "*" else (atom, loop)
        least, most = (0, 1) if repeat[0] == "?" else (int(repeat[1]), int(repeat[2] or repeat[1]))
        if most < least:
            raise _unknown()
        optional: _Sequence = ()
        for _ in range(most - least):
            optional = (_Choice([(atom, *optional), ()]),)
        return (atom,) * least + optional

    def _set(self, *, is_forbidden: bool = False) -> _Set:
        if not (atom := _ATOM.match(self._text, self._at)):
            raise _unknown()
        self._at = atom.end()
        holds = np.any([self._members(*ends) for ends in _RANGE.findall(atom[2] or atom[3])], axis=0)
        self.sets.append(_Set(~holds if atom[1] else holds, is_forbidden))
        return self.sets[-1]

    def _members(self, first: str, last: str) -> np.ndarray:
        if last or first[:2].lower() not in (r"\s", r"\d", r"\p"):
            return self._within([[_code_point(first), _code_point(last or first)]])
        if first.lower() == r"\s":
            holds = self._within(tables()["whitespace"])
        else:
            holds = np.char.startswith(self._categories, "Nd" if first.lower() == r"\d" else first[3:-1] or "?")
        if not holds.any():
            raise _unknown()
        return ~holds if first[1].isupper() else holds

    def _within(self, ranges: list[list[int]]) -> np.ndarray:
        return np.any([(first <= self.stretches) & (self.stretches <= last) for first, last in ranges], axis=0)


def _in_both_cases(letter: re.Match[str]) -> str:
    return f"[{letter[0]}{letter[0].upper()}]"


def _code_point(member: str) -> int:
    if len(member) > 1 and member[1] not in _ESCAPES and (member[1].isalnum() or member[1] in "<>"):
        raise _unknown()
    return ord(_ESCAPES.get(member[1], member[1]) if len(member) > 1 else member)


def _may_be_empty(item: _Set | _Choice) -> bool:
    if isinstance(item, _Set):
        return item.is_forbidden
    return any(all(map(_may_be_empty, option)) for option in item.options)


def _step(rests: Iterable[_Sequence], kind: int) -> tuple[tuple[_Sequence, ...], bool]:
    """Return what is left to match after a character, and whether a match ends before it.

    `rests` are in the order in which a backtracking engine would try them, so a match drops all that come after it.
    """
    following: dict[_Sequence, None] = {}
    waiting = list(rests)[::-1]
    while waiting:
        if not (rest := waiting.pop()):
            return tuple(following), True
        if isinstance(item := rest[0], _Choice):
            waiting += [option + rest[1:] for option in reversed(item.options)]
        elif item.is_forbidden and not item.holds[kind]:
            waiting.append(rest[1:])
        elif item.holds[kind] and not item.is_forbidden:
            following[rest[1:]] = None
    return tuple(following), False


class Pattern:
    """The automaton of a regular expression. Characters that it does not tell apart are of one kind.

    >>> pattern = Pattern(r" ?\\p{L}+|\\d")
    >>> a, space = pattern.kinds[[ord("a"), ord(" ")]]
    >>> bool(pattern.stops[a, space]), bool(pattern.stops[space, a])
    (True, False)
    """

    def __init__(self, regex: str) -> None:
        parsed = _Parser(regex)
        if _may_be_empty(parsed.root):
            raise _unknown()
        memberships = np.array([each.holds for each in parsed.sets])
        packed = np.ascontiguousarray(np.packbits(memberships, axis=0).T)
        _, examples, kinds = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), True, True)
        if len(examples) > _MOST_KINDS:
            raise _unknown()
        for each in parsed.sets:
            each.holds = np.insert(each.holds[examples], END, False)
        self.kinds = np.repeat((kinds + 1).astype(np.uint8), np.diff(parsed.stretches, append=CODE_POINTS))
        self.moves = _moves(parsed.root, len(examples) + 1)

        # The tables below are indexed by kinds. A search that stops at a character finds what it would at the end.
        targets, as_at_end = self.moves >> 1, self.moves == self.moves[:, [END]]
        self.stops = np.array([as_at_end[reached].all(axis=0) for reached in targets.T])  # after one, at another
        self.is_ignored = as_at_end.all(axis=0)  # No match holds it, or depends on it.
        self.is_matched = (self.moves[targets[START]] & MATCHED).all(axis=1)  # It never stands between two matches.
        # Whatever came before, a search that meets these two finds what it would if the text ended before them.
        ends_alike = ((self.moves ^ self.moves[:, [END]]) & MATCHED == 0)[START + 1 :].all(axis=0)
        self.stops_before = ends_alike[:, None] & (self.moves[targets[START + 1 :]] == 0).all(axis=0)
        # After a character of such a kind, the search is in this one state, and DEAD stands for the other kinds.
        is_one = ((targets == targets[START]) | (targets == DEAD)).all(axis=0)
        self.state_after = np.where(is_one & self.is_matched, targets[START], DEAD)


def _moves(root: _Choice, kinds: int) -> np.ndarray:
    states: list[tuple[_Sequence, ...]] = [(), ((root,),)]
    numbers = {states[DEAD]: DEAD, states[START]: START}
    moves = []
    for state in states:  # The list grows meanwhile.
        for kind in range(kinds):
            following, has_matched = _step(state, kind)
            if following not in numbers:
                numbers[following] = len(states)
                states.append(following)
            moves.append(numbers[following] << 1 | has_matched)
        if len(states) > _MOST_STATES:
            raise _unknown()
    return np.array(moves, np.uint16).reshape(-1, kinds)
