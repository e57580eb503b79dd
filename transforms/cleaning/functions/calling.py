"""Applying the user's filters and rewrites to a block."""

import re
import reprlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from transforms.cleaning.functions.function import UserFunction
from transforms.cleaning.functions.own_code import describe_exception
from transforms.cleaning.functions.views import RowView, view_of
from transforms.core.activity import current_activity
from transforms.core.block import Block
from transforms.core.errors import InputError
from transforms.readers.plan import drop_unreadable
from transforms.storage.joined import JoinedPath

_ROWS_AT_A_TIME = 1024  # A stopped run ends after so many calls.
_QUOTED_CHARACTERS = 200
_SURROGATE = re.compile("[\ud800-\udfff]")
_PASSING_FAULTS = (ConnectionError, TimeoutError, MemoryError)
# All of these are nearly always true, so a filter that returns them would keep every row.
_NO_VERDICTS = (float, list, tuple, dict, Iterator)


def filtered(block: Block, function: UserFunction, sides: Sequence[str]) -> Block:
    """Drop the rows for which the filter returns false, with its name as the reason. Their text may be a secret."""
    if not len(block):
        return block
    view = view_of(block, sides)
    calls = _Calls(view, function)
    dropped = np.zeros(len(block), bool)
    for items, returned in calls.results():
        for item, verdict in zip(items, calls.one_for_each(items, returned), strict=True):
            if type(verdict) is not bool and not _is_verdict(verdict):
                advice = "Return True to keep the row, or False to drop it."
                if isinstance(verdict, list) and not function.batch_size:
                    advice += " A function that takes lists of texts needs @beam_pipeline.batched."
                raise calls.wrong(item, verdict, advice)
            if not verdict:
                dropped[view.rows[item]] = True
    return block.drop_with(dropped, function.name, {}) if dropped.any() else block


def _is_verdict(value: Any) -> bool:
    plain = value.tolist() if hasattr(value, "tolist") else value  # Arrays and tensors have this.
    return not isinstance(plain, _NO_VERDICTS)


def rewritten(block: Block, function: UserFunction, sides: Sequence[str]) -> Block:
    """Return the block with the text that the rewrite gives. A row with a side that is now empty is dropped."""
    if not len(block):
        return block
    view = view_of(block, sides)
    calls = _Calls(view, function)
    changes: dict[str, dict[int, str]] = {side: {} for side in view.sides}
    for items, returned in calls.results():
        if function.batch_size:
            for side, texts in calls.changed_sides(items[0], returned):
                for item, text in zip(items, calls.one_for_each(items, texts), strict=True):
                    changes[side][item] = calls.checked_text(item, side, text)
        else:
            for item, changed in zip(items, returned, strict=True):
                for side, text in calls.changed_sides(item, changed):
                    changes[side][item] = calls.checked_text(item, side, text)
    return drop_unreadable(block.with_columns(**view.changed_columns(changes)))


class _Calls:
    """Calls one function on the items of one view, and says which row it was when something goes wrong."""

    def __init__(self, view: RowView, function: UserFunction) -> None:
        self._view, self._function = view, function
        self._keywords = function.keywords_for(view.sides)
        self._side_of = {side: side for side in view.sides} | self._keywords

    def results(self) -> Iterator[tuple[range, Any]]:
        """Yield ranges of items, each with what a batched function returned, or with a list of each item's result."""
        texts = {keyword: self._view.texts(side) for keyword, side in self._keywords.items()}
        size = self._function.batch_size or _ROWS_AT_A_TIME
        call = self._call_with_batch if self._function.batch_size else self._call_with_each
        for start in range(0, len(self._view.rows), size):
            items = range(start, min(start + size, len(self._view.rows)))
            part = {keyword: column[start : items.stop] for keyword, column in texts.items()}
            with self._function.in_use() as function:
                current_activity().check()
                returned = call(function, items, part)
            yield items, returned

    def _call_with_each(self, function: Callable[..., Any], items: range, texts: dict[str, list[str]]) -> list[Any]:
        results = []
        try:
            for values in zip(*texts.values(), strict=True):
                results.append(function(**dict(zip(texts, values, strict=False))))
        except (Exception, SystemExit) as error:
            raise self._failure(error, self._place(items[len(results)])) from error
        return results

    def _call_with_batch(self, function: Callable[..., Any], items: range, texts: dict[str, list[str]]) -> Any:
        """Call the function. If it fails, try the rows one by one, to name the one at fault."""
        try:
            returned = function(**{keyword: list(column) for keyword, column in texts.items()})
            return list(returned) if isinstance(returned, Iterator) else returned
        except (Exception, SystemExit) as error:
            if len(items) == 1:
                raise self._failure(error, self._place(items[0])) from error
            if not isinstance(error, _PASSING_FAULTS):
                for at in range(len(items)):
                    alone = {keyword: column[at : at + 1] for keyword, column in texts.items()}
                    self._call_with_batch(function, items[at : at + 1], alone)
            raise self._failure(error, f"the {len(items):,} rows from {self._place(items[0])}") from error

    def one_for_each(self, items: range, returned: Any) -> Sequence[Any]:
        values = returned.tolist() if hasattr(returned, "tolist") else returned  # Arrays and tensors have this.
        if not isinstance(values, list | tuple):
            raise self.wrong(items[0], returned, "A batched function returns a list, with a value for each row.")
        if len(values) != len(items):
            raise InputError(
                f"{self._function.title} returned {len(values):,} values for the {len(items):,} rows from "
                f"{self._place(items[0])}. Return one for each row, in their order."
            )
        return values

    def changed_sides(self, item: int, changed: Any) -> list[tuple[str, Any]]:
        if not isinstance(changed, dict | Mapping) or not changed.keys() <= self._side_of.keys():
            names = " or ".join(self._side_of)
            raise self.wrong(item, changed, f"Return a dict of the sides that it changes ({names}), or {{}} for none.")
        return [(self._side_of[keyword], text) for keyword, text in changed.items()]

    def checked_text(self, item: int, side: str, text: Any) -> str:
        if isinstance(text, str) and (text.isascii() or not _SURROGATE.search(text)):
            return text
        raise self.wrong(item, text, f"The {side} must be a string of valid Unicode. An empty one drops the row.")

    def wrong(self, item: int, returned: Any, advice: str) -> InputError:
        shown = " ".join(reprlib.repr(returned).split())
        return InputError(f"{self._function.title} returned {shown} for {self._place(item)}. {advice}")

    def _failure(self, error: BaseException, place: str) -> Exception:
        message = f"{self._function.title} failed on {place}: {describe_exception(error)}."
        if isinstance(error, _PASSING_FAULTS):
            return RuntimeError(message)
        return InputError(f"{message} Mend the function or the row.")

    def _place(self, item: int) -> str:
        block, row = self._view.block, self._view.rows[item]
        file = block.origin_of(int(block.rows[row])).file_of(self._view.sides[0])
        place = f"{file}, line {block.lines[row]:,}"
        if not isinstance(file, JoinedPath):
            return place
        # Nobody can look a collection's line up.
        quotes = [f"{side} {self._view.texts(side)[item][:_QUOTED_CHARACTERS]!r}" for side in self._view.sides]
        return f"{place} ({', '.join(quotes)})"
