"""Vertices with compile="trace". NumPy, run on each shard in turn, says what they should give."""

import math

import numpy as np
import pytest
import tilery as tl
from tilery import ops

TILES = (9, 2, 5)
BLOCKS = np.random.default_rng(0).integers(-9, 9, (3, 4, 6)).astype(np.float32)
WEIGHTS = np.arange(12, dtype=np.float32).reshape(6, 2)


def blocks():
    return tl.tile_put_sharded(BLOCKS, TILES)


def stencil(x):
    out = np.zeros_like(x)
    out[1:-1, 1:-1] = x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:]
    out[0] += 1
    return out


def through_slices(x):
    y = x.copy()
    rows, before = y[1:], y[1, 2]
    rows[:, ::2] *= 3
    y[2] = -1
    return np.vstack([y, rows]) + before


def masked(x):
    y = x * 2
    y[y < 0] = 0
    np.add(y, x, out=y)
    np.add.at(y, np.array([0, 0, 3]), 1)
    return y


def running_total(x):
    total = first = x[0, 0]
    for row in x:
        total += row.max()
    return total - first


def sorted_in_place(x):
    y = -x
    y.sort()
    return y


BODIES = {
    "arithmetic": lambda x: np.maximum(x * x - 3, x) / 4,
    "identity": lambda x: x,
    "constant": lambda x: WEIGHTS,
    "row": lambda x: x[2],
    "reversed": lambda x: x[::-1, ::-2].T,
    "diagonal": lambda x: np.diagonal(x, 1),
    "broadcast": lambda x: x[:, None, :2] - x.T[None, :, :2],
    "tiled": lambda x: np.tile(x[0], (2, 2)),
    "joined": lambda x: np.column_stack([x[:, 0], np.roll(x, 1, 1)]),
    "padded": lambda x: np.pad(x, 1) + np.pad(x, 1, mode="edge"),
    "empty": lambda x: x[2:2] + 1,
    "product": lambda x: x @ WEIGHTS,
    "transposed constant": lambda x: np.einsum("ij,kj->ik", x, WEIGHTS.T),
    "sums": lambda x: x.sum(axis=1, keepdims=True) - np.cumsum(x, 0),
    "count": lambda x: (x > 0).sum(),
    "promotion": lambda x: x.astype(np.int32) / 4,
    "order": lambda x: np.argsort(x, kind="stable") + x.argmax(),
    "lookup": lambda x: x[0][np.abs(x).astype(np.int32) % 6],
    "computed index": lambda x: x[x[:, 0].argmin()],
    **{it.__name__: it for it in (stencil, through_slices, masked, running_total, sorted_in_place)},
}


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_it_gives_what_numpy_does_on_each_shard(way, body):
    expected = np.stack([body(block) for block in BLOCKS])
    traced = tl.vertex(tl.TensorType(expected.shape[1:], expected.dtype), compile="trace")(body)
    way.check(lambda: traced(blocks()), expected=expected, tiles=TILES)


def test_it_takes_parameters_numbers_loop_indices_and_its_place(way):
    @tl.vertex(outputs=lambda x, *_, by: (x, x, tl.TensorType((), np.int32)), compile="trace")
    def mix(x, number, index, by, ctx):
        y = x * by + number + ctx.shard + index.astype(x.dtype)
        return y, y, ctx.tile * 10

    def function(x):
        return tl.fori_loop(2, 3, lambda i, _: mix(x, 0.5, i, by=2), mix(x, 0, 0, by=0))

    first, second, tiles = way(lambda: function(blocks()))
    expected = BLOCKS * 2 + 2.5 + np.arange(3)[:, None, None]
    assert (np.asarray(first) == expected).all() and (np.asarray(second) == expected).all()
    assert np.asarray(tiles).tolist() == [90, 20, 50]


def test_it_works_in_place(way):
    @tl.vertex(inplace=0, compile="trace")
    def update(x, y):
        x += y
        x[0] = 7

    expected = 2 * BLOCKS
    expected[:, 0] = 7
    way.check(lambda: update(blocks(), blocks()), expected=expected)


