"""The class of global arrays, with NumPy's methods."""

import functools
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NoReturn, Self, TypeAlias

import numpy as np
import numpy.typing as npt

from .. import _checks, _mesh, _native, _params
from .._array import (
    LoopIndex,
    NativeSource,
    NativeTensor,
    Parts,
    Purpose,
    TileShardedArray,
    Value,
    as_native,
    device_of,
    scalar,
    tile_arrays,
    wrap,
    wrap_tiles,
)
from .._device import Device, current_device
from .._errors import ArgumentError, KindError, failure
from .._host import dtype_name, numpy_dtype
from .._mesh import Layout, Mesh
from .._types import TensorType, describe
from . import indexing

Axes: TypeAlias = int | Iterable[int] | None
DType: TypeAlias = npt.DTypeLike | None

IMPLEMENTED: dict[object, Callable[..., Any]] = {}
"""NumPy's functions, and its ufuncs with the name of a method, that run on the device."""

_ON_BOOLS = {"add": "bitwise_or", "mul": "bitwise_and", "abs": "copy"}


class GlobalArray(Value):
    """An ordinary array, whose blocks lie on tiles as a layout or the planner says.

    ``tl.shard`` and a tile array's ``array`` make one, and a jitted function's host arguments are
    global arrays with no place yet. It has NumPy's operators, indexing and methods, and NumPy's
    functions run on the device or raise ``TypeError``. Indexing, ``T`` and reshaping are lazy.
    """

    __slots__ = ("_global",)
    _global: _native.Global

    def __init__(self, a: object, mesh: Mesh | None = None, spec: _mesh.Spec = None) -> None:
        placed = shard(a, mesh, spec)
        self._device, self._global = placed._device, placed._global

    @classmethod
    def from_shards(
        cls, x: TileShardedArray, mesh: Mesh, spec: _mesh.Spec, shape: _checks.Shape
    ) -> Self:
        """The free inverse of ``shards``. Padding is ignored, and a block's copies must agree."""
        device, (blocks,) = tile_arrays("from_shards", [x])
        layout = _mesh.native_layout(mesh, spec)
        return cls._wrap(device, _native.Global.from_shards(blocks, layout, _checks.shape(shape)))

    @classmethod
    def full(cls, shape: _checks.Shape, value: float, dtype: DType = None) -> Self:
        """An array that the current device's tiles fill with ``value``."""
        device, number = current_device(), plain_number(value, "the value")
        name = dtype_name(np.asarray(value).dtype if dtype is None else dtype)
        return cls._wrap(
            device, _native.Global.full(device._native, _checks.shape(shape), number, name)
        )

    @classmethod
    def arange(cls, length: int, dtype: npt.DTypeLike = np.int64) -> Self:
        """The vector 0, 1, ..., ``length - 1``, which the current device's tiles count out."""
        device, count = current_device(), _checks.count(length, "the length")
        return cls._wrap(device, _native.Global.arange(device._native, count, dtype_name(dtype)))

    @property
    def aval(self) -> TensorType:
        """The shape and the dtype."""
        return TensorType._wrap(self._global.type)

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis. Padding is never counted."""
        return tuple(self._global.type.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the elements."""
        return numpy_dtype(self._global.type.dtype)

    @property
    def nbytes(self) -> int:
        """The bytes in one copy of the elements, without padding."""
        return self.size * self.dtype.itemsize

    @property
    def layout(self) -> Layout | None:
        """The mesh and the spec of ``shards``, or ``None`` for host data with no place yet."""
        layout = self._global.layout()
        return None if layout is None else _mesh.from_native(*layout)

    @property
    def shards(self) -> TileShardedArray:
        """The blocks, padded with zeros, in the row-major order of the mesh."""
        return wrap_tiles(self._device, self._global.shards())

    def reshard(self, mesh: Mesh, spec: _mesh.Spec = None) -> Self:
        """The same array in another layout, by one exchange."""
        return self._like(self._global.shard("reshard", _mesh.native_layout(mesh, spec)))

    @property
    def T(self) -> Self:
        """A view with the axes in reverse order."""
        return self.transpose()

    @property
    def mT(self) -> Self:
        """A view with the last two axes swapped."""
        return self.swapaxes(-1, -2)

    def transpose(self, *axes: Any) -> Self:
        """A view with the axes in the given order, or else reversed."""
        given = axes[0] if len(axes) == 1 else axes or None
        order = range(self.ndim)[::-1] if given is None else _checks.lengths(given)
        return self._like(self._global.transpose(order))

    def swapaxes(self, axis1: int, axis2: int) -> Self:
        """A view with two axes swapped."""
        order, first, second = list(range(self.ndim)), self._axis(axis1), self._axis(axis2)
        order[first], order[second] = second, first
        return self.transpose(order)

    def reshape(self, *shape: _checks.Shape) -> Self:
        """A view of the elements in row-major order, in a shape of which one length may be -1."""
        lengths = _checks.lengths(shape[0] if len(shape) == 1 else shape)
        return self._like(self._global.reshape(lengths))

    def ravel(self) -> Self:
        """A view of the elements as a vector."""
        return self.reshape(self.size)

    flatten = ravel

    def squeeze(self, axis: Axes = None) -> Self:
        """A view without the given axes of length 1, or without all such axes."""
        ones = [it for it, length in enumerate(self.shape) if length == 1]
        dropped = ones if axis is None else self._axes(axis)
        if not set(dropped) <= set(ones):
            message = f"squeeze: axis {axis} of shape {self.shape} doesn't have length 1"
            raise failure(ArgumentError, message, "index it instead")
        return self.reshape([n for it, n in enumerate(self.shape) if it not in dropped])

    def copy(self) -> Self:
        """The same array. Arrays never change, so nothing is copied."""
        return self._alias("copy")

    def astype(self, dtype: npt.DTypeLike) -> Self:
        """The values in another dtype, as ``ops.convert_element_type`` gives them."""
        is_same = dtype_name(dtype) == self._global.type.dtype
        return self if is_same else self._op("convert_element_type", self, new_dtype=dtype)

    def item(self) -> Any:
        """Reads the one element as a Python number."""
        return self._item()

    def tolist(self) -> Any:
        """Reads the array as nested lists."""
        return self.__array__().tolist()

    def sum(self, axis: Axes = None, dtype: DType = None, *, keepdims: bool = False) -> Self:
        """The sum. As in NumPy, that of integers has 64 bits unless ``dtype`` says otherwise."""
        return self._widened(dtype)._reduce("sum", axis, keepdims)

    def prod(self, axis: Axes = None, dtype: DType = None, *, keepdims: bool = False) -> Self:
        """The product, in the dtype of ``sum``."""
        return self._widened(dtype)._reduce("prod", axis, keepdims)

    def mean(self, axis: Axes = None, dtype: DType = None, *, keepdims: bool = False) -> Self:
        """The mean. That of integers is a ``float64``."""
        if dtype is None:
            return self._reduce("mean", axis, keepdims)
        return self.astype(dtype)._reduce("mean", axis, keepdims).astype(dtype)

    def var(self, axis: Axes = None, *, ddof: int = 0, keepdims: bool = False) -> Self:
        """The variance."""
        return self._reduce("var", axis, keepdims, ddof)

    def std(self, axis: Axes = None, *, ddof: int = 0, keepdims: bool = False) -> Self:
        """The standard deviation."""
        return self._reduce("std", axis, keepdims, ddof)

    def min(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        """The least element, or NaN if there is one."""
        return self._reduce("min", axis, keepdims)

    def max(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        """The greatest element, or NaN if there is one."""
        return self._reduce("max", axis, keepdims)

    def all(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        """Whether every element is nonzero."""
        return self._reduce("all", axis, keepdims)

    def any(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        """Whether any element is nonzero."""
        return self._reduce("any", axis, keepdims)

    def argmax(self, axis: int | None = None, *, keepdims: bool = False) -> Self:
        """The position of the first NaN, or else of the first greatest element."""
        return self._keeping(self._along("argmax", axis), axis, keepdims)

    def argmin(self, axis: int | None = None, *, keepdims: bool = False) -> Self:
        """The position of the first NaN, or else of the first least element."""
        return self._keeping(self._along("argmin", axis), axis, keepdims)

    def cumsum(self, axis: int | None = None, dtype: DType = None) -> Self:
        """The running sum, in the dtype of ``sum``."""
        return self._widened(dtype)._along("cumsum", axis)

    def cumprod(self, axis: int | None = None, dtype: DType = None) -> Self:
        """The running product, in the dtype of ``sum``."""
        return self._widened(dtype)._along("cumprod", axis)

    def sort(self, axis: int | None = -1, kind: object = None, *, stable: object = None) -> Self:
        """A sorted array, with NaNs last. Unlike NumPy's method, it leaves this one as it is."""
        return self._along("sort", axis)

    def argsort(self, axis: int | None = -1, kind: object = None, *, stable: object = None) -> Self:
        """The positions that would sort the array. It is always stable."""
        return self._along("argsort", axis)

    def take(self, indices: object, axis: int | None = None) -> Self:
        """The slices at ``indices`` along ``axis``. A negative index counts from the end."""
        if axis is None:
            return self.ravel().take(indices, 0)
        is_untyped = isinstance(indices, list | tuple) and not indices
        chosen = lift(self, np.zeros(0, int) if is_untyped else indices)[1]
        return self._like(self._global.take(chosen._global, _checks.integer(axis, "axis")))

    def clip(self, min: object = None, max: object = None) -> Self:
        """The values, held within the bounds that are given."""
        raised = self if min is None else self._op("max", self, min)
        return raised if max is None else self._op("min", raised, max)

    def round(self, decimals: int = 0) -> Self:
        """The values rounded to a number of decimals, with halves going to even."""
        if self._is_integer() and decimals >= 0:
            return self
        scale = 10.0 ** _checks.integer(decimals, "decimals")
        scaled = self if scale == 1 else self * scale
        rounded: Self = self._op("round", scaled, rounding_method="TO_NEAREST_EVEN")
        return rounded if scale == 1 else self._op("div", rounded, scale)

    def dot(self, other: object) -> "GlobalArray":
        """NumPy's ``dot``."""
        product: GlobalArray = IMPLEMENTED[np.dot](self, other)
        return product

    def __matmul__(self, other: object) -> Self:
        return self._like(self._global.matmul(lift(self, other)[1]._global))

    def __rmatmul__(self, other: object) -> "GlobalArray":
        return lift(self, other)[1] @ self

    def __divmod__(self, other: object) -> tuple[Self, Self]:
        return self // other, self % other

    def __contains__(self, value: object) -> bool:
        return bool((self == value).any())

    def __format__(self, spec: str) -> str:
        """With a format such as ``.2f``, it reads the one element."""
        return format(self._item(), spec) if spec else repr(self)

    def __getitem__(self, key: object) -> "GlobalArray":
        return indexing.index(self, key)

    def __iter__(self) -> Iterator["GlobalArray"]:
        return (self[row] for row in range(len(self)))

    def __setitem__(self, key: object, value: object) -> None:
        raise failure(KindError, "arrays can't be changed", "np.where returns a changed array")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *args: Any, **kwargs: Any) -> Any:
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        return _dispatch((ufunc, method), name, args, kwargs)

    def __array_function__(
        self, function: Any, types: object, args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> Any:
        return _dispatch(function, function.__name__, args, kwargs)

    @classmethod
    def _wrap(cls, device: Device, native: _native.Global) -> Self:
        array = object.__new__(cls)
        array._device, array._global = device, native
        return array

    def _like(self, native: _native.Global) -> Self:
        return self._wrap(self._device, native)

    @property
    def _native(self) -> NoReturn:  # type: ignore[override]
        message = f"expected an array on tiles, and got a global array of shape {self.shape}"
        remedy = "take its shards, or place it with tile_put_sharded or tile_put_replicated"
        if not self.shape and self.layout is None:
            remedy = (
                "jit makes a number an input: name it in static_argnames, "
                "or place it with tile_put_replicated"
            )
        raise failure(KindError, message, remedy)

    def _describe(self) -> str:
        text = describe(self._global.type)
        if self._parts()[0].state == "given up":
            return text
        layout = self.layout
        return f"{text}, spec={layout.spec}, mesh={layout.mesh}" if layout else f"{text}, unplaced"

    def _read(self) -> NativeTensor:
        return self._global.read()

    def _peek(self) -> NativeTensor:
        return self._global.peek()

    def _parts(self, purpose: Purpose = "keep") -> Parts:
        return self._global.parts(purpose)

    def _source(self) -> NativeSource:
        return self._global

    def _op(self, name: str, *operands: Any, **params: Any) -> Self:
        if self.dtype == bool:
            name = _ON_BOOLS.get(name, name)
        terms = [self._term(operand) for operand in operands]
        return self._like(_native.Global.map(name, _params.of_op(params), terms))

    def _term(self, operand: object) -> NativeSource | float:
        if isinstance(operand, LoopIndex):
            return operand._native
        number = None if isinstance(operand, Value) else _params.number(operand)
        return lift(self, operand)[1]._global if number is None else number

    def _operand(self, other: Any) -> Any:
        number = None if isinstance(other, Value) else _params.number(other)
        if number is not None:
            return scalar(self._device, "operator", number, self._global.type.dtype)
        return other if isinstance(other, LoopIndex) else lift(self, other)[1]

    def _true_divide(self, x: Any, y: Any) -> Any:
        if self.dtype.kind not in "biu":
            return self._op("div", x, y)
        x, y = (it if _params.number(it) is not None else self._operand(it) for it in (x, y))
        arrays = [it for it in (x, y) if isinstance(it, Value)]
        if all(it.dtype == self.dtype for it in arrays):
            x, y = (it.astype(np.float64) if isinstance(it, Value) else it for it in (x, y))
        return self._op("div", x, y)

    def _axis(self, axis: object, ndim: int | None = None) -> int:
        position, count = _checks.integer(axis, "axis"), self.ndim if ndim is None else ndim
        if not -count <= position < count:
            message = f"an array of shape {self.shape} has no axis {position}"
            raise failure(ArgumentError, message, f"an axis is at least -{count} and below {count}")
        return position % count

    def _axes(self, axis: Axes, ndim: int | None = None) -> list[int]:
        if axis is None:
            return list(range(self.ndim))
        return [self._axis(it, ndim) for it in _checks.lengths(axis)]

    def _widened(self, dtype: DType) -> Self:
        usual = {"b": np.int64, "i": np.int64, "u": np.uint64}.get(self.dtype.kind, self.dtype)
        return self.astype(usual if dtype is None else dtype)

    def _reduce(self, name: str, axis: Axes, keepdims: bool, ddof: int = 0) -> Self:
        axes = range(self.ndim) if axis is None else _checks.lengths(axis)
        reduced = self._like(self._global.reduce(name, axes, _checks.count(ddof, "ddof")))
        return self._keeping(reduced, axes, keepdims)

    def _keeping(self, reduced: Self, axis: Axes, keepdims: bool) -> Self:
        if not keepdims:
            return reduced
        axes = self._axes(axis)
        return reduced.reshape([1 if it in axes else n for it, n in enumerate(self.shape)])

    def _along(self, name: str, axis: int | None) -> Self:
        if axis is None:
            return self.ravel()._along(name, 0)
        return self._like(self._global.along(name, _checks.integer(axis, "axis")))


def shard(a: object, mesh: Mesh | None = None, spec: _mesh.Spec = None) -> GlobalArray:
    """Puts an array on tiles: on ``mesh``, or with no mesh where the planner chooses.

    ``spec`` gives each array axis the name of the mesh axis that splits it, a tuple of names, or
    ``None``. Along a mesh axis that splits nothing, the tiles hold copies. Any size works.

    >>> import tilery as tl
    >>> float(tl.shard([1, 2, 3, 4, 5], tl.Mesh((0, 1), x=2), ("x",)).mean())
    3.0
    """
    if mesh is None and spec is not None:
        message = f"shard: spec={spec!r} names axes of a mesh, but there is no mesh"
        raise failure(ArgumentError, message, "give a mesh too, or leave both to the planner")
    (array,) = lift(a)
    layout = None if mesh is None else _mesh.native_layout(mesh, spec)
    return array._like(array._global.shard("shard", layout))


def lift(*arrays: object) -> list[GlobalArray]:
    """Each as a global array, on the device of the first that has one. No array moves."""
    device = device_of(arrays)

    def one(array: object) -> Any:
        if isinstance(array, GlobalArray):
            return array
        if isinstance(array, LoopIndex):
            with device:
                return GlobalArray.full((), 0, array.dtype) + array
        if isinstance(array, TileShardedArray):
            return array.array
        return wrap(device, as_native(device, array))

    return [one(array) for array in arrays]


def plain_number(value: object, name: str) -> _params.Number:
    number = _params.number(value)
    if number is None:
        raise failure(KindError, f"{name} must be one number, not {value!r}", "give a number")
    return number


_signature = functools.cache(inspect.signature)


def _dispatch(key: object, name: str, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
    remedy = "to run it on the host, read the array with np.asarray first"
    if key not in IMPLEMENTED:
        raise failure(KindError, f"np.{name} doesn't run on the device", remedy)
    function = IMPLEMENTED[key]
    kwargs = {key: it for key, it in kwargs.items() if key != "out" or it is not None}
    try:
        _signature(function).bind(*args, **kwargs)
    except TypeError as error:
        raise failure(KindError, f"np.{name} on the device: {error}", remedy) from None
    return function(*args, **kwargs)
