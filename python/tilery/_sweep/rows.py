"""The rows of a sweep, as a table of text and as a page."""

import html
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._profile import Profile
from .plot import plots

_ROWS_SHOWN = 60
_LONGEST_CELL = 72


class Sweep(list[dict[str, Any]]):
    """The rows of ``tl.sweep``. It prints as a table, and a notebook also plots its numbers.

    It is a list of dicts, so ``pandas.DataFrame(rows)`` takes it. Two are equal if their points and
    results are, and their errors have the same class and message.
    """

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list) and _is_same(list(self), list(other))

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __repr__(self) -> str:
        table = self._table()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.rjust, row[:-1], widths)) + f"  {row[-1]}" for row in table]
        return "\n".join([*map(str.rstrip, lines), *self._left_out()])

    def _repr_html_(self) -> str:
        def row(tag: str, cells: list[str]) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(it)}</{tag}>' for it in cells)}</tr>"

        heading, *rows = self._table()
        table = row("th", heading) + "".join(row("td", it) for it in rows)
        pictures = plots([_point(it) for it in self], [_columns(it) for it in self])
        return f"<div>{pictures}</div><table>{table}</table>{''.join(self._left_out())}"

    def _table(self) -> list[list[str]]:
        shown = self[:_ROWS_SHOWN]
        rows = [{**_point(it), **_columns(it)} for it in shown]
        names = list(dict.fromkeys(name for row in rows for name in row))
        return [
            [*names, "error"],
            *(
                [*(_cell(row.get(it, "")) for it in names), _cell(whole["error"] or "")]
                for row, whole in zip(rows, shown, strict=True)
            ),
        ]

    def _left_out(self) -> list[str]:
        return [f"and {len(self) - _ROWS_SHOWN:,} more rows"] if len(self) > _ROWS_SHOWN else []


def _point(row: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in row.items() if name not in ("result", "error")}


def _columns(row: dict[str, Any]) -> dict[str, Any]:
    """A result's own columns: a dict's or a named tuple's items, or a profile's main figures."""
    result = row["result"]
    if isinstance(result, Profile):
        result = {"cycles": result.cycles, "peak_bytes": result.fullest_tile[1]}
    elif hasattr(result, "_asdict"):
        result = result._asdict()
    if isinstance(result, Mapping):
        return {f"result.{it}" if it in row else str(it): value for it, value in result.items()}
    return {} if result is None else {"result": result}


def _cell(value: object) -> str:
    if isinstance(value, BaseException):
        value = f"{type(value).__name__}: {value}"
    elif isinstance(value, np.ndarray) and value.ndim:
        value = f"{value.dtype}{list(value.shape)}"
    elif isinstance(value, numbers.Real) and not isinstance(value, bool):
        value = f"{value:,}" if isinstance(value, numbers.Integral) else f"{float(value):.6g}"
    text = str(value).partition("\n")[0]
    return text if len(text) <= _LONGEST_CELL else f"{text[: _LONGEST_CELL - 1]}…"


def _is_same(a: Any, b: Any) -> bool:
    if isinstance(a, BaseException):
        return type(a) is type(b) and str(a) == str(b)
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        return bool(np.array_equal(a, b))
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        return a.keys() == b.keys() and all(_is_same(a[it], b[it]) for it in a)
    if isinstance(a, list | tuple) and type(a) is type(b):
        return len(a) == len(b) and all(map(_is_same, a, b))
    return bool(a == b)
