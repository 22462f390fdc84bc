"""NumPy's functions, on global arrays. The names of their parameters are NumPy's."""

import itertools
import string
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from .. import _checks, _native, _params
from .._errors import ArgumentError, KindError, failure
from .array import IMPLEMENTED, Axes, DType, GlobalArray, lift, plain_number

F = TypeVar("F", bound=Callable[..., Any])


def implements(function: object) -> Callable[[F], F]:
    def register(implementation: F) -> F:
        IMPLEMENTED[function] = implementation
        return implementation

    return register


@implements(np.full_like)
def full_like(a: GlobalArray, fill_value: float, dtype: DType = None) -> GlobalArray:
    with a.device:
        return GlobalArray.full(a.shape, fill_value, a.dtype if dtype is None else dtype)


@implements(np.clip)
def clip(
    a: object, a_min: object = None, a_max: object = None, *, min: object = None, max: object = None
) -> GlobalArray:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    leader = next(it for it in (a, low, high) if isinstance(it, GlobalArray))
    return lift(leader, a)[1].clip(low, high)


@implements(np.reshape)
def reshape(a: GlobalArray, shape: _checks.Shape, order: str = "C") -> GlobalArray:
    if order not in ("C", "F"):
        raise failure(ArgumentError, f"reshape: the order is {order!r}", 'give "C" or "F"')
    return a.reshape(shape) if order == "C" else a.T.reshape(_checks.lengths(shape)[::-1]).T


@implements(np.tile)
def tile(A: GlobalArray, reps: _checks.Shape) -> GlobalArray:
    counts = _checks.shape(reps)
    pairs = list(itertools.zip_longest(counts[::-1], A.shape[::-1], fillvalue=1))[::-1]
    spaced = A.reshape([it for _, length in pairs for it in (1, length)])
    repeated = broadcast_to(spaced, [it for pair in pairs for it in pair])
    return repeated.reshape([count * length for count, length in pairs])


@implements(np.repeat)
def repeat(a: GlobalArray, repeats: int, axis: int | None = None) -> GlobalArray:
    if axis is None:
        return repeat(a.ravel(), repeats, 0)
    at, count = a._axis(axis), _checks.count(repeats, "repeats")
    before, length, after = a.shape[:at], a.shape[at], a.shape[at + 1 :]
    repeated = broadcast_to(expand_dims(a, at + 1), (*before, length, count, *after))
    return repeated.reshape(*before, length * count, *after)


@implements(np.where)
def where(condition: object, x: object, y: object) -> GlobalArray:
    leader = next(it for it in (condition, x, y) if isinstance(it, GlobalArray))
    if _params.number(x) is not None and _params.number(y) is not None:
        with leader.device:
            x = GlobalArray.full((), plain_number(x, "x"), np.result_type(x, y))  # type: ignore[arg-type]
    return leader._op("select", lift(leader, condition)[1].astype(bool), x, y)


@implements(np.broadcast_to)
def broadcast_to(array: GlobalArray, shape: _checks.Shape) -> GlobalArray:
    return array._like(array._global.broadcast_to(_checks.shape(shape)))


@implements(np.expand_dims)
def expand_dims(a: GlobalArray, axis: int | Sequence[int]) -> GlobalArray:
    ndim = a.ndim + len(_checks.lengths(axis))
    new = a._axes(axis, ndim)
    return a[tuple(None if it in new else slice(None) for it in range(ndim))]


@implements(np.moveaxis)
def moveaxis(a: GlobalArray, source: Axes, destination: Axes) -> GlobalArray:
    sources, places = a._axes(source), a._axes(destination)
    order = [axis for axis in range(a.ndim) if axis not in sources]
    for place, axis in sorted(zip(places, sources, strict=False)):
        order.insert(place, axis)
    return a.transpose(order)


@implements(np.flip)
def flip(m: GlobalArray, axis: Axes = None) -> GlobalArray:
    axes = m._axes(axis)
    return m[tuple(slice(None, None, -1 if it in axes else 1) for it in range(m.ndim))]


@implements(np.diag)
def diag(v: GlobalArray, k: int = 0) -> GlobalArray:
    return v._like(v._global.diag(_checks.integer(k, "k")))


@implements(np.diagonal)
def diagonal(a: GlobalArray, offset: int = 0) -> GlobalArray:
    if a.ndim != 2:
        message = f"the diagonal of shape {a.shape} isn't that of a matrix"
        raise failure(KindError, message, "np.einsum takes the diagonals of other arrays")
    return diag(a, offset)


