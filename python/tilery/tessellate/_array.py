"""Arrays with one shard on each of some tiles, and the calls that place and move them.

In a jaxpr such an array is an ordinary one. Its translation is a tile array seen as a global array,
which costs nothing, and nor does putting that on the tiles where it lies.
"""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from .. import _array, _checks, _control, _placement, ops
from .._device import current_device
from .._errors import ArgumentError, KindError, RangeError, failure
from ..jax import _internals
from ..jax._translate import Translator
from ..jax._values import Deferred
from ._primitive import tile_primitive

Tiles: TypeAlias = tuple[int, ...]


def as_tiles(tiles: Iterable[int]) -> Tiles:
    return tuple(map(int, _checks.integers(tiles, "tiles")))


@jax.tree_util.register_pytree_node_class
@dataclasses.dataclass(frozen=True)
class TileShardedArray:
    """A JAX array whose row ``i`` lies on ``tiles[i]``. It is a pytree, whose tiles are static."""

    array: Any
    tiles: Tiles

    def __post_init__(self) -> None:
        object.__setattr__(self, "tiles", as_tiles(self.tiles))
        _check_rows("TileShardedArray", self.array, self.tiles)

    def tree_flatten(self) -> tuple[tuple[Any], Tiles]:
        """For JAX."""
        return (self.array,), self.tiles

    @classmethod
    def tree_unflatten(cls, tiles: Tiles, children: Sequence[Any]) -> "TileShardedArray":
        """For JAX, which may put anything in the array's place."""
        made = object.__new__(cls)
        vars(made).update(array=children[0], tiles=tiles)
        return made

    @property
    def aval(self) -> Any:
        """The type of the whole array."""
        return jax.core.ShapedArray(self.shape, self.dtype)

    @property
    def tile_aval(self) -> Any:
        """The type of one shard."""
        return jax.core.ShapedArray(self.tile_shape, self.dtype)

    shape = property(lambda self: self.array.shape, doc="The whole array's shape.")
    dtype = property(lambda self: self.array.dtype, doc="The type of the elements.")
    size = property(lambda self: self.array.size, doc="The elements on all the tiles.")
    num_tiles = property(lambda self: len(self.tiles), doc="The length of axis 0.")
    tile_shape = property(lambda self: self.array.shape[1:], doc="One shard's shape.")
    device_array = property(lambda self: self.array, doc="Another name for ``array``.")

    def reshape(self, shape: Sequence[int]) -> "TileShardedArray":
        """A view in another shape, whose first length is that of ``tiles``, or -1."""
        if not shape or shape[0] not in (-1, self.num_tiles):
            message = f"reshape: {tuple(shape)} would change the axis of the {self.num_tiles} tiles"
            raise failure(ArgumentError, message, "reshape the array, and put that on tiles")
        return self.tile_reshape(shape[1:])

    def tile_reshape(self, shape: Sequence[int]) -> "TileShardedArray":
        """A view with each shard in another shape."""
        return _placed(_reshape_p, [self.array], self.tiles, shape=tuple(shape))

    def squeeze(self) -> "TileShardedArray":
        """A view without the shards' axes of length 1."""
        return self.tile_reshape([it for it in self.tile_shape if it != 1])

    def __len__(self) -> int:
        return len(self.tiles)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self.array, dtype)

    def __getitem__(self, key: Any) -> "TileShardedArray":
        """A view. The first key selects shards, and keeps its axis."""
        first, *rest = key if isinstance(key, tuple) else (key,)
        check_tile_array_multi_slice((first, *rest), self.shape)
        if not isinstance(first, slice):
            first = range(len(self))[first]
            first = slice(first, first + 1)
        keys = tuple(
            (it.start, it.stop, it.step) if isinstance(it, slice) else int(it)
            for it in (first, *rest)
        )
        (array,) = _index_p.bind(self.array, tiles=self.tiles, keys=keys)
        return TileShardedArray(array, self.tiles[first])

    @classmethod
    def concatenate(cls, arrays: Sequence["TileShardedArray"]) -> "TileShardedArray":
        """Joins arrays along axis 0, and their tiles too. Nothing moves."""
        parts, tiles = unpacked("concatenate", arrays)
        return cls(_concatenate_p.bind(*parts, tiles=tiles)[0], sum(tiles, ()))


