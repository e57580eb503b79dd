"""Applying the user's filters, scores and rewrites to rows. `corpus` is the name of the rows' corpus, if any."""

import math
import re
import reprlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from transforms.cleaning.functions.function import UserFunction
from transforms.cleaning.functions.own_code import describe_exception
from transforms.cleaning.functions.views import RowView, view_of
from transforms.core.activity import current_activity
from transforms.core.block import Block
from transforms.core.errors import InputError
from transforms.readers.plan import drop_unreadable

_ROWS_AT_A_TIME = 1024  # A stopped run ends after so many calls.
_SURROGATE = re.compile("[\ud800-\udfff]")
_PASSING_FAULTS = (ConnectionError, TimeoutError, MemoryError)
# All of these are nearly always true, so a filter that returns them would keep every row.
_NO_VERDICTS = (float, list, tuple, dict, Iterator)
_NEEDS_BATCHED = " A function that takes lists of texts needs @beam_pipeline.batched."


def filtered(block: Block, function: UserFunction, sides: Sequence[str], corpus: str | None) -> Block:
    """Drop the rows for which the filter returns false, with its name as the reason. Their text may be a secret."""
    view = view_of(block, sides)
    calls = _Calls.on(view, function, corpus)
    dropped = np.zeros(len(block), bool)
    for item, verdict in calls.each_result():
        if type(verdict) is not bool and isinstance(_plain(verdict), _NO_VERDICTS):
            advice = "Return True to keep the row, or False to drop it."
            is_batch = isinstance(verdict, list) and not function.batch_size
            raise calls.wrong(item, verdict, advice + _NEEDS_BATCHED * is_batch)
        if not verdict:
            dropped[view.rows[item]] = True
    return block.drop_with(dropped, function.name, {}) if dropped.any() else block


def scores_of(block: Block, function: UserFunction, sides: Sequence[str], corpus: str | None) -> np.ndarray:
    """Return the function's number for each row. A conversation gets the lowest among its answers."""
    view = view_of(block, sides)
    calls = _Calls.on(view, function, corpus)
    by_item = np.empty(len(view.rows))
    for item, returned in calls.each_result():
        score = _plain(returned)
        if isinstance(score, bool) or not isinstance(score, Real) or math.isnan(score):
            advice = (
                "Return a number, which is higher for a better row. A function that says True or False is a filter."
            )
            raise calls.wrong(item, returned, advice + _NEEDS_BATCHED * isinstance(score, list))
        by_item[item] = score
    scores = np.full(len(block), np.inf)
    np.minimum.at(scores, view.rows, by_item)
    with np.errstate(over="ignore"):
        return scores.astype(np.float32)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value  # Arrays and tensors have this.


def rewritten(block: Block, function: UserFunction, sides: Sequence[str], corpus: str | None) -> Block:
    """Return the block with the text that the rewrite gives. A row with a side that is now empty is dropped."""
    view = view_of(block, sides)
    calls = _Calls.on(view, function, corpus)
    side_of = {side: side for side in view.sides} | function.keywords_for(view.sides)
    changes: dict[str, dict[int, str]] = {side: {} for side in view.sides}

    def changed_sides(item: int, changed: Any) -> list[tuple[str, Any]]:
        if not isinstance(changed, dict | Mapping) or not changed.keys() <= side_of.keys():
            advice = f"Return a dict of the sides that it changes ({' or '.join(side_of)}), or {{}} for none."
            raise calls.wrong(item, changed, advice)
        return [(side_of[keyword], text) for keyword, text in changed.items()]

    def change(item: int, side: str, text: Any) -> None:
        if not isinstance(text, str) or (not text.isascii() and _SURROGATE.search(text)):
            raise calls.wrong(item, text, f"The {side} must be a string of valid Unicode. An empty one drops the row.")
        changes[side][item] = text

    if function.batch_size:
        for items, returned in calls.results():
            for side, texts in changed_sides(items[0], returned):
                for item, text in zip(items, calls.one_for_each(items, texts), strict=True):
                    change(item, side, text)
    else:
        for item, changed in calls.each_result():
            for side, text in changed_sides(item, changed):
                change(item, side, text)
    return drop_unreadable(block.with_columns(**view.changed_columns(changes)))


