"""Programs, jitted functions and errors pickle, and arrays say what to do instead."""

import dataclasses
import pickle
import subprocess
import sys

import cloudpickle
import numpy as np
import pytest
import tilery as tl
import tilery.jax
import tilery.numpy

ROWS = np.arange(6, dtype=np.float32).reshape(2, 3)


@dataclasses.dataclass
class Layer:
    x: object
    name: str = "first"


@tl.vertex(cycles=lambda x, by: [10, 20])
def scaled(x, by):
    return x * by


@tl.jit(static_argnames="times")
def step(layer, shift, times):
    x = scaled(tl.tile_put_sharded(layer.x, (0, 1)), by=np.float32([1, 10, 100]))
    return Layer(x.array * times + shift, "next"), "done"


def again(value, pickler=pickle):
    return pickle.loads(pickler.dumps(value))


@pytest.mark.parametrize("host", [False, True])
def test_a_program_keeps_its_vertices_classes_and_static_arguments(host):
    with tl.Device(tiles=4, host=host):
        program = step.compile(Layer(ROWS), 0.5, 3)
    copy = again(again(program))
    layer, word = copy.run(Layer(ROWS), 1.5, 3)
    np.testing.assert_array_equal(layer.x, ROWS * [3, 30, 300] + 1.5)
    assert (layer.name, word, copy.device.is_host) == ("next", "done", host)
    assert copy.estimate() == program.estimate() and copy.input_names == program.input_names
    with pytest.raises(ValueError, match="was compiled as 3"):
        copy.run(Layer(ROWS), 1.5, 4)


@pytest.mark.parametrize("compile", [None, "trace", "numba"])
def test_cloudpickle_carries_closures_as_they_were_traced(device, compile):
    def adding(k):
        def filling(x, out):
            out[:] = 2 * x + k

        return tl.vertex(compile=compile)(filling if compile == "numba" else lambda x: 2 * x + k)

    def chain(x):
        x = tl.fori_loop(0, 2, lambda _, x: adding(1)(x), adding(10)(x))
        return tl.cond(True, adding(100), adding(1000), x) + captured

    x, captured = tl.tile_put_sharded(ROWS, (0, 1)), tl.tile_put_sharded(-ROWS, (0, 1))
    copy = again(tl.jit(chain).compile(x), cloudpickle)
    assert copy.device is device
    np.testing.assert_array_equal(copy.run(x), 15 * ROWS + 186)


def test_jitted_functions_pickle(device):
    assert again(step) is step and again(scaled) is scaled
    for jitted in tl.jit(np.negative), tilery.jax.jit(lambda x: -x), tl.jit(lambda x: -x):
        jitted(ROWS)
        np.testing.assert_array_equal(again(jitted, cloudpickle)(ROWS), -ROWS)
        np.testing.assert_array_equal(again(jitted.compile(ROWS)).run(ROWS), -ROWS)


SCRIPT = """
import pickle, sys, cloudpickle, numpy as np, tilery as tl
@tl.vertex()
def twice(x): return 2 * x
@tl.jit
def f(x): return twice(tl.tile_put_sharded(x, [0]))
both = f, f.compile(np.ones(1))
pickle.loads(pickle.dumps(both))[0](np.ones(1))
sys.stdout.buffer.write(cloudpickle.dumps(both))
"""


def test_a_script_s_functions_reach_another_process():
    ran = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, check=True)
    assert [np.asarray(it(np.full(1, 4.0))).item() for it in pickle.loads(ran.stdout)] == [8, 8]


def subclasses(kind):
    return [kind, *(it for child in kind.__subclasses__() for it in subclasses(child))]


def test_every_error_pickles():
    for kind in subclasses(tl.TileryError):
        copy = again(kind("the message"))
        assert type(copy) is kind and str(copy) == "the message"


def test_an_array_says_to_read_it_first(device):
    x = tl.shard(ROWS)
    for array in x, x.shards, x * 1j, tilery.numpy.asarray(ROWS):
        with pytest.raises(TypeError, match="read it first"):
            pickle.dumps(array)
