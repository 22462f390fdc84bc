"""Tracing and programs."""

import collections
import gc

import numpy as np
import pytest
import tilery as tl
from tilery import ops


@pytest.fixture(params=[False, True], ids=["device", "mirror"])
def either(request):
    with tl.Device(tiles=16, host=request.param) as device:
        yield device


def put(data, tiles=None):
    return tl.tile_put_sharded(data, range(len(data)) if tiles is None else tiles)


def values(x):
    return np.asarray(x).tolist()


def test_arguments_and_results_nest(either):
    Pair = collections.namedtuple("Pair", "low high")

    @tl.jit
    def f(arrays, *, scale):
        x = arrays["x"][0] * tl.tile_put_replicated(scale, (0, 1))
        return {"pair": Pair(x, [arrays["y"]]), "none": arrays["none"], "label": "fixed"}

    result = f({"x": (put([1, 2]),), "y": put([5]), "unused": put([0]), "none": None}, scale=10)
    assert (values(result["pair"].low), values(result["pair"].high[0])) == ([10, 20], [5])
    assert (list(result), result["none"], result["label"]) == (
        ["pair", "none", "label"],
        None,
        "fixed",
    )


def test_tracing_happens_once_for_each_device_type_and_static_value(either):
    traced = []

    def f(x, by=1):
        traced.append(x.shape)
        return x + by

    add = tl.jit(f, static_argnames="by")
    calls = [
        (put([1.0, 2.0]), 1, 1),
        (put([3.0, 4.0]), 1, 1),
        (put([1.0, 2.0], (1, 0)), 1, 2),
        (put([1, 2]), 1, 3),
        (put([[1.0], [2.0]]), 1, 4),
        (put([1.0, 2.0]), 2, 5),
        (put([1.0, 2.0]), 2.0, 6),
    ]
    for x, by, traces in calls:
        assert (values(add(x, by)), len(traced)) == ((np.asarray(x) + by).tolist(), traces)
    with tl.Device(tiles=2):
        assert (values(add(put([1.0, 2.0]), 1)), len(traced)) == ([2, 3], 7)


def test_bad_static_arguments(either):
    with pytest.raises(TypeError, match="hashable"):
        tl.jit(lambda n: n, static_argnums=0)([1])
    with pytest.raises(ValueError, match="no argument"):
        tl.jit(lambda n: n, static_argnames=["m"])


def test_a_host_argument_goes_only_where_it_is_put(device):
    pick = tl.jit(lambda a: tl.tile_gather(a, [2], [7]))
    with device.profile() as profile:
        row = pick(np.arange(400.0).reshape(4, 100))
    assert (profile.host_bytes, np.flatnonzero(profile.peak_bytes).tolist()) == (800, [7])
    assert values(row)[0][0] == 200


def test_data_that_is_closed_over_is_fixed_when_traced(either):
    data, weights = np.array([1, 2]), put([10, 10])
    f = tl.jit(lambda: put(data) * weights)
    f()
    data[:] = 0
    assert values(f()) == [10, 20]


def test_a_list_argument_is_a_container_and_the_error_says_so(either):
    with pytest.raises(TypeError, match="one NumPy array"):
        tl.jit(put)([1, 2])


def test_an_array_that_is_donated_twice_is_copied(device):
    x = put(np.ones((1, 100)))
    with device.profile() as profile:
        total = tl.jit(lambda a, b: a + b, donate_argnums=(0, 1))(x, x)
    assert (values(total)[0][0], profile.copied_bytes, device.memory_used()[0]) == (2, 1600, 800)


@pytest.mark.parametrize("read", [np.asarray, bool, int, float])
def test_reading_a_traced_value_says_what_to_do(either, read):
    for argument in [put([1]), np.array([1])]:
        with pytest.raises(tl.TileryError, match=r"(?s)traced.*test_jit\.py.*cond"):
            tl.jit(lambda x: read(x))(argument)


def test_a_traced_value_can_be_printed_but_not_kept(either):
    kept = []
    tl.jit(kept.append)(put([1]))
    assert "traced" in repr(kept[0])
    with pytest.raises(tl.TileryError, match="outside its trace"):
        kept[0] + 1


def test_an_exception_while_tracing_comes_through(either):
    with pytest.raises(ZeroDivisionError):
        tl.jit(lambda x: x + 1 // 0)(put([1]))
    assert values(put([1]) + 1) == [2]


def test_jitted_functions_nest_and_bind_as_methods(either):
    class Scaler:
        @tl.jit(static_argnums=0)
        def double(self, x):
            return ops.add(x, x, inplace=True)

    double = Scaler().double
    assert values(tl.jit(lambda x: double(double(x)) + x)(put([1, 2]))) == [5, 10]


def test_inputs_are_consumed_only_if_donated(either):
    def increment(x):
        return ops.add(x, 1, inplace=True)

    x = put(np.zeros((1, 100)))
    tl.jit(increment)(x)
    tl.jit(lambda: increment(x))()
    assert not np.asarray(x).any()

    with either.profile() as profile:
        y = tl.jit(increment, donate_argnums=0)(x)
    assert np.asarray(y).all() and profile.copied_bytes == 0 and profile.peak_bytes[0] <= 800
    with pytest.raises(tl.TileryError, match="given up"):
        np.asarray(x)


def test_a_program_is_compiled_from_types_and_estimated_without_data(device):
    def f(x, shift, a):
        return tl.tile_gather(x, np.roll(range(3), shift), x.tiles) + put(a)

    types = tl.TensorType((3, 50), np.float32, range(3)), tl.TensorType((3,), np.float32)
    program = tl.jit(f, static_argnums=1).compile(types[0], 1, types[1])
    assert isinstance(program, tl.Program) and "exchange rows=[2, 0, 1]" in program.lowered()
    assert program.schedule().count("superstep") == 1

    x, a = put(np.ones((3, 50), np.float32)), np.float32([1, 2, 3])
    with device.profile() as profile:
        result = program.run(x, a)
    assert profile == program.estimate() and profile.exchange_bytes == 600
    assert (
        np.asarray(result)[:, 0].tolist()
        == [2, 3, 4]
        == np.asarray(program(x, 1, a))[:, 0].tolist()
    )

    for kind, args in [
        (ValueError, (x, 2, a)),
        (ValueError, (x,)),
        (TypeError, (x, a.astype(int))),
        (ValueError, (x[::-1], a)),
        (TypeError, types),
    ]:
        with pytest.raises(kind) as caught:
            program.run(*args)
        assert isinstance(caught.value, tl.TileryError)


def test_a_dropped_function_frees_what_it_captured(device):
    def make():
        weights = put(np.ones((1, 100)))
        return tl.jit(lambda: weights + 1)

    f = make()
    f()
    assert device.memory_used()[0] == 800
    del f
    gc.collect()
    assert device.memory_used()[0] == 0


def test_an_error_within_numpy_points_at_the_callers_line(device):
    with pytest.raises(TypeError, match="compute on it with ops") as caught:
        tl.jit(lambda x: np.zeros_like(x))(put(np.ones((1, 2))))
    assert f"at {__file__}:" in str(caught.value)


def test_a_number_that_should_be_static_is_told_so(device):
    def doubled(x, times):
        return x * 2 ** len(range(times))

    x = put(np.ones((1, 2)))
    with pytest.raises(TypeError, match="static_argn"):
        tl.jit(doubled)(x, 1)
    assert np.asarray(tl.jit(doubled, static_argnames="times")(x, 1)).tolist() == [[2, 2]]
    assert np.asarray(tl.jit(lambda x, by: x * by)(x, 2.0)).tolist() == [[2, 2]]