@implements(np.tril)
def tril(m: GlobalArray, k: int = 0) -> GlobalArray:
    return where(_above_diagonal(m) <= _checks.integer(k, "k"), m, 0)


@implements(np.triu)
def triu(m: GlobalArray, k: int = 0) -> GlobalArray:
    return where(_above_diagonal(m) >= _checks.integer(k, "k"), m, 0)


def _above_diagonal(m: GlobalArray) -> Any:
    with m.device:
        rows, columns = (GlobalArray.arange(m.shape[m._axis(it)], np.int32) for it in (-2, -1))
    return columns - rows[:, None]


@implements(np.concatenate)
def concatenate(arrays: Sequence[object], axis: int | None = 0) -> GlobalArray:
    parts = lift(*arrays)
    if axis is None:
        return concatenate([part.ravel() for part in parts])
    natives = [part._global for part in parts]
    return parts[0]._like(_native.Global.concatenate(natives, _checks.integer(axis, "axis")))


@implements(np.stack)
def stack(arrays: Sequence[object], axis: int = 0) -> GlobalArray:
    return concatenate([expand_dims(part, axis) for part in lift(*arrays)], axis)


@implements(np.vstack)
def vstack(tup: Sequence[object]) -> GlobalArray:
    return concatenate([it if it.ndim > 1 else it.reshape(1, it.size) for it in lift(*tup)])


@implements(np.hstack)
def hstack(tup: Sequence[object]) -> GlobalArray:
    parts = [it if it.ndim else it.ravel() for it in lift(*tup)]
    return concatenate(parts, min(parts[0].ndim - 1, 1))