def check_tile_array_multi_slice(slices: tuple[Any, ...], shape: Sequence[int]) -> bool:
    """``True``, or a ``ValueError`` unless the keys leave each shard in one piece."""
    spans = list(zip(slices, shape, strict=False))[1:]
    ranges = [range(length)[it] if isinstance(it, slice) else range(1) for it, length in spans]
    is_cut = [len(it) < length for it, (_, length) in zip(ranges, spans, strict=True)]
    has_gaps = any(
        it.step != 1 or (len(it) > 1 and any(is_cut[at + 1 :])) for at, it in enumerate(ranges)
    )
    if len(slices) > len(shape) or has_gaps:
        message = f"the keys {slices} don't give a contiguous part of each shard of {tuple(shape)}"
        raise failure(ArgumentError, message, "index the array, and put that on tiles")
    return True


def unpacked(operation: str, arrays: Sequence[object]) -> tuple[list[Any], tuple[Tiles, ...]]:
    """The JAX arrays of some tile arrays, and their tiles."""
    checked = [it for it in arrays if isinstance(it, TileShardedArray)]
    if len(checked) < len(arrays):
        kinds = ", ".join(type(it).__name__ for it in arrays)
        message = f"{operation}: it takes TileShardedArrays, and got {kinds}"
        raise failure(KindError, message, "use tile_put_sharded or tile_put_replicated first")
    return [it.array for it in checked], tuple(it.tiles for it in checked)


def shards(t: Translator, x: Any, tiles: Tiles) -> _array.TileShardedArray:
    """A variable's value as Tilery's own tile array."""
    return _placement.tile_put_sharded(t.space.array(x), tiles)


def _check_rows(operation: str, array: Any, tiles: Tiles) -> None:
    if np.shape(array)[:1] != (len(tiles),):
        message = f"{operation}: shape {np.shape(array)} has no row for each of {len(tiles)} tiles"
        raise failure(ArgumentError, message, "give as many tiles as axis 0 is long")


def _placed(
    primitive: Any, operands: Sequence[Any], tiles: Tiles, **params: Any
) -> TileShardedArray:
    return TileShardedArray(primitive.bind(*operands, tiles=tiles, **params)[0], tiles)


def _array_of(x: Any) -> Any:
    return (
        np.asarray(x)
        if isinstance(x, list | tuple)
        else x.array
        if isinstance(x, TileShardedArray)
        else x
    )


def tile_put_sharded(array: Any, tiles: Iterable[int]) -> TileShardedArray:
    """Puts row ``i`` of the array on ``tiles[i]``."""
    array, placed = _array_of(array), as_tiles(tiles)
    _check_rows("tile_put_sharded", array, placed)
    return _placed(_put_sharded_p, [array], placed)


def tile_put_replicated(array: Any, tiles: Iterable[int]) -> TileShardedArray:
    """Puts the whole array on each of ``tiles``. This adds axis 0."""
    return _placed(_put_replicated_p, [_array_of(array)], as_tiles(tiles))


def tile_gather(
    arr: Any, indices: Iterable[int], tiles: Iterable[int], copy: bool = False
) -> TileShardedArray:
    """Row ``indices[i]`` on ``tiles[i]``. One that is there already stays, unless ``copy``."""
    array, rows, placed = _array_of(arr), as_tiles(indices), as_tiles(tiles)
    _check_rows("tile_gather", rows, placed)
    if not all(0 <= it < len(array) for it in rows):
        message = f"tile_gather: the indices {rows} reach outside {len(array)} rows"
        raise failure(RangeError, message, "count them from 0")
    return _placed(_gather_p, [array], placed, rows=rows, copy=bool(copy))


class _Data:
    """An array as a primitive's parameter, which must be hashable."""

    def __init__(self, array: Any) -> None:
        self.array = np.array(array, jax.dtypes.canonicalize_dtype(np.asarray(array).dtype))


def tile_constant_sharded(data: Any, tiles: Iterable[int]) -> TileShardedArray:
    """Like ``tile_put_sharded``, for data that is a part of the program. It costs no transfer."""
    placed = as_tiles(tiles)
    _check_rows("tile_constant_sharded", data, placed)
    if not _internals.is_tracing():
        return TileShardedArray(np.array(data), placed)
    return _placed(_constant_p, [], placed, data=_Data(data))


def tile_constant_replicated(data: Any, tiles: Iterable[int]) -> TileShardedArray:
    """Like ``tile_put_replicated``, for data that is a part of the program."""
    placed = as_tiles(tiles)
    return tile_constant_sharded(np.broadcast_to(data, (len(placed), *np.shape(data))), placed)


