"""Communication patterns on tile arrays.

Each joins all the shards of ``x``, or with ``mesh`` and ``axis`` those that differ only along that
axis of the mesh. ``axis`` may be a tuple of names. Such a set of shards is a group, and positions
count within it. Sums and products of ``float16`` and ``bfloat16`` are kept and sent in ``float32``,
and rounded once at the end.

>>> import numpy as np, tilery as tl
>>> mesh = tl.Mesh(range(4), x=2, y=2)
>>> x = tl.tile_put_sharded([1, 2, 3, 4], mesh.tiles)
>>> np.asarray(tl.collectives.all_reduce(x, mesh=mesh, axis="y")).tolist()
[3, 3, 7, 7]
"""

from collections.abc import Callable

from . import _checks, _mesh, _native, _params
from ._array import LoopIndex, TileShardedArray, Value, tile_arrays, wrap_tiles
from ._errors import ArgumentError, KindError, RangeError, failure
from ._mesh import AxisNames, Mesh

__all__ = [
    "all_gather",
    "all_reduce",
    "all_to_all",
    "broadcast",
    "halo",
    "reduce",
    "reduce_scatter",
    "scan",
    "shift",
]


def all_reduce(
    x: TileShardedArray,
    op: str = "sum",
    *,
    algorithm: str | None = None,
    mesh: Mesh | None = None,
    axis: AxisNames | None = None,
) -> TileShardedArray:
    """Gives each shard the ``"sum"``, ``"prod"``, ``"min"`` or ``"max"`` of its group.

    ``algorithm`` is ``"ring"``, ``"tree"``, ``"scatter_gather"`` or ``"row_column"``. The default
    is the cheapest that fits.
    """
    name = None if algorithm is None else _checks.text(algorithm, "algorithm")
    return _run("all_reduce", x, mesh, axis, lambda it: it.all_reduce(_op(op), name))


def reduce(
    x: TileShardedArray,
    op: str = "sum",
    root: int = 0,
    *,
    mesh: Mesh | None = None,
    axis: AxisNames | None = None,
) -> TileShardedArray:
    """The reduction of each group, as one shard on the tile at position ``root`` of the group."""
    return _run("reduce", x, mesh, axis, lambda it: it.reduce(_op(op), _position(root)))


def all_gather(
    x: TileShardedArray, *, mesh: Mesh | None = None, axis: AxisNames | None = None
) -> TileShardedArray:
    """Gives each shard all the shards of its group, stacked along a new first axis."""
    return _run("all_gather", x, mesh, axis, _native.Collective.all_gather)


def reduce_scatter(
    x: TileShardedArray, op: str = "sum", *, mesh: Mesh | None = None, axis: AxisNames | None = None
) -> TileShardedArray:
    """Shard ``i`` is row ``i`` of the reduction. A shard needs a row for each one of its group."""
    return _run("reduce_scatter", x, mesh, axis, lambda it: it.reduce_scatter(_op(op)))


def all_to_all(
    x: TileShardedArray, *, mesh: Mesh | None = None, axis: AxisNames | None = None
) -> TileShardedArray:
    """Row ``j`` of shard ``i`` is row ``i`` of shard ``j`` of ``x``."""
    return _run("all_to_all", x, mesh, axis, _native.Collective.all_to_all)


def broadcast(
    x: TileShardedArray,
    root: int | LoopIndex = 0,
    *,
    mesh: Mesh | None = None,
    axis: AxisNames | None = None,
) -> TileShardedArray:
    """Gives each shard the one at position ``root`` of its group, which may be a loop index."""
    position = root._native if isinstance(root, Value) else _position(root)
    return _run("broadcast", x, mesh, axis, lambda it: it.broadcast(position))


def shift(
    x: TileShardedArray, by: int, *, mesh: Mesh | None = None, axis: AxisNames | None = None
) -> TileShardedArray:
    """Shard ``i`` is shard ``i - by`` of ``x``, around the ring of its group."""
    steps = _checks.integer(by, "by")
    if abs(steps) == _checks.HUGE:
        raise failure(ArgumentError, f"shift: by is {by}", "take it modulo the number of shards")
    return _run("shift", x, mesh, axis, lambda it: it.shift(steps))


def halo(
    x: TileShardedArray,
    width: int,
    *,
    edge: str | None = None,
    fill: float | None = None,
    mesh: Mesh | None = None,
    axis: AxisNames | None = None,
) -> TileShardedArray:
    """Each shard with ``width`` more rows on both sides, from as many neighbours as that needs.

    Beyond the ends, ``edge`` is ``"wrap"`` (the default), ``"clamp"`` or ``"fill"``. Giving a
    ``fill`` value chooses the last. With a mesh and no axis, or several axes, the ``k``-th mesh
    axis extends axis ``k`` of the shard, corners included.
    """
    beyond: str | float | None = "wrap" if edge is None else _checks.text(edge, "edge")
    if edge == "fill" or fill is not None:
        beyond = _params.number(0 if fill is None else fill)
    if beyond is None or (fill is not None and edge not in (None, "fill")):
        message = f"halo: fill={fill!r} can't be used with edge={edge!r}"
        raise failure(KindError, message, 'give a number, and edge="fill" or no edge')
    return _run("halo", x, mesh, axis, lambda it: it.halo(_checks.count(width, "width"), beyond))


def scan(
    x: TileShardedArray,
    op: str = "sum",
    *,
    exclusive: bool = False,
    mesh: Mesh | None = None,
    axis: AxisNames | None = None,
) -> TileShardedArray:
    """Shard ``i`` is the reduction of the shards of its group up to ``i``.

    ``exclusive`` leaves out shard ``i`` itself, so the first gets the value that changes nothing.
    """
    return _run("scan", x, mesh, axis, lambda it: it.scan(_op(op), bool(exclusive)))


def _run(
    operation: str,
    x: object,
    mesh: Mesh | None,
    axis: AxisNames | None,
    work: Callable[[_native.Collective], _native.Value],
) -> TileShardedArray:
    if mesh is None and axis is not None:
        message = f"{operation}: axis={axis!r} names an axis of a mesh, but there is no mesh"
        raise failure(ArgumentError, message, "give mesh= too")
    device, (native,) = tile_arrays(operation, [x])
    grid = None if mesh is None else _mesh.native_mesh(mesh)
    axes = None if axis is None else _mesh.names(axis)
    return wrap_tiles(device, work(_native.Collective(native, grid, axes)))


def _op(op: object) -> str:
    return _checks.text(op, "op")


def _position(root: object) -> int:
    position = _checks.integer(root, "root")
    if position < 0:
        raise failure(RangeError, f"root {position} is out of range", "positions count from 0")
    return position
