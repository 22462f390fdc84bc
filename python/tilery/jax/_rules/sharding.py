"""``shard_map``, its collectives, and sharding constraints."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from ... import collectives
from ..._array import TileShardedArray
from ..._errors import ArgumentError, UnsupportedError, failure
from ..._global import GlobalArray
from ..._mesh import Mesh
from ..._placement import tile_constant_sharded, tile_gather
from .. import _internals
from .._spaces import Shards, Space
from .._translate import Translator, rule
from .._values import by_parts, is_known

_REDUCTIONS = {"psum": "sum", "psum_invariant": "sum", "pmax": "max", "pmin": "min"}


def _mesh_of_tiles(space: Space, sizes: dict[str, int]) -> Mesh:
    members, tiles = math.prod(sizes.values()), space.device.num_tiles
    if members > tiles:
        message = f"the mesh has {members} members, and the device has {tiles} tiles"
        raise failure(ArgumentError, message, "each member is a tile: use a device with more chips")
    return Mesh(range(members), **sizes)


def _names(axes: Any) -> list[str]:
    if axes is None or axes is PartitionSpec.UNCONSTRAINED:
        return []
    return list(map(str, axes if isinstance(axes, tuple | list) else [axes]))


def _spec(spec: PartitionSpec, rank: int) -> list[list[str]]:
    return [_names(it) for it in spec] + [[]] * (rank - len(spec))


@by_parts
def constrained(space: Space, x: Any, sharding: Any) -> Any:
    """``x`` in the layout that a sharding names. Its members are chips if there are that many."""
    if isinstance(space, Shards) or not isinstance(sharding, NamedSharding):
        return x
    sizes = {str(name): size for name, size in sharding.mesh.shape.items()}
    members = math.prod(sizes.values())
    if members == 1:
        return x
    are_chips = members == space.device.spec.chips
    mesh = Mesh.of_chips(**sizes) if are_chips else _mesh_of_tiles(space, sizes)
    return space.array(x).reshard(mesh, _spec(sharding.spec, len(space.shape(x))))


@rule("sharding_constraint", "reshard", takes_keys=True)
def constraint(t: Translator, x: Any, **params: Any) -> Any:
    return constrained(t.space, x, params.get("sharding", params.get("dst_sharding")))


@rule("device_put", takes_keys=True)
def device_put(t: Translator, *operands: Any, devices: Any, **_: Any) -> list[Any]:
    return [constrained(t.space, *pair) for pair in zip(operands, devices, strict=True)]


@rule("shard_map", takes_keys=True)
def shard_map(
    t: Translator,
    *operands: Any,
    mesh: Any,
    jaxpr: Any,
    in_specs: Any,
    out_specs: Any,
    newly_manual_axes: Any,
    **_: Any,
) -> list[Any]:
    outer = t.space
    if isinstance(outer, Shards):
        message = "shard_map: it is within another, whose members are single tiles"
        raise failure(UnsupportedError, message, "name all the axes in one shard_map")
    sizes = {str(name): size for name, size in mesh.shape.items() if name in newly_manual_axes}
    grid = _mesh_of_tiles(outer, sizes)
    inner = Shards(outer.device, range(math.prod(sizes.values())), grid)

    @by_parts
    def blocks(x: Any, spec: PartitionSpec) -> Any:
        if is_known(x):
            return x
        return outer.array(x).reshard(grid, _spec(spec, len(outer.shape(x)))).shards

    @by_parts
    def whole(x: Any, spec: PartitionSpec, variable: Any) -> Any:
        shape = _internals.stored(variable.aval).shape
        return GlobalArray.from_shards(inner.array(x), grid, _spec(spec, len(shape)), shape)

    results = Translator(inner).call(jaxpr, list(map(blocks, operands, in_specs)))
    return list(map(whole, results, out_specs, t.equation.outvars))


class _Groups:
    """The sets of members that a collective joins."""

    def __init__(self, t: Translator, axes: Any, subsets: Any = None) -> None:
        space = t.space
        assert isinstance(space, Shards) and space.mesh is not None
        self._space, self._mesh, self._axes, self._subsets = (
            space,
            space.mesh,
            _names(axes),
            subsets,
        )
        positions = [space.mesh.axis_names.index(it) for it in self._axes]
        grid = np.arange(len(space.tiles)).reshape(tuple(space.mesh.shape.values()))
        size = math.prod(grid.shape[it] for it in positions)
        self.members = np.moveaxis(grid, positions, range(-len(positions), 0)).reshape(-1, size)
        """A row for each group, of its members' numbers in their order."""
        if subsets is not None:
            if len(set(map(len, subsets))) > 1:
                message = f"{t.equation.primitive.name}: its axis_index_groups differ in size"
                raise failure(UnsupportedError, message, "make the groups equal")
            self.members = self.members[:, np.array(subsets)].reshape(-1, len(subsets[0]))
        self.size: int = self.members.shape[1]

    def run(self, collective: Callable[..., TileShardedArray], x: Any, *options: Any) -> Any:
        x = self._space.array(x)
        if self._subsets is None:
            return collective(x, *options, mesh=self._mesh, axis=self._axes)
        # Listing the shards in another order moves none of them.
        tiles = self.members.ravel().tolist()
        mesh = Mesh(tiles, group=len(self.members), member=self.size)
        result = collective(tile_gather(x, tiles, tiles), *options, mesh=mesh, axis="member")
        return tile_gather(result, np.argsort(tiles).tolist(), self._space.tiles)


