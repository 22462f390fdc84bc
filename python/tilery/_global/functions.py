"""NumPy's functions, on global arrays. Each only translates its arguments, under NumPy's names."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _checks
from .._array import Value, apply_ufunc, as_term, device_of
from .._dispatch import IMPLEMENTED, implements
from .._errors import ArgumentError, KindError, failure
from .._host import dtype_name
from .._native import Global
from .array import (
    Axes,
    DType,
    GlobalArray,
    combine,
    given_axes,
    given_axis,
    is_complex_dtype,
    lift,
    plain_number,
)
from .complex import ComplexArray


@implements(np.full_like)
def full_like(
    a: GlobalArray, fill_value: float, dtype: DType = None, *, shape: _checks.Shape | None = None
) -> GlobalArray:
    shape = a.shape if shape is None else shape
    dtype = a.dtype if dtype is None else dtype
    with a.device:
        if not is_complex_dtype(dtype) and dtype_name(dtype) == "bool":
            fill_value = bool(plain_number(fill_value, "the value"))
        return GlobalArray.full(shape, fill_value, dtype)


@implements(np.clip)
def clip(
    a: object, a_min: object = None, a_max: object = None, *, min: object = None, max: object = None
) -> GlobalArray:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    with device_of([a, low, high]):
        return lift(a)[0].clip(low, high)


@implements(np.where)
def where(condition: object, x: object, y: object) -> Any:
    return apply_ufunc(device_of([condition, x, y]), "where", (condition, x, y))


@implements(np.reshape)
def reshape(a: GlobalArray, shape: _checks.Shape, order: str = "C") -> GlobalArray:
    if order not in ("C", "F"):
        raise failure(ArgumentError, f"reshape: the order is {order!r}", 'give "C" or "F"')
    return a.reshape(shape) if order == "C" else a.T.reshape(_checks.lengths(shape)[::-1]).T


@implements(np.tile)
def tile(A: GlobalArray, reps: _checks.Shape) -> GlobalArray:
    return A._call(Global.tile, _checks.shape(reps))


@implements(np.broadcast_to)
def broadcast_to(array: GlobalArray, shape: _checks.Shape) -> GlobalArray:
    return array._call(Global.broadcast_to, _checks.shape(shape))


@implements(np.expand_dims)
def expand_dims(a: GlobalArray, axis: int | Sequence[int]) -> GlobalArray:
    return a._call(Global.expand_dims, _checks.lengths(axis))


@implements(np.moveaxis)
def moveaxis(a: GlobalArray, source: _checks.Shape, destination: _checks.Shape) -> GlobalArray:
    return a._call(Global.moveaxis, _checks.lengths(source), _checks.lengths(destination))


@implements(np.flip)
def flip(m: GlobalArray, axis: Axes = None) -> GlobalArray:
    return m._call(Global.flip, given_axes(axis))


@implements(np.diag)
def diag(v: GlobalArray, k: int = 0) -> GlobalArray:
    return v._call(Global.diag, _checks.integer(k, "k"))


@implements(np.tril)
def tril(m: GlobalArray, k: int = 0) -> GlobalArray:
    return m._call(Global.tril, _checks.integer(k, "k"))


@implements(np.triu)
def triu(m: GlobalArray, k: int = 0) -> GlobalArray:
    return m._call(Global.triu, _checks.integer(k, "k"))


@implements(np.concatenate)
def concatenate(arrays: Sequence[object], axis: int | None = 0) -> GlobalArray:
    if axis is None:
        return concatenate([part.ravel() for part in lift(*arrays)])
    return combine(Global.concatenate, list(arrays), given_axis(axis))


@implements(np.stack)
def stack(arrays: Sequence[object], axis: int = 0) -> GlobalArray:
    return combine(Global.stack, list(arrays), given_axis(axis))


@implements(np.vstack)
def vstack(tup: Sequence[object]) -> GlobalArray:
    return concatenate([it if it.ndim > 1 else it.reshape(1, it.size) for it in lift(*tup)])


@implements(np.hstack)
def hstack(tup: Sequence[object]) -> GlobalArray:
    parts = [it if it.ndim else it.ravel() for it in lift(*tup)]
    return concatenate(parts, min(parts[0].ndim - 1, 1))


@implements(np.column_stack)
def column_stack(tup: Sequence[object]) -> GlobalArray:
    return concatenate([it if it.ndim > 1 else it.reshape(it.size, 1) for it in lift(*tup)], 1)


@implements(np.split)
def split(ary: GlobalArray, indices_or_sections: Any, axis: int = 0) -> list[GlobalArray]:
    if isinstance(ary, ComplexArray):
        real, imag = (split(it, indices_or_sections, axis) for it in ary._children())
        return list(map(ComplexArray, real, imag))
    if isinstance(indices_or_sections, int | np.integer):
        sections = _checks.count(indices_or_sections, "the number of sections")
        natives = Global.split(ary._native, sections, given_axis(axis))
    else:
        cuts = _checks.integers(indices_or_sections, "cuts")
        natives = Global.split_at(ary._native, cuts, given_axis(axis))
    return [ary._like(native) for native in natives]


@implements(np.roll)
def roll(a: GlobalArray, shift: Any, axis: Axes = None) -> GlobalArray:
    if axis is None:
        return roll(a.ravel(), shift, 0).reshape(a.shape)
    for by, along in np.broadcast(_checks.lengths(shift), _checks.lengths(axis)):
        a = a._call(Global.roll, int(by), int(along))
    return a


@implements(np.pad)
def pad(
    array: GlobalArray, pad_width: Any, mode: str = "constant", constant_values: Any = 0
) -> GlobalArray:
    widths = [tuple(pair) for pair in _for_each_side(array, pad_width, "widths")]
    for width in np.ravel(pad_width).tolist():
        _checks.count(width, "a width")
    if mode in ("edge", "reflect", "symmetric", "wrap"):
        return array._call(Global.pad_with, widths, mode)
    if mode != "constant":
        message = f"np.pad with mode={mode!r} doesn't run on the device"
        raise failure(KindError, message, "use constant, edge, reflect, symmetric or wrap")
    if np.ndim(constant_values) == 0:
        return array._call(Global.pad, widths, plain_number(constant_values, "constant_values"))
    for axis, values in enumerate(_for_each_side(array, constant_values, "values")):
        for one_side, value in zip(
            [(widths[axis][0], 0), (0, widths[axis][1])], values, strict=True
        ):
            only = [one_side if it == axis else (0, 0) for it in range(array.ndim)]
            array = array._call(Global.pad, only, plain_number(value, "constant_values"))
    return array


def _for_each_side(array: GlobalArray, given: Any, name: str) -> Any:
    try:
        return np.broadcast_to(given, (array.ndim, 2)).tolist()
    except ValueError:
        message = f"pad: the {name} {given!r} don't suit shape {array.shape}"
        raise failure(ArgumentError, message, "give (before, after) for each axis") from None


@implements(np.take)
def take(a: object, indices: object, axis: int | None = None) -> GlobalArray:
    with device_of([a, indices]):
        return lift(a)[0].take(indices, axis)


@implements(np.take_along_axis)
def take_along_axis(arr: object, indices: object, axis: int | None = -1) -> GlobalArray:
    array, chosen = lift(arr, indices)
    if axis is None:
        array, axis = array.ravel(), 0
    return array._call(Global.take_along_axis, chosen._native, given_axis(axis))


@implements(np.flatnonzero)
def flatnonzero(a: GlobalArray) -> GlobalArray:
    return a._call(Global.flatnonzero)


@implements(np.diff)
def diff(a: GlobalArray, n: int = 1, axis: int = -1) -> GlobalArray:
    times = _checks.count(n, "n")
    return a._call(Global.diff, times, given_axis(axis)) if times else a


@implements(np.linalg.norm)
def norm(x: GlobalArray, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> GlobalArray:
    axes, x = given_axes(axis, keepdims), abs(x) if isinstance(x, ComplexArray) else x
    count = x.ndim if axes[0] is None else len(axes[0])
    if (ord is None and (axis is None or count in (1, 2))) or (ord in ("f", "fro") and count == 2):
        return x._call(Global.norm, 2, axes)
    if isinstance(ord, str | None) or count not in (1, 2):
        message = f"norm: there is no norm of order {ord!r} over {count} axes on the device"
        raise failure(ArgumentError, message, "give a number and one axis, or two for a matrix")
    return x._call(Global.norm if count == 1 else Global.matrix_norm, float(ord), axes)


@implements(np.einsum)
def einsum(subscripts: str, *operands: object, optimize: object = None) -> GlobalArray:
    return combine(Global.einsum, operands, _checks.text(subscripts, "the subscripts"))


@implements(np.tensordot)
def tensordot(a: object, b: object, axes: Any = 2) -> GlobalArray:
    if isinstance(axes, int | np.integer):
        axes = (range(-_checks.count(axes, "axes"), 0), range(axes))
    return combine(Global.tensordot, (a, b), *map(_checks.lengths, _checks.pair(axes, "axes")))


@implements(np.isclose)
def isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Any:
    x = lift(a, b)[0]
    if np.iscomplexobj(a) or np.iscomplexobj(b):
        y = lift(b, x)[0]
        are_near = (abs(x - y) <= atol + rtol * abs(y)) & np.isfinite(y)
        return are_near | (x == y) | (np.isnan(x) & np.isnan(y) & bool(equal_nan))
    return x._call(Global.isclose, as_term(x.device, b), float(rtol), float(atol), bool(equal_nan))


@implements(np.allclose)
def allclose(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Any:
    return isclose(a, b, rtol, atol, equal_nan).all()


@implements(np.array_equal)
def array_equal(a1: object, a2: object) -> Any:
    x, y = lift(a1, a2)
    return x.shape == y.shape and (x == y).all()


@implements(np.size)
def size(a: GlobalArray, axis: int | None = None) -> int:
    return a.size if axis is None else moveaxis(a, axis, 0).shape[0]


def _by_method(method: Callable[..., Any]) -> Callable[..., Any]:
    """The method as a function, whose first parameter is ``a``."""

    def function(a: GlobalArray, *args: Any, **kwargs: Any) -> Any:
        return getattr(a, method.__name__)(*args, **kwargs)

    signature = inspect.signature(method)
    first, *rest = signature.parameters.values()
    function.__dict__["__signature__"] = signature.replace(
        parameters=[first.replace(name="a"), *rest]
    )
    return function


for _name in (
    *("sum", "prod", "mean", "var", "std", "min", "max", "all", "any", "argmax", "argmin"),
    *("cumsum", "cumprod", "sort", "argsort", "round", "swapaxes", "ravel", "squeeze", "copy"),
    *("repeat", "diagonal", "trace"),
):
    IMPLEMENTED[getattr(np, _name)] = _by_method(getattr(GlobalArray, _name))
IMPLEMENTED.update(
    {
        np.amin: IMPLEMENTED[np.min],
        np.amax: IMPLEMENTED[np.max],
        np.around: IMPLEMENTED[np.round],
        np.real: lambda val: val.real,
        np.imag: lambda val: val.imag,
        np.iscomplexobj: lambda x: x.dtype.kind == "c",
        np.shape: lambda a: a.shape,
        np.ndim: lambda a: a.ndim,
        np.result_type: lambda *given: np.result_type(
            *(it.dtype if isinstance(it, Value) else it for it in given)
        ),
        np.transpose: lambda a, axes=None: a.transpose(axes),
        np.dot: lambda a, b: combine(Global.dot, (a, b)),
        np.outer: lambda a, b: combine(Global.outer, (a, b)),
        np.fliplr: lambda m: flip(m, 1),
        np.flipud: lambda m: flip(m, 0),
        np.zeros_like: lambda a, dtype=None, *, shape=None: full_like(a, 0, dtype, shape=shape),
        np.ones_like: lambda a, dtype=None, *, shape=None: full_like(a, 1, dtype, shape=shape),
    }
)
IMPLEMENTED[np.empty_like] = IMPLEMENTED[np.zeros_like]
