"""What all values share, and the two simple kinds: arrays on tiles, and loop indices."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

import numpy as np
import numpy.typing as npt

from . import _checks, _keys, _native, _params
from ._device import Device, current_device
from ._errors import ArgumentError, KindError, failure
from ._host import NDArray, numpy_dtype, to_numpy, to_tensor
from ._operators import Operators
from ._types import TensorType, describe

if TYPE_CHECKING:
    from ._global import GlobalArray

# Within a value's class, `_native` is its attribute rather than the module.
NativeTensor: TypeAlias = _native.Tensor
NativeSource: TypeAlias = _native.Value | _native.Global
Parts: TypeAlias = tuple[_native.Value, _native.Form | None]
Purpose: TypeAlias = Literal["keep", "carry", "read"] | _native.Form
"""Why a value is taken apart. A form means that it must stand in for an array that had that one."""


class Value(Operators):
    """What all values share. They are immutable."""

    __slots__ = ("__weakref__", "_device", "_native")
    _device: Device
    _native: _native.Value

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
        return tuple(self._native.type.shape)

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

    def __copy__(self) -> Self:
        return self._alias("copy")

    def __deepcopy__(self, memo: object) -> Self:
        return self._alias("copy")

    def __reduce__(self) -> Any:
        return self._device.__reduce__()

    def __repr__(self) -> str:
        start, state = f"{type(self).__name__}({self._describe()}", self._parts()[0].state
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

    def _parts(self, purpose: Purpose = "keep") -> Parts:
        """What a program or a loop takes in its place, and what ``wrap`` needs beside that."""
        return self._native, None

    def _source(self) -> NativeSource:
        """What a put or a gather reads."""
        return self._native

    def _item(self) -> Any:
        array = self.__array__()
        if array.size != 1:
            message = f"an array of shape {self.shape} is not one number or truth value"
            raise failure(ArgumentError, message, "reduce it first, or read it with np.asarray")
        return array.item()

    def _alias(self, operation: str) -> Self:
        """Another handle on the same shards, which can be given up without affecting this one."""
        native, form = self._parts()
        alias: Self = wrap(self._device, native.alias(self._device._native, operation), form)
        return alias

    def _op(self, name: str, *operands: Any, **params: Any) -> Any:
        return run_map(name, operands, _params.of_op(params))[0]

    def _operand(self, other: Any) -> Any:
        number = _params.number(other)
        if number is None:
            return other if isinstance(other, Value) else _refuse_operand("operator", other)
        return scalar(self._device, "operator", number, self._native.type.dtype)


class LoopIndex(Value):
    """A loop's index, or a scalar computed from it. Every tile knows it, at no cost.

    It can be an operand of an op, an index of ``tile_gather``, a bound of an inner loop, or a
    predicate.
    """

    __slots__ = ()


class TileShardedArray(Value):
    """An array with one shard on each entry of ``tiles``, along axis 0.

    The constructor is ``tile_put_sharded``. Indexing makes free views: the first key selects shards
    and keeps the axis, and the others must have step 1 and leave each shard contiguous. A shard is
    charged to its tile until the last array that can see it is gone.
    """

    __slots__ = ()

    def __init__(self, a: object, tiles: _checks.Integers) -> None:
        placed = put("tile_put_sharded", a, tiles)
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
        return _as_global(self._device, self._native, None)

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

    def _view(self, make: Any, *arguments: object) -> "TileShardedArray":
        return wrap_tiles(self._device, make(self._device._native, self._native, *arguments))


_BY_PLACE: dict[str, type[Value]] = {"everywhere": LoopIndex, "tiles": TileShardedArray}


def wrap(device: Device, native: _native.Value, form: _native.Form | None = None) -> Any:
    """The value in the class for its place. With a form, or on the host, it is a global array."""
    kind = _BY_PLACE.get(native.place)
    if kind is None or form is not None:
        return _as_global(device, native, form)
    value = object.__new__(kind)
    value._device, value._native = device, native
    return value


def _as_global(device: Device, native: _native.Value, form: _native.Form | None) -> "GlobalArray":
    from ._global import GlobalArray  # It builds on this module.

    return GlobalArray._wrap(device, _native.Global(native, form))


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
    """A value with the same type and elements. Anything that isn't a ``Value`` is host data."""
    source = as_source(device, data)
    return source if isinstance(source, _native.Value) else source.to_value()


def as_tensor(array: object) -> _native.Tensor:
    """Host data, or a device's array, which is transferred without a copy through NumPy."""
    if isinstance(array, Value):
        return array._read()
    if isinstance(array, Mapping):
        raise failure(KindError, "one array is needed here, not a mapping", "pick one of them")
    return to_tensor(array)


def as_source(device: Device, data: object) -> NativeSource:
    if isinstance(data, Value):
        return data._source()
    return _native.Value.host(device._native, to_tensor(data))


def as_parts(device: Device, data: object, purpose: Purpose = "keep") -> Parts:
    """``Value._parts``, for host data too."""
    if isinstance(data, Value):
        return data._parts(purpose)
    native = as_native(device, data)
    return (native, None) if purpose in ("keep", "read") else wrap(device, native)._parts(purpose)


def scalar(device: Device, operation: str, number: _params.Number, dtype: str) -> LoopIndex:
    """A number that every tile knows."""
    index: LoopIndex = wrap(device, _native.Value.scalar(device._native, operation, number, dtype))
    return index


def tile_arrays(operation: str, arrays: Sequence[object]) -> tuple[Device, list[_native.Value]]:
    natives = [x._native if isinstance(x, Value) else _refuse_operand(operation, x) for x in arrays]
    return device_of(arrays), natives


def put(operation: str, source: object, tiles: _checks.Integers) -> TileShardedArray:
    device, placed = device_of([source]), _checks.integers(tiles, "tiles")
    return wrap_tiles(
        device, _native.put(device._native, operation, as_source(device, source), placed)
    )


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
    natives = [x._native if isinstance(x, Value) else _number_operand(name, x) for x in operands]
    results = _native.map(
        device._native, name, vertex, params, natives, tiles, sync, inplace, given_up
    )
    return [wrap(device, result) for result in results]


def _number_operand(operation: str, operand: object) -> _params.Number:
    number = _params.number(operand)
    return _refuse_operand(operation, operand) if number is None else number


def _refuse_operand(operation: str, operand: object) -> Any:
    raise failure(
        KindError,
        f"{operation}: expected an array on tiles, and got {type(operand).__name__}",
        "place host data with tile_put_sharded or tile_put_replicated first",
    )


def _lengths(shape: tuple[_checks.Shape, ...]) -> tuple[int, ...]:
    """Takes ``reshape(2, 3)`` as well as ``reshape((2, 3))``."""
    return _checks.lengths(shape[0] if len(shape) == 1 else shape)
