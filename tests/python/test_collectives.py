"""Collectives and layouts, against ``jax.shard_map`` on 8 virtual devices."""

import jax
import numpy as np
import pytest
import tilery as tl
from jax import lax
from jax.sharding import NamedSharding, PartitionSpec
from tilery import collectives

MESH = tl.Mesh((9, 1, 4, 0, 15, 2, 3, 7), x=2, y=4)
EVERY_AXIS = pytest.mark.parametrize("axis", ["x", "y", ("x", "y"), ("y", "x")], ids=str)


def jax_mesh():
    return jax.sharding.Mesh(np.reshape(jax.devices()[:8], (2, 4)), ("x", "y"))


def group_size(axis):
    return int(np.prod([MESH.shape[name] for name in axis]))


def shards(*shape):
    return np.random.default_rng(0).integers(-9, 10, (8, *shape)).astype(np.float32)


def by_jax(function, data):
    """Runs a function of one shard on each of the 8 devices."""
    spec = PartitionSpec(("x", "y"))
    each = jax.shard_map(
        lambda block: function(block[0])[None],
        mesh=jax_mesh(),
        in_specs=spec,
        out_specs=spec,
        check_vma=False,
    )
    return np.asarray(jax.jit(each)(data))


def cases(axis):
    """Each collective, and the same in JAX."""
    n, me = group_size(axis), lambda: lax.axis_index(axis)
    gathered = lambda x: lax.all_gather(x, axis)  # noqa: E731
    on = {"mesh": MESH, "axis": axis}
    for algorithm in (None, "ring", "tree", "scatter_gather", "row_column"):
        yield (
            lambda x, it=algorithm: collectives.all_reduce(x, algorithm=it, **on),
            lambda x: lax.psum(x, axis),
        )
    yield lambda x: collectives.all_reduce(x, "max", **on), lambda x: lax.pmax(x, axis)
    yield lambda x: collectives.all_reduce(x, "min", **on), lambda x: lax.pmin(x, axis)
    yield lambda x: collectives.all_reduce(x, "prod", **on), lambda x: gathered(x).prod(0)
    yield lambda x: collectives.all_gather(x, **on), gathered
    yield lambda x: collectives.reduce_scatter(x, **on), lambda x: lax.psum_scatter(x, axis)
    yield lambda x: collectives.all_to_all(x, **on), lambda x: lax.all_to_all(x, axis, 0, 0)
    yield lambda x: collectives.broadcast(x, 1, **on), lambda x: gathered(x)[1]
    yield lambda x: collectives.shift(x, 3, **on), lambda x: gathered(x)[(me() - 3) % n]
    yield lambda x: collectives.scan(x, **on), lambda x: gathered(x).cumsum(0)[me()]
    yield (
        lambda x: collectives.scan(x, exclusive=True, **on),
        lambda x: gathered(x).cumsum(0)[me()] - x,
    )


@EVERY_AXIS
def test_collectives_match_shard_map(axis):
    data = np.sign(shards(group_size(axis), 3)) * 2 + 1
    for ours, theirs in cases(axis):
        expected = by_jax(theirs, data)
        for host in (False, True):
            with tl.Device(tiles=8, chips=2, host=host):
                x = tl.tile_put_sharded(data, MESH.tiles)
                for result in (ours(x), tl.jit(ours)(x)):
                    np.testing.assert_array_equal(np.asarray(result), expected, strict=True)
                    assert result.tiles == MESH.tiles


def test_a_halo_matches_ppermute(way):
    def with_neighbours(x):
        for along, (name, n) in enumerate(MESH.shape.items()):
            ring = lambda by, n=n: [(it, (it + by) % n) for it in range(n)]  # noqa: E731
            before = lax.ppermute(lax.slice_in_dim(x, -1, None, axis=along), name, ring(1))
            after = lax.ppermute(lax.slice_in_dim(x, 0, 1, axis=along), name, ring(-1))
            x = lax.concatenate([before, x, after], along)
        return x

    data = shards(2, 3)
    way.check(
        lambda a: collectives.halo(tl.tile_put_sharded(a, MESH.tiles), 1, mesh=MESH),
        data,
        expected=by_jax(with_neighbours, data),
    )


