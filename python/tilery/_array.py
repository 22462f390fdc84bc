"""What all values share, and the two simple kinds: arrays on tiles, and loop indices."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
import numpy.typing as npt

from . import _checks, _keys, _native, _params, _tree
from ._device import Device, current_device
from ._dispatch import IMPLEMENTED, dispatch
from ._errors import ArgumentError, ComplexError, KindError, failure
from ._host import NDArray, dtype_name, numpy_dtype, to_numpy, to_tensor
from ._operators import Operators
from ._types import TensorType, describe

if TYPE_CHECKING:
    from ._global import GlobalArray

# Within a value's class, `_native` is its attribute rather than the module.
NativeTensor: TypeAlias = _native.Tensor
Term: TypeAlias = _native.Value | _params.Number | tuple[_params.Number, str]
"""An operand of a ufunc. One of NumPy's scalars comes with its dtype."""

UFUNCS = {ufunc.name: ufunc for ufunc in _native.Ufunc.all()}
_BY_PLACE: dict[str, type["Value"]] = {}
# The op that an operator is on tile arrays, where its name is not the ufunc's.
_OPS = {
    **{"subtract": "sub", "multiply": "mul", "divide": "div", "power": "pow", "negative": "neg"},
    **{"invert": "bitwise_not", "left_shift": "shift_left", "equal": "eq", "not_equal": "ne"},
    **{"less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge"},
}


