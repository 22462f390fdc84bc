"""TessellateIPU's API, as JAX primitives that run on Tilery's tiles.

>>> import jax, numpy as np, tilery.jax
>>> from tilery.tessellate import tile_map, tile_put_sharded
>>> negate = tilery.jax.jit(lambda x: tile_map(jax.lax.neg_p, tile_put_sharded(x, (0, 2))))
>>> negate(np.float32([1, 2])).array.tolist()
[-1.0, -2.0]
"""

from ..jax import _version  # noqa: F401
from . import lax, linalg
from ._array import (
    TileShardedArray,
    ipu_cycle_count,
    tile_constant_replicated,
    tile_constant_sharded,
    tile_data_barrier,
    tile_gather,
    tile_put_replicated,
    tile_put_sharded,
)
from ._custom import create_ipu_tile_primitive, declare_ipu_tile_primitive
from ._device import IpuDevice, IpuTargetType, is_ipu_model
from ._install import install
from ._map import tile_map

__all__ = [
    "IpuDevice",
    "IpuTargetType",
    "TileShardedArray",
    "create_ipu_tile_primitive",
    "declare_ipu_tile_primitive",
    "install",
    "ipu_cycle_count",
    "is_ipu_model",
    "lax",
    "linalg",
    "tile_constant_replicated",
    "tile_constant_sharded",
    "tile_data_barrier",
    "tile_gather",
    "tile_map",
    "tile_put_replicated",
    "tile_put_sharded",
]