@pytest.mark.parametrize(
    ("options", "mode"),
    [
        ({}, {"mode": "wrap"}),
        ({"edge": "clamp"}, {"mode": "edge"}),
        ({"fill": 7}, {"constant_values": 7}),
    ],
)
def test_a_wide_halo_reaches_further_tiles(way, options, mode):
    data = np.arange(10).reshape(5, 2)
    padded = np.pad(data.ravel(), 5, **mode)
    way.check(
        lambda a: collectives.halo(tl.tile_put_sharded(a, range(5)), 5, **options),
        data,
        expected=np.stack([padded[2 * shard : 2 * shard + 12] for shard in range(5)]),
    )


def test_reduce_leaves_just_the_roots(way):
    data = shards(3)
    way.check(
        lambda a: collectives.reduce(
            tl.tile_put_sharded(a, MESH.tiles), root=2, mesh=MESH, axis="y"
        ),
        data,
        expected=data.reshape(2, 4, 3).sum(1),
        tiles=(4, 3),
    )


def test_a_loop_index_is_a_root(way):
    def total(a):
        x = tl.tile_put_sharded(a, range(5))
        return tl.fori_loop(0, 5, lambda i, total: total + collectives.broadcast(x, i), x * 0)

    way.check(total, np.arange(5), expected=np.full(5, 10))


@pytest.mark.parametrize(
    "spec", [("x", "y"), ("y", None), (None, ("x", "y")), (("y", "x"),), ()], ids=str
)
def test_blocks_lie_as_they_do_in_jax(device, spec):
    data = np.arange(8 * 16, dtype=np.int32).reshape(8, 16)
    placed = jax.device_put(data, NamedSharding(jax_mesh(), PartitionSpec(*spec)))
    blocks = {shard.device: shard.data for shard in placed.addressable_shards}
    a = tl.shard(data, MESH, spec)
    np.testing.assert_array_equal(np.asarray(a.shards), [blocks[it] for it in jax.devices()[:8]])
    assert a.shards.tiles == MESH.tiles


def test_a_product_written_on_shards_matches_shard_map(device):
    a, b = shards(12)[:6], shards(12).T
    theirs = jax.shard_map(
        lambda a, b: lax.psum(a @ b, "y"),
        mesh=jax_mesh(),
        in_specs=(PartitionSpec("x", "y"), PartitionSpec("y", None)),
        out_specs=PartitionSpec("x", None),
    )(a, b)
    left, right = tl.shard(a, MESH, ("x", "y")), tl.shard(b, MESH, ("y", None))
    blocks = collectives.all_reduce(left.shards @ right.shards, mesh=MESH, axis="y")
    by_hand = tl.GlobalArray.from_shards(blocks, MESH, ("x", None), (6, 8))
    for product in (by_hand, left @ right):
        np.testing.assert_array_equal(np.asarray(product), theirs)
        assert product.layout == (MESH, ("x", None))


@pytest.mark.parametrize(
    ("kind", "text", "call"),
    [
        (ValueError, "no reduction", lambda x: collectives.all_reduce(x, "mean")),
        (ValueError, "no algorithm", lambda x: collectives.all_reduce(x, algorithm="star")),
        (ValueError, "no mesh", lambda x: collectives.all_gather(x, axis="x")),
        (ValueError, "mesh is on", lambda x: collectives.all_gather(x, mesh=MESH)),
        (ValueError, "one row for each", collectives.all_to_all),
        (ValueError, "no edge", lambda x: collectives.halo(x, 1, edge="mirror")),
        (ValueError, "negative", lambda x: collectives.halo(x, -1)),
        (IndexError, "root 4", lambda x: collectives.broadcast(x, 4)),
        (IndexError, "root -1", lambda x: collectives.reduce(x, root=-1)),
        (TypeError, "depend on an array", lambda x: collectives.broadcast(x, x)),
        (TypeError, "take its shards", lambda x: collectives.scan(x.array)),
        (TypeError, "expected a mesh", lambda x: collectives.scan(x, mesh=(2, 2))),
        (ValueError, "5 tiles", lambda x: tl.Mesh(range(5), x=2, y=2)),
    ],
)
def test_mistakes(way, kind, text, call):
    way.fails(kind, text, lambda: call(tl.tile_put_sharded(np.ones((4, 3)), range(4))))
