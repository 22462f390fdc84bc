"""TessellateIPU's API, against NumPy and against the same calls on JAX's CPU backend."""

import subprocess
import sys
import textwrap

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tilery as tl
import tilery.jax
from jax import lax
from tilery import tessellate as ts
from tilery.tessellate import lax as tile_lax

pytestmark = pytest.mark.usefixtures("device")

TILES = (3, 0, 7)
X, Y = np.random.default_rng(3).normal(size=(2, 3, 4, 6)).astype(np.float32)
RUNS = {"tiles": tilery.jax.jit, "eager": lambda f: f, "cpu": jax.jit}


@pytest.fixture(params=RUNS)
def run(request):
    return lambda function, *args: RUNS[request.param](function)(*args)


def put(x):
    return ts.tile_put_sharded(x, TILES)


def assert_holds(array, expected, tiles=TILES):
    assert isinstance(array, ts.TileShardedArray) and array.tiles == tiles
    np.testing.assert_allclose(np.asarray(array), expected, rtol=1e-5, atol=1e-6, strict=True)


def test_placing_and_viewing(run):
    def calls(x):
        rows, copies = ts.tile_data_barrier(put(x), ts.tile_put_replicated(x[0], (1, 2)))
        constants = ts.tile_constant_sharded(Y, TILES), ts.tile_constant_replicated(Y[0], (5,))
        joined = ts.TileShardedArray.concatenate([rows[1:], copies])
        return (
            joined,
            ts.tile_gather(rows, (2, 2), (4, 5)),
            rows[:, 1, 2:].reshape((-1, 1, 4)).squeeze(),
            *constants,
        )

    expected = [
        (X[[1, 2, 0, 0]], (0, 7, 1, 2)),
        (X[[2, 2]], (4, 5)),
        (X[:, 1, 2:], TILES),
        (Y, TILES),
        (Y[:1], (5,)),
    ]
    for result, (values, tiles) in zip(run(calls, X), expected, strict=True):
        assert_holds(result, values, tiles)


MAPS = {
    "sin": (lambda x, y: ts.tile_map(lax.sin_p, x), np.sin(X)),
    "in place": (lambda x, y: ts.tile_map(tile_lax.mul_inplace_p, x, y), X * Y),
    "reduce": (lambda x, y: ts.tile_map(lax.reduce_max_p, x, axes=(1,)), X.max(2)),
    "convert": (
        lambda x, y: ts.tile_map(
            lax.convert_element_type_p, x, new_dtype=np.int32, weak_type=False
        ),
        X.astype(np.int32),
    ),
    "dot": (
        lambda x, y: ts.tile_map(
            lax.dot_general_p,
            x,
            y,
            dimension_numbers=(([1], [1]), ([], [])),
            ipu_vertex_type=tile_lax.IpuConvVertexType.ConvPartial1x1,
        ),
        X @ Y.mT,
    ),
    "scaled": (
        lambda x, y: ts.tile_map(tile_lax.scaled_sub_p, x, y, y[:, 0, :1]),
        X - Y[:, :1, :1] * Y,
    ),
    "rotation": (
        lambda x, y: ts.tile_map(tile_lax.rotation2d_p, x[:, 0, :2], x[:, 1], y[:, 1])[0],
        X[:, 0, :1] * X[:, 1] - X[:, 0, 1:2] * Y[:, 1],
    ),
    "select": (
        lambda x, y: ts.tile_map(lax.select_n_p, ts.tile_map(lax.lt_p, x, y), x, y),
        np.minimum(X, Y),
    ),
    "copy": (lambda x, y: tile_lax.tile_copy(x), X),
    "fill": (
        lambda x, y: tile_lax.tile_fill((2,), 7, np.int32, TILES),
        np.full((3, 2), 7, np.int32),
    ),
    "identity": (
        lambda x, y: tile_lax.tile_sharded_identity(np.float32, TILES),
        np.eye(3, dtype=np.float32),
    ),
    "with jax.numpy": (
        lambda x, y: put(jnp.flip(ts.tile_map(lax.add_p, x, y).array, 0) * 2),
        2 * (X + Y)[::-1],
    ),
}


@pytest.mark.parametrize("name", MAPS)
def test_maps(name, run):
    function, expected = MAPS[name]
    assert_holds(run(lambda x, y: function(put(x), put(y)), X, Y), expected)


def test_a_tile_program_costs_what_tilerys_own_does():
    def theirs(x):
        roots = lax.fori_loop(0, 9, lambda _, it: ts.tile_map(tile_lax.sqrt_inplace_p, it), put(x))
        return ts.tile_gather(ts.tile_map(lax.neg_p, roots[:, 1:3]), (1, 2, 0), TILES)

    def ours(x):
        roots = tl.fori_loop(
            0, 9, lambda _, it: tl.ops.sqrt(it, inplace=True), tl.tile_put_sharded(x, TILES)
        )
        return tl.tile_gather(-roots[:, 1:3], (1, 2, 0), TILES)

    translated, native = (
        jit(f).compile(X).estimate() for jit, f in [(tilery.jax.jit, theirs), (tl.jit, ours)]
    )
    assert translated.cycles == native.cycles
    np.testing.assert_array_equal(translated.peak_bytes, native.peak_bytes)


def test_cycle_counts_time_only_what_is_between_them():
    def timed(x):
        x, start = ts.ipu_cycle_count(put(x))
        x, end = ts.ipu_cycle_count(ts.tile_map(lax.exp_p, x))
        return start, end

    start, end = map(np.asarray, tilery.jax.jit(timed)(X))
    assert (start.shape, start.dtype) == ((3, 2), np.uint32)
    alone = tl.jit(tl.ops.exp).compile(tl.TensorType(X.shape, X.dtype, TILES)).estimate().cycles
    assert (end - start).tolist() == [[alone + ts._array.ipu_cycle_count_overhead(), 0]] * 3


