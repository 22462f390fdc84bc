"""Complex global arrays, each of which is two real ones."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import numpy.typing as npt

from .. import _checks, _tree
from .._array import UFUNCS, Value, as_term, run_map, wrap
from .._device import Device
from .._errors import ArgumentError, ComplexError, failure
from .._host import NDArray, to_numpy
from .._mesh import Layout
from .._native import Numeric
from .._native import Value as NativeValue
from .array import (
    Axes,
    DType,
    GlobalArray,
    _At,
    combine,
    given_axes,
    given_axis,
    is_complex_dtype,
    lift,
    parts_of,
)

_LINEAR = frozenset(
    """
    broadcast_to cumsum diag diagonal diff dynamic_slice expand_dims flip gradient index mean
    moveaxis pad_with repeat repeat_each reshape reshard roll round settled shard squeeze sum
    swapaxes take take_along_axis tile transpose tril triu
    """.split()  # noqa: SIM905
)
"""The native functions that apply to each part by itself."""


class ComplexArray(GlobalArray, _tree.Node):
    """A global array of ``complex64`` or ``complex128``. ``real`` and ``imag`` are free."""

    __slots__ = ("_imag", "_real")
    _keys = ("real", "imag")

    def __init__(self, real: GlobalArray, imag: GlobalArray) -> None:
        self._device, self._real, self._imag = real._device, real, imag

    @property
    def _native(self) -> NativeValue:  # type: ignore[override]
        message = f"this takes real numbers, and the array is {self.dtype}"
        raise failure(ComplexError, message, "apply it to .real and .imag, or to abs")

    @property
    def shape(self) -> tuple[int, ...]:
        return self._real.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.promote_types(self._real.dtype, np.complex64)

    @property
    def layout(self) -> Layout | None:
        return self._real.layout

    @property
    def real(self) -> GlobalArray:
        return self._real

    @property
    def imag(self) -> GlobalArray:
        return self._imag

    def conj(self) -> GlobalArray:
        return ComplexArray(self._real, -self._imag)

    def astype(self, dtype: npt.DTypeLike, *, copy: bool = True) -> Any:
        if is_complex_dtype(dtype):
            return self._each(lambda it: it.astype(np.finfo(dtype).dtype))
        return self != 0 if dtype is bool or dtype == np.dtype(bool) else self._real.astype(dtype)

    def sum(self, axis: Axes = None, dtype: DType = None, *, keepdims: bool = False) -> Any:
        return self._in(dtype, lambda it: it.sum(axis, keepdims=keepdims))

    def mean(self, axis: Axes = None, dtype: DType = None, *, keepdims: bool = False) -> Any:
        return self._in(dtype, lambda it: it.mean(axis, keepdims=keepdims))

    def cumsum(self, axis: int | None = None, dtype: DType = None) -> Any:
        return self._in(dtype, lambda it: it.cumsum(axis))

    def prod(self, axis: Axes = None, dtype: DType = None, *, keepdims: bool = False) -> Any:
        return numeric(
            Numeric.prod,
            [self.astype(dtype or self.dtype)],
            given_axes(self._lenient(axis), keepdims),
        )[0]

    def cumprod(self, axis: int | None = None, dtype: DType = None) -> Any:
        array = self.astype(dtype or self.dtype)
        if self._lenient(axis) is None:
            array, axis = array.ravel(), 0
        return numeric(Numeric.cumprod, [array], given_axis(axis))[0]

    def var(self, axis: Axes = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
        return numeric(
            Numeric.var, [self], given_axes(axis, keepdims), _checks.count(ddof, "ddof")
        )[0]

    def std(self, axis: Axes = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
        return self.var(axis, ddof=ddof, keepdims=keepdims) ** 0.5

    def all(self, axis: Axes = None, *, keepdims: bool = False) -> Any:
        return (self != 0).all(axis, keepdims=keepdims)

    def any(self, axis: Axes = None, *, keepdims: bool = False) -> Any:
        return (self != 0).any(axis, keepdims=keepdims)

    def sort(self, axis: int | None = -1, kind: object = None, *, stable: object = None) -> Any:
        parts = (self.ravel() if axis is None else self)._children()
        return ComplexArray(*run_map("sort", parts, {"dimension": axis or 0, "num_keys": 2}))

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> NDArray:
        array = joined(*(it.__array__(copy=copy) for it in self._children()))
        return array if dtype is None else array.astype(dtype, copy=False)

    def __repr__(self) -> str:
        return f"GlobalArray(real={self._real!r},\nimag={self._imag!r})"

    def _children(self) -> list[Any]:
        return [self._real, self._imag]

    @classmethod
    def _of_children(cls, children: list[Any]) -> Any:
        if any(isinstance(it, Value) for it in children):
            return cls(*lift(*children))
        if all(isinstance(it, float | np.floating | np.ndarray) for it in children):
            return joined(*map(np.asarray, children))[()]
        return dict(zip(cls._keys, children, strict=True))

    def _each(self, linear: Callable[[GlobalArray], GlobalArray]) -> Self:
        return type(self)(linear(self._real), linear(self._imag))

    def _in(self, dtype: DType, linear: Callable[[GlobalArray], GlobalArray]) -> GlobalArray:
        array = self.astype(dtype or self.dtype)
        return array._each(linear) if isinstance(array, ComplexArray) else linear(array)

    def _alias(self, operation: str) -> Self:
        return self._each(lambda it: it._alias(operation))

    def _call(self, function: Callable[..., NativeValue], *arguments: Any) -> Self:
        if function.__name__ == "pad":
            return type(self)(
                self._real._call(function, *arguments), self._imag._call(function, arguments[0], 0)
            )
        if function.__name__ not in _LINEAR:
            message = f"{function.__name__}: it takes real numbers, and the array is {self.dtype}"
            raise failure(ComplexError, message, "apply it to .real and .imag, or to abs")
        return self._each(lambda it: it._call(function, *arguments))

    def _apply(self, ufunc: str, *operands: Any) -> Any:
        return self._ufunc(self._device, ufunc, operands)

    @staticmethod
    def _ufunc(device: Device, name: str, operands: Sequence[Any]) -> GlobalArray:
        if name == "where":
            operands = [lift(*operands)[0].astype(bool), *operands[1:]]
        parts = ([as_term(device, part) for part in parts_of(it)] for it in operands)
        terms = [(it[0], it[1] if it[1:] else None) for it in parts]
        return _of_natives(device, UFUNCS[name].apply_complex(terms)[0])

    @staticmethod
    def _combined(
        function: Any, arrays: list[GlobalArray], arguments: Sequence[Any]
    ) -> GlobalArray:
        """A function that joins arrays, or else one that multiplies them."""
        arrays = promoted(arrays)
        if function.__name__ in ("concatenate", "stack"):
            parts = [it.real for it in arrays], [it.imag for it in arrays]
            return ComplexArray(*(combine(function, it, *arguments) for it in parts))
        natives = Numeric.product(list(map(_natives, arrays)), lambda it: function(it, *arguments))
        return _of_natives(arrays[0].device, natives[0])

    def _merged(self, function: Any, key: object, value: Any) -> GlobalArray:
        real, imag = [*parts_of(value), 0][:2]
        if function.__name__ == "at_multiply" and len(parts_of(value)) == 1:
            imag = real
        elif function.__name__ not in ("at_set", "at_add"):
            message = "at: complex numbers can only be set, added, or scaled by real ones"
            raise failure(ArgumentError, message, "compute the new elements, and set them")
        return ComplexArray(
            _At(self._real, key)._merge(function, real), _At(self._imag, key)._merge(function, imag)
        )


_tree.COMPLEX.append(ComplexArray)


def of_parts(parts: Sequence[GlobalArray]) -> GlobalArray:
    """The inverse of ``parts_of``."""
    return ComplexArray(*parts) if parts[1:] else parts[0]


def joined(real: NDArray, imag: NDArray) -> NDArray:
    """Host data from its parts. ``real + 1j * imag`` would turn an infinity into a NaN."""
    array = np.empty(real.shape, np.promote_types(real.dtype, np.complex64))
    array.real, array.imag = real, imag
    return array


def peeked(array: GlobalArray) -> NDArray:
    """Its values, at no charge."""
    parts = [to_numpy(it._peek()) for it in parts_of(array)]
    return joined(*parts) if parts[1:] else parts[0]


def promoted(arrays: Sequence[GlobalArray], least: Any = np.float32) -> list[GlobalArray]:
    """The arrays with parts of one dtype. The real ones stay real."""
    dtype = np.result_type(least, *(it.real.dtype for it in arrays))
    return [
        it._each(lambda part: part.astype(dtype))
        if isinstance(it, ComplexArray)
        else it.astype(dtype)
        for it in arrays
    ]


def numeric(
    function: Callable[..., list[list[NativeValue]]],
    arrays: Sequence[GlobalArray],
    *arguments: object,
) -> list[Any]:
    """Calls a native function whose first parameters are arrays that may be complex."""
    results = function(*map(_natives, arrays), *arguments)
    return [_of_natives(arrays[0].device, it) for it in results]


def _natives(array: GlobalArray) -> list[NativeValue]:
    return [it._native for it in parts_of(array)]


def _of_natives(device: Device, natives: Sequence[NativeValue]) -> GlobalArray:
    return of_parts([wrap(device, it) for it in natives])
