"""Gradients of tile arrays: every op against ``jax.grad``, and exchanges against their slopes."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tilery as tl
from jax import lax
from tilery import _native, collectives, ops

TILES = (3, 0, 5)
MESH = tl.Mesh(range(6), x=2, y=3)
INDICES = np.array([[2, 0], [2, -1]])
DOT = (((2, 0), (0, 2)), ((1,), (1,)))
WINDOW = {
    "window_dimensions": (2, 3),
    "window_strides": (2, 1),
    "padding": ((1, 0), (1, 2)),
}
CONV = {
    "window_strides": (2,),
    "padding": ((2, -1),),
    "lhs_dilation": (2,),
    "rhs_dilation": (2,),
    "dimension_numbers": ("NWC", "WIO", "WCN"),
}


@pytest.fixture(autouse=True)
def x64():
    with jax.enable_x64(True):
        yield


def indexed(name, peer, *shapes, **params):
    def ours(x, *rest):
        return getattr(ops, name)(x, tl.tile_put_replicated(INDICES, TILES), *rest, **params)

    return ours, peer, shapes


def alike(name, *shapes, **params):
    return (
        (lambda *xs: getattr(ops, name)(*xs, **params)),
        (lambda *xs: getattr(lax, name)(*xs, **params)),
        shapes,
    )


def pool(name, start, op):
    return (
        (lambda x: getattr(ops, name)(x, **WINDOW)),
        (lambda x: lax.reduce_window(x, start, op, **WINDOW)),
        [(4, 5)],
    )


def multiplied(x, updates):
    for at, index in np.ndenumerate(INDICES):
        x = x.at[index].set(x[index] * updates[at])
    return x


def overwritten(x, updates):
    for at, index in np.ndenumerate(INDICES):
        x = x.at[:, index].set(updates[(slice(None), *at)])
    return x


# Ours, JAX's, and the shapes of the shards.
STRUCTURED = {
    "select": (
        lambda x, y: ops.select(x > y, x, y),
        lambda x, y: jnp.where(x > y, x, y),
        [(2, 3), (3,)],
    ),
    "select_n": (
        lambda x, y: ops.select_n((x * 4 - 1).astype(np.int32), x, y, y * x),
        lambda x, y: lax.select_n(jnp.clip((x * 4 - 1).astype(int), 0, 2), x, y, y * x),
        [(9,), (9,)],
    ),
    "copy": (ops.copy, lambda x: x, [(2,)]),
    "rotation2d": (
        ops.rotation2d,
        lambda cs, x, y: (cs[0] * x - cs[1] * y, cs[1] * x + cs[0] * y),
        [(2,), (4,), (4,)],
    ),
    **{
        it: alike(it, (2, 3, 4), axes=(2, 0))
        for it in ("reduce_sum", "reduce_prod", "reduce_max", "reduce_min")
    },
    **{
        it: alike(it, (2, 7), axis=1, reverse=it < "cumn")
        for it in ("cumsum", "cumprod", "cummax", "cummin")
    },
    "reduce_window_sum": pool("reduce_window_sum", 0.0, lax.add),
    "reduce_window_max": pool("reduce_window_max", -np.inf, lax.max),
    "reduce_window_min": pool("reduce_window_min", np.inf, lax.min),
    "reshape": alike("reshape", (2, 3, 4), new_sizes=(6, 4), dimensions=(1, 2, 0)),
    "transpose": alike("transpose", (2, 3, 4), permutation=(1, 2, 0)),
    "broadcast_in_dim": alike(
        "broadcast_in_dim", (2, 1), shape=(2, 3, 4), broadcast_dimensions=(0, 2)
    ),
    "rev": alike("rev", (2, 3), dimensions=(1,)),
    "pad": alike("pad", (3, 4), (), padding_config=((1, -2, 1), (-1, 2, 0))),
    "slice": alike("slice", (5, 6), start_indices=(1, 0), limit_indices=(4, 6), strides=(1, 4)),
    "dynamic_slice": (
        lambda x: ops.dynamic_slice(x, 1, 9, slice_sizes=(2, 2)) * x[:, 0, :2],
        lambda x: lax.dynamic_slice(x, (1, 9), (2, 2)) * x[0, :2],
        [(4, 5)],
    ),
    "dynamic_update_slice": (
        lambda x, y: ops.dynamic_update_slice(x, y, 1, 9),
        lambda x, y: lax.dynamic_update_slice(x, y, (1, 9)),
        [(4, 5), (2, 2)],
    ),
    "concatenate": (
        lambda x, y: ops.concatenate([x, y, x], dimension=1),
        lambda x, y: jnp.concatenate([x, y, x], 1),
        [(2, 3), (2, 1)],
    ),
    "take": indexed("take", lambda x: x[:, INDICES], (2, 4), axis=1),
    "take_along_axis": indexed(
        "take_along_axis", lambda x: jnp.take_along_axis(x, INDICES, 1), (1, 3)
    ),
    "scatter": indexed("scatter", overwritten, (3, 4), (3, 2, 2), axis=1),
    "scatter_add": indexed("scatter_add", lambda x, y: x.at[INDICES].add(y), (4, 3), (3,)),
    "scatter_mul": indexed("scatter_mul", multiplied, (4, 3), (2, 2, 3)),
    "scatter_min": indexed("scatter_min", lambda x, y: x.at[INDICES].min(y), (4, 3), (2, 2, 3)),
    "scatter_max": indexed("scatter_max", lambda x, y: x.at[INDICES].max(y), (4, 3), (2, 2, 3)),
    "dot_general": alike("dot_general", (2, 3, 4, 5), (4, 3, 2, 6), dimension_numbers=DOT),
    "conv_general_dilated": alike(
        "conv_general_dilated", (2, 6, 4), (3, 2, 6), feature_group_count=2, **CONV
    ),
    "conv_general_dilated by batch": (
        lambda x, w: ops.conv_general_dilated(x, w, batch_group_count=2, **CONV),
        lambda x, w: lax.conv_general_dilated(x, w, batch_group_count=2, **CONV),
        [(4, 6, 3), (3, 3, 4)],
    ),
    "sort": (
        lambda x, y: ops.sort([x, y], dimension=0),
        lambda x, y: lax.sort([x, y], 0),
        [(5, 2), (5, 2)],
    ),
    "sort_key_val": alike("sort_key_val", (2, 5), (2, 5)),
    "top_k": (lambda x: ops.top_k(x, k=2)[0], lambda x: lax.top_k(x, 2)[0], [(3, 5)]),
}
# These take no float, give none, or change the dtype, which has a test of its own.
WITHOUT_A_CASE = re.compile(
    r"(arg|bit|shift|random|[gs]et_seeds|reduce_and|reduce_or|convert|stochastic).*"
    r"|iota|full|is_finite|eq|ne|[lg][te]|nextafter|clz|population_count"
)
PEERS = {
    "min": lax.min,
    "max": lax.max,
    # Unlike lax.clamp, this has the true slope where the bounds cross.
    "clamp": lambda low, x, high: lax.min(lax.max(x, low), high),
    "integer_pow": lambda x: x**3,
    "floor_divide": lambda x, y: lax.stop_gradient(x // y),
    "scaled_add": lambda x, y, s: x + s * y,
    "scaled_sub": lambda x, y, s: x - s * y,
}
FLOAT_OPS = [it for it in _native.catalog() if not WITHOUT_A_CASE.fullmatch(it.name)]


def elementwise(op):
    params = {"y": 3} if op.name == "integer_pow" else {}
    peer = PEERS.get(op.name) or getattr(jnp if hasattr(jnp, op.name) else lax, op.name)

    def ours(*xs):
        return getattr(ops, op.name)(*xs, **params)

    return (
        ours,
        lambda *xs: peer(*jnp.broadcast_arrays(*xs)),
        [(2, 4), (4,), (2, 1)][: len(op.operands)],
    )


CASES = {it.name: elementwise(it) for it in FLOAT_OPS if it.name not in STRUCTURED} | STRUCTURED


@pytest.mark.parametrize("name", CASES)
def test_an_op(name):
    (ours, theirs, shapes), random = CASES[name], np.random.default_rng(0)
    arrays = [random.uniform(0.1, 0.9, (len(TILES), *it)) + (name == "acosh") for it in shapes]
    results, pull_back = jax.vjp(jax.vmap(theirs), *arrays)
    cotangents = jax.tree.map(lambda it: random.standard_normal(it.shape), results)
    for host in True, False:
        with tl.Device(tiles=8, host=host):
            placed = [tl.tile_put_sharded(it, TILES) for it in arrays]
            value, pullback = tl.vjp(ours, *placed)
            given = type(value)(cotangents) if isinstance(value, tuple | list) else cotangents
            for gradient, expected in zip(pullback(given), pull_back(cotangents), strict=True):
                np.testing.assert_allclose(np.asarray(gradient), expected, 1e-9, 1e-12, strict=True)
                assert gradient.tiles == TILES
            tl.testing.check_grads(ours, placed, order=2, tolerance=1e-5)


def test_a_change_of_dtype_changes_the_gradient_back(device):
    x = tl.tile_put_sharded(np.float32([[1, 2]]), [4])
    for narrow in tl.random.stochastic_round, lambda x: x.astype(np.float16):
        gradient = tl.grad(lambda x, f=narrow: ops.reduce_sum(f(x) * 3, axes=(0,)))(x)
        np.testing.assert_array_equal(np.asarray(gradient), np.float32([[3, 3]]), strict=True)


def overlapping(x):
    pieces = [
        tl.Piece(x, over=(6, 3, 4), route=lambda s, i, j: ((s, i + j, 0), (5 - s, i, j))),
        tl.Piece(x, over=(6, 2), route=lambda s, i: ((0, 2 * i, 1), (s, 1, i))),
    ]
    return tl.tile_exchange(pieces, x.tiles, tile_shape=(3, 5))


def picking(x):
    return tl.fori_loop(
        1, 4, lambda i, y: y * tl.tile_gather(x, [i, 0, i, i + 1, 0, i], x.tiles), x
    )


EXCHANGES = {
    "gather": lambda x: tl.tile_gather(x, [4, 1, 1, 4, 1], [7, 0, 2, 2, 1]),
    "replicate": lambda x: tl.tile_put_replicated(x, [1, 7, 2]),
    "views": lambda x: tl.TileShardedArray.concatenate([x[::-2, 1:3], x[1:2, :2]]).tile_reshape(-1),
    "global": lambda x: tl.tile_gather(np.sin(x.array).T, [1, 1], [0, 3]),
    "pieces": overlapping,
    "pick": picking,
    "all_gather": lambda x: collectives.all_gather(x, mesh=MESH, axis="y"),
    "all_to_all": collectives.all_to_all,
    "broadcast": lambda x: collectives.broadcast(x, 1, mesh=MESH, axis="x"),
    "shift": lambda x: collectives.shift(x, 2),
    **{
        f"halo {edge}": lambda x, edge=edge: collectives.halo(
            x, 3, edge=edge, mesh=MESH, axis=("x", "y")
        )
        for edge in ("wrap", "clamp", "fill")
    },
    **{
        f"{name} {op}": lambda x, name=name, op=op: getattr(collectives, name)(x, op)
        for name in ("all_reduce", "reduce", "reduce_scatter", "scan")
        for op in ("sum", "prod", "max")
    },
}


@pytest.mark.parametrize("name", EXCHANGES)
@pytest.mark.parametrize("host", [True, False])
def test_an_exchange(name, host):
    with tl.Device(tiles=8, host=host):
        x = tl.tile_put_sharded(np.random.default_rng(0).standard_normal((6, 6, 2)), range(6))
        for function in EXCHANGES[name], tl.jit(EXCHANGES[name]):
            tl.testing.check_grads(lambda x, f=function: ops.sin(f(x)), (x,), order=2)


def test_host_data_gets_the_gradient_of_all_its_copies(way):
    def loss(a):
        return (tl.tile_put_replicated(a, range(5)).array ** 2).sum() + tl.tile_put_sharded(
            a, [1, 0]
        ).array.sum()

    way.check(tl.grad(loss), np.float32([1, 2]), expected=np.float32([11, 21]))


def test_ties_share_the_gradient_of_a_collective(way):
    def loss(a):
        return collectives.reduce(tl.tile_put_sharded(a, range(4)), "max")

    way.check(tl.grad(loss), np.float64([2, 1, 2, 2]), expected=np.float64([1, 0, 1, 1]) / 3)


def test_an_all_gather_turns_into_a_reduce_scatter(device):
    def loss(x):
        return (collectives.all_gather(x).array ** 2).sum()

    x = tl.tile_put_sharded(np.ones((4, 8), np.float32), range(4))
    costs = tl.jit(tl.grad(loss)).compile(x).estimate().ops
    forward, backward = (
        [it for it in costs if str(it.scope).startswith(name)]
        for name in ("all_gather", "grad(all_gather)")
    )
    assert all(it.scope.startswith("grad(all_gather)/reduce_scatter") for it in backward)
    assert (
        {it.line for it in backward}
        == {it.line for it in forward}
        == {loss.__code__.co_firstlineno + 1}
    )
    assert sum(it.exchange_bytes for it in backward) == 4 * 3 * 8 * 4