@rule(*_REDUCTIONS)
def reduction(t: Translator, x: Any, *, axes: Sequence[Any], axis_index_groups: Any = None) -> Any:
    """An axis that is a number was one of ``vmap``'s."""
    op, own = _REDUCTIONS[t.equation.primitive.name], [it for it in axes if isinstance(it, int)]
    x = t.space.op(f"reduce_{op}", x, axes=own) if own else x
    named = [it for it in axes if it not in own]
    return _Groups(t, named, axis_index_groups).run(collectives.all_reduce, x, op) if named else x


@rule("all_gather", "all_gather_invariant")
def all_gather(
    t: Translator, x: Any, *, axis_name: Any, all_gather_dimension: int, **params: Any
) -> Any:
    gathered = _Groups(t, axis_name, params.get("axis_index_groups")).run(collectives.all_gather, x)
    return _first_into(t, gathered, all_gather_dimension)


@rule("reduce_scatter")
def reduce_scatter(
    t: Translator, x: Any, *, axis_name: Any, scatter_dimension: int, **params: Any
) -> Any:
    groups = _Groups(t, axis_name, params["axis_index_groups"])
    parts = _split_in_front(t.space, x, scatter_dimension, groups.size)
    return t.space.reshape(groups.run(collectives.reduce_scatter, parts), t.result.shape)


@rule("all_to_all")
def all_to_all(
    t: Translator, x: Any, *, axis_name: Any, split_axis: int, concat_axis: int, **params: Any
) -> Any:
    groups = _Groups(t, axis_name, params["axis_index_groups"])
    parts = _split_in_front(t.space, x, split_axis, groups.size)
    return _first_into(t, groups.run(collectives.all_to_all, parts), concat_axis)


def _split_in_front(space: Space, x: Any, axis: int, parts: int) -> Any:
    shape = space.shape(x)
    split = space.reshape(x, [*shape[:axis], parts, shape[axis] // parts, *shape[axis + 1 :]])
    return space.transpose(split, [axis, *range(axis), *range(axis + 1, len(shape) + 1)])


def _first_into(t: Translator, x: Any, axis: int) -> Any:
    """Moves the first axis to ``axis``, in the shape of the result."""
    rank = len(t.space.shape(x))
    moved = t.space.transpose(x, [*range(1, axis + 1), 0, *range(axis + 1, rank)])
    return t.space.reshape(moved, t.result.shape)


@rule("pbroadcast")
def pbroadcast(t: Translator, x: Any, *, axis_name: Any, source: int) -> Any:
    return _Groups(t, axis_name).run(collectives.broadcast, x, source)


@rule("ppermute")
def ppermute(t: Translator, x: Any, *, axis_name: Any, perm: Any) -> Any:
    """A member that is sent nothing takes zeros, which it makes itself."""
    # JAX numbers them in the mesh's order here, whatever the order of the names.
    members, x = np.sort(_Groups(t, axis_name).members), t.space.array(x)
    senders, receivers = np.array(perm, int).reshape(-1, 2).T
    sources = np.arange(members.size) + members.size
    sources[members[:, receivers]] = members[:, senders]
    if len(receivers) < members.shape[1]:
        zeros = t.space.array(t.space.broadcast(x.dtype.type(0), t.space.shape(x)))
        x = TileShardedArray.concatenate([x, zeros])
    return tile_gather(x, sources.tolist(), range(members.size))


@rule("axis_index")
def axis_index(t: Translator, *, axis_name: Any) -> Any:
    members = _Groups(t, axis_name).members
    positions = np.empty(members.size, np.int32)
    positions[members] = np.arange(members.shape[1])
    with t.space.device:
        return tile_constant_sharded(positions, range(members.size))
