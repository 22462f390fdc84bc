"""Sums and products of halves are rounded once, whatever the algorithm and the chips."""

import ml_dtypes
import numpy as np
import pytest
import tilery as tl
from tilery import collectives

HALVES = [np.float16, ml_dtypes.bfloat16]
ALGORITHMS = [None, "ring", "tree", "scatter_gather", "row_column"]


@pytest.fixture(params=[(16, 1), (8, 2), (5, 4), (1, 16)], ids="{0[1]} chips".format)
def chips(request):
    with tl.Device(tiles=request.param[0], chips=request.param[1]) as device:
        yield device


def equal(actual, exact, dtype):
    assert actual.dtype == dtype
    with np.errstate(over="ignore"):
        rounded = np.asarray(exact).astype(dtype)
    np.testing.assert_array_equal(np.asarray(actual).astype(float), rounded.astype(float))


def test_a_ring_of_600_ones():
    with tl.Device():
        ones = tl.tile_put_sharded(np.ones(600, ml_dtypes.bfloat16), range(600))
        equal(collectives.all_reduce(ones, algorithm="ring"), [600] * 600, ml_dtypes.bfloat16)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("axis", ["x", "y", ("y", "x")])
@pytest.mark.parametrize(
    ("dtype", "op", "pattern"),
    [
        (np.float16, "sum", [6e4, 6e4, -6e4, -6e4]),
        (np.float16, "prod", [2**10, 2**10, 2**-10, 2**-10]),
        (np.float16, "sum", None),
        (ml_dtypes.bfloat16, "sum", None),
    ],
)
def test_each_collective_rounds_the_exact_result(chips, dtype, op, pattern, axis, compiled):
    mesh, size = tl.Mesh(range(16), x=4, y=4), 4 if isinstance(axis, str) else 16
    members = np.arange(16).reshape(4, 4)
    members = (members if axis == "y" else members.T).reshape(-1, size)
    groups = np.random.default_rng(0).integers(-2000, 2000, (*members.shape, size))
    if pattern:
        groups = np.broadcast_to(np.resize(pattern, size)[:, None], groups.shape)
    groups = groups.astype(dtype)
    running = (np.cumsum if op == "sum" else np.cumprod)(groups.astype(float), axis=1)

    def by_shard(values):
        return values.reshape(16, *values.shape[2:])[np.argsort(members.ravel())]

    def run(collective, **options):
        def call(x):
            return collective(x, op, mesh=mesh, axis=axis, **options)

        x = tl.tile_put_sharded(by_shard(groups), mesh.tiles)
        return (tl.jit(call) if compiled else call)(x)

    everywhere = by_shard(np.repeat(running[:, -1:], size, axis=1))
    for algorithm in ALGORITHMS:
        equal(run(collectives.all_reduce, algorithm=algorithm), everywhere, dtype)
    equal(run(collectives.reduce, root=1), running[:, -1], dtype)
    equal(run(collectives.reduce_scatter), by_shard(running[:, -1]), dtype)
    equal(run(collectives.scan), by_shard(running), dtype)
    before = np.concatenate([np.full_like(running[:, :1], op == "prod"), running[:, :-1]], axis=1)
    equal(run(collectives.scan, exclusive=True), by_shard(before), dtype)


@pytest.mark.parametrize("dtype", HALVES)
def test_scatter_reduce(chips, dtype):
    values = np.repeat([2.0**15, 1, -(2.0**15), 1], 128)
    source, index = np.tile(values, (3, 1)).astype(dtype), np.zeros(512, np.int32)
    for reduction, exact in [("sum", 256), ("mean", 0.5)]:
        equal(tl.scatter_reduce(source, index, 1, reduction=reduction), [[exact]] * 3, dtype)


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("method", ["cannon", "summa"])
def test_products_on_a_grid(chips, dtype, method):
    row = np.repeat([2.0**15, 1, -(2.0**15), 1], 16)
    a, b = np.tile(row, (64, 1)).astype(dtype), np.ones((64, 64), dtype)
    equal(tl.linalg.matmul(a, b, method=method, tiles=range(16)), np.full((64, 64), 32), dtype)
