"""Reductions, running totals and statistics."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._dispatch import IMPLEMENTED
from .._errors import ArgumentError, UnsupportedError, failure
from .._global.array import GlobalArray, given_axes
from .._global.complex import ComplexArray
from .._native import Global
from ._arranging import NAMES, public
from ._array import as_global
from ._creation import linspace
from ._functions import floating, function, taking

for _name in ("allclose", "array_equal", "isclose", "trace"):
    NAMES[_name] = function(IMPLEMENTED[getattr(np, _name)], _name)


def _masked(a: Any, where: Any, neutral: Any) -> Any:
    return a if where is True else np.where(as_global(where), a, neutral)


def _total(name: str, neutral: int, merge: np.ufunc) -> None:
    def total(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        *,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        a = a.astype(dtype) if dtype is not None and np.dtype(dtype).kind == "c" else a
        result = getattr(_masked(a, where, a.dtype.type(neutral)), name)(
            axis, dtype, keepdims=keepdims
        )
        return result if initial is None else merge(result, initial)

    def skipping(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
        return total(_without_nans(a, neutral), axis, dtype, keepdims=keepdims)

    def running(a: Any, axis: Any = None, dtype: Any = None) -> Any:
        a = a.astype(dtype) if dtype is not None and np.dtype(dtype).kind == "c" else a
        return getattr(a, f"cum{name}")(axis, dtype)

    def standard(
        x: Any, /, *, axis: Any = None, dtype: Any = None, include_initial: bool = False
    ) -> Any:
        if axis is None and x.ndim > 1:
            raise failure(ArgumentError, f"cumulative_{name}: there is no axis", "give one")
        result = running(x, axis, dtype)
        widths = [(int(it == (axis or 0) % result.ndim), 0) for it in range(result.ndim)]
        return np.pad(result, widths, constant_values=neutral) if include_initial else result

    public(function(total, name))
    public(function(skipping, f"nan{name}"))
    public(function(running, f"cum{name}"))
    public(
        function(
            lambda a, axis=None, dtype=None: running(_without_nans(a, neutral), axis, dtype),
            f"nancum{name}",
        )
    )
    public(function(standard, f"cumulative_{name}"))


def _extreme(name: str, worst: float, merge: np.ufunc) -> None:
    def extreme(
        a: Any, axis: Any = None, *, keepdims: bool = False, initial: Any = None, where: Any = True
    ) -> Any:
        if initial is None:
            return getattr(a, name)(axis, keepdims=keepdims)
        if not a.size:
            return np.full_like(a.sum(axis, keepdims=keepdims), initial, a.dtype)
        return merge(getattr(_masked(a, where, initial), name)(axis, keepdims=keepdims), initial)

    def skipping(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
        return a._call(getattr(Global, f"nan{name}"), given_axes(axis, keepdims))

    def position(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
        return getattr(_without_nans(a, worst), f"arg{name}")(axis, keepdims=keepdims)

    NAMES[f"a{name}"] = public(function(extreme, name))
    public(function(skipping, f"nan{name}"))
    public(function(position, f"nanarg{name}"))
    public(function(IMPLEMENTED[getattr(np, f"arg{name}")], f"arg{name}"))


def _without_nans(a: Any, value: float) -> Any:
    return (
        np.where(np.isnan(a), value, a)
        if isinstance(a, ComplexArray)
        else a._call(Global.without_nans, value)
    )


_total("sum", 0, np.add)
_total("prod", 1, np.multiply)
_extreme("max", -np.inf, np.maximum)
_extreme("min", np.inf, np.minimum)


@public
@function
def all_(a: Any, axis: Any = None, *, keepdims: bool = False, where: Any = True) -> Any:
    return _masked(a, where, True).all(axis, keepdims=keepdims)


@public
@function
def any_(a: Any, axis: Any = None, *, keepdims: bool = False, where: Any = True) -> Any:
    return _masked(a, where, False).any(axis, keepdims=keepdims)


@public
@function
def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return a.astype(bool).sum(axis, keepdims=keepdims)


@public
@function
def ptp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return a.max(axis, keepdims=keepdims) - a.min(axis, keepdims=keepdims)


@public
@function
def mean(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True
) -> Any:
    if where is True:
        return a.mean(axis, dtype, keepdims=keepdims)
    mask, x = np.broadcast_to(as_global(where), a.shape), floating(a.astype(dtype or a.dtype))
    return np.where(mask, x, 0).sum(axis, keepdims=keepdims) / mask.sum(
        axis, x.real.dtype, keepdims=keepdims
    )


@public
@function
def average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    weights = np.ones_like(floating(a)) if weights is None else as_global(weights)
    if weights.shape != a.shape:
        weights = np.moveaxis(weights.reshape(weights.shape + (1,) * (a.ndim - 1)), 0, axis)
    total = np.broadcast_to(weights, a.shape).sum(axis, keepdims=keepdims)
    result = (a * weights).sum(axis, keepdims=keepdims) / total
    return (result, total.astype(result.dtype)) if returned else result


def _spread(name: str, finish: Callable[[Any], Any]) -> None:
    def spread(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        *,
        ddof: Any = 0,
        keepdims: bool = False,
        correction: Any = None,
    ) -> Any:
        lost, x = ddof if correction is None else correction, a.astype(dtype or a.dtype)
        if lost == int(lost) >= 0:
            return finish(x.var(axis, ddof=int(lost), keepdims=keepdims))
        biased = x.var(axis, keepdims=keepdims)
        count = x.size // max(biased.size, 1)
        return finish(biased * (count / (count - lost) if count > lost else np.nan))

    def skipping(
        a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: bool = False
    ) -> Any:
        return finish(
            a.astype(dtype or a.dtype)._call(Global.nanvar, given_axes(axis, keepdims), float(ddof))
        )

    public(function(spread, name))
    public(function(skipping, f"nan{name}"))


_spread("var", lambda it: it)
_spread("std", np.sqrt)


@public
@function
def nanmean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    return a.astype(dtype or a.dtype)._call(Global.nanmean, given_axes(axis, keepdims))


def _quantiles(prefix: str) -> None:
    def quantile(
        a: Any, q: Any, axis: Any = None, *, method: str = "linear", keepdims: bool = False
    ) -> Any:
        if method != "linear":
            message = f"numpy.quantile with method={method!r} doesn't run on the tiles"
            raise failure(UnsupportedError, message, 'use "linear"')
        if isinstance(q, int | float | list | tuple | np.ndarray) and not np.all(
            np.abs(np.subtract(q, 0.5)) <= 0.5
        ):
            raise failure(ArgumentError, f"the quantiles are {q}", "give fractions from 0 to 1")
        return a._call(
            Global.quantile, as_global(q)._native, given_axes(axis, keepdims), bool(prefix)
        )

    def percentile(
        a: Any, q: Any, axis: Any = None, *, method: str = "linear", keepdims: bool = False
    ) -> Any:
        return quantile(a, np.divide(q, 100), axis, method=method, keepdims=keepdims)

    def median(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
        return quantile(a, 0.5, axis, keepdims=keepdims)

    for made in quantile, percentile, median:
        public(function(made, prefix + made.__name__))


_quantiles("")
_quantiles("nan")


def _variables(m: Any, y: Any, rowvar: bool) -> Any:
    given = [m] if y is None else [m, as_global(y)]
    rows = [it.reshape(1, -1) if it.ndim < 2 else it if rowvar else it.T for it in given]
    return (np.concatenate(rows) if rows[1:] else rows[0]).astype(
        np.result_type(*given, np.float64)
    )


@public
@function
def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: Any = None,
    *,
    dtype: Any = None,
) -> Any:
    rows = _variables(m, y, rowvar)
    return (
        rows.astype(dtype or rows.dtype)
        ._call(Global.cov, float(not bias if ddof is None else ddof))
        .squeeze()
    )


@public
@function
def corrcoef(x: Any, y: Any = None, rowvar: bool = True) -> Any:
    covariances = _variables(x, y, rowvar)._call(Global.cov, 0.0)
    spreads = np.sqrt(covariances.diagonal())
    return (covariances / spreads[:, None] / spreads).clip(-1, 1).squeeze()


@public
@function
def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Any:
    return x._call(
        Global.bincount, None if weights is None else as_global(weights)._native, minlength
    )


@public
@function
def histogram_bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Any:
    if isinstance(bins, str):
        raise failure(
            UnsupportedError,
            f"numpy.histogram with bins={bins!r} doesn't run on the tiles",
            "give a number",
        )
    if np.ndim(bins):
        return as_global(bins)
    low, high = range or ((a.min(), a.max()) if a.size else (0, 1))
    if range is not None and not low <= high:
        raise failure(ArgumentError, f"histogram: the range is {range}", "give the lower end first")
    low, high = (as_global(it).astype(np.float64) for it in (low, high))
    slack = (low == high) * 0.5
    low, high, count = low - slack, high + slack, int(bins)
    steps = linspace(0, count, count + 1).array
    edges = np.where(steps == count, high, steps * ((high - low) / count) + low)
    return edges.astype(floating(a).dtype)


@public
@function
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: bool | None = None, weights: Any = None
) -> Any:
    edges = histogram_bin_edges(a, bins, range).array
    counts = a._call(
        Global.histogram, edges._native, None if weights is None else as_global(weights)._native
    )
    return (counts / np.diff(edges) / counts.sum() if density else counts), edges


@public
@taking(2)
def histogram2d(x: Any, y: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Any:
    each = (
        bins
        if np.ndim(bins[0] if isinstance(bins, list | tuple) else 0) or np.shape(bins) == (2,)
        else (bins, bins)
    )
    edges = [
        histogram_bin_edges(*it).array
        for it in zip((x, y), each, range or (None, None), strict=True)
    ]
    rows, columns = (
        np.where(it == ends[-1], len(ends) - 1, ends._call(Global.searchsorted, it._native, True))
        for it, ends in zip((x, y), edges, strict=True)
    )
    totals = GlobalArray.full([len(it) + 1 for it in edges], 0.0)
    return totals.at[rows, columns].add(1 if weights is None else weights)[1:-1, 1:-1], *edges
