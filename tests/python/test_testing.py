"""``tl.testing`` passes sound functions, names the fault in the rest, and draws valid inputs."""

import itertools
import subprocess
import sys

import numpy as np
import pytest
import tilery as tl
from hypothesis import find, given, settings
from hypothesis import strategies as st
from tilery import ops
from tilery.testing import strategies

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=60)
SEARCH = settings(SEEDED, max_examples=2000)
DATA = np.linspace(-2, 2, 12, dtype=np.float32).reshape(4, 3)


def counting_vertex():
    calls = itertools.count()

    @tl.vertex()
    def drifts(x):
        return x + (next(calls) == 3)

    return drifts


def test_sound_functions_pass(device):
    def step(tree, x):
        y = ops.tanh(tl.tile_put_sharded(tree["a"], x.tiles))
        cycle = [y + 1]
        cycle.append(cycle)
        total = tl.fori_loop(0, 3, lambda _, total: tl.jit(ops.add)(total, y), x)
        return {"total": ops.add(total, y, inplace=True), "clock": tl.cycle_count(y)[1], "n": 3}

    x = tl.tile_put_sharded(DATA, (5, 0, 0, 3))
    tl.testing.assert_mirrors(step, {"a": DATA}, x)
    np.testing.assert_array_equal(x, DATA)


def test_the_first_op_that_diverges_is_named():
    def function(a):
        x = tl.tile_put_sharded(a, (8, 2)) * 10
        return tl.tile_map(counting_vertex(), x) + 1

    with pytest.raises(AssertionError, match="drifts: this is the first op") as caught:
        tl.testing.assert_mirrors(function, np.int32([[1, 2], [3, 4]]))
    assert "element (1, 0), on tile 2, is 30 on the device, but 31 on the mirror" in str(
        caught.value
    )
    assert f"{__file__}:{function.__code__.co_firstlineno + 2}" in str(caught.value)
    assert isinstance(caught.value, tl.TileryError)


def test_a_leak_is_found():
    kept = []
    with pytest.raises(AssertionError, match=r"leaked.*tile 6"):
        tl.testing.assert_mirrors(lambda a: kept.append(tl.tile_put_replicated(a, [6])), DATA)


def test_a_functions_own_exception_comes_through():
    def function(a):
        return {}[tl.tile_put_sharded(a, range(4)).shape]

    with pytest.raises(KeyError):
        tl.testing.assert_mirrors(function, DATA)
    with pytest.raises(ValueError, match="there is no tile 3"):
        tl.testing.assert_mirrors(function, DATA, spec=tl.Spec(tiles=2))


def test_a_reference_needs_no_tile_axis(device):
    x = tl.tile_put_sharded(DATA, range(4, 8))
    tl.testing.assert_matches_reference(ops.exp, lambda a: np.exp(a).ravel(), x)
    with pytest.raises(AssertionError, match=r"on tile 7, is .* in the reference"):
        tl.testing.assert_matches_reference(ops.exp, lambda a: np.exp(a) * 1.01, x)
    tl.testing.assert_matches_reference(ops.exp, lambda a: np.exp(a) * 1.01, x, rtol=0.02)


def test_placement_and_tile_count_must_not_matter():
    def placed(tiles):
        return tl.tile_put_sharded(DATA.reshape(len(tiles), -1), tiles)

    check = tl.testing.assert_same_on_any_placement
    check(lambda tiles: placed(tiles) * 2, tile_counts=[1, 2, 6])
    with pytest.raises(AssertionError, match=r"on tiles \[0, 1\]"):
        check(lambda tiles: ops.cumsum(placed(tiles)), tile_counts=[1, 2])


def test_budgets(device):
    x = tl.tile_put_sharded(DATA, range(4))
    with tl.testing.moves_nothing():
        tl.tile_gather(x + x, (3, 1), (3, 1))
    with tl.testing.budget(exchange_bytes=12, supersteps=1) as profile:
        tl.tile_gather(x, [3], [0])
    assert profile.exchange_bytes == 12
    with pytest.raises(AssertionError, match="12 bytes exchanged"), tl.testing.moves_nothing():
        tl.tile_gather(x, [3], [0])
    with pytest.raises(AssertionError, match="32 bytes on tile 0, and the limit is 31"):
        tl.testing.assert_within_budget(tl.jit(ops.neg).compile(x).estimate(), tile_bytes=31)
    with pytest.raises(ValueError, match="any budget would hold"):
        tl.testing.moves_nothing(tl.Device(host=True)).__enter__()


def test_shuffle_changes_the_order_of_shards_and_no_value():
    seen = []

    @tl.vertex
    def negate(x, ctx):
        seen.append(ctx.shard)
        return -x

    with tl.Device(shuffle=1):
        negated = negate(tl.tile_put_sharded(np.arange(16), range(16)))
    np.testing.assert_array_equal(negated, -np.arange(16))
    assert seen != sorted(seen) == list(range(16))


def test_check_mode_catches_hidden_state_and_can_stop_at_a_nan():
    with tl.Device(check=True):
        x = tl.tile_put_sharded(DATA[:2], (9, 4))
        np.testing.assert_array_equal(tl.tile_map(tl.vertex()(np.negative), x), -DATA[:2])
        ops.log(x)
        with pytest.raises(AssertionError, match=r"`drifts` depends on the order.*tile 9"):
            tl.tile_map(counting_vertex(), x)
    with tl.Device(check_finite=True), pytest.raises(AssertionError, match="NaN on tile 4"):
        ops.log(tl.tile_put_sharded(DATA[:2], (9, 4)))


@SEEDED
@given(st.data(), strategies.specs(), strategies.dtypes(), strategies.shapes())
def test_drawn_slices_and_gathers_agree_with_numpy(data, spec, dtype, shape):
    tiles = data.draw(strategies.tile_lists(spec.num_tiles))
    a = data.draw(strategies.tensors(dtype, (len(tiles), *shape), "non_finite"))
    keys = data.draw(strategies.slices(a.shape))
    indices, onto = data.draw(strategies.gathers(len(a), spec.num_tiles))
    with tl.Device(spec):
        x = tl.tile_put_sharded(a, tiles)
    assert a.dtype == dtype
    assert np.asarray(x[keys]).tobytes() == np.asarray(a[keys]).tobytes()
    assert np.asarray(tl.tile_gather(x, indices, onto)).tobytes() == a[list(indices)].tobytes()


def test_strategies_reach_the_awkward_cases_and_shrink_them():
    def simplest(strategy, wanted):
        return find(strategy, wanted, settings=SEARCH)

    assert simplest(strategies.tile_lists(8), lambda tiles: len(tiles) > 2) == (0, 1, 2)
    assert simplest(strategies.tile_lists(8), lambda it: len(set(it)) < len(it)) == (0, 0)
    assert simplest(strategies.distinct_tiles(8), lambda it: list(it) != sorted(it)) == (1, 0)
    first, second = simplest(strategies.overlapping_tiles(99), lambda it: it[0][0] > 50)
    assert set(first) & set(second)
    assert simplest(strategies.dtypes(), lambda _: True) == np.int32
    vectors = strategies.tensors("bfloat16", strategies.shapes(1, 1), "non_finite")
    assert simplest(vectors, lambda a: np.isnan(a).any()).shape == (1,)
    assert simplest(strategies.tensors(np.int8, (), "extreme"), lambda a: a < -100) == -128


def test_hypothesis_is_optional():
    code = "import sys; sys.modules['hypothesis'] = None; import tilery; tilery.testing.strategies"
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert ran.stderr.endswith("needs Hypothesis: pip install hypothesis\n")
