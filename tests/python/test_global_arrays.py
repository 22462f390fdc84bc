"""Global arrays, against NumPy and ``jax.lax``."""

import pickle

import numpy as np
import pytest
import tilery as tl
from jax import lax

MESH = tl.Mesh(range(2, 14), x=3, y=4)
A = np.random.default_rng(1).integers(-9, 10, (5, 7)).astype(np.float32)
B = np.random.default_rng(2).integers(1, 5, (5, 7)).astype(np.float32)

# Each is run with NumPy's arrays and with global ones, and is exact.
EXPRESSIONS = """
    a + b; 2 - a; a * B; A / b; a // b; 7 % b; a % -3; -a; abs(a); a ** 2; a < b; a[:1] == b[:, :1]
    (a > 0) & (b > 1); ~(a > 0); (a > 0) + (b > 2); i / 2; 3 / (i * 0 + 4); i // 3; i << 1; i >> 1
    np.maximum(a, 0); np.minimum(A, b); np.floor(a / 4); np.trunc(a / 4); np.rint(a / 2); np.sign(i)
    np.isnan(a); np.isinf(a); np.logical_and(a, b - 1); np.square(i); np.sqrt(b); np.power(i, 2)
    np.floor_divide(A, b); np.where(a > 0, a, b); np.where(a, 1, 0); np.where(A > 0, 0.5, b)
    np.clip(a, -2, b); (a / 4).round(); a.astype(np.int8); np.zeros_like(a); np.full_like(i, 3)
    a.sum(); a.sum(0); np.sum(i, axis=(0, -1)); (a > 0).sum(1); i.astype(np.uint8).sum()
    b[:2].prod(axis=1, keepdims=True); a.max(); np.min(a, axis=0); np.amax(i, 1, keepdims=True)
    i.mean(); a.mean(1); (a > 8).any(); np.all(b, axis=0); np.add.reduce(a); np.add.accumulate(a, 1)
    a.argmax(); a.argmin(0); np.argmax(a, axis=1, keepdims=True); a.cumsum(); np.cumsum(i, 0)
    b.cumprod(1); np.sort(a); np.sort(a, axis=None); np.argsort(a, axis=0, kind="stable")
    a @ b.T; A.T @ b; a[0] @ b[1]; a @ B[0]; np.matmul(a[None], np.stack([b.T, a.T])); a.dot(b.T)
    np.einsum("ij,kj->ki", a, b); np.einsum("ii", a[:, :5]); np.einsum("...j,j", a, b[0])
    np.einsum("ij,kj,kl", a, b, B); np.tensordot(a, b); np.tensordot(a, b, (0, 0)); np.outer(a, B)
    np.diag(a); np.diag(a[0], -1); np.diagonal(a, 2); np.trace(a); np.tril(a); np.triu(a, 1)
    a.T; a.reshape(7, 5); a.T.reshape(-1)[3:30:4]; np.reshape(a, (1, 35)).squeeze(); a.ravel()
    np.transpose(a[None], (1, 2, 0)); np.moveaxis(a[None], 0, 2); np.swapaxes(a, 0, -1)
    np.expand_dims(a, (0, -1)); np.broadcast_to(a[0], (2, 7)); np.flip(a); np.roll(a, 3)
    np.roll(a, (1, -2), (0, 1)); a[2]; a[-1, 3]; a[::-2, 1:]; a[..., None, 2]; a[4:1]; a[:, -99:99]
    a[[4, 0, -1]]; a[:, np.array([[1, 2], [6, 6]])]; a[i[0] % 5]; a[None][0, :, [1, 2]]; a[1, [2]]
    np.take(a, [3, 30]); a.take([], 1); np.concatenate([a, B]); np.concatenate([a, b], axis=None)
    np.stack([a, b], -1); np.vstack([a[0], b]); np.hstack([a, b]); np.split(a, [2, 3], 1)[2]
    np.pad(a, 1); np.pad(a, ((0, 2), (3, 1)), constant_values=4); np.pad(a, (2, 1), "edge")
    np.pad(a, (9, 2), "reflect"); np.pad(a, (1, 16), "symmetric"); np.pad(a, 8, "wrap")
    np.tile(a, 2); np.tile(a[0], (2, 1, 3)); np.repeat(a, 2); np.repeat(a, 3, axis=0); a[None].mT
    np.reshape(a, (7, 5), order="F"); np.clip(a, max=2); divmod(a, b)[1]
    np.isclose(a, b); np.allclose(a, A); np.array_equal(a, b); a[:0].sum(0); a[:, :0] @ b.T[:0]
"""
CLOSE = (
    "np.exp(b); np.log2(b); np.tanh(a); np.sin(i); np.arctan2(a, b); a.std(1); np.var(i, ddof=1)"
)
PLACES = {
    "host": lambda a: a,
    "planned": tl.shard,
    "mesh": lambda a: tl.shard(a, MESH, ("x", "y")),
    "rows": lambda a: tl.tile_put_sharded(a, (4, 0, 0, 9, 2)).array,
}


