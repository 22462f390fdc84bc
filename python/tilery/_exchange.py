"""The general exchanges: by regular pieces, and by a table."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _checks, _native, _params
from ._array import TileShardedArray, Value, as_native, as_rows, device_of, wrap, wrap_tiles
from ._errors import ArgumentError, KindError, TraceError, failure
from ._host import as_array, to_tensor

_AFFINE = "coordinates can be added, subtracted and multiplied by an integer, and nothing else"


class Coord:
    """A symbolic coordinate in a ``Piece``.

    Coordinates can be added and subtracted, and multiplied by an integer. Nothing else works, so a
    pattern stays regular however many tiles it covers.
    """

    __slots__ = ("_offset", "_steps")
    __array_ufunc__ = None

    def __init__(self, offset: int, steps: Sequence[int] = ()) -> None:
        self._offset = _checks.integer(offset, "a coordinate")
        self._steps = [_checks.integer(step, "a coordinate") for step in steps]

    def __add__(self, other: "Coord | int") -> "Coord":
        other = _coord(other)
        steps = itertools.zip_longest(self._steps, other._steps, fillvalue=0)
        return Coord(self._offset + other._offset, [a + b for a, b in steps])

    def __mul__(self, factor: int) -> "Coord":
        if isinstance(factor, Coord):
            self._refuse()
        factor = _checks.integer(factor, "a coordinate's factor")
        return Coord(self._offset * factor, [step * factor for step in self._steps])

    def __neg__(self) -> "Coord":
        return self * -1

    def __sub__(self, other: "Coord | int") -> "Coord":
        return self + -_coord(other)

    def __rsub__(self, other: int) -> "Coord":
        return -self + other

    def _refuse(self, *operands: object) -> Any:
        raise failure(KindError, _AFFINE, "split a wrap or a special case into pieces of its own")

    __radd__ = __add__
    __rmul__ = __mul__
    __mod__ = __floordiv__ = __truediv__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse
    __eq__ = __ne__ = __bool__ = _refuse


def _coord(value: Coord | int) -> Coord:
    return value if isinstance(value, Coord) else Coord(value)


@dataclass(frozen=True, eq=False)
class Piece:
    """One regular part of an exchange: a loop nest that copies an element at each point.

    ``over`` has a range, or a length, for each loop. ``route`` takes one ``Coord`` for each, and
    returns the coordinates in ``source`` and those in the result. They index whole arrays, so the
    first one of a tile array selects the shard. Trailing axes that are left out at both ends are
    copied whole.
    """

    source: object
    over: Sequence[range | int]
    route: Callable[..., tuple[Any, Any]]


def tile_exchange(
    pieces: Piece | Iterable[Piece],
    tiles: _checks.Integers | None,
    tile_shape: _checks.Shape,
    fill: float = 0,
) -> Any:
    """Builds one shard of ``tile_shape`` on each of ``tiles``, from regular pieces of other arrays.

    Elements that no piece writes get ``fill``, and where pieces overlap the later one wins. With
    ``tiles=None`` the result is a ``GlobalArray`` of that shape, on the host.

    >>> import numpy as np, tilery as tl
    >>> x = tl.tile_put_sharded(np.arange(4).reshape(2, 2), (0, 1))
    >>> all_to_all = tl.Piece(x, over=(2, 2), route=lambda i, j: ((j, i), (i, j)))
    >>> np.asarray(tl.tile_exchange(all_to_all, x.tiles, (2,))).tolist()
    [[0, 2], [1, 3]]
    """
    listed = [pieces] if isinstance(pieces, Piece) else _checks.items(pieces, "pieces")
    number = _params.number(fill)
    if number is None or not all(isinstance(piece, Piece) for piece in listed):
        message = "tile_exchange takes Piece objects, and a number as the fill"
        raise failure(KindError, message, "see help(tilery.Piece)")

    device = device_of(piece.source for piece in listed)
    sources = {id(piece.source): piece.source for piece in listed}
    natives = {key: as_rows(device, source) for key, source in sources.items()}
    nests = [(natives[id(piece.source)], *_nest(piece)) for piece in listed]
    placed = None if tiles is None else _checks.integers(tiles, "tiles")
    shape = _checks.shape(tile_shape)
    return wrap(device, _native.exchange(device._native, placed, shape, nests, number))


def tile_take(
    x: object, shards: object, offsets: object, tiles: _checks.Integers, fill: float = 0
) -> TileShardedArray:
    """An exchange by a fixed table, for patterns with no regularity.

    Element ``j`` of shard ``i``, on ``tiles[i]``, is element ``offsets[i, j]`` of ``x``'s flattened
    shard ``shards[i, j]``, or ``fill`` where that shard is -1. The two tables are host integers
    that broadcast together, and may have more axes. An element is sent once to each tile that wants
    it.

    >>> import numpy as np, tilery as tl
    >>> x = tl.tile_put_sharded([[10, 11], [20, 21]], (0, 1))
    >>> np.asarray(tl.tile_take(x, [[1, 0, -1]], [[1, 0, 0]], tiles=[7], fill=9)).tolist()
    [[21, 10, 9]]
    """
    number = _params.number(fill)
    if number is None:
        raise failure(KindError, f"tile_take: fill is {fill!r}", "give a number")
    device, placed = device_of([x]), _checks.integers(tiles, "tiles")
    lists = [_fixed(shards, "shards"), _fixed(offsets, "offsets")]
    with contextlib.suppress(ValueError):  # The native check names both shapes.
        lists = list(np.broadcast_arrays(*lists))
    table = [to_tensor(it) for it in lists]
    taken = _native.take(device._native, as_native(device, x), table, placed, number)
    return wrap_tiles(device, taken)


def _fixed(indices: object, name: str) -> Any:
    if isinstance(indices, Value):
        try:
            return np.asarray(indices)
        except TraceError:
            message = f"tile_take: {name} is traced, but an exchange can't depend on data"
            raise failure(TraceError, message, "close over a NumPy array instead") from None
    array = as_array(indices)
    return array if array.size else array.astype(np.int64)


_Coordinates = list[tuple[int, list[int]]]


def _nest(piece: Piece) -> tuple[list[int], _Coordinates, _Coordinates]:
    over = [piece.over] if isinstance(piece.over, range | int) else piece.over
    loops = [it if isinstance(it, range) else range(_checks.count(it, "a length")) for it in over]
    variables = [Coord(it.start, [0] * at + [it.step]) for at, it in enumerate(loops)]
    _checks.function(piece.route, "route")
    ends = piece.route(*variables)
    if not isinstance(ends, tuple | list) or len(ends) != 2:
        message = "route must return the coordinates in the source and those in the result"
        raise failure(ArgumentError, message, "for example, lambda i, j: ((j, i), (i, j))")

    def flatten(end: Any) -> _Coordinates:
        coordinates = map(_coord, end if isinstance(end, tuple | list) else [end])
        return [(it._offset, it._steps) for it in coordinates]

    extents = [len(_checks.integers(loop, "a loop")) for loop in loops]
    return extents, flatten(ends[0]), flatten(ends[1])