def rewritten_rows(
    rows: list[dict[str, Any]],
    place: Callable[[int], str],
    *,
    functions: Sequence[UserFunction],
    corpus: str | None,
    split: str,
) -> list[dict[str, Any]]:
    """Pass whole rows through each function in turn."""
    for function in functions:
        calls, rows = _Calls(function, {"row": rows}, len(rows), place, corpus=corpus, split=split), []
        for item, row in calls.each_result():
            if not isinstance(row, Mapping) or not row:
                raise calls.wrong(item, row, "Return the whole new row, as a dict. To drop a row, use a filter.")
            rows.append(dict(row))
    return rows


class _Calls:
    """Calls one function on `count` items, and says by `place` which row it was when something goes wrong."""

    def __init__(
        self,
        function: UserFunction,
        arguments: Mapping[str, list[Any]],
        count: int,
        place: Callable[[int], str],
        **of_all: str | None,
    ) -> None:
        self._function, self._arguments, self._count, self._place = function, arguments, count, place
        self._of_all = {keyword: value for keyword, value in of_all.items() if keyword in function.context}

    @classmethod
    def on(cls, view: RowView, function: UserFunction, corpus: str | None) -> "_Calls":
        arguments: dict[str, list[Any]] = {
            keyword: view.texts(side) for keyword, side in function.keywords_for(view.sides).items()
        }
        for keyword, of_items in (("row", view.whole_rows), ("scores", view.scores)):
            if keyword in function.context:
                arguments[keyword] = of_items()
        return cls(function, arguments, len(view.rows), view.place, corpus=corpus, split=view.block.split.name)

    def results(self) -> Iterator[tuple[range, Any]]:
        """Yield ranges of items, each with what a batched function returned, or with a list of each item's result."""
        size = self._function.batch_size or _ROWS_AT_A_TIME
        call = self._call_with_batch if self._function.batch_size else self._call_with_each
        for start in range(0, self._count, size):
            items = range(start, min(start + size, self._count))
            with self._function.in_use() as function:
                current_activity().check()
                returned = call(partial(function, **self._of_all) if self._of_all else function, items)
            current_activity().add("function_calls", len(items))
            yield items, returned

    def each_result(self) -> Iterator[tuple[int, Any]]:
        for items, returned in self.results():
            yield from zip(items, self.one_for_each(items, returned), strict=True)

    def _call_with_each(self, function: Callable[..., Any], items: range) -> list[Any]:
        results = []
        try:
            for item in items:
                results.append(function(**{keyword: column[item] for keyword, column in self._arguments.items()}))
        except (Exception, SystemExit) as error:
            raise self._failure(error, self._place(items[len(results)])) from error
        return results

    def _call_with_batch(self, function: Callable[..., Any], items: range) -> Any:
        """Call the function. If it fails, try the rows one by one, to name the one at fault."""
        try:
            returned = function(**{key: column[items.start : items.stop] for key, column in self._arguments.items()})
            return list(returned) if isinstance(returned, Iterator) else returned
        except (Exception, SystemExit) as error:
            if len(items) == 1:
                raise self._failure(error, self._place(items[0])) from error
            if not isinstance(error, _PASSING_FAULTS):
                for item in items:
                    self._call_with_batch(function, range(item, item + 1))
            raise self._failure(error, f"the {len(items):,} rows from {self._place(items[0])}") from error

    def one_for_each(self, items: range, returned: Any) -> Sequence[Any]:
        values = _plain(returned)
        if not isinstance(values, list | tuple):
            raise self.wrong(items[0], returned, "A batched function returns a list, with a value for each row.")
        if len(values) != len(items):
            raise InputError(
                f"{self._function.title} returned {len(values):,} values for the {len(items):,} rows from "
                f"{self._place(items[0])}. Return one for each row, in their order."
            )
        return values

    def wrong(self, item: int, returned: Any, advice: str) -> InputError:
        shown = " ".join(reprlib.repr(returned).split())
        return InputError(f"{self._function.title} returned {shown} for {self._place(item)}. {advice}")

    def _failure(self, error: BaseException, place: str) -> Exception:
        message = f"{self._function.title} failed on {place}: {describe_exception(error)}."
        if isinstance(error, _PASSING_FAULTS):
            return RuntimeError(message)
        return InputError(f"{message} Mend the function or the row.")