@implements(np.split)
def split(ary: GlobalArray, indices_or_sections: Any, axis: int = 0) -> list[GlobalArray]:
    length, cuts = ary.shape[ary._axis(axis)], indices_or_sections
    if isinstance(cuts, int | np.integer):
        if cuts <= 0 or length % cuts or cuts > max(length, 1):
            message = f"split: {length} entries don't divide into {cuts} sections"
            raise failure(ArgumentError, message, "give the positions of the cuts")
        cuts = [length // cuts * part for part in range(1, cuts)]
    bounds = itertools.pairwise([0, *_checks.integers(cuts, "cuts"), length])
    return [_cut(ary, axis, slice(*ends)) for ends in bounds]


@implements(np.roll)
def roll(a: GlobalArray, shift: Any, axis: Axes = None) -> GlobalArray:
    if axis is None:
        return roll(a.ravel(), shift, 0).reshape(a.shape)
    for by, along in np.broadcast(_checks.lengths(shift), a._axes(axis)):
        cut = -by % max(a.shape[along], 1)
        a = concatenate([_cut(a, along, slice(cut, None)), _cut(a, along, slice(cut))], along)
    return a


def _cut(a: GlobalArray, axis: int, key: slice) -> GlobalArray:
    return a[(*[slice(None)] * a._axis(axis), key)]


@implements(np.pad)
def pad(
    array: GlobalArray, pad_width: Any, mode: str = "constant", constant_values: float = 0
) -> GlobalArray:
    try:
        pairs = np.broadcast_to(pad_width, (array.ndim, 2)).tolist()
    except ValueError:
        message = f"pad: the widths {pad_width!r} don't suit shape {array.shape}"
        raise failure(ArgumentError, message, "give (before, after) for each axis") from None
    widths = [
        (_checks.count(low, "a width"), _checks.count(high, "a width")) for low, high in pairs
    ]
    if mode == "constant":
        value = plain_number(constant_values, "constant_values")
        return array._like(array._global.pad(widths, value))
    if mode not in ("edge", "reflect", "symmetric", "wrap"):
        message = f"np.pad with mode={mode!r} doesn't run on the device"
        raise failure(KindError, message, "use constant, edge, reflect, symmetric or wrap")
    for axis, (low, high) in enumerate(widths):
        if low or high:
            array = concatenate(_padded(array, axis, low, high, mode), axis)
    return array


def _padded(a: GlobalArray, axis: int, low: int, high: int, mode: str) -> list[GlobalArray]:
    """Views that make ``a`` and its padding along one axis when they are laid end to end."""
    length, backwards = a.shape[axis], flip(a, axis)
    if length == 0:
        raise failure(ArgumentError, f"pad: axis {axis} is empty", 'use mode="constant"')

    def repeated(period: GlobalArray, count: int, is_before: bool) -> GlobalArray:
        size, rounds = period.shape[axis], -(-count // period.shape[axis])
        around = (a.shape[:axis], a.shape[axis + 1 :])
        tiled = broadcast_to(expand_dims(period, axis), (*around[0], rounds, size, *around[1]))
        start = rounds * size - count if is_before else 0
        return _cut(
            tiled.reshape(*around[0], rounds * size, *around[1]), axis, slice(start, start + count)
        )

    if mode == "edge" or length == 1:
        before, after = _cut(a, axis, slice(1)), _cut(backwards, axis, slice(1))
    elif mode == "wrap":
        before = after = a
    elif mode == "symmetric":
        before, after = concatenate([a, backwards], axis), concatenate([backwards, a], axis)
    else:
        before = concatenate([_cut(it, axis, slice(-1)) for it in (a, backwards)], axis)
        after = concatenate([_cut(it, axis, slice(1, None)) for it in (backwards, a)], axis)
    return [repeated(before, low, True), a, repeated(after, high, False)]


@implements(np.einsum)
def einsum(subscripts: str, *operands: object, optimize: object = None) -> GlobalArray:
    text, arrays = _checks.text(subscripts, "the subscripts"), lift(*operands)
    return arrays[0]._like(_native.Global.einsum(text, [array._global for array in arrays]))


@implements(np.tensordot)
def tensordot(a: object, b: object, axes: Any = 2) -> GlobalArray:
    left, right = lift(a, b)
    if isinstance(axes, int | np.integer):
        axes = (range(-_checks.count(axes, "axes"), 0), range(axes))
    ours, theirs = (
        it._axes(named) for it, named in zip((left, right), _checks.pair(axes, "axes"), strict=True)
    )
    if [left.shape[it] for it in ours] != [right.shape[it] for it in theirs]:
        message = (
            f"the axes {ours} of shape {left.shape} don't match the axes {theirs} of {right.shape}"
        )
        raise failure(ArgumentError, message, "pair each axis with one of the same length")
    first, second = string.ascii_uppercase[: left.ndim], list(string.ascii_lowercase[: right.ndim])
    for mine, other in zip(ours, theirs, strict=True):
        second[other] = first[mine]
    return einsum(f"{first},{''.join(second)}", left, right)


@implements(np.dot)
def dot(a: object, b: object) -> Any:
    if np.ndim(a) == 0 or np.ndim(b) == 0:  # type: ignore[arg-type]
        return np.multiply(a, b)  # type: ignore[call-overload]
    return tensordot(a, b, (-1, max(np.ndim(b) - 2, 0)))  # type: ignore[arg-type]


@implements(np.isclose)
def isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Any:
    x, y = (it.astype(np.float64) for it in lift(a, b))
    close = ((abs(x - y) <= atol + rtol * abs(y)) & np.isfinite(y)) | (x == y)
    return close | (np.isnan(x) & np.isnan(y)) if equal_nan else close


@implements(np.allclose)
def allclose(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Any:
    return isclose(a, b, rtol, atol, equal_nan).all()


@implements(np.array_equal)
def array_equal(a1: object, a2: object) -> Any:
    x, y = lift(a1, a2)
    common = np.result_type(x.dtype, y.dtype)
    return x.shape == y.shape and (x.astype(common) == y.astype(common)).all()


for _name in (
    *("sum", "prod", "mean", "var", "std", "min", "max", "all", "any", "argmax", "argmin"),
    *("cumsum", "cumprod", "sort", "argsort", "round", "swapaxes", "ravel", "squeeze", "copy"),
):
    IMPLEMENTED[getattr(np, _name)] = getattr(GlobalArray, _name)
IMPLEMENTED.update(
    {
        np.amin: GlobalArray.min,
        np.amax: GlobalArray.max,
        np.around: GlobalArray.round,
        np.shape: lambda a: a.shape,
        np.ndim: lambda a: a.ndim,
        np.size: lambda a, axis=None: a.size if axis is None else a.shape[a._axis(axis)],
        np.result_type: lambda *given: np.result_type(*(getattr(it, "dtype", it) for it in given)),
        np.transpose: lambda a, axes=None: a.transpose(axes),
        np.take: lambda a, indices, axis=None: a.take(indices, axis),
        np.outer: lambda a, b: einsum("i,j", *(it.ravel() for it in lift(a, b))),
        np.zeros_like: lambda a, dtype=None: full_like(a, 0, dtype),
        np.ones_like: lambda a, dtype=None: full_like(a, 1, dtype),
        np.trace: lambda a, offset=0: diagonal(a, offset).sum(),
    }
)
