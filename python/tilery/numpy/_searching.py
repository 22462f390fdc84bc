"""Sorting, searching and sets. Where the length of a result depends on data, it is read back."""

from typing import Any, NamedTuple

import numpy as np

from .._array import run_map, wrap
from .._errors import ArgumentError, failure
from .._global import GlobalArray
from .._global.array import parts_of
from .._native import Global
from ._arranging import NAMES, public
from ._array import as_global
from ._functions import function, taking


class UniqueAllResult(NamedTuple):
    values: Any
    indices: Any
    inverse_indices: Any
    counts: Any


class UniqueCountsResult(NamedTuple):
    values: Any
    counts: Any


class UniqueInverseResult(NamedTuple):
    values: Any
    inverse_indices: Any


@public
@function
def sort(
    a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None, descending: bool = False
) -> Any:
    if not descending:
        return a.sort(axis)
    return np.flip(np.flip(a, axis).sort(axis), axis)


@public
@function
def argsort(
    a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None, descending: bool = False
) -> Any:
    if not descending:
        return a.argsort(axis)
    return (
        (a.size if axis is None else a.shape[axis])
        - 1
        - np.flip(np.flip(a, axis).argsort(axis), axis)
    )


# A sorted array is partitioned at every place.
public(function(lambda a, kth, axis=-1: a.sort(axis), "partition"))
public(function(lambda a, kth, axis=-1: a.argsort(axis), "argpartition"))


@public
@function
def lexsort(keys: Any, axis: int = -1) -> Any:
    positions = np.moveaxis(
        np.broadcast_to(
            GlobalArray.arange(keys[0].shape[axis]), np.moveaxis(keys[0], axis, -1).shape
        ),
        -1,
        axis,
    )
    return run_map("sort", [*keys[::-1], positions], {"dimension": axis, "num_keys": len(keys)})[-1]


@public
@taking(2)
def searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> Any:
    if side not in ("left", "right"):
        raise failure(
            ArgumentError, f"searchsorted: the side is {side!r}", 'give "left" or "right"'
        )
    return (a if sorter is None else a.take(sorter))._call(
        Global.searchsorted, v._native, side == "right"
    )


@public
@taking(2)
def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    rising, falling = (
        it._call(Global.searchsorted, x._native, not right) for it in (bins, bins[::-1])
    )
    return np.where(bins[0] > bins[-1], len(bins) - falling, rising) if len(bins) else rising


@public
@function
def nonzero(a: Any) -> Any:
    return tuple(
        wrap(a.device, it) for it in Global.nonzero((a != 0 if a.dtype.kind == "c" else a)._native)
    )


@public
@function
def argwhere(a: Any) -> Any:
    return np.stack([it.array for it in nonzero(a)], 1)


@public
@function
def unravel_index(indices: Any, shape: Any) -> Any:
    return tuple(
        wrap(indices.device, it)
        for it in Global.unravel_index(indices._native, np.atleast_1d(shape).tolist())
    )


@public
@function
def ravel_multi_index(multi_index: Any, dims: Any) -> Any:
    return sum(it * int(np.prod(dims[at + 1 :])) for at, it in enumerate(multi_index))


@public
@taking(2)
def isin(
    element: Any, test_elements: Any, assume_unique: bool = False, invert: bool = False
) -> Any:
    found = element._call(Global.isin, test_elements._native)
    return ~found if invert else found


def _unique(keys: list[Any]) -> list[Any]:
    """The first position of each distinct element, the inverse and the counts."""
    return [wrap(keys[0].device, it) for it in Global.unique([it._native for it in keys])[1:]]


@public
@function
def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    keys = (
        parts_of(ar)
        if axis is None
        else [
            it
            for part in parts_of(ar)
            for it in np.moveaxis(part, axis, -1).reshape(-1, ar.shape[axis])
        ]
    )
    if equal_nan and axis is None and ar.dtype.kind in "fc":
        is_nan = np.isnan(ar)
        keys = [is_nan, *(np.where(is_nan, 0, it) for it in keys)]
    first, inverse, counts = _unique(keys)
    extras = [
        it
        for it, wanted in [
            (first, return_index),
            (inverse, return_inverse),
            (counts, return_counts),
        ]
        if wanted
    ]
    return (ar.take(first, axis), *extras) if extras else ar.take(first, axis)


@public
def unique_all(x: Any, /) -> UniqueAllResult:
    """The distinct elements, where each first occurs, the inverse and the counts."""
    return UniqueAllResult(*unique(x, True, True, True, equal_nan=False))


@public
def unique_counts(x: Any, /) -> UniqueCountsResult:
    """The distinct elements, and how often each occurs."""
    return UniqueCountsResult(*unique(x, return_counts=True, equal_nan=False))


@public
def unique_inverse(x: Any, /) -> UniqueInverseResult:
    """The distinct elements, and the position of each of ``x`` among them."""
    return UniqueInverseResult(*unique(x, return_inverse=True, equal_nan=False))


@public
def unique_values(x: Any, /) -> Any:
    """The distinct elements. Each NaN is one."""
    return unique(x, equal_nan=False)


@public
def union1d(ar1: Any, ar2: Any) -> Any:
    """The distinct elements of either."""
    return unique(NAMES["concatenate"]([ar1, ar2], None))


@public
def intersect1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    """The distinct elements of both."""
    distinct = unique(ar1)
    return distinct[isin(distinct, ar2)].astype(np.result_type(distinct, as_global(ar2)))


@public
def setdiff1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    """The distinct elements of the first that the second lacks."""
    distinct = unique(ar1)
    return distinct[isin(distinct, ar2, invert=True)]