def test_seeds_decide_the_random_numbers():
    def draw(seeds):
        tile_lax.tile_set_hw_seeds(put(seeds))
        return (
            tile_lax.tile_get_hw_seeds(TILES),
            tile_lax.tile_random_uniform(TILES, 99, np.float32, 1, 4),
            tile_lax.tile_random_normal(TILES, 9, np.float16),
        )

    seeds = np.random.default_rng(0).integers(0, 2**32, (3, 6, 4), np.uint32)
    states, uniform, normal = tilery.jax.jit(draw)(seeds)
    assert_holds(states, seeds)
    tl.random.set_seeds(tl.tile_put_sharded(seeds, TILES))
    assert_holds(uniform, np.asarray(tl.random.uniform(TILES, 99, low=-1, high=3)))
    assert_holds(normal, np.asarray(tl.random.normal(TILES, 9, np.float16)))


def test_factorisations(run):
    a = X[0].T @ X[0] + np.diag(np.arange(6, dtype=np.float32))

    def calls(a):
        return (
            ts.linalg.ipu_qr(a),
            ts.linalg.ipu_hessenberg(a),
            ts.linalg.ipu_eigh(a, num_iters=9),
        )

    (q, rt), (p, h), (vectors, values) = (map(np.asarray, it) for it in run(calls, a))
    for product in q @ np.triu(rt.T), p @ np.triu(h, -1) @ p.T, vectors * values @ vectors.T:
        np.testing.assert_allclose(product, a, atol=1e-4)


def halves_p(x):
    part = jax.core.ShapedArray((x.shape[0] // 2, *x.shape[1:]), x.dtype)
    return {"low": part, "high": part}, {"bias": np.float32([1])}, {"tmp": x}, 5000


@pytest.mark.parametrize("host", [False, True])
def test_a_cpp_vertex_takes_a_python_body(run, host):
    in_numpy = ts.declare_ipu_tile_primitive(
        "Halves<{x}>", "absent.cpp", body=lambda x, bias, by: (x[:2] + bias, by * x[2:])
    )(halves_p)
    in_jax = ts.declare_ipu_tile_primitive("Halves<{x}>", "absent.cpp")(halves_p)
    in_jax.def_impl(lambda x, by: (x[:2] + 1, by * x[2:]))
    for primitive in in_numpy, in_jax:
        with tl.Device(tiles=8, host=host):
            low, high = run(lambda x: ts.tile_map(primitive, put(x), by=3), X)  # noqa: B023
        assert_holds(low, X[:, :2] + 1)
        assert_holds(high, 3 * X[:, 2:])


def test_a_vertex_is_charged_as_it_is_declared():
    negate = ts.create_ipu_tile_primitive(
        "negate", "Negate", ["x"], {"x": 0}, perf_estimate=5000, body=np.negative
    )
    rows = ts.TileShardedArray(tl.tile_put_sharded(X, TILES), TILES)
    program = tilery.jax.jit(lambda x: ts.tile_map(negate, x)).compile(rows)
    assert 5000 <= program.estimate().cycles < 5500
    assert_holds(program.run(rows), -X)


def test_mistakes_are_explained():
    bare = ts.declare_ipu_tile_primitive("Halves", "halves.cpp")(halves_p)
    with pytest.raises(
        NotImplementedError, match=r"Python body: add body=lambda x: .*halves_p\.def_impl"
    ):
        ts.tile_map(bare, put(X))
    with pytest.raises(ValueError, match="one list of tiles"):
        ts.tile_map(lax.add_p, put(X), ts.tile_put_sharded(X, (0, 1, 2)))
    with pytest.raises(TypeError, match="takes TileShardedArrays"):
        ts.tile_map(lax.neg_p, X)
    with pytest.raises(ValueError, match="contiguous"):
        put(X)[:, :2, :2]
    with pytest.raises(ValueError, match="each of 2 tiles"):
        ts.tile_put_sharded(X, (0, 1))


def test_a_script_runs_unchanged(tmp_path):
    script = """
        import sys
        from functools import partial
        import jax, numpy as np
        from jax.config import config
        from jax.core import Primitive
        from jax.interpreters.xla import DeviceArray
        import tessellate_ipu
        from tessellate_ipu.core.tile_array import tile_put_sharded
        from tessellate_ipu.lax import add_inplace_p

        config.FLAGS.jax_platform_name = "ipu"
        config.FLAGS.jax_ipu_use_model = True
        (ipu,) = jax.devices("ipu")

        def double(x):
            x = tile_put_sharded(x, (0, ipu.num_tiles - 1))
            return tessellate_ipu.tile_map(add_inplace_p, x, x)

        given = jax.device_put(np.float32([1, int(sys.argv[1])]), ipu)
        result = partial(jax.jit, backend="ipu", donate_argnums=0)(double)(given).array
        print(result.device() == ipu, given.is_deleted(), (result + 1).at[0].set(0), result.sum())
        print(jax.jit(double)(np.ones(2)).array.device().platform, jax.numpy.max(result))
        print(jax.jit(double, backend="cpu")(np.ones(2)).array.device.platform)
    """
    path = tmp_path / "program.py"
    path.write_text(textwrap.dedent(script))
    done = subprocess.run(
        [sys.executable, "-m", "tilery.tessellate", path, "5"], capture_output=True, text=True
    )
    assert done.stdout.splitlines() == ["True True [ 0. 11.] 12.0", "ipu 10.0", "cpu"], done.stderr
