"""The class of global arrays, with NumPy's methods."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
import numpy.typing as npt

from .. import _checks, _mesh, _params, _tree
from .._array import (
    NativeTensor,
    TileShardedArray,
    Value,
    as_native,
    as_term,
    device_of,
    tile_arrays,
    wrap,
    wrap_tiles,
)
from .._device import Device, current_device
from .._dispatch import dispatch
from .._errors import ArgumentError, ComplexError, KindError, failure
from .._host import as_array, dtype_name
from .._mesh import Layout, Mesh
from .._native import Global
from .._native import Value as NativeValue
from .._types import TensorType, describe
from .keys import native_keys

Axes: TypeAlias = int | Iterable[int] | None
DType: TypeAlias = npt.DTypeLike | None


class GlobalArray(Value, places=["host", "global"]):
    """An ordinary array, whose blocks lie on tiles as a layout or the planner says.

    ``tl.shard`` and a tile array's ``array`` make one, and a jitted function's host arguments are
    global arrays with no place yet. It has NumPy's operators, indexing and methods, and NumPy's
    functions run on the device or raise ``TypeError``. Indexing, ``T`` and reshaping are lazy.
    """

    __slots__ = ()

    def __init__(self, a: object, mesh: Mesh | None = None, spec: _mesh.Spec = None) -> None:
        placed = shard(a, mesh, spec)
        self._device, self._native = placed._device, placed._native

    @classmethod
    def from_shards(
        cls, x: TileShardedArray, mesh: Mesh, spec: _mesh.Spec, shape: _checks.Shape
    ) -> Self:
        """The free inverse of ``shards``. Padding is ignored, and a block's copies must agree."""
        device, (blocks,) = tile_arrays("from_shards", [x])
        layout = _mesh.native_layout(mesh, spec)
        return cls._wrap(device, Global.from_shards(blocks, layout, _checks.shape(shape)))

    @classmethod
    def full(cls, shape: _checks.Shape, value: Any, dtype: DType = None) -> Self:
        """An array that the current device's tiles fill with ``value``."""
        if is_complex_dtype(np.asarray(value).dtype if dtype is None else dtype):
            typed = np.asarray(value, dtype)
            return _pairs()(cls.full(shape, typed.real), cls.full(shape, typed.imag))  # type: ignore[no-any-return]
        device, number = current_device(), plain_number(value, "the value")
        name = dtype_name(np.asarray(value).dtype if dtype is None else dtype)
        return cls._wrap(device, Global.full(device._native, _checks.shape(shape), number, name))

    @classmethod
    def arange(cls, length: int, dtype: npt.DTypeLike = np.int64) -> Self:
        """The vector 0, 1, ..., ``length - 1``, which the current device's tiles count out."""
        device, count = current_device(), _checks.count(length, "the length")
        return cls._wrap(device, Global.arange(device._native, count, dtype_name(dtype)))

    @property
    def aval(self) -> TensorType:
        """The shape and the dtype."""
        return TensorType._wrap(self._native.type.whole)

    @property
    def nbytes(self) -> int:
        """The bytes in one copy of the elements, without padding."""
        return self.size * self.dtype.itemsize

    @property
    def layout(self) -> Layout | None:
        """The mesh and the spec of ``shards``, or ``None`` for host data with no place yet."""
        layout = Global.layout(self._native)
        return None if layout is None else _mesh.from_native(*layout)

    @property
    def shards(self) -> TileShardedArray:
        """The blocks, padded with zeros, in the row-major order of the mesh."""
        return wrap_tiles(self._device, Global.shards(self._native))

    def reshard(self, mesh: Mesh, spec: _mesh.Spec = None) -> Self:
        """The same array in another layout, by one exchange."""
        return self._call(Global.reshard, _mesh.native_layout(mesh, spec))

    @property
    def T(self) -> Self:
        """A view with the axes in reverse order."""
        return self.transpose()

    @property
    def mT(self) -> Self:
        """A view with the last two axes swapped."""
        return self.swapaxes(-1, -2)

    @property
    def real(self) -> "GlobalArray":
        """The real part, which is the array itself unless it is complex."""
        return self

    @property
    def imag(self) -> "GlobalArray":
        """The imaginary part."""
        with self._device:
            return GlobalArray.full(self.shape, self.dtype.type(0), self.dtype)

    def conj(self) -> "GlobalArray":
        """The complex conjugate."""
        return self

    @property
    def at(self) -> "_At":
        """As in JAX, ``x.at[key].set(value)`` is ``x`` with ``value`` where ``x[key]`` reads.

        ``add``, ``multiply``, ``min`` and ``max`` merge the value in. Repeated indices all count.
        """
        return _At(self)

    def transpose(self, *axes: Any) -> Self:
        """A view with the axes in the given order, or else reversed."""
        given = axes[0] if len(axes) == 1 else axes or None
        order = range(self.ndim)[::-1] if given is None else _checks.lengths(given)
        return self._call(Global.transpose, order)

    def swapaxes(self, axis1: int, axis2: int) -> Self:
        """A view with two axes swapped."""
        return self._call(Global.swapaxes, given_axis(axis1), given_axis(axis2))

    def reshape(self, *shape: _checks.Shape) -> Self:
        """A view of the elements in row-major order, in a shape of which one length may be -1."""
        lengths = _checks.lengths(shape[0] if len(shape) == 1 else shape)
        return self._call(Global.reshape, lengths)

    def ravel(self) -> Self:
        """A view of the elements as a vector."""
        return self.reshape(self.size)

    flatten = ravel

    def squeeze(self, axis: Axes = None) -> Self:
        """A view without the given axes of length 1, or without all such axes."""
        ones = [it for it, length in enumerate(self.shape) if length == 1]
        axis = self._lenient(axis)
        return self._call(Global.squeeze, ones if axis is None else _checks.lengths(axis))

    def copy(self) -> Self:
        """The same array. Arrays never change, so nothing is copied."""
        return self._alias("copy")

    def astype(self, dtype: npt.DTypeLike, *, copy: bool = True) -> Self:
        """The values in another dtype, as ``ops.convert_element_type`` gives them."""
        if is_complex_dtype(dtype):
            real = self.astype(np.finfo(dtype).dtype)
            return _pairs()(real, real.imag)  # type: ignore[no-any-return]
        name = dtype_name(dtype)
        is_same = name == self._native.type.dtype and not self._native.is_weak
        return self if is_same else self._call(Global.astype, name)

    def item(self) -> Any:
        """Reads the one element as a Python number."""
        return self._item()

    def tolist(self) -> Any:
        """Reads the array as nested lists."""
        return self.__array__().tolist()

    def sum(self, axis: Axes = None, dtype: DType = None, *, keepdims: bool = False) -> Self:
        """The sum. As in NumPy, that of integers has 64 bits unless ``dtype`` says otherwise."""
        return self._call(Global.sum, given_axes(self._lenient(axis), keepdims), _named(dtype))

    def prod(self, axis: Axes = None, dtype: DType = None, *, keepdims: bool = False) -> Self:
        """The product, in the dtype of ``sum``."""
        return self._call(Global.prod, given_axes(self._lenient(axis), keepdims), _named(dtype))

    def mean(self, axis: Axes = None, dtype: DType = None, *, keepdims: bool = False) -> Self:
        """The mean. That of integers is a ``float64``."""
        return self._call(Global.mean, given_axes(axis, keepdims), _named(dtype))

    def var(self, axis: Axes = None, *, ddof: int = 0, keepdims: bool = False) -> Self:
        """The variance."""
        return self._call(Global.var, given_axes(axis, keepdims), _checks.count(ddof, "ddof"))

    def std(self, axis: Axes = None, *, ddof: int = 0, keepdims: bool = False) -> Self:
        """The standard deviation."""
        return self._call(Global.std, given_axes(axis, keepdims), _checks.count(ddof, "ddof"))

    def min(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        """The least element, or NaN if there is one."""
        return self._call(Global.min, given_axes(self._lenient(axis), keepdims))

    def max(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        """The greatest element, or NaN if there is one."""
        return self._call(Global.max, given_axes(self._lenient(axis), keepdims))

    def all(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        """Whether every element is nonzero."""
        return self._call(Global.all, given_axes(self._lenient(axis), keepdims))

    def any(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        """Whether any element is nonzero."""
        return self._call(Global.any, given_axes(self._lenient(axis), keepdims))

    def argmax(self, axis: int | None = None, *, keepdims: bool = False) -> Self:
        """The position of the first NaN, or else of the first greatest element."""
        return self._call(Global.argmax, given_axes(self._lenient(_one_or_all(axis)), keepdims))

    def argmin(self, axis: int | None = None, *, keepdims: bool = False) -> Self:
        """The position of the first NaN, or else of the first least element."""
        return self._call(Global.argmin, given_axes(self._lenient(_one_or_all(axis)), keepdims))

    def cumsum(self, axis: int | None = None, dtype: DType = None) -> Self:
        """The running sum, in the dtype of ``sum``."""
        return self._along(Global.cumsum, self._lenient(axis), _named(dtype))

    def cumprod(self, axis: int | None = None, dtype: DType = None) -> Self:
        """The running product, in the dtype of ``sum``."""
        return self._along(Global.cumprod, self._lenient(axis), _named(dtype))

    def sort(self, axis: int | None = -1, kind: object = None, *, stable: object = None) -> Self:
        """A sorted array, with NaNs last. Unlike NumPy's method, it leaves this one as it is."""
        return self._along(Global.sort, axis)

    def argsort(self, axis: int | None = -1, kind: object = None, *, stable: object = None) -> Self:
        """The positions that would sort the array. It is always stable."""
        return self._along(Global.argsort, self._lenient(axis))

    def take(self, indices: object, axis: int | None = None) -> Self:
        """The slices at ``indices`` along ``axis``. A negative index counts from the end."""
        if self._lenient(axis) is None:
            return self.ravel().take(indices, 0)
        is_untyped = isinstance(indices, list | tuple) and not indices
        chosen = as_native(self._device, np.zeros(0, int) if is_untyped else indices)
        return self._call(Global.take, chosen, given_axis(axis))

    def repeat(self, repeats: _checks.Shape, axis: int | None = None) -> Self:
        """Each slice along ``axis`` several times: one count for all, or one for each."""
        if self._lenient(axis) is None:
            return self.ravel().repeat(repeats, 0)
        counts = _checks.shape(repeats)
        if len(counts) == 1:
            return self._call(Global.repeat, counts[0], given_axis(axis))
        return self._call(Global.repeat_each, counts, given_axis(axis))

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Self:
        """A view of a diagonal of two axes, as the last axis."""
        axes = given_axis(axis1), given_axis(axis2)
        return self._call(Global.diagonal, _checks.integer(offset, "offset"), *axes)

    def trace(self, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DType = None) -> Self:
        """The sum of a diagonal."""
        return self.diagonal(offset, axis1, axis2).sum(-1, dtype)

    def clip(self, min: object = None, max: object = None) -> Self:
        """The values, held within the bounds that are given."""
        bounds = (None if it is None else as_term(self._device, it) for it in (min, max))
        return self._call(Global.clip, *bounds)

    def round(self, decimals: int = 0) -> Self:
        """The values rounded to a number of decimals, with halves going to even."""
        return self._call(Global.round, _checks.integer(decimals, "decimals"))

    def dot(self, other: object) -> "GlobalArray":
        """NumPy's ``dot``."""
        return combine(Global.dot, (self, other))

    def __pos__(self) -> Any:
        return self._apply("positive", self)

    def __pow__(self, other: Any) -> Any:
        """NumPy's operator takes two shortcuts, which differ from ``np.power`` in corners."""
        if type(other) is int and other == 2:
            return self._apply("square", self)
        if type(other) is float and other == 0.5 and self.dtype.kind == "f":
            return self._apply("sqrt", self)
        return self._apply("power", self, other)

    def __matmul__(self, other: object) -> "GlobalArray":
        if defers_to(other):
            return NotImplemented
        return combine(Global.matmul, (self, other))

    def __rmatmul__(self, other: object) -> "GlobalArray":
        return combine(Global.matmul, (other, self))

    def __round__(self, ndigits: int | None = None) -> Any:
        """With no digits it reads an ``int``, or if it is traced, gives an array of one."""
        if ndigits is not None:
            return self.round(ndigits)
        if self._native.state == "traced":
            return self.round().astype(np.int64)
        return round(self._item())

    def __index__(self) -> int:
        if self.shape or self.dtype.kind not in "iu":
            message = f"an array of shape {self.shape} and dtype {self.dtype} is not one integer"
            raise failure(KindError, message, "reduce it, or convert it with astype")
        return int(self)

    def __contains__(self, value: object) -> bool:
        return bool((self == value).any())

    def __format__(self, spec: str) -> str:
        """With a format such as ``.2f``, it reads the one element."""
        return format(self._item(), spec) if spec else repr(self)

    def __getitem__(self, key: object) -> "GlobalArray":
        return self._call(Global.index, native_keys(self._device, key))

    def __iter__(self) -> Iterator["GlobalArray"]:
        return (self[row] for row in range(len(self)))

    def __setitem__(self, key: object, value: object) -> None:
        raise failure(
            KindError, "arrays can't be changed", "x.at[key].set(value) is a changed array"
        )

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *args: Any, **kwargs: Any) -> Any:
        return dispatch((ufunc, method), args, kwargs)

    def __array_function__(
        self, function: Any, types: object, args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> Any:
        return dispatch(function, args, kwargs)

    @classmethod
    def _wrap(cls, device: Device, native: NativeValue) -> Self:
        array = object.__new__(cls)
        array._device, array._native = device, native
        return array

    def _like(self, native: NativeValue) -> Self:
        array: Self = wrap(self._device, native)
        return array

    def _call(self, function: Callable[..., NativeValue], *arguments: object) -> Self:
        """Calls a native function whose first parameter is an array."""
        return self._like(function(self._native, *arguments))

    def _lenient(self, axis: Any) -> Any:
        """Many of NumPy's functions let a 0-d array have an axis 0 or -1, which means all of it."""
        return None if not self.shape and isinstance(axis, int) and axis in (0, -1) else axis

    def _along(self, function: Callable[..., NativeValue], axis: int | None, *rest: object) -> Self:
        if axis is None:
            return self.ravel()._call(function, 0, *rest)
        return self._call(function, given_axis(axis), *rest)

    def _describe(self) -> str:
        text = describe(self._native.type)
        if self._native.state == "given up":
            return text
        layout = self.layout
        return f"{text}, spec={layout.spec}, mesh={layout.mesh}" if layout else f"{text}, unplaced"

    def _read(self) -> NativeTensor:
        return Global.read(self._native)

    def _peek(self) -> NativeTensor:
        return Global.peek(self._native)


class _At:
    """``x.at``, and with a key, the elements that are to change."""

    __slots__ = ("_array", "_key")

    def __init__(self, array: GlobalArray, key: object = ()) -> None:
        self._array, self._key = array, key

    def __getitem__(self, key: object) -> "_At":
        return _At(self._array, key)

    def get(self) -> GlobalArray:
        """The elements."""
        return self._array[self._key]

    def set(self, value: object) -> GlobalArray:
        """The array with the elements replaced. Of repeated indices, the last wins."""
        return self._merge(Global.at_set, value)

    def add(self, value: object) -> GlobalArray:
        """The array with ``value`` added to the elements."""
        return self._merge(Global.at_add, value)

    def multiply(self, value: object) -> GlobalArray:
        """The array with the elements multiplied by ``value``."""
        return self._merge(Global.at_multiply, value)

    def min(self, value: object) -> GlobalArray:
        """The array with the elements lowered to ``value``."""
        return self._merge(Global.at_min, value)

    def max(self, value: object) -> GlobalArray:
        """The array with the elements raised to ``value``."""
        return self._merge(Global.at_max, value)

    def _merge(self, function: Callable[..., NativeValue], value: object) -> GlobalArray:
        array = self._array
        if array.dtype.kind == "c":
            return _pairs()._merged(array, function, self._key, value)  # type: ignore[no-any-return]
        return array._call(
            function, native_keys(array._device, self._key), as_term(array._device, value)
        )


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
    return array._call(Global.shard, layout)


def lift(*arrays: object) -> list[GlobalArray]:
    """Each as a global array, on the device of the first that has one. No array moves."""
    device = device_of(arrays)
    return [_lifted(device, array) for array in arrays]


def _lifted(device: Device, array: Any) -> GlobalArray:
    try:
        return GlobalArray._wrap(device, as_native(device, array))
    except ComplexError:
        return _pairs()(*(_lifted(device, it) for it in parts_of(array)))  # type: ignore[no-any-return]


def parts_of(data: Any) -> list[Any]:
    """The real part of an array or a number, and its imaginary part if it is complex."""
    if isinstance(data, _tree.Node):
        return [part for child in data._children() for part in parts_of(child)]
    if not isinstance(data, Value | complex | float | int | np.generic):
        data = as_array(data)
    return [data.real, data.imag] if _tree.is_complex(data) else [data]


def is_complex_dtype(dtype: Any) -> bool:
    try:
        return np.dtype(dtype) in (np.complex64, np.complex128)
    except (TypeError, ValueError):
        return False


def _pairs() -> Any:
    """The class of complex arrays, which is built on this module."""
    return _tree.COMPLEX[0]


def combine(
    function: Callable[..., NativeValue], arrays: Sequence[object], *arguments: object
) -> GlobalArray:
    """Calls a native function whose first parameter is a list of arrays, which it promotes."""
    device = device_of(arrays)
    try:
        natives = [as_native(device, it) for it in arrays]
    except ComplexError:
        return _pairs()._combined(function, lift(*arrays), arguments)  # type: ignore[no-any-return]
    result: GlobalArray = wrap(device, function(natives, *arguments))
    return result


def defers_to(other: object) -> bool:
    """Whether an operand asks for the operator itself, in NumPy's way, as a sparse matrix does."""
    return not isinstance(other, Value) and getattr(other, "__array_ufunc__", True) is None


def given_axis(axis: object) -> int:
    return _checks.integer(axis, "axis")


def given_axes(axis: Axes, keepdims: bool = False) -> tuple[Sequence[int] | None, bool]:
    return None if axis is None else _checks.lengths(axis), bool(keepdims)


def _one_or_all(axis: object) -> int | None:
    return None if axis is None else given_axis(axis)


def _named(dtype: DType) -> str | None:
    return None if dtype is None else dtype_name(dtype)


def plain_number(value: object, name: str) -> _params.Number:
    number = _params.number(value)
    if number is None:
        raise failure(KindError, f"{name} must be one number, not {value!r}", "give a number")
    return number
