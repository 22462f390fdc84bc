"""Putting data on tiles, and moving whole shards."""

from collections.abc import Iterable
from typing import SupportsIndex

from . import _checks, _native
from ._array import (
    LoopIndex,
    TileShardedArray,
    Value,
    as_native,
    as_rows,
    device_of,
    put,
    scalar,
    wrap_tiles,
)
from ._checks import Integers


def tile_put_sharded(a: object, tiles: Integers) -> TileShardedArray:
    """Puts row ``i`` of ``a`` on ``tiles[i]``. Tiles may come in any order, and may repeat.

    ``a`` is anything that NumPy can read, which is copied and keeps its dtype. If it is on the
    device already this is an exchange, and shards that are on their tile stay there.
    """
    return put(_native.put_sharded, a, tiles)


def tile_put_replicated(a: object, tiles: Integers) -> TileShardedArray:
    """Puts the whole of ``a``, which may be 0-d, on each of ``tiles``. This adds axis 0."""
    return put(_native.put_replicated, a, tiles)


def tile_constant_sharded(a: object, tiles: Integers) -> TileShardedArray:
    """Like ``tile_put_sharded``, but the data is part of the program, and costs no transfer."""
    return put(_native.constant_sharded, a, tiles)


def tile_constant_replicated(a: object, tiles: Integers) -> TileShardedArray:
    """Like ``tile_put_replicated``, but the data is part of the program, and costs no transfer."""
    return put(_native.constant_replicated, a, tiles)


def tile_gather(
    a: object,
    indices: Iterable[SupportsIndex | LoopIndex] | LoopIndex,
    tiles: Integers,
    copy: bool = False,
) -> TileShardedArray:
    """Shard ``i`` of the result is ``a[indices[i]]``, on ``tiles[i]``. Indices may repeat.

    A shard that is on its tile already isn't copied, exchanged or charged again, unless ``copy``
    is set. Any index may be a loop index, and one loop index alone serves every tile; all shards
    are then copied.
    """
    placed = _checks.integers(tiles, "tiles")
    if isinstance(indices, Value):
        indices = [indices] * min(len(placed), 2**24 + 1)
    rows = indices if isinstance(indices, range) else _checks.items(indices, "indices")
    is_fixed = isinstance(rows, range) or not any(issubclass(t, Value) for t in {*map(type, rows)})
    device = device_of([a] if is_fixed else [a, *rows])
    if is_fixed:
        source, fixed = as_native(device, a), _checks.integers(rows, "indices")
        return wrap_tiles(device, _native.gather(device._native, source, fixed, placed, bool(copy)))

    def known_everywhere(row: object) -> Value:
        if isinstance(row, Value):
            return row
        return scalar(device, "tile_gather", _checks.integer(row, "an index"), "int64")

    distinct = {id(row): row for row in rows}
    numbering = {identity: number for number, identity in enumerate(distinct)}
    scalars = [known_everywhere(row)._native for row in distinct.values()]
    choices = [numbering[id(row)] for row in rows]
    picked = _native.pick(device._native, as_rows(device, a), scalars, choices, placed)
    return wrap_tiles(device, picked)