def expressions(text):
    return [it.strip() for line in text.strip().splitlines() for it in line.split(";")]


def evaluate(expression, a, b):
    return eval(expression, {"np": np, "A": A, "B": B, "a": a, "b": b, "i": a.astype(np.int32)})


@pytest.mark.parametrize("expression", expressions(EXPRESSIONS) + expressions(CLOSE))
def test_expressions_match_numpy(expression):
    expected = np.asarray(evaluate(expression, A, B))
    for host, (name, place) in ((it, place) for it in (False, True) for place in PLACES.items()):
        function = lambda a, b, place=place: evaluate(expression, place(a), place(b))  # noqa: E731
        with tl.Device(tiles=16, host=host):
            results = [tl.jit(function)(A, B)] + ([] if name == "host" else [function(A, B)])
        for result in results:
            assert isinstance(result, tl.GlobalArray)
            assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
            rtol = 1e-6 if expression in expressions(CLOSE) else 0
            np.testing.assert_allclose(np.asarray(result), expected, rtol=rtol, err_msg=name)


def test_padding_is_never_visible(way):
    mean = lambda a: tl.shard(a, tl.Mesh((0, 1), x=2), ("x",)).mean()  # noqa: E731
    way.check(mean, np.arange(1, 6), expected=np.float64(3))
    two = lambda a: tl.shard(a, tl.Mesh(range(4), x=4), "x") + 1  # noqa: E731
    way.check(two, np.array([7, 8]), expected=np.array([8, 9]))
    way.check(lambda a: two(a).shards, np.array([7, 8]), expected=np.array([[8], [9], [0], [0]]))


@pytest.mark.parametrize(
    ("put", "expected", "moved"),
    [
        (lambda x: tl.tile_put_replicated(x.array[0], (8, 9)), [A[0], A[0]], 2 * A[0].nbytes),
        (lambda x: tl.tile_put_sharded(x.array.T, range(8, 15)), A.T, A.nbytes),
        (lambda x: tl.tile_gather(x.array.T, (6, 1, 1), (8, 9, 10)), A.T[[6, 1, 1]], 3 * 5 * 4),
    ],
)
def test_putting_a_view_is_one_exchange(device, put, expected, moved):
    x = tl.tile_put_sharded(A, range(5))
    with device.profile() as profile:
        y = put(x)
    assert (profile.supersteps, profile.exchange_bytes, profile.host_bytes) == (1, moved, 0)
    assert all(op.file == __file__ for op in profile.ops)
    np.testing.assert_array_equal(np.asarray(y), expected)


def test_a_view_of_a_host_argument_goes_to_those_tiles_alone(device):
    def column(a):
        assert isinstance(a, tl.GlobalArray) and a.layout is None
        return tl.tile_put_sharded(a[:2, 3], (6, 7))

    profile = tl.jit(column).compile(A).estimate()
    assert (profile.host_bytes, profile.exchange_bytes) == (8, 0)
    assert np.flatnonzero(profile.peak_bytes).tolist() == [6, 7]


def test_jit_traces_once_for_each_layout_and_a_program_takes_any(device):
    traces = []
    double = tl.jit(lambda a: traces.append(a.layout) or a * 2)
    rows, columns = tl.shard(A, MESH, ("x", None)), tl.shard(A, MESH, (None, "y"))
    for a in (rows, rows + 0, columns):
        assert double(a).layout == a.layout
    assert traces == [rows.layout, columns.layout]
    for program in (double.compile(rows), double.compile(A)):
        for a in (columns, A, rows.T.T):
            np.testing.assert_array_equal(np.asarray(program.run(a)), A * 2)


def test_a_donated_array_is_used_up(device):
    a = tl.shard(A, MESH, ("x", "y"))
    doubled = tl.jit(lambda a: a * 2, donate_argnums=0)(a)
    np.testing.assert_array_equal(np.asarray(doubled), A * 2)
    with pytest.raises(ValueError, match="given up"):
        a + 1
    assert "given up" in repr(a)


def test_loops_and_branches_carry_global_arrays(way):
    def power(a):
        step = lambda i, x: (x.T + a[i, :5]) * 2  # noqa: E731
        x = tl.fori_loop(0, 3, step, a[:, :5])
        x = tl.while_loop(lambda x: abs(x).max() > 4, lambda x: x / 2, x)
        return tl.cond(x.sum() > 1e9, lambda: x + 1, lambda: x.T)

    x = A[:, :5]
    for i in range(3):
        x = (x.T + A[i, :5]) * 2
    while abs(x).max() > 4:
        x = x / 2
    way.check(lambda a: power(tl.shard(a, MESH, ("x", "y"))), A, expected=x.T)


