"""Gradients of global arrays, against ``jax.grad``."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tilery as tl

RANDOM = np.random.default_rng(0)
A, B = RANDOM.standard_normal((2, 5, 7))
IMAGE, FILTERS = RANDOM.standard_normal((2, 4, 7, 6)), RANDOM.standard_normal((6, 2, 3, 2))
TIES = np.array([[0.0, 2, 2, 0, -1, 2], [1, 0, 1, 1, 3, 3]])
ROWS = np.array([3, 0, 3, -1, 1, 3])
LANES = RANDOM.integers(-7, 7, (5, 3))


@pytest.fixture(autouse=True)
def x64():
    with jax.enable_x64(True):
        yield


def unevenly(array, seed):
    """In a layout with padding, and often with copies."""
    random, mesh = np.random.default_rng(seed), tl.Mesh(range(1, 7), x=2, y=3)
    spec = random.permutation(np.array(["x", "y", *[None] * array.ndim]))[: array.ndim]
    return tl.shard(array, mesh, tuple(spec))


def weighted(xp, result):
    return (result * np.cos(np.arange(result.size) + 1).reshape(result.shape)).sum()


def check(way, ours, theirs, *arrays, seed=0):
    """Each function takes the array module first."""
    everything = tuple(range(len(arrays)))
    expected = jax.grad(lambda *xs: weighted(jnp, theirs(jnp, *xs)), everything)(
        *map(jnp.asarray, arrays)
    )
    with way.device:
        placed = [unevenly(it, seed + at) for at, it in enumerate(arrays)]
    gradients = way(tl.grad(lambda *xs: weighted(np, ours(np, *xs)), everything), *placed)
    for gradient, argument, wanted in zip(gradients, placed, expected, strict=True):
        np.testing.assert_allclose(np.asarray(gradient), wanted, 1e-9, 1e-10, strict=True)
        assert gradient.layout == argument.layout


def cases(*texts):
    return pytest.mark.parametrize("text", texts)


def function(text, parameters="a, b"):
    return eval(f"lambda xp, {parameters}: {text}", globals())


@cases(
    "a * b[0] + b[:, :1] / (2 + a * a)",
    "xp.log(a * a) * xp.where(a > b, a, 3 * b)",
    "a.T @ b",
    "xp.einsum('ij,kj,k->ji', a, b, b[:, 0])",
    "xp.tensordot(a.reshape(5, 7, 1), b.T, ((1, 0), (0, 1)))",
    "a[::-2, 1::3] * b[1, None, :2]",
    "xp.diagonal(a, 1) * xp.trace(b)",
    "xp.broadcast_to(a, (2, 5, 7)).reshape(7, 10) * b.ravel()[:10]",
    "xp.concatenate([a, b[:2], a]) * xp.roll(b, 2, 1)[0]",
    "xp.pad(a, ((1, 2), (0, 3))) * xp.pad(b, ((2, 1), (3, 0)), mode='reflect')",
    "xp.tile(a, 2) * xp.repeat(b, 2, 1)",
    "a.max(0) * b.min() + a.prod(0) + b.mean(0) + a.var(0) + b.std()",
    "xp.cumsum(a, 1) * xp.cumprod(b, 0)",
    "xp.sort(a, 1) * xp.sort(b, 0)",
    "a[ROWS] * b[2]",
    "xp.take(a, LANES, 1) * b[0, :3]",
    "xp.take_along_axis(a, LANES, 1) * xp.take_along_axis(b, LANES[:, :1], 1)",
    "a.at[1:4, ::2].set(b[:3, :4])",
    "a.at[ROWS].add(b[ROWS])",
    "a.at[ROWS[:5]].max(b) + a.at[ROWS[:5]].min(b)",
    "xp.tril(a) + xp.linalg.norm(b) + xp.floor(a)",
    "a ** 3 + abs(a) ** b + 2.0 ** b",
)
def test_numpy_code(way, text):
    check(way, function(text), function(text), A, B)


@cases(
    "abs(a)",
    "xp.maximum(a, 0) + xp.minimum(a, a[::-1])",
    "xp.clip(a, 0, 2)",
    "a.max(1) * a.min()",
    "a.prod(1) + a[:, :3].prod(1)",
    "xp.cumprod(a, 1)",
    "xp.sort(a, 1)",
    "a ** 2 + a ** 0 + a ** 1",
    "a.at[:, ROWS].max(a)",
)
def test_ties_kinks_and_zeros(way, text):
    check(way, function(text, "a"), function(text, "a"), TIES)


def window(x, start, op, size, stride, padding):
    return jax.lax.reduce_window(x, start, op, (1, 1, *size), (1, 1, *stride), padding)


def test_layers(way):
    conv = jax.lax.conv_general_dilated
    padding = ((1, 2), (0, 1))
    check(
        way,
        lambda _, x, w: tl.nn.conv(x, w, (2, 1), padding, (1, 2), groups=2),
        lambda _, x, w: conv(x, w, (2, 1), padding, None, (1, 2), feature_group_count=2),
        IMAGE,
        FILTERS,
    )
    check(
        way,
        lambda _, x: tl.nn.max_pool(x, 3, 2, "same") + tl.nn.avg_pool(x, (4, 2), (1, 2)),
        lambda _, x: (
            window(x, -np.inf, jax.lax.max, (3, 3), (2, 2), "SAME")
            + window(x, 0.0, jax.lax.add, (4, 2), (1, 2), "VALID") / 8
        ),
        IMAGE.round(),
    )
    for name in "softmax", "log_softmax", "logsumexp":
        ours, theirs = (getattr(it, name) for it in (tl.nn, jax.nn))
        check(way, lambda _, x, f=ours: f(x, 1), lambda _, x, f=theirs: f(x, 1), TIES)
    check(way, lambda _, x: tl.nn.gelu(x), lambda _, x: jax.nn.gelu(x, False), A)
    check(way, lambda _, x: tl.nn.top_k(x, 3)[0], lambda _, x: jax.lax.top_k(x, 3)[0], A)


def test_scatter_reduce(way):
    slots = ROWS[:5] % 4
    check(
        way,
        lambda _, x, start: tl.scatter_reduce(x, slots, axis=0, reduction="max", initial=start),
        lambda _, x, start: start.at[slots].max(x),
        A,
        B,
    )


def qr_with_fixed_signs(library):
    def product(xp, a):
        q, r = library.qr(a)
        signs = xp.sign(xp.diagonal(r))
        return xp.concatenate([(q * signs).ravel(), (r * signs[:, None]).ravel()])

    return product


def test_factorisations(way):
    for matrix in A.T, A[:, :5]:
        check(way, qr_with_fixed_signs(tl.linalg), qr_with_fixed_signs(jnp.linalg), matrix)

    def matrix_function(library):
        def apply(xp, a):
            values, vectors = library.eigh(a + a.T)
            return (vectors * xp.sin(values)) @ vectors.T

        return apply

    check(way, matrix_function(tl.linalg), matrix_function(jnp.linalg), A[:, :5])
    check(way, lambda _, a, b: tl.linalg.matmul(a, b, method="summa"), function("a @ b"), A, B.T)


def test_what_jax_lacks_against_finite_differences(device):
    tl.testing.check_grads(lambda a: qr_with_fixed_signs(tl.linalg)(np, a), (A,), order=2)
    tl.testing.check_grads(lambda a: tl.linalg.eigh(a)[0], (A[:, :5],), order=2)
    tl.testing.check_grads(lambda a, b: a.at[ROWS[:5]].set(b), (A, B))
    tl.testing.check_grads(lambda a, b: a.at[ROWS[:5]].multiply(b), (A, B.round()))


@pytest.mark.parametrize("reduction", ["sum", "mean", "max", "none"])
def test_second_derivatives_of_scatter_reduce(device, reduction):
    def squared(x, start=None):
        return tl.scatter_reduce(x, ROWS[:5] % 4, axis=0, reduction=reduction, initial=start) ** 2

    tl.testing.check_grads(squared, (A,), order=2)
    tl.testing.check_grads(squared, (A, B), order=2)


def with_control(build):
    """The same function of each library's loops and branches."""
    return (lambda xp, *xs: build(tl, xp, *xs)), (lambda xp, *xs: build(jax.lax, xp, *xs))


