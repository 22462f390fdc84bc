"""Products, differences, interpolation, and the element-wise functions that are no ufuncs."""

import functools
from typing import Any

import numpy as np

from .._dispatch import IMPLEMENTED
from .._errors import ArgumentError, failure
from .._global.array import combine, given_axis
from .._native import Global
from ._arranging import NAMES, public
from ._array import as_global
from ._creation import arange
from ._functions import floating, function, taking

public(function(IMPLEMENTED[np.outer], "outer", arrays=2))
public(function(IMPLEMENTED[np.tensordot], "tensordot", arrays=2))
public(function(IMPLEMENTED[np.einsum], "einsum", arrays=0))


_dot = function(lambda a, b: a.dot(b), "dot", arrays=2)


@public
def dot(a: Any, b: Any, out: Any = None) -> Any:
    """NumPy's ``dot``, on the tiles."""
    return _dot(a, b, out=out)


@public
@taking(2)
def vdot(a: Any, b: Any, /) -> Any:
    return a.ravel().conj().dot(b.ravel())


@public
@taking(2)
def inner(a: Any, b: Any, /) -> Any:
    return np.tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else a * b


@public
@taking(2)
def vecdot(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    rows, columns = (np.moveaxis(it, axis, -1) for it in (x1, x2))
    return (rows.conj()[..., None, :] @ columns[..., None])[..., 0, 0]


public(function(lambda x1, x2: (x1 @ x2[..., None])[..., 0], "matvec", arrays=2))
public(function(lambda x1, x2: (x1.conj()[..., None, :] @ x2)[..., 0, :], "vecmat", arrays=2))


@public
@taking(2)
def kron(a: Any, b: Any) -> Any:
    rank = max(a.ndim, b.ndim)
    left, right = ((1,) * (rank - it.ndim) + it.shape for it in (a, b))
    product = a.reshape([it for length in left for it in (length, 1)]) * b.reshape(
        [it for length in right for it in (1, length)]
    )
    return product.reshape(np.multiply(left, right).tolist())


@public
@taking(2)
def cross(a: Any, b: Any, *, axis: int = -1) -> Any:
    x, y = (np.moveaxis(it, axis, -1) for it in (a, b))
    if (x.shape[-1], y.shape[-1]) != (3, 3):
        message = f"cross: the vectors have {x.shape[-1]} and {y.shape[-1]} elements"
        raise failure(ArgumentError, message, "give each three")
    turned = np.roll(x, -1, -1) * np.roll(y, -2, -1) - np.roll(x, -2, -1) * np.roll(y, -1, -1)
    return np.moveaxis(turned, -1, axis)


@public
@function
def clip(
    a: Any, /, min: Any = None, max: Any = None, *, a_min: Any = None, a_max: Any = None
) -> Any:
    return a.clip(a_min if min is None else min, a_max if max is None else max)


@public
@function
def round_(a: Any, decimals: int = 0) -> Any:
    return a.round(decimals)


NAMES.update(around=round_, fix=function(lambda x: np.trunc(x), "fix"))
public(function(lambda x: np.isinf(x) & (x > 0), "isposinf"))
public(function(lambda x: np.isinf(x) & (x < 0), "isneginf"))
public(function(lambda x: x.imag != 0, "iscomplex"))
public(function(lambda x: x.imag == 0, "isreal"))


@public
@function
def angle(z: Any, deg: bool = False) -> Any:
    radians = np.arctan2(z.imag, z.real)
    return np.rad2deg(radians) if deg else radians


@public
@function
def sinc(x: Any) -> Any:
    turns = np.pi * np.where(x == 0, 1, floating(x))
    return np.where(x == 0, 1, np.sin(turns) / turns)


@public
@function
def nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    if x.dtype.kind == "c":
        return x._each(lambda it: nan_to_num(it, nan=nan, posinf=posinf, neginf=neginf).array)
    if x.dtype.kind != "f":
        return x
    most = float(np.finfo(x.dtype).max)
    bounded = np.where(
        x == np.inf,
        most if posinf is None else posinf,
        np.where(x == -np.inf, -most if neginf is None else neginf, x),
    )
    return np.where(np.isnan(x), nan, bounded)


@public
@function
def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    edge = [1 if at == axis % max(a.ndim, 1) else it for at, it in enumerate(a.shape)]
    parts = [as_global(it) for it in (prepend, a, append) if it is not None]
    if n and parts[1:]:
        a = np.concatenate([it if it.ndim else np.broadcast_to(it, edge) for it in parts], axis)
    return np.diff(a, n, axis)


public(function(lambda ary: np.diff(ary.ravel()), "ediff1d"))


@public
@function
def unwrap(p: Any, *, axis: int = -1, period: float = 2 * np.pi) -> Any:
    steps = np.diff(floating(p), axis=axis, n=1)
    turns = np.sign(steps) * np.ceil(abs(steps) / period - 0.5)
    return p - period * NAMES["cumulative_sum"](turns, axis=axis, include_initial=True).array


@public
@function
def gradient(f: Any, *spacings: Any, axis: Any = None) -> Any:
    axes = range(f.ndim) if axis is None else np.atleast_1d(axis).tolist()
    given = list(spacings or [1]) * (len(axes) if len(spacings) <= 1 else 1)
    slopes = tuple(
        _slope(f, given_axis(it), spacing) for it, spacing in zip(axes, given, strict=True)
    )
    return slopes[0] if len(slopes) == 1 else slopes


def _slope(f: Any, axis: int, spacing: Any) -> Any:
    if not np.ndim(spacing):
        return f._call(Global.gradient, axis) / spacing
    # Each side's slope counts in step with the other side's distance.
    steps = np.diff(as_global(spacing))
    slopes = np.diff(np.moveaxis(floating(f), axis, -1)) / steps
    inner = (slopes[..., :-1] * steps[1:] + slopes[..., 1:] * steps[:-1]) / (steps[1:] + steps[:-1])
    return np.moveaxis(np.concatenate([slopes[..., :1], inner, slopes[..., -1:]], -1), -1, axis)


@public
@function
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    values = np.moveaxis(y, axis, -1)
    if x is not None:
        places = as_global(x)
        dx = np.diff(places if places.ndim == 1 else np.moveaxis(places, axis, -1))
    return (dx * (values[..., 1:] + values[..., :-1]) / 2.0).sum(-1)


@public
@taking(3)
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    def of_part(part: Any) -> Any:
        return x._call(Global.interp, xp._native, part._native)

    result = fp._each(of_part) if fp.dtype.kind == "c" else of_part(fp)
    result = result if left is None else np.where(x < xp[0], left, result)
    return result if right is None else np.where(x > xp[-1], right, result)


def _convolved(a: Any, v: Any, mode: str, lean: int) -> Any:
    """With an even filter, the middle of the full result lies between two places."""
    full = combine(Global.convolve, [it.reshape(it.shape or 1) for it in (a, v)])
    short, long = sorted([a.size, v.size])
    if mode not in ("full", "same", "valid"):
        raise failure(ArgumentError, f"the mode is {mode!r}", 'give "full", "same" or "valid"')
    start = (short - 1 + lean) // 2
    return {"full": full, "same": full[start : start + long], "valid": full[short - 1 : long]}[mode]


@public
@taking(2)
def convolve(a: Any, v: Any, mode: str = "full") -> Any:
    return _convolved(a, v, mode, 0)


@public
@taking(2)
def correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    return _convolved(a, np.flip(v).conj(), mode, int(a.size < v.size))


@public
@taking(2)
def polyval(p: Any, x: Any) -> Any:
    return functools.reduce(lambda total, coefficient: total * x + coefficient, p, np.zeros_like(x))


@public
@function
def vander(x: Any, N: int | None = None, increasing: bool = False) -> Any:
    powers = arange(len(x) if N is None else N).array
    return x[:, None] ** (powers if increasing else powers[::-1])


@public
@taking(2)
def polyfit(x: Any, y: Any, deg: int) -> Any:
    design = vander(floating(x), deg + 1).array
    scales = np.linalg.norm(design, axis=0)
    return (np.linalg.lstsq(design / scales, y)[0].T / scales).T


def _window(name: str, *coefficients: float) -> None:
    def window(M: int) -> Any:
        turns = arange(M, dtype=float).array * (2 * np.pi / max(M - 1, 1)) + (
            np.pi if M == 1 else 0
        )
        return sum(it * np.cos(order * turns) for order, it in enumerate(coefficients))

    public(function(window, name, arrays=0))


_window("hanning", 0.5, -0.5)
_window("hamming", 0.54, -0.46)
_window("blackman", 0.42, -0.5, 0.08)


@public
def apply_along_axis(func1d: Any, axis: int, arr: Any, *args: Any, **kwargs: Any) -> Any:
    """Calls a function on each lane, one after another."""
    lanes = NAMES["moveaxis"](arr, axis, -1)
    results = NAMES["stack"](
        [func1d(it, *args, **kwargs) for it in lanes.reshape(-1, lanes.shape[-1])]
    )
    outer, first = lanes.ndim - 1, axis % lanes.ndim
    results = results.reshape(lanes.shape[:-1] + results.shape[1:])
    return NAMES["moveaxis"](
        results, range(outer, results.ndim), range(first, first + results.ndim - outer)
    )