def test_it_is_traced_once_for_each_type_and_again_if_its_variables_change(device):
    calls, scale = [], 2

    @tl.vertex(compile="trace")
    def scaled(x):
        calls.append(x.shape)
        return x * scale

    jitted = tl.jit(scaled)
    for x in blocks(), blocks()[:, 0], blocks():
        scaled(x)
    assert calls == [(4, 6), (6,)]
    assert (np.asarray(jitted(blocks())) == BLOCKS * 2).all()
    scale = 3
    for function in scaled, jitted:
        assert (np.asarray(function(blocks())) == BLOCKS * 3).all()


def test_the_mirror_calls_it_on_real_arrays():
    seen = []
    with tl.Device(host=True):
        tl.vertex(compile="trace")(lambda x: seen.append(type(x)) or x)(blocks())
    assert seen == [np.ndarray] * 3


def cost(function, *operands):
    with blocks().device.profile() as profile:
        function(*operands)
    return profile


def test_it_is_charged_for_its_ops_with_one_launch(device):
    x, one = (tl.tile_put_sharded(np.ones((1, size), np.float32), [0]) for size in (4096, 0))
    launch = cost(ops.add, one, one).device_cycles
    separate = cost(lambda: ops.sub(ops.add(ops.mul(x, x), x), x)).device_cycles
    profile = cost(tl.vertex(compile="trace")(lambda x, y: x * y + x - y), x, x)
    assert profile.device_cycles == separate - 2 * launch
    assert profile.peak_bytes[0] == 2 * 4096 * 4
    assert cost(tl.vertex(cycles=77, compile="trace")(lambda x: x + 1), x).device_cycles == 77


def test_values_that_a_tile_must_store_are_charged_as_scratch(device):
    x = tl.tile_put_sharded(np.ones((1, 4096), np.float32), [0])
    reversed_squares = tl.vertex(compile="trace")(lambda x: (x * x)[::-1])
    assert cost(reversed_squares, x).peak_bytes[0] == 3 * 4096 * 4


def test_it_is_saved_with_no_python(device, tmp_path):
    traced = tl.vertex(compile="trace")(lambda x: stencil(x) + WEIGHTS[:, 0])
    program = tl.jit(traced).compile(blocks())
    program.save(tmp_path / "traced.tilery")
    loaded = tl.Program.load(tmp_path / "traced.tilery")
    expected = np.stack([stencil(block) + WEIGHTS[:, 0] for block in BLOCKS])
    np.testing.assert_array_equal(np.asarray(loaded.run(blocks())), expected)
    assert loaded.estimate().cycles == program.estimate().cycles


def branches(x):
    return x if x[0, 0] > 0 else -x


def fills_a_numpy_array(x):
    np.zeros(3)[0] = x[0, 0]


def calls_math(x):
    return x * math.sin(x[0, 0])


def lacks_an_op(x):
    return np.fft.fft(x)


def filters(x):
    return x[x > 0]


@pytest.mark.parametrize("body", [branches, fills_a_numpy_array, calls_math, lacks_an_op, filters])
def test_a_body_that_cannot_be_traced_gets_its_line_and_the_other_choices(device, body):
    with pytest.raises(TypeError, match=f"vertex `{body.__name__}` can't be traced") as caught:
        tl.vertex(compile="trace")(body)(blocks())
    assert f"{__file__}:{body.__code__.co_firstlineno + 1}" in str(caught.value)
    assert 'compile="numba"' in str(caught.value) and isinstance(caught.value, tl.TileryError)
    assert (np.asarray(blocks() + 0) == BLOCKS).all()


def test_a_write_that_the_trace_would_lose_is_refused(device):
    def writes_an_input(x):
        x += 1

    def writes_through_a_transpose(x):
        y = x + 1
        y.T[0] = 0
        return y

    for body, text in (writes_an_input, "read-only"), (writes_through_a_transpose, "transposed"):
        with pytest.raises(TypeError, match=text):
            tl.vertex(compile="trace")(body)(blocks())


def test_wrong_outputs_and_indices_are_errors(device):
    with pytest.raises(TypeError, match="output 0 is float64"):
        tl.vertex(compile="trace")(lambda x: x.astype(np.float64))(blocks())
    with pytest.raises(IndexError, match=r"tile 2 \(shard 1\)"):
        tl.vertex(compile="trace")(lambda x: x[0][x.astype(np.int32) + 50])(blocks())
    with pytest.raises(ValueError, match="compile is 'jit'"):
        tl.vertex(compile="jit")
