"""What a traced vertex gets in place of a NumPy array: a global array that can be assigned to."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from .._array import LoopIndex, Value
from .._errors import KindError, TraceError, failure
from .._global.array import lift
from .._operators import BINARY, Operators

# In NumPy these may give a view, which later writes to either array would show in.
_MAY_VIEW = frozenset(
    {"T", "mT", "transpose", "swapaxes", "moveaxis", "reshape", "ravel", "squeeze", "expand_dims"}
    | {"flip", "fliplr", "flipud", "diag", "diagonal", "broadcast_to", "split"}
)
_MERGES = {np.add: "add", np.multiply: "multiply", np.minimum: "min", np.maximum: "max"}
_FACTS = frozenset({"shape", "dtype", "ndim", "size", "nbytes"})


class _Memory:
    """The elements of an array that is no slice of another."""

    def __init__(self, array: Any, is_writable: bool, relatives: list["_Memory"]) -> None:
        self._array, self.is_writable = array, is_writable
        # The memories that NumPy might have made one with this.
        self.relatives = relatives
        self.is_operand = False
        relatives.append(self)

    def read(self) -> Any:
        if self._array is None:
            message = (
                "this array was written through a reshaped or transposed view, or its base was"
            )
            raise failure(TraceError, message, "write to the array or a slice of it, or to a copy")
        return self._array

    def write(self, array: Any) -> None:
        if not self.is_writable:
            message = "assignment destination is read-only"
            raise failure(KindError, message, "list the operand in inplace=, or write to a copy")
        for relative in self.relatives:
            relative._array = None
        self._array = array


class Tracer(Operators):
    """An array, or a slice of one by the ``keys`` in turn."""

    __slots__ = ("_keys", "_memory")

    def __init__(self, memory: _Memory, keys: tuple[Any, ...] = ()) -> None:
        self._memory, self._keys = memory, keys

    @classmethod
    def of(cls, array: Any) -> "Tracer":
        return cls(_Memory(array, True, []))

    @classmethod
    def operand(cls, array: Any, is_writable: bool) -> "Tracer":
        memory = _Memory(array, is_writable, [])
        memory.is_operand = not isinstance(array, LoopIndex)
        return cls(memory)

    @property
    def value(self) -> Any:
        """The elements as they are now."""
        array = self._memory.read()
        for key in self._keys:
            array = array[key]
        return array

    def __getattr__(self, name: str) -> Any:
        if name in _FACTS:
            return getattr(self.value, name)
        if name.startswith("_"):
            raise AttributeError(name)
        if not hasattr(np.ndarray, name):
            raise AttributeError(f"'numpy.ndarray' object has no attribute {name!r}")
        try:
            found = getattr(self.value, name)
        except AttributeError:
            message = f"an array's `{name}` has no built-in op"
            raise failure(TraceError, message, "write it with other functions") from None
        if callable(found):
            return lambda *args, **kwargs: _call(found, name, args, kwargs, self)
        return _wrapped(found, self if name in _MAY_VIEW else None)

    def __getitem__(self, key: Any) -> "Tracer":
        parts = key if isinstance(key, tuple) else (key,)
        selected = self.value[_unwrapped(key)]
        is_view = all(map(_is_basic, parts)) and (selected.ndim or any(it is ... for it in parts))
        keys = (*self._keys, _unwrapped(key))
        return Tracer(self._memory, keys) if is_view else Tracer.of(selected)

    def __setitem__(self, key: Any, value: Any) -> None:
        array, key, value = self.value, _unwrapped(key), _unwrapped(value)
        if isinstance(value, Value | np.ndarray) and not isinstance(value, LoopIndex):
            value = value.astype(array.dtype)
        elif not isinstance(value, Value):
            value = np.array(value, array.dtype)
        if isinstance(key, Value) and key.dtype == bool and key.shape == array.shape:
            self._assign(np.where(key, _one_number(value), array))
        else:
            self._assign(array.at[key].set(value))

    def _assign(self, value: Any) -> None:
        enclosing = [self._memory.read()]
        for key in self._keys[:-1]:
            enclosing.append(enclosing[-1][key])
        for array, key in zip(enclosing[::-1], self._keys[::-1], strict=False):
            value = array.at[key].set(value)
        self._memory.write(value)

    def fill(self, value: Any) -> None:
        self[...] = value

    def sort(self, axis: int = -1, kind: object = None, *, stable: object = None) -> None:
        self._assign(self.value.sort(axis))

    def item(self) -> "Tracer":
        return Tracer.of(self.value.reshape(()))

    def _apply(self, ufunc: str, *operands: Any) -> Any:
        return getattr(np, ufunc)(*operands)

    def __pow__(self, other: Any) -> Any:
        return _wrapped(self.value ** _unwrapped(other))

    def __matmul__(self, other: Any) -> Any:
        return np.matmul(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return np.matmul(other, self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *args: Any, **kwargs: Any) -> Any:
        if method == "at" and ufunc in _MERGES and isinstance(args[0], Tracer):
            array, key, value = _unwrapped(args)
            return args[0]._assign(getattr(array.at[key], _MERGES[ufunc])(value))
        return _call(getattr(ufunc, method), ufunc.__name__, args, kwargs, self)

    def __array_function__(
        self, function: Any, types: object, args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> Any:
        return _call(function, function.__name__, args, kwargs, self)

    def __len__(self) -> int:
        return len(self.value)

    def __iter__(self) -> Iterator["Tracer"]:
        return (self[row] for row in range(len(self)))

    def __array__(self, *args: Any, **kwargs: Any) -> Any:
        message = "it needs the values of an array, and a trace has only shapes and dtypes"
        raise failure(TraceError, message, "choose with np.where, and start from np.zeros_like")

    __bool__ = __int__ = __float__ = __index__ = __array__

    def __repr__(self) -> str:
        return f"<traced {self.dtype} array of shape {self.shape}>"


def _in_place(ufunc: np.ufunc) -> Callable[[Tracer, Any], Any]:
    def operator(self: Tracer, other: Any) -> Any:
        # A 0-d result is one of NumPy's scalars, which never change.
        is_scalar = not self.ndim and not self._keys and not self._memory.is_operand
        return ufunc(self, other) if is_scalar else ufunc(self, other, out=self)

    return operator


for _name, _ufunc in BINARY.items():
    setattr(Tracer, f"__i{_name}__", _in_place(_ufunc))


def _call(
    function: Callable[..., Any], name: str, args: Any, kwargs: Mapping[str, Any], first: Tracer
) -> Any:
    keywords = dict(kwargs)
    out = keywords.pop("out", None)
    result = function(*_unwrapped(args), **{key: _unwrapped(it) for key, it in keywords.items()})
    if out is None:
        return _wrapped(result, first if name in _MAY_VIEW else None)
    [out] = out if isinstance(out, tuple) else [out]
    if not isinstance(out, Tracer):
        message = "it writes to a NumPy array that it didn't make from an operand"
        raise failure(TraceError, message, "make the array with np.zeros_like")
    if not np.can_cast(result.dtype, out.dtype, "same_kind"):
        message = f"np.{name} gives {result.dtype}, which can't be written to {out.dtype}"
        raise failure(KindError, message, "convert it with astype")
    out._assign(np.broadcast_to(lift(result)[0].astype(out.dtype), out.shape))
    return out


def _wrapped(result: Any, viewed: Tracer | None = None) -> Any:
    if isinstance(result, list | tuple):
        return type(result)(_wrapped(it, viewed) for it in result)
    if not isinstance(result, Value):
        return result
    if result.dtype.kind == "c":
        raise failure(KindError, "it makes complex numbers", "work on real and imaginary parts")
    if viewed is None:
        return Tracer.of(result)
    return Tracer(_Memory(result, viewed._memory.is_writable, viewed._memory.relatives))


def _unwrapped(given: Any) -> Any:
    if isinstance(given, list | tuple):
        return (list if isinstance(given, list) else tuple)(map(_unwrapped, given))
    return given.value if isinstance(given, Tracer) else given


def _is_basic(key: object) -> bool:
    if isinstance(key, Tracer):
        return not key.ndim and key.dtype != bool
    return key is None or key is ... or isinstance(key, slice | int | np.integer)


def _one_number(value: Any) -> Any:
    if value.size != 1:
        message = "it assigns several values through a mask, whose count depends on the data"
        raise failure(TraceError, message, "choose with np.where")
    return value
