"""Random numbers from each tile's own generators.

Every tile starts with a stream of its own, and shards that share a tile draw in shard order. The
same seeds give the same bits on the mirror, eagerly and compiled.
"""

import numpy as np
import numpy.typing as npt

from . import _checks, ops
from ._array import TileShardedArray

__all__ = ["get_seeds", "normal", "set_seeds", "stochastic_round", "uniform"]


def get_seeds(tiles: _checks.Integers) -> TileShardedArray:
    """The state of each tile's six generators, as ``uint32`` shards of shape ``(6, 4)``."""
    seeds: TileShardedArray = ops.get_seeds(tiles=tiles)
    return seeds


def set_seeds(x: TileShardedArray) -> None:
    """Sets the generators of the tiles that ``x`` lies on."""
    ops.set_seeds(x)


def uniform(
    tiles: _checks.Integers,
    shape: _checks.Shape,
    dtype: npt.DTypeLike = np.float32,
    low: float = 0,
    high: float = 1,
) -> TileShardedArray:
    """A shard of ``shape`` on each tile, uniform from ``low`` up to, but without, ``high``."""
    drawn: TileShardedArray = ops.random_uniform(
        _checks.shape(shape), dtype, low, high, tiles=tiles
    )
    return drawn


def normal(
    tiles: _checks.Integers,
    shape: _checks.Shape,
    dtype: npt.DTypeLike = np.float32,
    mean: float = 0,
    stddev: float = 1,
) -> TileShardedArray:
    """A shard of ``shape`` on each tile, normally distributed."""
    drawn: TileShardedArray = ops.random_normal(
        _checks.shape(shape), dtype, mean, stddev, tiles=tiles
    )
    return drawn


def stochastic_round(x: TileShardedArray) -> TileShardedArray:
    """Rounds ``float32`` to ``float16``, up or down at random, so that the mean is kept."""
    rounded: TileShardedArray = ops.stochastic_round(x)
    return rounded
