"""Factorisations, which run as the loops of ``tilery.linalg``."""

from collections.abc import Callable
from typing import Any

from ... import _control, linalg
from ..._errors import UnsupportedError, failure
from .._spaces import Shards
from .._translate import Translator, rule


def for_each_matrix(t: Translator, x: Any, factor: Callable[[Any], Any]) -> list[Any]:
    space = t.space
    if isinstance(space, Shards):
        message = f"{t.equation.primitive.name}: it can't run within one tile's shard"
        raise failure(UnsupportedError, message, "factor whole arrays, outside the map")
    x = space.array(x)
    if x.ndim == 2:
        return list(factor(x))
    _, stacks = _control.scan(lambda _, it: (None, factor(it)), None, x.reshape(-1, *x.shape[-2:]))
    return [it.reshape(*x.shape[:-2], *it.shape[1:]) for it in stacks]


@rule("qr")
def qr(t: Translator, x: Any, *, pivoting: bool, full_matrices: bool, **_: Any) -> list[Any]:
    if pivoting:
        raise failure(UnsupportedError, "qr: Tilery's has no pivoting", "leave that option out")
    rows, columns = t.space.shape(x)[-2:]
    # Columns of zeros complete the basis.
    more = max(rows - columns, 0) if full_matrices else 0

    def factor(matrix: Any) -> Any:
        q, r = linalg.qr(t.space.pad(matrix, matrix.dtype.type(0), [(0, 0, 0), (0, more, 0)]))
        return q, r[:, :columns]

    return for_each_matrix(t, x, factor)


@rule("eigh")
def eigh(t: Translator, x: Any, *, lower: bool, subset_by_index: Any, **_: Any) -> list[Any]:
    wanted = slice(*subset_by_index or [None])

    def factor(matrix: Any) -> Any:
        values, vectors = linalg.eigh(matrix if lower else matrix.T)
        return vectors[:, wanted], values[wanted]

    return for_each_matrix(t, x, factor)
