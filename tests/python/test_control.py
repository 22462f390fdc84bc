"""Loops, branches, clocks and random numbers."""

import numpy as np
import pytest
import tilery as tl
from tilery import ops


def three():
    return tl.tile_put_sharded(np.int32([1, 10, 100]), (4, 0, 2))


def test_the_index_is_the_same_kind_of_value_every_way(way):
    def body(i, carry):
        assert isinstance(i, tl.LoopIndex) and i.dtype == np.int32
        return {"sum": carry["sum"] + (i - 3) // 2 * (i % 3), "count": carry["count"] + 1}

    result = way(lambda: tl.fori_loop(-2, 5, body, {"count": 0, "sum": three()}))
    added = sum((i - 3) // 2 * (i % 3) for i in range(-2, 5))
    assert np.asarray(result["sum"]).tolist() == [1 + added, 10 + added, 100 + added]
    assert int(result["count"]) == 7


def test_the_index_picks_shards(way):
    def rotations():
        x = three()
        return tl.fori_loop(
            0, 3, lambda k, t: t * 2 + tl.tile_gather(x, [k, 2, (k + 1) % 3], x.tiles), x * 0
        )

    way.check(rotations, expected=np.int32([124, 700, 241]))
    way.check(
        lambda: tl.fori_loop(0, 2, lambda k, x: tl.tile_gather(x + three(), k, x.tiles), three()),
        expected=np.int32([12] * 3),
    )
    way.fails(
        IndexError,
        "index 3",
        lambda: tl.fori_loop(0, 4, lambda k, x: tl.tile_gather(x, k, x.tiles), three()),
    )
    way.fails(TypeError, "tile_gather", lambda: tl.fori_loop(0, 1, lambda k, x: x[k], three()))
    way.fails(TypeError, "depend on", lambda: tl.tile_gather(three(), three()[0], [0]))


def test_a_jitted_loop_is_not_unrolled(device):
    calls = []
    loop = tl.jit(lambda x: tl.fori_loop(0, 1000, lambda i, x: calls.append(i) or x + 1, x))
    assert (np.asarray(loop(three())).tolist(), len(calls)) == ([1001, 1010, 1100], 1)


def test_no_trips_and_nested_bounds(way):
    way.check(
        lambda: tl.fori_loop(5, 5, lambda i, x: x + 1, three()), expected=np.int32([1, 10, 100])
    )
    way.check(
        lambda: tl.while_loop(lambda x: x[0] < 0, lambda x: x + 1, three()),
        expected=np.int32([1, 10, 100]),
    )
    way.check(
        lambda: tl.fori_loop(0, 4, lambda i, x: tl.fori_loop(0, i, lambda j, x: x + 1, x), three()),
        expected=np.int32([7, 16, 106]),
    )


def test_a_loop_or_a_branch_never_consumes_its_callers_array(way):
    def f():
        x = three()
        looped = tl.fori_loop(0, 3, lambda i, x: ops.add(x, 1, inplace=True), x)
        return (
            looped
            + tl.cond(
                x[0] > 0, lambda x: ops.neg(x, inplace=True), lambda x: ops.abs(x, inplace=True), x
            )
            + x
        )

    with way.device.profile() as profile:
        way.check(f, expected=np.int32([4, 13, 103]))
    assert profile.copied_bytes == (0 if way.host else 24)


def test_a_body_never_consumes_an_array_that_it_closes_over(way):
    def f():
        step = three()
        return tl.fori_loop(0, 2, lambda i, x: ops.add(step, x, inplace=True), three()) + step

    with way.device.profile() as profile:
        way.check(f, expected=np.int32([4, 40, 400]))
    assert way.host or profile.copied_bytes == 2 * 12


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        (lambda x: x.tile_reshape(1), ValueError),
        (lambda x: x.astype(np.int8), TypeError),
        (lambda x: x[::-1], ValueError),
        (lambda x: (x, x), ValueError),
    ],
)
def test_carries_and_branches_keep_their_types(way, change, kind):
    way.fails(kind, "carry", lambda: tl.fori_loop(0, 2, lambda i, x: change(x), three()))
    way.fails(kind, "carry", lambda: tl.while_loop(lambda x: x[0] < 0, change, three()))
    way.fails(kind, "branch", lambda: tl.cond(three()[0] > 0, lambda x: x, change, three()))


def double_until_50():
    return tl.while_loop(lambda x: x[0] < 50, lambda x: x * 2, three())


def test_while_and_cond(way):
    way.check(double_until_50, expected=np.int32([64, 640, 6400]))
    for shard, expected in [(0, [2, 11, 101]), (1, [0, 9, 99])]:
        way.check(
            lambda s=shard: tl.cond(three()[s] < 5, lambda x: x + 1, lambda x: x - 1, three()),
            expected=np.int32(expected),
        )
    way.fails(ValueError, "one value", lambda: tl.cond(three() < 5, three, three))
    way.fails(TypeError, "bool", lambda: tl.cond(three()[0], three, three))


def test_an_eager_body_may_read_its_arrays(device):
    result = tl.while_loop(lambda x: int(x[0]) < 4, lambda x: x * 2, three())
    assert np.asarray(result).tolist() == [4, 40, 400]


def test_an_estimate_takes_trip_counts(device):
    program = tl.jit(double_until_50).compile()
    with device.profile() as profile:
        program.run()
    assert program.estimate(trips=6) == profile
    assert "1 trip" in program.estimate().assumptions[0]


def test_the_cycle_counter(way):
    wait = tl.vertex(cycles=700)(lambda x: x)

    def timed():
        x, start = tl.cycle_count(three())
        _, end = tl.cycle_count(wait(x))
        return end - start

    way.check(timed, expected=np.uint64([0 if way.host else 745] * 3))


def draws():
    seeds = tl.random.get_seeds(range(3))
    first = tl.random.uniform(range(3), (500,), np.float32, -1, 3)
    tl.random.set_seeds(seeds)
    again = tl.random.uniform(range(3), 500, np.float32, low=-1, high=3)
    normal = tl.random.normal((0, 0), (2000,), np.float64, mean=5, stddev=2)
    halves = tl.random.stochastic_round(
        tl.tile_put_replicated(np.full(4000, 2048.5, np.float32), [1])
    )
    return seeds, first, again, normal, halves


def test_random_numbers(way):
    results = [np.asarray(x) for x in way(draws)]
    with tl.Device(host=True):
        assert [x.tobytes() for x in results] == [np.asarray(x).tobytes() for x in draws()]

    seeds, first, again, normal, halves = results
    assert (seeds.shape, seeds.dtype, len(np.unique(seeds, axis=0))) == ((3, 6, 4), np.uint32, 3)
    assert (first == again).all() and -1 <= first.min() < -0.9 and 2.9 < first.max() < 3
    assert abs(normal.mean() - 5) < 0.13 and abs(normal.std() - 2) < 0.09
    assert set(halves.ravel()) == {2048, 2050} and abs(halves.mean(dtype=float) - 2048.5) < 0.06