class Value(Operators):
    """What all values share. They are immutable."""

    __slots__ = ("__weakref__", "_device", "_native")
    _device: Device
    _native: _native.Value

    def __init_subclass__(cls, places: Sequence[str] = ()) -> None:
        """``wrap`` gives this class to the native values in ``places``."""
        _BY_PLACE.update(dict.fromkeys(places, cls))

    @property
    def device(self) -> Device:
        """The device that made it."""
        return self._device

    @property
    def aval(self) -> TensorType:
        """The type of the whole value, with its tiles if it has any."""
        return TensorType._wrap(self._native.type)

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self._native.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the elements."""
        return numpy_dtype(self._native.type.dtype)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    def astype(self, dtype: npt.DTypeLike) -> Any:
        """The values in another dtype, as ``ops.convert_element_type`` gives them."""
        return self._op("convert_element_type", self, new_dtype=dtype)

    def __len__(self) -> int:
        if not self.shape:
            raise failure(KindError, "a 0-d value has no length", "use its size")
        return self.shape[0]

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> NDArray:
        """Transfers the value to the host, as a new NumPy array."""
        if copy is False:
            raise failure(ArgumentError, "reading a device's array always copies", "allow the copy")
        array = to_numpy(self._read())
        return array if dtype is None else array.astype(dtype, copy=False)

    def __bool__(self) -> bool:
        return bool(self._item())

    def __int__(self) -> int:
        return int(self._item())

    def __float__(self) -> float:
        return float(self._item())

    def __complex__(self) -> complex:
        return complex(self._item())

    def __copy__(self) -> Self:
        return self._alias("copy")

    def __deepcopy__(self, memo: object) -> Self:
        return self._alias("copy")

    def __reduce__(self) -> Any:
        message = "an array is on its device, and can't be pickled"
        raise failure(KindError, message, "read it first, with numpy.asarray(x)")

    def __repr__(self) -> str:
        start, state = f"{type(self).__name__}({self._describe()}", self._native.state
        if state != "live":
            return f"{start}, {state})"
        try:
            values = to_numpy(self._peek())
        except (KindError, MemoryError):
            return f"{start})"
        text = np.array2string(values, separator=", ", threshold=64, edgeitems=2)
        separator = "\n" if "\n" in text else " "
        return f"{start},{separator}{text})"

    def _describe(self) -> str:
        return describe(self._native.type)

    def _read(self) -> NativeTensor:
        return self._native.read(self._device._native)

    def _peek(self) -> NativeTensor:
        """Some or all of the values, at no charge."""
        return self._native.peek()

    def _item(self) -> Any:
        array = self.__array__()
        if array.size != 1:
            message = f"an array of shape {self.shape} is not one number or truth value"
            raise failure(ArgumentError, message, "reduce it first, or read it with np.asarray")
        return array.item()

    def _alias(self, operation: str) -> Self:
        """Another handle on the same shards, which can be given up without affecting this one."""
        alias: Self = wrap(self._device, self._native.alias(self._device._native, operation))
        return alias

    def _op(self, name: str, *operands: Any, **params: Any) -> Any:
        return run_map(name, operands, _params.of_op(params))[0]

    def _apply(self, ufunc: str, *operands: Any) -> Any:
        """A plain number leaves a tile array to apply its own rules."""
        for other in operands:
            if isinstance(other, TileShardedArray) and self._native.is_weak:
                return other._apply(ufunc, *operands)
        device = self._device
        return apply_ufunc(device, ufunc, operands)


class LoopIndex(Value, places=["everywhere"]):
    """A loop's index, or a scalar computed from it. Every tile knows it, at no cost.

    It can be an operand of an op, an index of an array or of ``tile_gather``, a bound of an inner
    loop, or a predicate. Like a plain number, it takes the dtype of an array that it meets.
    """

    __slots__ = ()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *args: Any, **kwargs: Any) -> Any:
        if method == "__call__" and not kwargs and (ufunc, method) in IMPLEMENTED:
            return dispatch((ufunc, method), args, kwargs)
        return _on_host(getattr(ufunc, method), args, kwargs)

    def __array_function__(
        self, function: Any, types: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> Any:
        if function in (np.where, np.clip):
            return dispatch(function, args, kwargs)
        # Any other function is a global array's to run, or else NumPy reads the number.
        if any(issubclass(it, Value) and it is not LoopIndex for it in types):
            return NotImplemented
        return function._implementation(*args, **kwargs)


def _on_host(function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    return function(*(np.asarray(it) if isinstance(it, LoopIndex) else it for it in args), **kwargs)


class TileShardedArray(Value, places=["tiles"]):
    """An array with one shard on each entry of ``tiles``, along axis 0.

    The constructor is ``tile_put_sharded``. Indexing makes free views: the first key selects shards
    and keeps the axis, and the others must have step 1 and leave each shard contiguous. A shard is
    charged to its tile until the last array that can see it is gone.
    """

    __slots__ = ()

    def __init__(self, a: object, tiles: _checks.Integers) -> None:
        placed = put(_native.put_sharded, a, tiles)
        self._device, self._native = placed._device, placed._native

    @property
    def tiles(self) -> tuple[int, ...]:
        """The tile of each shard."""
        return tuple(self._native.type.tiles or ())

    @property
    def num_tiles(self) -> int:
        """The length of the tile list, which is that of axis 0."""
        return self.shape[0]

    @property
    def tile_shape(self) -> tuple[int, ...]:
        """The shape of one shard."""
        return self.shape[1:]

    @property
    def tile_aval(self) -> TensorType:
        """The type of one shard."""
        return TensorType(self.tile_shape, self.dtype)

    @property
    def array(self) -> "GlobalArray":
        """The same data as a global array, whose axis 0 is split over a mesh axis ``tiles``."""
        array: GlobalArray = wrap(self._device, _native.Global.array(self._native))
        return array

    def __getitem__(self, key: object) -> "TileShardedArray":
        return self._view(_native.index, _keys.resolve(key, self.shape))

    def __iter__(self) -> Iterator["TileShardedArray"]:
        return (self[shard] for shard in range(len(self)))

    def __setitem__(self, key: object, value: object) -> None:
        remedy = "ops.dynamic_update_slice and ops.scatter return a changed array"
        raise failure(KindError, "arrays can't be changed", remedy)

    def __matmul__(self, other: "TileShardedArray") -> "TileShardedArray":
        """The matrix product on each tile. Leading axes of the shards are a batch."""
        if not isinstance(other, TileShardedArray):
            _refuse_operand("@", other)
        left, right = self.ndim - 1, other.ndim - 1
        batch = range(max(min(left, right) - 2, 0))
        if right > 2 and left != right:
            message = f"@ can't pair shards of shapes {self.tile_shape} and {other.tile_shape}"
            raise failure(ArgumentError, message, "use ops.dot_general")
        numbers = (([left - 1], [max(right - 2, 0)]), (batch, batch))
        product: TileShardedArray = self._op("dot_general", self, other, dimension_numbers=numbers)
        return product

    def reshape(self, *shape: _checks.Shape) -> "TileShardedArray":
        """A view in another shape. Axis 0 must stay the number of tiles, or be -1."""
        return self._view(_native.reshape, _lengths(shape), True)

    def tile_reshape(self, *shape: _checks.Shape) -> "TileShardedArray":
        """A view with each shard in another shape, in which one length may be -1."""
        return self._view(_native.reshape, _lengths(shape), False)

    def squeeze(self) -> "TileShardedArray":
        """A view without the axes of length 1. Axis 0 always stays."""
        return self._view(_native.squeeze)

    def full_like(self, value: _params.Number) -> "TileShardedArray":
        """An array of this shape and dtype, on these tiles, that holds ``value`` throughout."""
        params = {"shape": self.tile_shape, "fill_value": value, "dtype": self.dtype}
        plain = _params.of_op(params)
        with self._device:
            full: TileShardedArray = run_map("full", (), plain, tiles=self.tiles)[0]
        return full

    @classmethod
    def concatenate(cls, arrays: Iterable["TileShardedArray"]) -> "TileShardedArray":
        """Joins arrays along axis 0, tile lists too. Nothing moves."""
        device, natives = tile_arrays("concatenate", _checks.items(arrays, "the arrays"))
        return wrap_tiles(device, _native.concatenate(device._native, natives))

    def _apply(self, ufunc: str, *operands: Any) -> Any:
        """Dtypes are never promoted."""
        last = operands[-1]
        if ufunc == "divide" and self.dtype.kind in "iu":
            message = f"/ would turn {self.dtype} into floats, and dtypes are never promoted"
            raise failure(KindError, message, "use // or ops.div, or convert with astype first")
        if ufunc == "power" and type(last) is int and abs(last) < 2**31:
            return self._op("integer_pow", self, y=last)
        if ufunc == "right_shift":
            fill = "logical" if self.dtype.kind == "u" else "arithmetic"
            return run_map(f"shift_right_{fill}", operands, {})[0]
        return run_map(_OPS.get(ufunc, ufunc), operands, {})[0]

    def _view(self, make: Any, *arguments: object) -> "TileShardedArray":
        return wrap_tiles(self._device, make(self._device._native, self._native, *arguments))


def wrap(device: Device, native: _native.Value) -> Any:
    """The value in the class for its place."""
    value = object.__new__(_BY_PLACE[native.place])
    value._device, value._native = device, native
    return value


def apply_ufunc(device: Device, name: str, operands: Sequence[Any]) -> Any:
    try:
        terms = [as_term(device, it) for it in operands]
    except ComplexError:
        pairs: Any = _tree.COMPLEX[0]
        return pairs._ufunc(device, name, operands)
    return wrap(device, UFUNCS[name].apply(terms))


def wrap_tiles(device: Device, native: _native.Value) -> TileShardedArray:
    array: TileShardedArray = wrap(device, native)
    return array


def device_of(values: Iterable[object]) -> Device:
    """The device of the first value among these, or else the current one."""
    for value in values:
        if isinstance(value, Value):
            return value._device
    return current_device()


def as_native(device: Device, data: object) -> _native.Value:
    """Anything that isn't a ``Value`` is host data."""
    if isinstance(data, Value):
        return data._native
    return _native.Value.host(device._native, to_tensor(data))