def recurrent(lax, xp, rows, w):
    def cell(state, row):
        state = xp.tanh(state @ (w.T @ w) / 9 + row)
        return state, (state * row).sum()

    last, outputs = lax.scan(cell, w[0], rows, reverse=True)
    return last.sum() * outputs


def nested(lax, xp, a, b):
    def outer(i, carry):
        count, x, y = carry
        x = lax.fori_loop(1, 3, lambda j, x: xp.sin(x * j) + b[i] * count, x)
        return count + 1, y, x * y.T.T

    return lax.fori_loop(2, 5, outer, (1, a, xp.ones_like(a)))[2]


def branching(lax, xp, a, b):
    def trip(i, x):
        return lax.cond(a[i, 0] > 0, lambda: xp.exp(x / 4) * b, lambda: xp.cos(x + x) - 1)

    return lax.fori_loop(0, 5, trip, a)


@pytest.mark.parametrize("build", [recurrent, nested, branching])
def test_loops_and_branches(way, build):
    check(way, *with_control(build), A, B)


@pytest.mark.parametrize("build", [recurrent, nested, branching])
def test_second_derivatives(way, build):
    def slope(grad, f):
        return lambda xp, a, b: grad(lambda a: weighted(xp, f(xp, a, b)))(a)

    ours, theirs = with_control(build)
    check(way, slope(tl.grad, ours), slope(jax.grad, theirs), A, B)


