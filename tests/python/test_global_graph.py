"""Weak numbers, computed indices, scans and the passes, against NumPy and JAX."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tilery as tl
from jax import lax

MESH = tl.Mesh(range(2, 14), x=3, y=4)
A = np.random.default_rng(1).integers(-9, 10, (5, 7)).astype(np.float32)


def on_mesh(a):
    return tl.shard(a, MESH, ("x", "y"))


def g(values, dtype):
    return tl.shard(np.array(values, dtype))


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda: g([200], "u1") * 2.0, np.float64([400])),
        (lambda: 2.0 ** g([-1], "i4"), np.float64([0.5])),
        (lambda: sum([g([True, False], "?")] * 2), np.int64([2, 0])),
        (lambda: g([-1, 2], "f4") * (g([-1, 2], "f4") > 0), np.float32([0, 2])),
        (lambda: g([0, 1], "i4") > 0.5, np.array([False, True])),
        (lambda: g([0], "u1") > -1, np.array([True])),
        (lambda: g([2], "f4") * np.float64(3), np.float32([6])),
        (lambda: np.floor(np.log10(g([1000], "f8"))), np.float64([3])),
        (lambda: np.ceil(np.log2(g([2**29], "f8"))), np.float64([29])),
        (lambda: np.stack(divmod(g([7], "i4"), 0)), np.int32([[0], [0]])),
        (lambda: np.signbit(g([-4], "f4") % 2), np.array([False])),
        (lambda: np.stack(divmod(7, g([2], "i4"))), np.int32([[3], [1]])),
        (lambda: g([1], "i4").astype("f4", copy=False), np.float32([1])),
        (
            lambda: np.einsum("i,i,i->", *(g([it] * 2, "f2") for it in (300, 300, 0.01))),
            np.float16(1800),
        ),
        (
            lambda: np.einsum("ij,kl->j", g([[6e4]] * 2, "f2"), g([[0.25]], "f2")),
            np.float16([3e4]),
        ),
    ],
)
def test_answers_that_a_narrow_dtype_or_a_formula_would_spoil(way, function, expected):
    way.check(function, expected=expected)


def test_tile_arrays_divide_as_numpy_does(way):
    def both(x, y):
        x, y = tl.tile_put_sharded(x, [0]), tl.tile_put_sharded(y, [0])
        return tl.TileShardedArray.concatenate([x // y, x % y])

    x, y = np.int32([[7, -7, 7]]), np.int32([[0, 2, -2]])
    way.check(both, x, y, expected=np.int32([[0, -4, -4], [0, 1, -1]]))
    zero = np.asarray(way(both, np.float32([[-4]]), np.float32([[2]])))[1, 0]
    assert zero == 0 and not np.signbit(zero)


def test_pythons_own_functions_take_global_scalars(device):
    x = g([0.25, 3.5, 1], "f4")
    assert ["a", "b", "c"][x.argmax()] == "b"
    assert round(x.sum()) == 5


def test_reversing_a_tile_arrays_shards_points_to_rev(device):
    with pytest.raises(tl.TileryError, match=r"ops\.rev"):
        tl.tile_put_sharded(A, range(5))[:, ::-1]


def loops(xp, control, place):
    """Programs that mean the same in JAX and in Tilery."""

    def decay(w, rate):
        return place(w) - rate * place(w)

    def index_as_operand(a):
        return control.fori_loop(0, 4, lambda i, x: x + i * place(a), place(a))

    def number_as_carry(a):
        return control.fori_loop(0, 3, lambda i, total: total + place(a)[i].sum(), 0.0)

    def numbers_chosen_by_the_index(a):
        step = lambda i, x: x * xp.where(i > 8, -0.5, 1.0)  # noqa: E731
        return control.fori_loop(0, 10, step, place(a))

    def bounds_from_the_device(a):
        count = (place(a) > 5).sum().astype(np.int32)
        return control.fori_loop(count - 3, count, lambda i, x: x + i, place(a))

    def rows_written_in_a_loop(a):
        step = lambda i, x: x.at[i].add(x[i - 1]).at[:, i].multiply(2)  # noqa: E731
        return control.fori_loop(1, 5, step, place(a))

    def blocks_at_computed_starts(a):
        def step(i, x):
            block = control.dynamic_slice(x, (i, 3 * i - 4), (2, 3))
            return control.dynamic_update_slice(x, block + 1, (-i, x[0].argmax().astype(np.int32)))

        return control.fori_loop(0, 6, step, place(a))

    def scan(a, reverse=False):
        def step(carry, row):
            total, count = carry
            return (total + row["x"], count + 1), (total * row["y"], count)

        rows = {"x": place(a), "y": place(a)[:, 0]}
        (total, _), (products, counts) = control.scan(step, (place(a)[0], 0), rows, reverse=reverse)
        return products + total + counts[:, None].astype(np.float32)

    def scan_of_nothing(a):
        return control.scan(lambda x, _: (x.T.T * 2, x.max()), place(a), None, length=3)[1]

    return {
        "decay": (decay, A, 0.25),
        "reversed_scan": (lambda a: scan(a, reverse=True), A),
        "empty_scan": (lambda a: control.scan(lambda c, x: (c, x * 2), 0, place(a)[:0])[1], A),
        **{
            function.__name__: (function, A)
            for function in (
                *(index_as_operand, number_as_carry, numbers_chosen_by_the_index),
                *(bounds_from_the_device, rows_written_in_a_loop, blocks_at_computed_starts),
                *(scan, scan_of_nothing),
            )
        },
    }


@pytest.mark.parametrize("name", loops(np, tl, on_mesh))
def test_loops_and_weak_numbers_match_jax(way, name):
    peer, *arguments = loops(jnp, lax, jnp.asarray)[name]
    with jax.enable_x64(False):
        expected = np.asarray(jax.jit(peer)(*arguments))
    way.check(loops(np, tl, on_mesh)[name][0], *arguments, expected=expected)


def test_a_slice_from_a_loop_index_must_lie_within_its_axis(way):
    def pairs(a, trips):
        return tl.fori_loop(0, trips, lambda i, total: total + on_mesh(a)[i : i + 2], a[:2] * 0)

    way.check(lambda a: pairs(a, 4), A, expected=sum(A[i : i + 2] for i in range(4)))
    with pytest.raises(IndexError):
        way(lambda a: pairs(a, 5), A)


def test_a_tile_array_seen_as_global_is_carried(way):
    def carried(a):
        x = tl.tile_put_sharded(a, range(5))
        y = tl.fori_loop(0, 2, lambda i, carry: x.array, x.array)
        return tl.cond(y.sum() > 0, lambda: x.array, lambda: y + 0)

    way.check(carried, A, expected=A)


def test_a_tile_array_seen_as_global_is_a_programs_argument(device):
    x = tl.tile_put_sharded(A, range(5))
    program = tl.jit(lambda a: a + 1).compile(x.array)
    np.testing.assert_array_equal(np.asarray(program.run(x.array)), A + 1)


def test_a_plain_integer_argument_that_does_not_fit_is_refused(way):
    way.check(lambda x, n: x + n, np.uint8([1]), 7, expected=np.uint8([8]))
    with pytest.raises(tl.TileryError, match="300"):
        way(lambda x, n: tl.shard(x) + n, np.uint8([1]), 300)


def test_a_mask_has_no_shape_in_a_trace(device):
    with pytest.raises(tl.TileryError, match="use where"):
        tl.jit(lambda a: a[a > 0])(A)


@pytest.mark.parametrize("config", [[(1, 0, 2), (-2, 3, 1)], [(0, 0, 0), (0, -1, 3)]], ids=str)
def test_interior_padding_matches_lax(way, config):
    expected = np.asarray(lax.pad(A, np.float32(7), config))
    way.check(lambda a: tl.ops.pad(on_mesh(a), 7, padding_config=config), A, expected=expected)


@pytest.mark.parametrize(("stride", "padding", "groups"), [(1, 0, 1), (2, 1, 2), (3, 0, 1)])
def test_transposed_convolution_is_the_transpose_of_convolution(way, stride, padding, groups):
    rng = np.random.default_rng(3)
    x, w = (rng.integers(-4, 5, it).astype(np.float32) for it in [(2, 4, 3, 5), (4, 3, 3, 2)])
    shape = (2, 3 * groups, 2 * stride + 3 - 2 * padding, 4 * stride + 2 - 2 * padding)

    def conv(image):
        sides = [(padding, padding)] * 2
        return lax.conv_general_dilated(image, w, (stride,) * 2, sides, feature_group_count=groups)

    (expected,) = jax.linear_transpose(conv, np.zeros(shape, np.float32))(x)
    ours = lambda x, w: tl.nn.conv_transpose(x, w, stride, padding, groups=groups)  # noqa: E731
    way.check(ours, x, w, expected=np.asarray(expected))


@pytest.mark.parametrize(
    ("ours", "peer"),
    [
        (tl.nn.softmax, jax.nn.softmax),
        (lambda x: tl.nn.log_softmax(x, 0), lambda x: jax.nn.log_softmax(x, 0)),
        (lambda x: tl.nn.logsumexp(x * 50, 1), lambda x: jax.nn.logsumexp(x * 50, 1)),
        (tl.nn.gelu, lambda x: jax.nn.gelu(x, approximate=False)),
        (lambda x: tl.nn.gelu(x, approximate=True), jax.nn.gelu),
        (
            lambda x: tl.nn.layer_norm(x, A[0], A[1]),
            lambda x: jax.nn.standardize(x, epsilon=1e-5) * A[0] + A[1],
        ),
        (lambda x: tl.nn.top_k(x, 3)[0], lambda x: lax.top_k(x, 3)[0]),
        (lambda x: tl.nn.top_k(x, 3)[1], lambda x: lax.top_k(x, 3)[1]),
    ],
)
def test_layers_match_jax(way, ours, peer):
    actual = np.asarray(way(lambda a: ours(on_mesh(a)), A))
    np.testing.assert_allclose(actual, np.asarray(peer(A)), rtol=1e-5, atol=1e-5, strict=True)


def test_a_view_that_is_used_twice_moves_once(device):
    a, b = on_mesh(A[:, :5]), on_mesh(A[:, 2:])
    once = tl.jit(lambda a, b: b + a.T).compile(a, b).estimate()
    twice = tl.jit(lambda a, b: (b + a.T, b * a.T)).compile(a, b).estimate()
    assert twice.exchange_bytes == once.exchange_bytes > 0


def test_a_loop_sends_what_it_closes_over_once(device):
    def host_bytes(trips):
        loop = tl.jit(lambda x: tl.fori_loop(0, trips, lambda i, x: np.where(A > 0, x + 1, x), x))
        return loop.compile(on_mesh(A)).estimate().host_bytes

    assert host_bytes(100) == host_bytes(1) == A.size


def test_a_chain_is_one_vertex_with_no_temporaries(device):
    x = tl.shard(np.ones(1000, np.float32), tl.Mesh([3], x=1), ("x",))
    chain = lambda x: np.tanh(x * 2 + 1) * (x - 3) + np.exp(x)  # noqa: E731
    program = tl.jit(chain).compile(x)
    estimate = program.estimate()
    assert len(estimate.ops) == 1 and max(estimate.peak_bytes) == 2 * x.nbytes
    with device.profile() as eager:
        expected = np.asarray(chain(x))
    assert estimate.device_cycles < eager.device_cycles
    np.testing.assert_array_equal(np.asarray(program.run(x)), expected)


def test_the_users_own_tile_ops_are_left_alone(device):
    x = tl.tile_put_sharded(A, range(5))
    program = tl.jit(lambda x: (x + 1) * (x + 1)).compile(x)
    assert sum(op.calls for op in program.estimate().ops) == 3


@pytest.mark.parametrize("place", [lambda a: a, tl.shard], ids=["host", "tiles"])
def test_a_loop_over_rows_moves_each_row_once(place):
    rows = np.random.default_rng(4).integers(0, 9, (256, 512)).astype(np.float32)
    with tl.Device() as device:
        add_up = tl.jit(lambda a: tl.fori_loop(0, 256, lambda i, s: s + a[i], a[0] * 0))
        argument = place(rows)
        with device.profile() as profile:
            total = add_up(argument)
        np.testing.assert_array_equal(np.asarray(total), rows.sum(0))
    assert max(profile.host_bytes, profile.exchange_bytes) <= 1.1 * rows.nbytes


def test_each_stage_has_a_text(device):
    program = tl.jit(lambda a: (a + 1) * (a + 1)).compile(on_mesh(A))
    counts = {it: program.lowered(it).count("map ") for it in ("trace", "lower", "share")}
    assert counts == {"trace": 0, "lower": 3, "share": 2}
    assert program.lowered("prune") == program.lowered()
    with pytest.raises(ValueError, match="hoist"):
        program.lowered("optimise")