def tile_data_barrier(*args: TileShardedArray) -> Any:
    """Aligns the clocks of the arrays' tiles, and returns the arrays: one alone, or a tuple."""
    arrays, tiles = unpacked("tile_data_barrier", args)
    if len(args) == 1:
        return args[0]
    return tuple(map(TileShardedArray, _barrier_p.bind(*arrays, tiles=tiles), tiles))


def ipu_cycle_count(*args: TileShardedArray, sync: bool = False) -> tuple[TileShardedArray, ...]:
    """The arrays, and then the clock under each shard of the first: its low and high ``uint32``.

    ``sync`` first aligns the tiles' clocks, as does giving several arrays.
    """
    if not args:
        raise failure(ArgumentError, "ipu_cycle_count: there is no array", "give one on the tiles")
    arrays, tiles = unpacked("ipu_cycle_count", args)
    results = _clock_p.bind(*arrays, tiles=tiles, sync=bool(sync) or len(args) > 1)
    return tuple(map(TileShardedArray, results, (*tiles, tiles[0])))


def ipu_cycle_count_overhead() -> int:
    """The cycles that reading the clock takes."""
    return int(current_device().spec.rates["clock_read_cycles"])


def _slices(keys: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(slice(*it) if isinstance(it, tuple) else it for it in keys)


def _all_shards(t: Translator, arrays: Sequence[Any], tiles: Sequence[Tiles]) -> list[Any]:
    return [shards(t, *pair) for pair in zip(arrays, tiles, strict=True)]


def _barrier(t: Translator, *arrays: Any, tiles: Sequence[Tiles]) -> list[Any]:
    return [it.array for it in _control.tile_data_barrier(*_all_shards(t, arrays, tiles))]


def _clock(t: Translator, *arrays: Any, tiles: Sequence[Tiles], sync: bool) -> list[Any]:
    *results, counts = _control.cycle_count(*_all_shards(t, arrays, tiles), sync=sync)
    # Splitting the count takes cycles, which would otherwise be within the stretch that is timed.
    words = Deferred(
        lambda: ops.bitcast_convert_type(counts, np.uint32).array,
        (len(counts), 2),
        np.dtype(np.uint32),
    )
    return [*(it.array for it in results), words]


def _constant(t: Translator, *, tiles: Tiles, data: _Data) -> Any:
    with t.space.device:
        return _placement.tile_constant_sharded(data.array, tiles).array


_put_sharded_p = tile_primitive(
    "tile_put_sharded", lambda x, tiles: [x], lambda t, x, tiles: shards(t, x, tiles).array
)
_put_replicated_p = tile_primitive(
    "tile_put_replicated",
    lambda x, tiles: [jax.lax.broadcast(x, [len(tiles)])],
    lambda t, x, tiles: _placement.tile_put_replicated(t.space.array(x), tiles).array,
)
_gather_p = tile_primitive(
    "tile_gather",
    lambda x, tiles, rows, copy: [x[np.array(rows, int)]],
    lambda t, x, tiles, rows, copy: (
        _placement.tile_gather(t.space.array(x), rows, tiles, copy).array
    ),
)
_reshape_p = tile_primitive(
    "tile_reshape",
    lambda x, tiles, shape: [x.reshape(len(tiles), *shape)],
    lambda t, x, tiles, shape: shards(t, x, tiles).tile_reshape(shape).array,
)
_index_p = tile_primitive(
    "tile_index",
    lambda x, tiles, keys: [x[_slices(keys)]],
    lambda t, x, tiles, keys: shards(t, x, tiles)[_slices(keys)].array,
)
_concatenate_p = tile_primitive(
    "tile_concatenate",
    lambda *parts, tiles: [jax.lax.concatenate(parts, 0)],
    lambda t, *parts, tiles: (
        _array.TileShardedArray.concatenate(_all_shards(t, parts, tiles)).array
    ),
)
_constant_p = tile_primitive(
    "tile_constant", lambda tiles, data: [jnp.asarray(data.array)], _constant
)
_barrier_p = tile_primitive("tile_data_barrier", lambda *arrays, tiles: list(arrays), _barrier)
_clock_p = tile_primitive(
    "ipu_cycle_count",
    lambda *arrays, tiles, sync: [*arrays, jnp.zeros((len(tiles[0]), 2), np.uint32)],
    _clock,
)