STEPS = [
    "xp.tanh(a) * b",
    "a / (1 + b * b)",
    "xp.log(abs(a) + 0.5) - b[::-1]",
    "a - b.max(axis=N % 2, keepdims=True)",
    "a * b.sum(axis=N % 2, keepdims=True) / 4",
    "(a @ b.T) @ b / 16",
    "xp.roll(a, N, N % 2) + b[N % 5]",
    "a.T.reshape(5, 7) * b",
    "xp.cumsum(a, N % 2) / 2",
    "xp.sort(a + B, N % 2)",
    "a[ROWS[:5] * N % 5]",
    "a.at[N % 5].set(b[0])",
    "a.at[ROWS[:2]].add(b[:2])",
    "xp.where(a > b + 0.1, a, b * b)",
    "xp.pad(a[1:, ::2], ((0, 1), (1, 2)))",
    "xp.concatenate([a[:, : N % 6 + 1], b[:, N % 6 + 1 :]], 1)",
]


@pytest.mark.parametrize("seed", range(12))
def test_random_programs(way, seed):
    random = np.random.default_rng(seed)
    program = [
        (
            function(random.choice(STEPS), "a, b, N"),
            *random.integers(count, size=2),
            int(random.integers(99)),
        )
        for count in range(3, 11)
    ]

    def run(xp, *values):
        for step, first, second, number in program:
            values += (step(xp, values[first], values[second], number),)
        return sum(values[3:])

    check(way, run, run, *random.standard_normal((3, 5, 7)), seed=seed)


def test_padding_and_copies_never_leak(way):
    mesh = tl.Mesh(range(6), x=2, y=3)

    def through_shards(xp, a):
        # The padding becomes infinite on the way.
        blocks = tl.ops.reciprocal(tl.shard(a, mesh, ("y",)).shards)
        return tl.GlobalArray.from_shards(blocks, mesh, ("y",), a.shape)

    check(way, through_shards, lambda _, a: 1 / a, A)
