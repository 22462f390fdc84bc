"""The primitives that ``tile_map`` takes beyond those of ``jax.lax``, which are here too.

Each element-wise ``NAME_p`` has a ``NAME_inplace_p``, whose result takes over the memory of its
first operand if nothing else reads that.
"""

import enum
import functools
from collections.abc import Iterable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax as _lax

from .._errors import UnsupportedError, failure
from .._map import OPS
from ..jax._spaces import Shards
from ._array import TileShardedArray, as_tiles, tile_constant_sharded
from ._device import WORKERS
from ._map import ShardPrimitive, shard_primitive, tile_map

__all__ = [
    "IpuConvVertexType",
    "fill",
    "fill_p",
    "rotation2d_p",
    "scaled_add_p",
    "scaled_sub_p",
    "tile_copy",
    "tile_fill",
    "tile_get_hw_seeds",
    "tile_random_normal",
    "tile_random_uniform",
    "tile_set_hw_seeds",
    "tile_sharded_identity",
]


class IpuConvVertexType(enum.IntEnum):
    """A choice of vertex for ``dot_general_p``. Tilery always charges the cheaper one."""

    Automatic = 0
    ConvPartial1x1 = 1
    ConvPartialHMAC = 2


def __getattr__(name: str) -> Any:
    op = name.removesuffix("_inplace_p")
    if op != name and op in OPS and hasattr(_lax, f"{op}_p"):
        return _in_place(op)
    if name.endswith("_p") and hasattr(_lax, name):
        return getattr(_lax, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


@functools.cache
def _in_place(op: str) -> ShardPrimitive:
    def on_tiles(space: Shards, *operands: Any, **params: Any) -> list[Any]:
        # Its result is narrower than its operand.
        if op == "is_finite":
            return space.ops(op, *operands)
        params = {it: getattr(value, "name", value) for it, value in params.items()}
        return [space.overwrite(op, operands, params)]

    return shard_primitive(f"{op}_inplace", getattr(_lax, op), on_tiles)


def _scaled(op: str, sign: int) -> ShardPrimitive:
    return shard_primitive(
        op,
        lambda x, y, scale: x + sign * scale.reshape(()) * y,
        lambda space, x, y, scale: [space.overwrite(op, [x, y, space.reshape(scale, ())], {})],
    )


scaled_add_p = _scaled("scaled_add", 1)
"""``x + scale * y`` in place, where ``scale`` has one element."""
scaled_sub_p = _scaled("scaled_sub", -1)
"""``x - scale * y`` in place."""
rotation2d_p = shard_primitive(
    "rotation2d",
    lambda cs, x, y: (cs[0] * x - cs[1] * y, cs[1] * x + cs[0] * y),
    lambda space, *operands: space.ops("rotation2d", *operands),
)
"""The Givens rotation of two rows, by a cosine and a sine."""


def fill(shape: Sequence[int], fill_value: Any, dtype: Any) -> Any:
    """An array that holds one value throughout."""
    return jnp.full(shape, fill_value, dtype)


fill_p = shard_primitive("fill", fill)
_copy_p = shard_primitive("copy", lambda x: x, lambda space, x: space.ops("copy", x))


def tile_fill(shape: Sequence[int], fill_value: Any, dtype: Any, tiles: Iterable[int]) -> Any:
    """``fill`` on each of the tiles."""
    return tile_map(fill_p, shape=shape, fill_value=fill_value, dtype=dtype, tiles=tiles)


def tile_copy(input: TileShardedArray) -> Any:
    """A copy of each shard, on its own tile."""
    return tile_map(_copy_p, input)


def tile_sharded_identity(dtype: Any, tiles: Iterable[int]) -> Any:
    """The identity matrix, of which each tile makes its row."""
    placed = as_tiles(tiles)
    row = shard_primitive(
        "identity", lambda at: (jnp.arange(len(placed), dtype=at.dtype) == at).astype(dtype)
    )
    return tile_map(row, tile_constant_sharded(np.arange(len(placed), dtype=np.int32), placed))


class _Generator(ShardPrimitive):
    """A built-in op that uses a tile's random generators, which no other backend has."""

    def types(self, avals: Sequence[Any], params: dict[str, Any]) -> list[Any]:
        shape, dtype = params.get("shape", (WORKERS, 4)), params.get("dtype", np.uint32)
        return [np.broadcast_to(np.zeros((), dtype), shape)]

    def on_tiles(self, space: Shards, operands: Sequence[Any], params: dict[str, Any]) -> list[Any]:
        return space.ops(self.name, *operands, **params) or list(operands)

    def impl(self, *operands: Any, **params: Any) -> Any:
        message = f"{self.name}: only tiles have these generators"
        raise failure(UnsupportedError, message, 'use backend="ipu", or jax.random')


def tile_get_hw_seeds(tiles: Iterable[int]) -> Any:
    """The state of each tile's six generators, as ``uint32`` shards of shape ``(6, 4)``."""
    return tile_map(_Generator("get_seeds"), tiles=tiles)


def tile_set_hw_seeds(seeds: TileShardedArray) -> Any:
    """Sets the generators of the tiles that ``seeds`` lies on, and returns it."""
    return tile_map(_Generator("set_seeds"), seeds)


def tile_random_uniform(
    tiles: Iterable[int], size: int, dtype: Any, offset: float = 0, scale: float = 1
) -> Any:
    """Uniform numbers in a range of width ``scale``: around ``offset``, or for integers from it."""
    low, high = offset - scale / 2, offset + scale / 2
    if np.dtype(dtype).kind in "iu":
        low, high = int(offset), int(offset + scale)
    draw = _Generator("random_uniform")
    return tile_map(draw, shape=(size,), dtype=np.dtype(dtype), low=low, high=high, tiles=tiles)


def tile_random_normal(
    tiles: Iterable[int], size: int, dtype: Any, mean: float = 0, stddev: float = 1
) -> Any:
    """``size`` normal numbers on each tile."""
    draw = _Generator("random_normal")
    return tile_map(
        draw, shape=(size,), dtype=np.dtype(dtype), mean=mean, stddev=stddev, tiles=tiles
    )
