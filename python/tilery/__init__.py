"""Tile-sharded arrays on a simulated IPU-style many-core device.

>>> import numpy as np
>>> import tilery as tl
>>> x = tl.tile_put_sharded(np.float32([[1, 2], [3, 4], [5, 6]]), tiles=(0, 2, 5))
>>> np.asarray(tl.tile_gather(x + x, (2, 0, 1), x.tiles)).tolist()
[[10.0, 12.0], [2.0, 4.0], [6.0, 8.0]]
"""

import importlib
import typing

from . import _native, collectives, linalg, nn, onnx, ops, random, sparse, testing
from ._array import LoopIndex, TileShardedArray
from ._compare import Comparison, Comparisons, Difference, compare
from ._control import cond, cycle_count, fori_loop, scan, tile_data_barrier, while_loop
from ._device import Allocation, Device, Tile, scope
from ._errors import TileMemoryError, TileryError
from ._exchange import Coord, Piece, tile_exchange, tile_take
from ._files import load_tensor, load_tensors, save_tensor, save_tensors
from ._global import GlobalArray, Picture, dynamic_slice, dynamic_update_slice, shard, visualize
from ._grad import checkpoint, custom_vjp, grad, stop_gradient, value_and_grad, vjp
from ._jit import Jitted, jit
from ._map import Op, tile_map
from ._mesh import Layout, Mesh
from ._placement import (
    tile_constant_replicated,
    tile_constant_sharded,
    tile_gather,
    tile_put_replicated,
    tile_put_sharded,
)
from ._profile import Basis, CriticalOp, Finding, OpCost, Profile, ProfileDiff, Split
from ._program import Benchmark, Program
from ._runner import Job, Runner, TensorBuffer, TensorInfo
from ._scatter import scatter_reduce, scatter_reduce_backward
from ._spec import Spec
from ._stats import Histogram, Stats, stats
from ._sweep import sweep
from ._types import TensorType
from ._vertex import Vertex, vertex
from ._vertex.context import Context

if typing.TYPE_CHECKING:
    from . import puzzles
else:

    def __getattr__(name: str) -> object:
        # These load on first use, so that programs start sooner and need no extra.
        if name in ("jax", "numpy", "puzzles", "tessellate"):
            return importlib.import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__version__: str = _native.VERSION

__all__ = [
    "Allocation",
    "Basis",
    "Benchmark",
    "Comparison",
    "Comparisons",
    "Context",
    "Coord",
    "CriticalOp",
    "Device",
    "Difference",
    "Finding",
    "GlobalArray",
    "Histogram",
    "Jitted",
    "Job",
    "Layout",
    "LoopIndex",
    "Mesh",
    "Op",
    "OpCost",
    "Picture",
    "Piece",
    "Profile",
    "ProfileDiff",
    "Program",
    "Runner",
    "Spec",
    "Split",
    "Stats",
    "TensorBuffer",
    "TensorInfo",
    "TensorType",
    "Tile",
    "TileMemoryError",
    "TileShardedArray",
    "TileryError",
    "Vertex",
    "checkpoint",
    "collectives",
    "compare",
    "cond",
    "custom_vjp",
    "cycle_count",
    "dynamic_slice",
    "dynamic_update_slice",
    "fori_loop",
    "grad",
    "jit",
    "linalg",
    "load_tensor",
    "load_tensors",
    "nn",
    "onnx",
    "ops",
    "puzzles",
    "random",
    "save_tensor",
    "save_tensors",
    "scan",
    "scatter_reduce",
    "scatter_reduce_backward",
    "scope",
    "shard",
    "sparse",
    "stats",
    "stop_gradient",
    "sweep",
    "testing",
    "tile_constant_replicated",
    "tile_constant_sharded",
    "tile_data_barrier",
    "tile_exchange",
    "tile_gather",
    "tile_map",
    "tile_put_replicated",
    "tile_put_sharded",
    "tile_take",
    "value_and_grad",
    "vertex",
    "visualize",
    "vjp",
    "while_loop",
]
