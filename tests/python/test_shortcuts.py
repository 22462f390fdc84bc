"""The host's cheaper ways to run a compiled program give the bits of the nodes one by one.

An eager call takes none of them. Each program runs three times, since some begin on a later run.
"""

import ml_dtypes
import numpy as np
import pytest
import tilery as tl
from tilery import ops

RANDOM = np.random.default_rng(0)


def normal(*shape, dtype=np.float32):
    return RANDOM.standard_normal(shape).astype(dtype)


def checked(function, arrays, place=tl.shard):
    """The eager result, which compiled runs have matched on one thread and on three."""
    results = []
    for threads in 1, 3:
        with tl.Device(tiles=96, threads=threads):
            placed = [place(it) for it in arrays]
            results.append(np.asarray(function(*placed)))
            program = tl.jit(function).compile(*placed)
            results += [np.asarray(program.run(*placed)) for _ in range(3)]
    assert len({it.tobytes() for it in results}) == 1
    return results[0]


def on_own_tiles(rows):
    return tl.tile_put_sharded(rows, range(len(rows)))


@pytest.mark.parametrize("sides", [(50, 3000, 70), (301, 777, 123), (7, 5000, 3), (900, 900, 1)])
def test_products_that_are_split_along_their_depth(sides):
    a, b = normal(*sides[:2]), normal(*sides[1:])
    np.testing.assert_allclose(checked(np.matmul, [a, b]), a.astype(float) @ b, atol=1e-3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int8])
@pytest.mark.parametrize("size", [1, 96, 200, 7000])
@pytest.mark.parametrize("reduction", ["sum", "max"])
def test_all_reduces(dtype, size, reduction):
    rows = (9 * normal(96, size)).astype(dtype)
    rows[:, 0] = -0.0
    result = checked(lambda x: tl.collectives.all_reduce(x, reduction), [rows], on_own_tiles)
    expected = rows.sum(0, dtype) if reduction == "sum" else rows.max(0)
    np.testing.assert_allclose(result, np.broadcast_to(expected, rows.shape), atol=1e-3)


@pytest.mark.parametrize(("shape", "axis"), [((3000, 50), 0), ((40, 5000), 1), ((9, 999, 7), 1)])
@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.float64])
def test_lookups_in_a_large_table(shape, axis, dtype):
    table, at = (50 * normal(*shape)).astype(dtype), RANDOM.integers(-shape[axis], shape[axis], 77)
    result = checked(lambda table, at: (table + 1).take(at, axis), [table, at])
    np.testing.assert_array_equal(result, (table + 1).take(at, axis))


def test_a_lookup_out_of_range_fails_as_it_does_eagerly():
    table, at, messages = normal(3000, 50), np.array([5, 3000, 7]), set()
    with tl.Device(tiles=96):
        for take in np.take, tl.jit(np.take, static_argnums=2):
            with pytest.raises(IndexError) as caught:
                take(tl.shard(table), tl.shard(at), 0)
            messages.add(str(caught.value).partition("\n")[0].partition(": ")[2])
    assert len(messages) == 1 and "3000" in messages.pop()


def test_padding_that_holds_something_else_is_set():
    x = normal(1001, 37)
    result = checked(lambda x: (y := x + 5).sum(0) + y.max(0) + np.exp(x).sum(0) + x.sum(0), [x])
    expected = (x + 5).sum(0) + (x + 5).max(0) + np.exp(x).sum(0) + x.sum(0)
    np.testing.assert_allclose(result, expected, rtol=1e-5)


def test_exchanges_of_many_small_pieces():
    def shuffled(x):
        return np.pad(np.roll(x.T.reshape(77, 39), 5, 1), 2, constant_values=9) + 1

    x = normal(91, 33)
    np.testing.assert_array_equal(checked(shuffled, [x]), shuffled(x))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_chains_of_halves_round_after_every_op(dtype):
    def chain(x, y):
        t = ops.max(x * y + x, y) - 0.1
        return ops.select(t < x, ops.sqrt(abs(t * t)) / y, ops.floor(-t) * x)

    every = np.arange(1 << 16, dtype=np.uint16).view(dtype).reshape(8, -1)
    x, y = every, RANDOM.permutation(every.ravel()).reshape(8, -1)
    with tl.Device(host=True):
        expected = np.asarray(chain(on_own_tiles(x), on_own_tiles(y)))
    assert checked(chain, [x, y], on_own_tiles).tobytes() == expected.tobytes()


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16, bool])
@pytest.mark.parametrize("parts", [2, 7, 16, 21])
def test_sorts_over_any_number_of_tiles_are_stable(dtype, parts):
    x = (3 * normal(3, 500)).round().astype(dtype)
    if x.dtype.kind == "f":
        x[:, ::9], x[:, ::50], x[:, 3::70] = np.nan, -np.nan, np.inf

    def place(array):
        return tl.shard(array, tl.Mesh(range(parts), x=parts), (None, "x"))

    assert checked(np.sort, [x], place).tobytes() == np.sort(x, kind="stable").tobytes()
    np.testing.assert_array_equal(checked(np.argsort, [x], place), np.argsort(x, kind="stable"))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_angles_near_and_far(dtype):
    turns = np.concatenate([np.arange(-3000, 3000), RANDOM.integers(0, 2**31, 2000)])
    x = np.concatenate([turns * (np.pi / 2), normal(8000) * 10.0 ** RANDOM.uniform(-9, 12, 8000)])
    x = x.astype(dtype).reshape(8, -1)
    for name, exact in ("sin", np.sin), ("cos", np.cos):
        result = checked(getattr(ops, name), [x], on_own_tiles)
        np.testing.assert_array_max_ulp(result, exact(x.astype(np.longdouble)).astype(dtype), 4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("share", [1, 2, 700])
@pytest.mark.parametrize("team", [5, 16, 21, 32, 77])
def test_partial_results_merge_in_the_order_of_their_reduction(dtype, share, team):
    x = normal(team, 4, share, dtype=dtype)

    def place(x):
        return tl.tile_put_sharded(x, range(team))

    def dealt(x):
        deal = tl.Piece(x, over=(team, 4), route=lambda member, to: ((member, to), (to, member)))
        return tl.tile_exchange(deal, range(4), tile_shape=(team, share))

    exact = x.astype(np.float64)
    total = checked(lambda x: ops.reduce_sum(dealt(x), (0,)), [x], place)
    bound = ml_dtypes.finfo(dtype).eps * np.abs(exact).sum(0)
    assert (np.abs(total.astype(np.float64) - exact.sum(0)) <= 2 * bound).all()
    assert (checked(lambda x: ops.reduce_max(dealt(x), (0,)), [x], place) == exact.max(0)).all()
