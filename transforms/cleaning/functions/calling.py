"""Applying the user's filters and rewrites to a block."""

import reprlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from transforms.cleaning.functions.failures import describe_exception
from transforms.cleaning.functions.function import SIDES, UserFunction
from transforms.core.activity import current_activity
from transforms.core.block import Block
from transforms.core.errors import InputError
from transforms.core.ragged import Ragged
from transforms.readers.plan import drop_unreadable

_ROWS_AT_A_TIME = 1024  # A stopped run ends after so many calls.
_PASSING_FAULTS = (ConnectionError, TimeoutError, MemoryError)
# All of these are nearly always true, so a filter that returns them would keep every row.
_NO_VERDICTS = (float, list, tuple, dict, Iterator)


def filtered(block: Block, function: UserFunction) -> Block:
    """Drop the rows for which the filter returns false, with its name as the reason."""
    if not len(block):
        return block
    calls = _Calls(block, function)
    kept: list[bool] = []
    for rows, returned in calls.results():
        for row, verdict in zip(rows, calls.one_for_each(rows, returned), strict=True):
            if type(verdict) is not bool and not _is_verdict(verdict):
                raise calls.wrong(row, verdict, "Return True to keep the row, or False to drop it.")
            kept.append(bool(verdict))
    return block.drop(~np.array(kept), function.name)


def _is_verdict(value: Any) -> bool:
    plain = value.tolist() if hasattr(value, "tolist") else value  # Arrays and tensors have this.
    return not isinstance(plain, _NO_VERDICTS)


def rewritten(block: Block, function: UserFunction) -> Block:
    """Return the block with the text that the rewrite gives. A row with a side that is now empty is dropped."""
    if not len(block):
        return block
    calls = _Calls(block, function)
    changes: dict[str, dict[int, bytes]] = {side: {} for side in calls.sides}
    for rows, returned in calls.results():
        if function.batch_size:
            for side, texts in calls.changed_sides(rows[0], returned):
                for row, text in zip(rows, calls.one_for_each(rows, texts), strict=True):
                    changes[side][row] = calls.encoded(row, side, text)
        else:
            for row, changed in zip(rows, returned, strict=True):
                for side, text in calls.changed_sides(row, changed):
                    changes[side][row] = calls.encoded(row, side, text)
    columns = {side: _with_rows(block.text[side], changed) for side, changed in changes.items() if changed}
    return drop_unreadable(replace(block, text=block.text.with_columns(**columns)))


def _with_rows(column: Ragged, changed: dict[int, bytes]) -> Ragged:
    order = np.arange(len(column))
    order[list(changed)] = len(column) + np.arange(len(changed))
    return Ragged.concatenate([column, Ragged.of_text(changed.values())])[order].compact()


class _Calls:
    """Calls one function on the rows of one block, and says which row it was when something goes wrong."""

    def __init__(self, block: Block, function: UserFunction) -> None:
        self._block, self._function = block, function
        self.sides = [side for side in SIDES if side in block.text.columns]
        self._keywords = function.keywords_for(self.sides)
        self._side_of = {side: side for side in self.sides} | self._keywords

    def results(self) -> Iterator[tuple[range, Any]]:
        """Yield ranges of rows, each with what a batched function returned, or with a list of each row's result."""
        texts = {keyword: self._block.text[side].strings() for keyword, side in self._keywords.items()}
        size = self._function.batch_size or _ROWS_AT_A_TIME
        call = self._call_with_batch if self._function.batch_size else self._call_with_each
        for start in range(0, len(self._block), size):
            rows = range(start, min(start + size, len(self._block)))
            with self._function.in_use() as function:
                current_activity().check()
                returned = call(
                    function, rows, {keyword: column[start : rows.stop] for keyword, column in texts.items()}
                )
            yield rows, returned

    def _call_with_each(self, function: Callable[..., Any], rows: range, texts: dict[str, list[str]]) -> list[Any]:
        results = []
        try:
            for values in zip(*texts.values(), strict=True):
                results.append(function(**dict(zip(texts, values, strict=False))))
        except (Exception, SystemExit) as error:
            raise self._failure(error, self._place(rows[len(results)])) from error
        return results

    def _call_with_batch(self, function: Callable[..., Any], rows: range, texts: dict[str, list[str]]) -> Any:
        """Call the function. If it fails, try the rows one by one, to name the one at fault."""
        try:
            returned = function(**{keyword: list(column) for keyword, column in texts.items()})
            return list(returned) if isinstance(returned, Iterator) else returned
        except (Exception, SystemExit) as error:
            if len(rows) == 1:
                raise self._failure(error, self._place(rows[0])) from error
            if not isinstance(error, _PASSING_FAULTS):
                for at in range(len(rows)):
                    alone = {keyword: column[at : at + 1] for keyword, column in texts.items()}
                    self._call_with_batch(function, rows[at : at + 1], alone)
            raise self._failure(error, f"the {len(rows):,} rows from {self._place(rows[0])}") from error

    def one_for_each(self, rows: range, returned: Any) -> Sequence[Any]:
        values = returned.tolist() if hasattr(returned, "tolist") else returned  # Arrays and tensors have this.
        if not isinstance(values, list | tuple):
            raise self.wrong(rows[0], returned, "A batched function returns a list, with a value for each row.")
        if len(values) != len(rows):
            raise InputError(
                f"{self._function.title} returned {len(values):,} values for the {len(rows):,} rows from "
                f"{self._place(rows[0])}. Return one for each row, in their order."
            )
        return values

    def changed_sides(self, row: int, changed: Any) -> list[tuple[str, Any]]:
        if not isinstance(changed, dict | Mapping) or not changed.keys() <= self._side_of.keys():
            names = " or ".join(self._side_of)
            raise self.wrong(row, changed, f"Return a dict of the sides that it changes ({names}), or {{}} for none.")
        return [(self._side_of[keyword], text) for keyword, text in changed.items()]

    def encoded(self, row: int, side: str, text: Any) -> bytes:
        if isinstance(text, str):
            with suppress(UnicodeEncodeError):
                return text.encode()
        raise self.wrong(row, text, f"The {side} must be a string of valid Unicode. An empty one drops the row.")

    def wrong(self, row: int, returned: Any, advice: str) -> InputError:
        shown = " ".join(reprlib.repr(returned).split())
        return InputError(f"{self._function.title} returned {shown} for {self._place(row)}. {advice}")

    def _failure(self, error: BaseException, place: str) -> Exception:
        message = f"{self._function.title} failed on {place}: {describe_exception(error)}."
        if isinstance(error, _PASSING_FAULTS):
            return RuntimeError(message)
        return InputError(f"{message} Mend the function or the row.")

    def _place(self, row: int) -> str:
        origin = self._block.origin_of(int(self._block.rows[row]))
        return f"{origin.file_of(self.sides[0])}, line {self._block.lines[row]:,}"