def as_rows(device: Device, data: object) -> _native.Value:
    """Like ``as_native``, for an exchange to read. A global array is put on tiles by rows."""
    native = as_native(device, data)
    return _native.Global.to_value(native) if native.place == "global" else native


def as_argument(device: Device, data: object) -> _native.Value:
    """Like ``as_native``, for a program. A number stays weak."""
    if isinstance(data, Value) or _params.number(data) is None:
        return as_native(device, data)
    return _native.Value.number(device._native, to_tensor(data))


def as_term(device: Device, operand: Any) -> Term:
    if isinstance(operand, Value):
        return operand._native
    number = _params.number(operand)
    if number is None:
        return as_native(device, operand)
    return (number, dtype_name(operand.dtype)) if hasattr(operand, "dtype") else number


def as_tensor(array: object) -> _native.Tensor:
    """Host data, or a device's array, which is transferred without a copy through NumPy."""
    if isinstance(array, Value):
        return array._read()
    if isinstance(array, Mapping):
        raise failure(KindError, "one array is needed here, not a mapping", "pick one of them")
    return to_tensor(array)


def scalar(device: Device, operation: str, number: _params.Number, dtype: str) -> LoopIndex:
    """A number that every tile knows."""
    index: LoopIndex = wrap(device, _native.Value.scalar(device._native, operation, number, dtype))
    return index


def tile_arrays(operation: str, arrays: Sequence[object]) -> tuple[Device, list[_native.Value]]:
    natives = [x._native if isinstance(x, Value) else _refuse_operand(operation, x) for x in arrays]
    return device_of(arrays), natives


def put(
    place: Callable[..., _native.Value], source: object, tiles: _checks.Integers
) -> TileShardedArray:
    device, placed = device_of([source]), _checks.integers(tiles, "tiles")
    return wrap_tiles(device, place(device._native, as_native(device, source), placed))


def run_map(
    name: str,
    operands: Sequence[object],
    params: Mapping[str, Any],
    *,
    vertex: object = None,
    tiles: Sequence[int] | None = None,
    sync: bool = False,
    inplace: bool = False,
    given_up: Sequence[int] = (),
) -> list[Any]:
    device = device_of(operands)
    natives = [x._native if isinstance(x, Value) else _plain(name, x, operands) for x in operands]
    results = _native.map(
        device._native, name, vertex, params, natives, tiles, sync, inplace, given_up
    )
    return [wrap(device, result) for result in results]


def _plain(operation: str, operand: object, operands: Sequence[object]) -> Any:
    """A number, or host data beside a global array."""
    number = _params.number(operand)
    if number is not None:
        return number
    places = {it._native.place for it in operands if isinstance(it, Value)}
    if "tiles" in places or not places & {"host", "global"}:
        _refuse_operand(operation, operand)
    return as_native(device_of(operands), operand)


def _refuse_operand(operation: str, operand: object) -> Any:
    raise failure(
        KindError,
        f"{operation}: expected an array on tiles, and got {type(operand).__name__}",
        "place host data with tile_put_sharded or tile_put_replicated first",
    )


def _lengths(shape: tuple[_checks.Shape, ...]) -> tuple[int, ...]:
    """Takes ``reshape(2, 3)`` as well as ``reshape((2, 3))``."""
    return _checks.lengths(shape[0] if len(shape) == 1 else shape)