def test_a_large_product_is_estimated_near_the_peak():
    operand = tl.TensorType((2048, 2048), np.float16)
    with tl.Device("mk2"):
        program = tl.jit(lambda a, b: a @ b).compile(operand, operand)
    assert 2048**3 / (1472 * 64) / program.estimate().device_cycles >= 0.35
    assert "matmul/split" in program.schedule()


def test_what_cannot_fit_says_how_much_it_needs():
    with tl.Device(tiles=4, tile_bytes=1000), pytest.raises(tl.TileMemoryError) as caught:
        tl.shard(np.zeros(10_000, np.int32))
    assert (caught.value.requested, caught.value.available) == (10_000, 1000)


@pytest.mark.parametrize("padding", ["valid", "same", 1, ((0, 2), (1, 0))], ids=str)
def test_convolution_and_pooling_match_lax(way, padding):
    rng = np.random.default_rng(3)
    x, w = (rng.integers(-4, 5, it).astype(np.float32) for it in [(2, 4, 9, 11), (6, 2, 3, 2)])
    amounts = [(1, 1)] * 2 if padding == 1 else padding
    everywhere = amounts.upper() if isinstance(amounts, str) else [(0, 0), (0, 0), *amounts]
    place = lambda x: tl.shard(x, MESH, (None, None, "x", "y"))  # noqa: E731

    expected = lax.conv_general_dilated(x, w, (2, 1), amounts, None, (1, 2), feature_group_count=2)
    conv = lambda x, w: tl.nn.conv(place(x), w, (2, 1), padding, (1, 2), groups=2)  # noqa: E731
    way.check(conv, x, w, expected=np.asarray(expected))

    def pool(x, first, merge):
        return np.asarray(
            lax.reduce_window(x, first, merge, (1, 1, 3, 3), (1, 1, 2, 2), everywhere)
        )

    way.check(
        lambda x: tl.nn.max_pool(place(x), 3, 2, padding), x, expected=pool(x, -np.inf, lax.max)
    )
    means = pool(x, 0.0, lax.add) / pool(np.ones_like(x), 0.0, lax.add)
    way.check(lambda x: tl.nn.avg_pool(x, 3, 2, padding), x, expected=means)


def test_the_testing_kit_and_the_comparator_take_global_arrays(device):
    a = tl.shard(A, MESH, ("x", "y"))
    tl.testing.assert_matches_reference(lambda a, b: a.T @ b, lambda a, b: a.T @ b, a, B)
    assert tl.compare(a.T, A.T).passed and tl.stats(a).max == A.max()


def test_pythons_own_functions_read_what_they_need(device):
    a = tl.shard(A, MESH, ("x", "y"))
    assert (f"{a.sum():.2f}", a.nbytes) == (f"{A.sum():.2f}", A.nbytes)
    assert A[3, 3] in a and 0.5 not in a


def test_layouts_print_and_draw(device):
    a = tl.shard(A, MESH, ("x", None))
    assert a.layout == tl.Layout(pickle.loads(pickle.dumps(MESH)), ("x", None))
    assert "float32, spec=('x', None), mesh=Mesh(x=3, y=4 on tiles [2..14]),\n[[-1.," in repr(a)
    assert "\n" not in repr(np.broadcast_to(a, (10**9, 5, 7)))
    picture = tl.visualize(a)
    assert "4:5 │ tiles 10..14 │" in str(picture) and "tiles 10..14</td>" in picture._repr_html_()
    assert "tile 9" in str(tl.visualize(tl.tile_put_sharded(A, range(5, 10))))


@pytest.mark.parametrize(
    ("kind", "text", "call"),
    [
        (TypeError, "np.median doesn't run on the device", np.median),
        (TypeError, "np.ldexp doesn't run on the device", lambda a: np.ldexp(a, 2)),
        (TypeError, "'out'", lambda a: np.add(a, 1, out=A.copy())),
        (TypeError, "'initial'", lambda a: np.sum(a, initial=1)),
        (TypeError, "give integers", lambda a: a[a]),
        (IndexError, "broadcast together", lambda a: a[[0, 1], [1, 2, 3]]),
        (TypeError, "take its shards", lambda a: tl.vertex()(lambda x: x)(a)),
        (ValueError, "don't broadcast", lambda a: a + a.T),
        (ValueError, "can't be multiplied", lambda a: a @ a),
        (ValueError, "no axis 2", lambda a: a.sum(2)),
        (ValueError, "no elements", lambda a: a[:0].max()),
        (ValueError, 'no axis "z"', lambda a: a.reshard(MESH, ("z",))),
        (ValueError, "no mesh", lambda a: tl.shard(a, spec=("x",))),
        (ValueError, "spatial axes", lambda a: tl.nn.max_pool(a, 2)),
        (IndexError, "index 5", lambda a: a[5]),
        (IndexError, "index 7", lambda a: a[:, [7]]),
    ],
)
def test_mistakes(way, kind, text, call):
    way.fails(kind, text, lambda a: call(tl.shard(a, MESH, ("x", "y"))), A)
