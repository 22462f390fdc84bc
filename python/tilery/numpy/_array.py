"""The class of arrays: a handle on some memory, and a view of that."""

import functools
import math
import operator
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from .. import _tree
from .._array import LoopIndex, Value, apply_ufunc, device_of
from .._device import Device
from .._errors import ArgumentError, KindError, TileryError, failure
from .._global import GlobalArray, lift
from .._global.array import defers_to
from .._global.complex import peeked
from .._native import Value as NativeValue
from .._operators import BINARY
from .._types import TensorType
from ._memory import Derived, Memory, Part, copied
from ._rules import as_ours, check_cast, converted, fitted
from ._view import Shape, Stencil, View, whole_stencil

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12")
_CPU = (1, 0)
"""How DLPack names the host."""


class ndarray(Value, _tree.Node):
    """An array on the tiles that behaves as NumPy's does: it can be written to, as can its views.

    ``array`` is its elements now, as a ``GlobalArray``, and ``asarray`` goes the other way. Both
    are free. ``numpy.asarray`` reads it to the host.
    """

    __slots__ = ("_is_scalar", "_memory", "_root", "_stencil")
    __module__ = "tilery.numpy"
    __hash__ = None  # type: ignore[assignment]
    _memory: Memory
    _stencil: Stencil | None
    """``None`` until a view is needed, for an array that sees all its memory."""
    _root: Shape
    _is_scalar: bool
    """Whether it stands for one of NumPy's scalars, which never change."""

    def __init__(self, shape: Any, dtype: Any = float) -> None:
        made = _namespace().zeros(shape, dtype)
        self._see(made._memory, None, made.shape)

    def _see(
        self, memory: Memory, stencil: Stencil | None, root: Shape, device: Device | None = None
    ) -> Self:
        self._memory, self._stencil, self._root, self._is_scalar = memory, stencil, root, False
        self._device = device or memory.value._device
        return self

    @property
    def array(self) -> Any:
        """The elements now, as a ``GlobalArray``. Later writes don't change that."""
        value = self._memory.value
        if self._stencil is None and value.shape == self._root:
            return value
        return self._memory.read(self._view())

    @property
    def _native(self) -> NativeValue:  # type: ignore[override]
        native: NativeValue = self.array._native
        return native

    @property
    def shape(self) -> Shape:
        """The length of each axis. Setting it reshapes the array."""
        return self._root if self._stencil is None else self._stencil.shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        reshaped = self.reshape(shape, copy=False)
        self._see(reshaped._memory, reshaped._stencil, reshaped._root)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the elements."""
        return self._memory.value.dtype

    @property
    def aval(self) -> TensorType:
        """The shape and the dtype."""
        return TensorType(self.shape, self.dtype)

    itemsize = property(lambda self: self.dtype.itemsize, doc="The bytes in one element.")
    nbytes = property(lambda self: self.size * self.itemsize, doc="The bytes in all of them.")
    T = property(lambda self: self.transpose(), doc="A view with the axes reversed.")
    mT = property(lambda self: self.swapaxes(-1, -2), doc="A view with the last two swapped.")
    flat = property(
        lambda self: _Flat(self), lambda self, new: _Flat(self).__setitem__(slice(None), new)
    )
    real = property(
        lambda self: self._part("real"), lambda self, new: self.real.__setitem__(..., new)
    )
    imag = property(
        lambda self: self._part("imag"), lambda self, new: self.imag.__setitem__(..., new)
    )

    def _part(self, name: str) -> Any:
        if self.dtype.kind != "c":
            return self if name == "real" else wrapped(self.array.imag)

        if self._is_scalar:
            return wrapped(getattr(self.array, name))
        return object.__new__(ndarray)._see(
            Part(self._memory, name), self._stencil, self._root, self._device
        )

    def _view(self) -> View:
        return View.of(self._own_stencil(), self._root)

    def _own_stencil(self) -> Stencil:
        return whole_stencil(self._root) if self._stencil is None else self._stencil

    def _viewed(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """The view, or the views, that a function of NumPy's makes."""
        try:
            made = function(self._own_stencil(), *args, **kwargs)
        except (IndexError, TypeError, ValueError) as error:
            raise as_ours(error) from None
        return (
            self._through(made)
            if isinstance(made, np.ndarray)
            else type(made)(map(self._through, made))
        )

    def _through(self, stencil: Stencil) -> "ndarray":
        memory = Memory(self.array) if self._is_scalar else self._memory
        return object.__new__(ndarray)._see(memory, stencil, self._root, self._device)

    def transpose(self, *axes: Any) -> Any:
        """A view with the axes in the given order, or else reversed."""
        return self._viewed(np.ndarray.transpose, *axes)

    def swapaxes(self, axis1: int, axis2: int) -> Any:
        """A view with two axes swapped."""
        return self._viewed(np.swapaxes, axis1, axis2)

    def squeeze(self, axis: Any = None) -> Any:
        """A view without the given axes of length 1, or without all such axes."""
        return self._viewed(np.squeeze, axis)

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
        """A view of a diagonal, which can't be written to."""
        return self._viewed(np.diagonal, offset, axis1, axis2)

    def view(self, dtype: Any = None) -> Any:
        """Another handle on the same elements."""
        if dtype is not None and np.dtype(dtype) != self.dtype:
            message = f"view: an array of {self.dtype} can't be seen as {np.dtype(dtype)}"
            raise failure(
                KindError, message, "convert it with astype, or tl.ops.bitcast_convert_type"
            )
        return self._viewed(np.ndarray.view)

    def reshape(self, *shape: Any, order: str = "C", copy: bool | None = None) -> Any:
        """The elements in another shape: a view if NumPy's would be, and otherwise a copy."""
        if order == "F":
            return self.T.reshape(np.atleast_1d(shape[0] if len(shape) == 1 else shape)[::-1]).T
        lengths = self._viewed(
            lambda it: np.broadcast_to(np.empty((), it.dtype), it.shape).reshape(*shape)
        ).shape
        try:
            made = None if copy else self._viewed(np.ndarray.reshape, lengths, copy=False)
        except ValueError:
            if copy is False:
                raise
            made = None
        if made is None:
            return owning(self.array.reshape(lengths))
        if made.size == math.prod(self._root):
            made._root = lengths
        return made

    def ravel(self, order: str = "C") -> Any:
        """The elements as a vector: a view if they lie in order, and otherwise a copy."""
        ordered = self.T if order == "F" else self
        flat = ordered.reshape(-1)
        is_in_order = flat._own_stencil().strides == (1,) and not isinstance(flat._memory, Part)
        return flat if is_in_order or flat.size < 2 else flat.copy()

    def flatten(self, order: str = "C") -> Any:
        """A copy as a vector."""
        return (self.T if order == "F" else self).reshape(-1, copy=True)

    def copy(self, order: str = "C") -> "ndarray":
        """Another array with these elements. A whole one shares memory until either is written."""
        is_part = self.size < math.prod(self._root)
        return owning(copied(self.array) if is_part else self.array)

    def astype(
        self, dtype: Any, order: str = "K", casting: Any = "unsafe", *, copy: bool = True
    ) -> Any:
        """The values in another dtype."""
        if np.dtype(dtype) == self.dtype:
            return self.copy() if copy else self
        check_cast(self.dtype, np.dtype(dtype), casting)
        return (wrapped if self._is_scalar else owning)(converted(self.array, np.dtype(dtype)))

    def fill(self, value: Any) -> None:
        """Sets every element."""
        self[...] = value

    def sort(self, axis: int = -1, kind: object = None, *, stable: object = None) -> None:
        """Sorts in place."""
        self[...] = self.array.sort(axis)

    def item(self, *key: Any) -> Any:
        """Reads one element as a Python number."""
        chosen = self[key] if key[1:] else self.flat[key[0]] if key else self
        return chosen._item()

    def tobytes(self, order: Any = "C") -> bytes:
        """Reads the array as bytes."""
        return bytes(self.__array__().tobytes(order))

    def tolist(self) -> Any:
        """Reads the array as nested lists."""
        return self.__array__().tolist()

    def to_device(self, device: Any, /, *, stream: object = None) -> Any:
        """The array on a device, which it reaches through the host unless it is there."""
        return _namespace().asarray(self, device=device)

    def __getitem__(self, key: Any) -> Any:
        keys = [_key(it) for it in (key if type(key) is tuple else (key,))]
        if not all(map(_is_basic, keys)):
            chosen = tuple(keys)
            if all(_is_basic(it) or _is_computed(it) for it in keys) and self.array[chosen].ndim:
                memory = Derived(
                    lambda: self.array[chosen], functools.partial(self.__setitem__, chosen)
                )
                return object.__new__(ndarray)._see(memory, None, memory.value.shape, self._device)
            return wrapped(self.array[chosen])
        has_ellipsis = any(it is ... for it in keys)
        view = self._viewed(operator.getitem, (*keys, *[...] * (not has_ellipsis)))
        if has_ellipsis or view._stencil.ndim:
            return view
        scalar = object.__new__(ndarray)._see(
            view._memory.snapshot(view._view()), None, (), self._device
        )
        scalar._is_scalar = True
        return scalar

    def __setitem__(self, key: Any, value: Any) -> None:
        keys = [_key(it) for it in (key if type(key) is tuple else (key,))]
        if self._is_scalar:
            raise failure(
                KindError, "a scalar can't be changed", "make an array of it with array()"
            )
        if all(map(_is_basic, keys)):
            is_all = all(it is ... or it == slice(None) for it in keys) and len(keys) <= max(
                self.ndim, key is ...
            )
            has_ellipsis = any(it is ... for it in keys)
            target = (
                self
                if is_all
                else self._viewed(operator.getitem, (*keys, *[...] * (not has_ellipsis)))
            )
            target._write(value)
        else:
            new = self._cast(value)
            self._write(self.array.at[tuple(keys)].set(new))

    def _write(self, value: Any) -> None:
        """Sets all that this view sees."""
        memory = self._memory
        if self._stencil is not None and not self._stencil.flags.writeable:
            raise failure(ArgumentError, "assignment destination is read-only", "write to a copy")
        view = None if self._stencil is None and memory.value.shape == self._root else self._view()
        shares_memory = isinstance(value, ndarray) and value._memory is memory
        if shares_memory and value._view()[:3] == self._view()[:3]:
            return
        memory.prepare()
        new = fitted(self._cast(value), self.shape)
        if shares_memory and view:
            new = copied(new)
        memory.write(view, new)

    def _cast(self, value: Any) -> Any:
        """A global array of this dtype, or one of NumPy's scalars."""
        dtype = self.dtype
        if not isinstance(value, Value) and not _holds_arrays(value):
            try:
                value = np.asarray(value, dtype)[()]
            except (OverflowError, TypeError, ValueError) as error:
                raise as_ours(error) from None
            if not value.ndim:
                return value
        return converted(as_global(value, self._device), dtype)

    def __iter__(self) -> Iterator["ndarray"]:
        return (self[row] for row in range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self.array.__array__(dtype, copy)

    def __index__(self) -> int:
        return operator.index(self.array)

    def __contains__(self, value: object) -> bool:
        return bool((self == value).any())

    def __round__(self, ndigits: int | None = None) -> Any:
        return wrapped(round(self.array, ndigits))

    def __format__(self, spec: str) -> str:
        return format(self._item(), spec) if spec else str(self)

    def __str__(self) -> str:
        return self._text(str)

    def __repr__(self) -> str:
        return self._text(repr)

    def _text(self, show: Callable[[Any], str]) -> str:
        """Printing is not charged for."""
        try:
            return show(peeked(self.array))
        except TileryError:
            return f"array(shape={self.shape}, dtype={self.dtype})"

    def __copy__(self) -> Any:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Any:
        return self.copy()

    def __pos__(self) -> Any:
        return self._apply("positive", self)

    def __pow__(self, other: Any) -> Any:
        return (
            wrapped(self.array**other)
            if type(other) in (int, float)
            else self._apply("power", self, other)
        )

    def __matmul__(self, other: Any) -> Any:
        return wrapped(self.array @ (other if defers_to(other) else as_global(other, self._device)))

    def __rmatmul__(self, other: Any) -> Any:
        return wrapped(as_global(other, self._device) @ self.array)

    def __class_getitem__(cls, parameters: Any) -> Any:
        return cls

    def __array_namespace__(self, /, *, api_version: str | None = None) -> Any:
        if api_version not in (None, *API_VERSIONS):
            message = f"tilery.numpy doesn't follow version {api_version} of the array API standard"
            raise failure(ArgumentError, message, f"ask for one of {API_VERSIONS}")
        return _namespace()

    def __dlpack__(
        self,
        /,
        *,
        stream: Any = None,
        max_version: Any = None,
        dl_device: Any = None,
        copy: Any = None,
    ) -> Any:
        return self.__array__().__dlpack__(
            stream=stream, max_version=max_version, dl_device=dl_device, copy=copy
        )

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CPU

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(getattr(_namespace(), ufunc.__name__), method)(*args, **kwargs)

    def __array_function__(
        self, function: Any, types: object, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        path = [*function.__module__.split(".")[1:], function.__name__]
        return functools.reduce(getattr, path, _namespace())(*args, **kwargs)

    def _apply(self, ufunc: str, *operands: Any) -> Any:
        return apply(ufunc, operands, self._device)

    def _alias(self, operation: str) -> Any:
        return self.view()

    def _children(self) -> list[Any]:
        return [self.array]

    @classmethod
    def _of_children(cls, children: list[Any]) -> Any:
        (child,) = children
        return wrapped(child) if isinstance(child, Value) else child


class _Flat:
    """``a.flat``: the elements as a vector, which can be written to."""

    def __init__(self, array: ndarray) -> None:
        self._array = array

    def __len__(self) -> int:
        return self._array.size

    def __iter__(self) -> Any:
        return iter(self._array.reshape(-1))

    def __getitem__(self, key: Any) -> Any:
        chosen = self._array.reshape(-1)[key]
        return chosen if chosen._is_scalar else chosen.copy()

    def __setitem__(self, key: Any, value: Any) -> None:
        flat = self._array.reshape(-1)
        flat[key] = value
        if flat._memory is not self._array._memory:
            self._array[...] = flat.reshape(self._array.shape)


def _in_place(name: str) -> Callable[[ndarray, Any], Any]:
    def method(self: ndarray, other: Any) -> Any:
        result = getattr(self, f"__{name}__")(other)
        return result if self._is_scalar else stored(result, self)

    return method


for _name in BINARY:
    setattr(ndarray, f"__i{_name}__", _in_place(_name))


def stored(result: ndarray, out: Any, casting: Any = "same_kind") -> Any:
    """Writes a result to ``out``, and returns that."""
    if not isinstance(out, ndarray | np.ndarray):
        raise failure(
            KindError, f"out is a {type(out).__name__}", "give an array that can be written"
        )
    check_cast(result.dtype, out.dtype, casting)
    if np.broadcast_shapes(result.shape, out.shape) != out.shape:
        message = f"a result of shape {result.shape} doesn't fit an output of shape {out.shape}"
        raise failure(ArgumentError, message, "assign it to a name instead")
    out[...] = result
    return out


def owning(array: GlobalArray) -> ndarray:
    """A new array with these elements."""
    if array._device._native.is_tracing:
        array = array._alias("asarray")
    return object.__new__(ndarray)._see(Memory(array), None, array.shape, array._device)


def wrapped(result: Any) -> Any:
    """What a function returns, with arrays for the global ones. One with no axes is a scalar."""
    if isinstance(result, Value) and not isinstance(result, ndarray):
        made = owning(result if isinstance(result, GlobalArray) else lift(result)[0])
        made._is_scalar = not made._root
        return made
    if isinstance(result, tuple) and hasattr(result, "_make"):
        return result._make(map(wrapped, result))
    return type(result)(map(wrapped, result)) if isinstance(result, tuple | list) else result


def as_global(data: Any, device: Device | None = None) -> Any:
    """Anything that NumPy takes as an array. Host data has no place on the tiles yet."""
    if isinstance(data, ndarray):
        return data.array
    if isinstance(data, GlobalArray):
        return data
    if _holds_arrays(data):
        device = device_of(_tree.flatten(data)[0])
        return np.stack([as_global(it, device) for it in data])
    with device or device_of([data]):
        return lift(data)[0]


def apply(name: str, operands: Sequence[Any], device: Device) -> Any:
    """A ufunc, where NumPy's scalars count in promotion as arrays do."""
    given = [
        it.array
        if type(it) is ndarray
        else as_global(it, device)
        if type(it) in (list, tuple)
        else it
        for it in operands
    ]
    typed = [it.dtype for it in given if isinstance(it, np.generic | np.ndarray) and not it.ndim]
    if typed:
        first = int(name == "where")
        given[first:] = [_widened(it, typed) for it in given[first:]]
    return wrapped(apply_ufunc(device, name, given))


def _widened(operand: Any, others: Sequence[np.dtype[Any]]) -> Any:
    if not isinstance(operand, GlobalArray):
        return operand
    dtype = np.result_type(operand.dtype, *others)
    return operand.astype(
        dtype if dtype.kind != "c" or operand.dtype.kind == "c" else np.finfo(dtype).dtype
    )


def listed(given: Any) -> Any:
    """A shape, an axis or some counts. If they are on the device, they are read."""
    return np.asarray(given).tolist() if isinstance(given, Value) else given


def _namespace() -> Any:
    return sys.modules["tilery.numpy"]


def _holds_arrays(data: Any) -> bool:
    return isinstance(data, list | tuple) and any(
        isinstance(it, Value) or _holds_arrays(it) for it in data
    )


def _key(key: Any) -> Any:
    """An integer that can be read is read, since that makes a view."""
    if type(key) is slice:
        bounds = [key.start, key.stop, key.step]
        return slice(*map(_key, bounds)) if any(isinstance(it, Value) for it in bounds) else key
    if isinstance(key, Value):
        is_integer = not key.shape and key.dtype.kind in "iu"
        if is_integer and key._native.state == "live":
            return int(key)
        return key.array if isinstance(key, ndarray) else key
    return as_global(key) if _holds_arrays(key) else key


def _is_basic(key: Any) -> bool:
    if type(key) is slice:
        return not any(isinstance(it, Value) for it in (key.start, key.stop, key.step))
    return (
        key is None or key is ... or (isinstance(key, int | np.integer) and type(key) is not bool)
    )


def _is_computed(key: Any) -> bool:
    """Whether it would be basic, if its value were known."""
    return type(key) is slice or (
        isinstance(key, LoopIndex | GlobalArray) and not key.shape and key.dtype != bool
    )
