"""XLA's ``gather`` and ``scatter``, as the simpler built-in ops.

Both visit one *window* of the operand for each index, which is a vector of the window's starts. One
window alone is a dynamic slice. Several become a ``take`` of rows, from a table whose rows run over
the axes along which the windows move.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from jax.lax import GatherScatterMode

from .._spaces import Shards, Space
from .._translate import Translator, rule
from .._values import Columns, Iota, Shape, Splat, is_literal

_MERGES = {"scatter": None, **{f"scatter-{it}": it for it in ("add", "sub", "mul", "min", "max")}}
_ON_BOOLS = {"add": "max", "mul": "min"}


@rule("dynamic_slice")
def dynamic_slice(t: Translator, x: Any, *starts: Any, slice_sizes: Shape) -> Any:
    if isinstance(x, Splat):
        return t.space.broadcast(x.scalar, slice_sizes)
    return t.space.read(x, _from_zero(t.space, starts), slice_sizes) if starts else x


@rule("dynamic_update_slice")
def dynamic_update_slice(t: Translator, x: Any, block: Any, *starts: Any) -> Any:
    if t.space.size(block) in (0, t.space.size(x)):
        return block if t.space.size(block) else x
    return t.space.write(x, block, _from_zero(t.space, starts))


def _from_zero(space: Space, starts: Sequence[Any]) -> list[Any]:
    """The primitive clamps a negative start, which the op would count from the end."""
    return [space.map("max", it, 0) if it.dtype.kind == "i" else it for it in starts]


class _Windows:
    """The windows of shape ``sizes`` that ``indices`` start in an array of ``shape``."""

    def __init__(
        self,
        space: Space,
        shape: Shape,
        sizes: Shape,
        indices: Any,
        indexed: Sequence[int],
        batched: dict[int, int],
    ) -> None:
        """``batched`` has the axes of the array that follow an axis of ``indices``."""
        self.space, self.shape, self.sizes, self.batched = space, shape, sizes, batched
        self.grid = space.shape(indices)[:-1]
        self.is_single = math.prod(self.grid) == 1
        columns = (
            indices.parts[at]
            if isinstance(indices, Columns)
            else space.narrow(indices, len(self.grid), at, 1)
            for at in range(len(indexed))
        )
        own = () if self.is_single else self.grid
        self.starts = dict(zip(indexed, (space.reshape(it, own) for it in columns), strict=True))
        axes = range(len(shape))
        self.moving = [it for it in axes if it not in batched and sizes[it] < shape[it]]
        self.whole = [it for it in axes if it not in batched and it not in self.moving]

    def corner(self) -> list[Any]:
        """The start of a single window on each axis."""
        starts = (self.starts.get(it, np.int32(0)) for it in range(len(self.shape)))
        return _from_zero(self.space, list(starts))

    def as_slices(self) -> tuple[tuple[slice, ...], list[int]] | None:
        """If the windows make a strided part of a global array: its key, and the axes of that part
        in the order of a ``take``, without some of length 1."""
        key, follows = [], {}
        for axis, size in enumerate(self.sizes):
            start = self.starts.get(axis, np.int32(0))
            start = start.scalar if isinstance(start, Splat) else start
            if is_literal(start):
                places = range(int(start), int(start) + size)
            elif isinstance(start, Iota) and size == 1 and start.axis not in follows:
                places, follows[start.axis] = start.values, axis
            else:
                return None
            if not all(0 <= it < self.shape[axis] for it in (places[0], places[-1])):
                return None
            key.append(slice(places.start, None if places.stop < 0 else places.stop, places.step))
        repeats = any(it > 1 and at not in follows for at, it in enumerate(self.grid))
        if repeats or self.batched or isinstance(self.space, Shards):
            return None
        order = [follows[it] for it in sorted(follows)]
        return tuple(key), order + [it for it in self.moving + self.whole if it not in order]

    def are_inside(self) -> Any:
        space, inside = self.space, []
        for axis, start in self.starts.items():
            inside += [space.map("ge", start, 0), space.map("le", start, self._last(axis))]
        return functools.reduce(functools.partial(space.map, "bitwise_and"), inside or [np.True_])

    def rows(self, axes: Sequence[int]) -> Any:
        """For each index and each place in its window, the row-major position on ``axes``."""
        space, spans = self.space, tuple(self.sizes[it] for it in self.moving)
        shape, ones = self.grid + spans, (1,) * len(spans)
        count = math.prod(self.shape[it] for it in axes)
        dtype = np.dtype(np.int32 if count < 2**31 - 1 else np.int64)
        position = None
        for axis in axes:
            terms: list[Any] = (
                [] if position is None else [space.map("mul", position, self.shape[axis])]
            )
            if axis in self.batched:
                terms.append(Iota(shape, self.batched[axis], dtype))
            elif self.sizes[axis] > 1:
                terms.append(Iota(shape, len(self.grid) + self.moving.index(axis), dtype))
            if axis in self.starts:
                start = space.map("clamp", 0, self.starts[axis], self._last(axis))
                terms.append(space.reshape(space.convert(start, dtype), self.grid + ones))
            position = functools.reduce(
                functools.partial(space.map, "add"), terms or [dtype.type(0)]
            )
        return space.broadcast(dtype.type(0) if position is None else position, shape)

    def table(self, x: Any, *groups: Sequence[int]) -> Any:
        """``x`` with each group of axes as one, and then the axes that a window covers."""
        ordered = self.space.transpose(x, [*(it for group in groups for it in group), *self.whole])
        merged = [math.prod(self.shape[it] for it in group) for group in groups]
        return self.space.reshape(ordered, [*merged, *(self.shape[it] for it in self.whole)])

    def order(self, window_axes: Sequence[int], missing: Sequence[int]) -> list[int]:
        """For each axis of the windows as XLA stacks them, its place in a ``take`` of the rows.

        ``missing`` has the operand's axes that XLA leaves out. They come last here.
        """
        rank = len(self.grid)
        places = {axis: rank + at for at, axis in enumerate(self.moving + self.whole)}
        kept, grid = (places[it] for it in sorted(places) if it not in missing), iter(range(rank))
        stacked = range(rank + len(window_axes))
        listed = [next(kept if it in window_axes else grid) for it in stacked]
        return listed + [places[it] for it in missing]

    def taken_shape(self) -> Shape:
        return self.grid + tuple(self.sizes[it] for it in self.moving + self.whole)

    def _last(self, axis: int) -> int:
        return min(self.shape[axis] - self.sizes[axis], int(np.iinfo(self.starts[axis].dtype).max))


@rule("gather")
def gather(
    t: Translator,
    x: Any,
    indices: Any,
    *,
    dimension_numbers: Any,
    slice_sizes: Shape,
    mode: GatherScatterMode,
    fill_value: Any,
    **_: Any,
) -> Any:
    space, roles, shape = t.space, dimension_numbers, t.result.shape
    batched = dict(zip(roles.operand_batching_dims, roles.start_indices_batching_dims, strict=True))
    windows = _Windows(space, space.shape(x), slice_sizes, indices, roles.start_index_map, batched)
    if windows.is_single:
        result = space.read(x, windows.corner(), slice_sizes) if slice_sizes else x
    else:
        taken = space.reshape(_take(windows, x), windows.taken_shape())
        result = space.transpose(
            taken, windows.order(roles.offset_dims, roles.collapsed_slice_dims)
        )
    result = space.reshape(result, shape)
    if mode != GatherScatterMode.FILL_OR_DROP:
        return result
    inside = windows.are_inside()
    if space.shape(inside):
        inside = space.reshape(
            inside, [1 if at in roles.offset_dims else it for at, it in enumerate(shape)]
        )
    return space.map("select_n", inside, np.array(fill_value or 0, x.dtype)[()], result)


def _take(windows: _Windows, x: Any) -> Any:
    space = windows.space
    if strided := windows.as_slices():
        return space.transpose(space.array(x)[strided[0]], strided[1])
    rows = windows.rows(windows.moving)
    if not windows.batched:
        return space.op("take", windows.table(x, windows.moving), rows)
    # Each member of a batch reads only its own part, so that the batch can be split.
    table, shape = windows.table(x, list(windows.batched), windows.moving), space.shape(rows)
    batch = list(windows.batched.values())
    order = batch + [it for it in range(len(shape)) if it not in batch]
    members, rest = space.shape(table)[0], space.shape(table)[2:]
    lanes = (members, math.prod(shape) // members, *(1 for _ in rest))
    taken = space.op(
        "take_along_axis", table, space.reshape(space.transpose(rows, order), lanes), axis=1
    )
    taken = space.reshape(taken, [*(shape[it] for it in order), *rest])
    return space.transpose(taken, _inverse([*order, *range(len(order), len(order) + len(rest))]))


@rule(*_MERGES)
def scatter(
    t: Translator,
    x: Any,
    indices: Any,
    updates: Any,
    *,
    dimension_numbers: Any,
    mode: GatherScatterMode,
    **_: Any,
) -> Any:
    space, roles, merge = t.space, dimension_numbers, _MERGES[t.equation.primitive.name]
    if not space.size(updates):
        return x
    if merge == "sub":
        merge, updates = "add", space.map("neg", updates)
    if merge and x.dtype == bool:
        merge = _ON_BOOLS.get(merge, merge)
    batched = dict(
        zip(roles.operand_batching_dims, roles.scatter_indices_batching_dims, strict=True)
    )
    shape, missing = space.shape(x), {*roles.inserted_window_dims, *batched}
    spans = (space.shape(updates)[it] for it in roles.update_window_dims)
    sizes = tuple(1 if axis in missing else next(spans) for axis in range(len(shape)))
    windows = _Windows(space, shape, sizes, indices, roles.scatter_dims_to_operand_dims, batched)
    strided = windows.as_slices()
    may_drop = mode == GatherScatterMode.FILL_OR_DROP and not strided
    inside = windows.are_inside() if may_drop else np.True_
    if windows.is_single:
        return _merge_one(windows, x, space.reshape(updates, sizes), merge, inside)
    order = windows.order(roles.update_window_dims, roles.inserted_window_dims)
    updates = space.reshape(updates, [windows.taken_shape()[it] for it in order])
    updates = space.transpose(updates, _inverse(order))
    if not strided:
        return _merge_rows(windows, x, updates, merge, inside)
    (key, axes), x = strided, space.array(x)
    part = space.transpose(
        space.reshape(updates, [x[key].shape[it] for it in axes]), _inverse(axes)
    )
    return x.at[key].set(space.array(space.map(merge, x[key], part) if merge else part))


def _merge_one(windows: _Windows, x: Any, block: Any, merge: str | None, inside: Any) -> Any:
    space, corner = windows.space, windows.corner()
    is_whole = windows.sizes == windows.shape
    if merge or not (is_literal(inside) and inside):
        old = x if is_whole else space.read(x, corner, windows.sizes)
        block = space.map("select_n", inside, old, space.map(merge, old, block) if merge else block)
    return block if is_whole else space.write(x, block, corner)


def _merge_rows(windows: _Windows, x: Any, updates: Any, merge: str | None, inside: Any) -> Any:
    """A window that is to be dropped goes to a spare row."""
    space, axes = windows.space, [*windows.batched, *windows.moving]
    table, rows = windows.table(x, axes), windows.rows(axes)
    count, *rest = space.shape(table)
    if not (is_literal(inside) and inside):
        inside = space.reshape(inside, windows.grid + (1,) * len(windows.moving))
        rows = space.map("select_n", inside, rows.dtype.type(count), rows)
        table = space.pad(table, x.dtype.type(0), [(0, 1, 0)] + [(0, 0, 0)] * len(rest))
    rows = space.reshape(rows, [space.size(rows)])
    operands = [table, rows, space.reshape(updates, [space.size(rows), *rest])]
    name = f"scatter_{merge}" if merge else "scatter"
    if isinstance(space, Shards):
        table = space.overwrite(name, list(map(space.array, operands)), {})
    else:
        table = space.op(name, *operands)
    order = axes + windows.whole
    unmerged = space.reshape(space.narrow(table, 0, 0, count), [windows.shape[it] for it in order])
    return space.transpose(unmerged, _inverse(order))


def _inverse(permutation: Sequence[int]) -> list[int]:
    return sorted(range(len(permutation)), key=permutation.__getitem__)
