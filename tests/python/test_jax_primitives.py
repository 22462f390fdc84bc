"""Each of JAX's primitives against JAX on the CPU: on whole arrays, and within ``shard_map``."""

import functools
import math

import jax
import jax.ad_checkpoint
import jax.extend.core
import jax.numpy as jnp
import numpy as np
import pytest
import tilery as tl
import tilery.jax
from jax import lax
from jax.scipy import special
from jax.sharding import AbstractMesh
from jax.sharding import PartitionSpec as P
from tilery.jax._translate import DEFINITIONS, RULES

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(2, 6, 7)).astype(np.float32)
I, J = RNG.integers(-9, 9, (2, 6, 7), np.int32)  # noqa: E741
IMAGE = RNG.normal(size=(2, 7, 6, 4)).astype(np.float32)
FILTERS = RNG.normal(size=(3, 2, 4, 6)).astype(np.float32)
NHWC = ("NHWC", "HWIO", "NHWC")
SEED = np.uint32([3, 7])
MODES = ("fill", "clip")


def each(names, *operands, module=lax):
    return [getattr(module, name)(*operands) for name in names.split()]


def pooled(x, init=-np.inf, merge=lax.max, **options):
    return lax.reduce_window(x, init, merge, (1, 3, 2, 1), (1, 2, 1, 1), "SAME", **options)


def conv(x, w, **options):
    options = {"window_strides": (2, 1), "padding": "SAME", "dimension_numbers": NHWC, **options}
    return lax.conv_general_dilated(x, w, **options)


def windows(i, window_axes):
    """Windows of 2 x 3 that start anywhere, some of them outside."""
    starts = jnp.stack([i[:2, :3], i[2:4, :3]], -1) // 2 + 2
    return starts, (window_axes, (), (1, 0))


def gather_windows(x, i):
    starts, roles = windows(i, (0, 2))
    roles = lax.GatherDimensionNumbers(*roles)
    return [lax.gather(x, starts, roles, (2, 3), mode=it) for it in MODES]


def scatter_windows(x, i):
    starts, roles = windows(i, (0, 2))
    updates, roles = x.ravel()[:36].reshape(2, 2, 3, 3), lax.ScatterDimensionNumbers(*roles)
    return [lax.scatter_add(x, starts, updates, roles, mode=it) for it in MODES]


def updates(x, key, value):
    at = x.at[key]
    return [it(value) for it in (at.add, at.subtract, at.multiply, at.min, at.max)]


def collatz(n):
    def step(carry):
        return jnp.where(carry[0] % 2, 3 * carry[0] + 1, carry[0] // 2), carry[1] + 1

    return lax.while_loop(lambda it: it[0] > 1, step, (abs(n), 0))


def thomas(x):
    """A sweep that writes one element on each trip, between bounds that the data gives."""
    sweep = lambda i, row: row.at[i].set(row[i] - 0.5 * row[i - 1])  # noqa: E731
    return lax.fori_loop(1, 7, sweep, x[0]), lax.fori_loop(1, 3 + (x[0, 0] > 0), sweep, x[1])


@jax.custom_vjp
def doubled_slope(x):
    return x


doubled_slope.defvjp(lambda x: (x, None), lambda _, g: (2 * g,))


def keyed(seed):
    keys = jax.random.split(jax.random.wrap_key_data(seed), 4)
    moved = [keys[1], keys[jnp.array([3, 0])], keys.reshape(2, 2).T, keys.at[1].set(keys[0])]
    moved += [jnp.concatenate([keys, keys]), jax.vmap(jax.random.fold_in)(keys, jnp.arange(4))]
    moved += [
        jax.random.clone(keys),
        jax.random.key(seed[0]),
        jnp.where(seed[0] > 2, keys[0], keys[1]),
    ]
    drawn = lax.scan(
        lambda key, _: (jax.random.split(key)[0], jax.random.bits(key)), keys[0], length=3
    )
    return list(map(jax.random.key_data, moved)), keys == keys[::-1], drawn[1]


def bits(seed):
    return [
        *(jax.random.bits(seed, (3, 5), it) for it in (np.uint8, np.uint16, np.uint32)),
        jax.random.randint(seed, (9,), -5, 100),
        jax.random.permutation(seed, 20),
        jax.random.bernoulli(seed, 0.3, (4, 4)),
        lax.bitcast_convert_type(jax.random.uniform(seed, (11,)), np.int32),
    ]


CASES = {
    "unary": (lambda x: each("abs neg sign floor ceil exp exp2 expm1 sin cos tan atan", x), X),
    "unary2": (
        lambda x: each("sinh cosh tanh asinh erf erfc logistic cbrt square is_finite", x),
        X,
    ),
    "positive": (lambda x: each("log log1p sqrt rsqrt acosh lgamma digamma", abs(x) + 1), X),
    "bounded": (lambda x: each("asin acos atanh erf_inv", jnp.tanh(x) * 0.9), X),
    "round": (lambda i: [lax.round(i / 2, it) for it in lax.RoundingMethod], I),
    "binary": (lambda x, y: each("add sub mul div rem max min atan2 nextafter", x, y), X, Y),
    "compare": (lambda i, j: each("eq ne lt le gt ge", i, j), I, J),
    "powers": (lambda x, i: (abs(x) ** x, x**3, x**-2, lax.pow(x, i // 4), i**2), X, I),
    "integers": (
        lambda i, j: (i // j, i % j, i & j, i | j, i ^ j, ~i, lax.mulhi(i << 24, j << 20)),
        I,
        J,
    ),
    "shifts": (
        lambda i, j: each("shift_left shift_right_logical shift_right_arithmetic", i, j),
        I,
        J,
    ),
    "counts": (lambda i: each("clz population_count", i), I),
    "choices": (
        lambda x, i: (
            jnp.where(i > 0, x, 0),
            lax.clamp(-1.0, x, 1.0),
            lax.select_n(abs(i) % 3, x, -x, x * x),
        ),
        X,
        I,
    ),
    "scalars": (
        lambda i: [jnp.where(i > 0, it(1), it(2)) for it in (np.uint8, np.float16, bool)],
        I,
    ),
    "convert": (
        lambda x: [(9 * x).astype(it) for it in (np.int8, bool, np.float16, jnp.bfloat16)],
        X,
    ),
    "bitcast": (
        lambda i: [
            lax.bitcast_convert_type(it, to)
            for it, to in [(i, np.uint8), (i[:, :2].astype(np.int16), np.int32), (i, np.uint32)]
        ],
        I,
    ),
    "precision": (
        lambda x: [lax.reduce_precision(x * 40, *it) for it in [(4, 2), (8, 23), (8, 7)]],
        X,
    ),
    "special": (
        lambda x, y: (
            special.gammainc(abs(x), abs(y)),
            special.gammaincc(abs(x), abs(y)),
            special.i0e(x),
            lax.igamma_grad_a(abs(x), abs(y)),
            special.betainc(abs(x), abs(y), 0.3),
        ),
        X,
        Y,
    ),
    "zeta": (
        lambda x: (
            lax.zeta(abs(x) + 1.5, abs(x) + 0.2),
            [special.polygamma(n, abs(x) + 0.5) for n in range(3)],
        ),
        X,
    ),
    "reduce": (
        lambda x: [
            it(x, 0)
            for it in (jnp.sum, jnp.prod, jnp.max, jnp.min, jnp.argmax, jnp.argmin, jnp.var)
        ],
        X,
    ),
    "reduce bits": (
        lambda i: (each("reduce_and reduce_or reduce_xor", i, (1,)), jnp.all(i, 0), jnp.any(i > 7)),
        I,
    ),
    "reduce pairs": (
        lambda x, i: lax.reduce(
            (x, i), (np.float32(0), np.int32(1)), lambda a, b: (a[0] + b[0], a[1] * b[1]), (0,)
        ),
        X,
        I,
    ),
    "running": (
        lambda x: [
            each("cumsum cumprod cummax cummin cumlogsumexp", x, 1, it) for it in (False, True)
        ],
        X,
    ),
    "sort": (
        lambda x, i: (
            jnp.sort(x),
            jnp.argsort(i, 0),
            lax.sort((i, x, -x), num_keys=2),
            lax.top_k(x, 3),
            lax.approx_min_k(x, 2),
            jnp.median(x),
        ),
        X,
        I,
    ),
    "search": (
        lambda x: [jnp.searchsorted(jnp.sort(x[0]), x[1], it) for it in ("left", "right")],
        X,
    ),
    "total order": (lambda x: jax._src.lax.lax.eq_to_p.bind(x * 0, -x * 0 * jnp.sign(x)), X),
    "products": (
        lambda x, y: (x @ y.T, jnp.einsum("ab,ac->abc", x, y), x[0] @ y[0], jnp.outer(x[0], y[1])),
        X,
        Y,
    ),
    "mixed products": (
        lambda i: (
            lax.dot(i.astype(np.int8), i.T.astype(np.int8), preferred_element_type=np.int32),
            jnp.dot(i.astype(np.float16), i.T.astype(np.float32)),
            (i > 0) @ (i < 0).T,
        ),
        I,
    ),
    "conv": (
        lambda x, w: (
            conv(x, w),
            conv(x, w, lhs_dilation=(2, 1), rhs_dilation=(1, 2), padding=((1, -1), (2, 0))),
            conv(x, w[:, :, :2], feature_group_count=2),
            conv(x, w, batch_group_count=2),
        ),
        IMAGE,
        FILTERS,
    ),
    "conv grad": (
        jax.grad(
            lambda x, w: (conv(x, w[:, :, :2], feature_group_count=2) ** 2).sum() / 99, (0, 1)
        ),
        IMAGE,
        FILTERS,
    ),
    "pool": (
        lambda x: (
            pooled(x),
            pooled(x, np.inf, lax.min),
            pooled(x, 0.0, lax.add, window_dilation=(1, 2, 1, 1)),
            pooled(x, 1.0, lax.mul),
        ),
        IMAGE,
    ),
    "pool grad": (
        lambda x: (jax.grad(lambda x: (pooled(x) ** 2).sum())(x), jax.jvp(pooled, [x], [x * x])),
        np.round(IMAGE),
    ),
    "views": (
        lambda x: (
            x.T,
            x[::-1],
            x[1:5:2, 3:],
            x.reshape(3, 14),
            lax.reshape(x, (42,), (1, 0)),
            x[None].squeeze(),
            jnp.broadcast_to(x[:, None], (6, 2, 7)),
        ),
        X,
    ),
    "joins": (
        lambda x, y: (
            jnp.concatenate([x, y, x[:0]]),
            jnp.stack([x, y], 1),
            jnp.unstack(x),
            jnp.split(x, [2, 3], 1),
            jnp.tile(x, (2, 3)),
            jnp.roll(x, 2),
        ),
        X,
        Y,
    ),
    "pads": (
        lambda x: (
            jnp.pad(x, 2),
            jnp.pad(x, 1, "reflect"),
            lax.pad(x, x[0, 0], [(1, -1, 1), (0, 2, 0)]),
        ),
        X,
    ),
    "sources": (
        lambda x: (
            jnp.eye(3),
            jnp.arange(2, 9),
            jnp.full((2, 2), x[0, 0]),
            jnp.tril(x),
            jnp.linspace(0, 1, 5),
            lax.empty((2,), int).shape,
            jnp.zeros((0, 3)),
            x[:0].sum(0),
            1.5,
        ),
        X,
    ),
    "identities": (
        lambda x: (
            jnp.array(x),
            lax.stop_gradient(x),
            lax.optimization_barrier(x),
            jax.ad_checkpoint.checkpoint_name(x, "x"),
            jax.device_put(x),
            lax.platform_dependent(x, tpu=jnp.sin, default=jnp.cos),
        ),
        X,
    ),
    "slices": (
        lambda x, i: (
            x[i[0, 0]],
            lax.dynamic_slice(x, i[0, :2], (2, 3)),
            lax.dynamic_update_slice(x, x[:2, :2], i[1, :2]),
            lax.dynamic_slice(x, (i[0, 0] - 9, i[0, 1]), (2, 2), allow_negative_indices=False),
        ),
        X,
        I,
    ),
    "gathers": (
        lambda x, i: [
            (
                x.at[i].get(mode=it),
                x.at[i[0], i[1]].get(mode=it),
                x.at[:, i[2]].get(mode=it),
                x.at[i[0, 0], i[:1, 1]].get(mode=it),
            )
            for it in MODES
        ],
        X,
        I,
    ),
    "batched gathers": (
        lambda x, i: (
            jnp.take_along_axis(x, i, 1),
            jnp.take_along_axis(x, i, 0),
            jax.vmap(lambda row, at: lax.dynamic_slice(row, [at], [3]))(x, i[:, 0]),
        ),
        X,
        I,
    ),
    "gather windows": (gather_windows, X, I),
    "scatters": (
        lambda x, i: (
            updates(x, i[0], x[0]),
            updates(x, (i[0], i[1]), 2.0),
            updates(x, (slice(None), i[1]), x),
            (i > 0).at[i[0]].max(True),
        ),
        X,
        I,
    ),
    "sets": (
        lambda x, i: (
            x.at[1:-1, 2].set(0),
            x.at[::2].set(x[0]),
            x.at[i[0, 0], 1:3].set(1),
            x.at[9].set(1),
            x.at[jnp.arange(3) * 3].set(x[:3]),
            updates(x, i[0, 1], 3.0),
            x.at[:].add(1),
        ),
        X,
        I,
    ),
    "strided": (
        lambda x: (
            x.at[1::2, ::-3].add(x[:3, :3]),
            x.at[::2, 2:5].set(x[1:4, :3]),
            x[jnp.arange(4)[None] + 1, 2 * jnp.arange(3)[:, None]],
            x.at[jnp.arange(3), jnp.arange(3)].set(0),
            x.at[jnp.arange(9)].get(mode="fill"),
            x[jnp.arange(3) - 1],
        ),
        X,
    ),
    "batched scatters": (jax.vmap(lambda row, at: (row.at[at].add(1), row.at[at[0]].set(0))), X, I),
    "scatter windows": (scatter_windows, X, I),
    "histogram": (
        lambda i: (
            jnp.bincount(abs(i).ravel(), length=9),
            jax.ops.segment_max(i[0], abs(i[1]), 5),
            jnp.unique(i, size=5),
            jnp.nonzero(i > 5, size=4),
        ),
        I,
    ),
    "scan": (
        lambda x: [
            lax.scan(
                lambda c, it: (c * 0.5 + it[0] * it[1], (c, it[1])),
                x[0],
                (x, jnp.arange(1, 7)),
                reverse=it,
            )
            for it in (False, True)
        ],
        X,
    ),
    "scan of numbers": (
        lambda x: (
            lax.scan(lambda c, row: (c + row.sum(), c), 0.0, x),
            lax.scan(lambda c, _: (c + 1, c), 0, length=0),
            lax.map(jnp.sin, x),
        ),
        X,
    ),
    "while": (lambda i: (collatz(i[0, 0] + 20), jax.vmap(collatz)(i[0])), I),
    "indexed loops": (thomas, X),
    "cond": (
        lambda x, i: (
            lax.cond(x[0, 0] > 0, jnp.sin, jnp.cos, x),
            lax.switch(i[0, 0], [lambda: 1.0, lambda: x[0, 1], lambda: 2.0]),
            lax.fori_loop(0, 4, lambda n, it: lax.cond(n % 2, lambda: it + 1, lambda: it * 2), x),
        ),
        X,
        I,
    ),
    "nn": (
        lambda x: each(
            "relu gelu softmax log_softmax sigmoid softplus silu logsumexp", x, module=jax.nn
        ),
        X,
    ),
    "grad": (
        jax.grad(
            lambda x, i: (
                jax.checkpoint(jnp.tanh)(doubled_slope(x))[i[0]] * jax.nn.relu(x[0]) + recurrence(x)
            ).sum()
        ),
        X,
        abs(I) % 6,
    ),
    "custom": (
        lambda x: (
            doubled_slope(x),
            lax.composite(jnp.sin, "ours.sin")(x),
            jax.custom_batching.sequential_vmap(jnp.sin)(x),
        ),
        X,
    ),
    "solver": (lambda x: jax.scipy.sparse.linalg.cg(x @ x.T + 9 * jnp.eye(6), x[:, 0])[0], X),
    "keys": (keyed, SEED),
    "bits": (bits, SEED),
    "distributions": (
        lambda seed: (
            jax.random.normal(seed, (5, 3)),
            jax.random.gamma(seed, jnp.array([0.5, 3.0])),
            jax.random.categorical(seed, jnp.zeros((4, 9))),
        ),
        SEED,
    ),
}
Z = (X + 1j * Y).astype(np.complex64)
SQUARE = (X[:, :6] + 3 * np.eye(6)).astype(np.float32)
SQUARES = np.stack([SQUARE[::-1] + 1j * Y[:, :6], SQUARE.T]).astype(np.complex64)
COMPLEX_FUNCTIONS = """
    abs acos acosh asin asinh atan atanh conj cos cosh exp exp2 expm1 imag log log1p logistic neg
    real rsqrt sign sin sinh sqrt square tan tanh
"""


def complex_loops(z):
    last, rows = lax.scan(lambda c, row: (c * row + 1j, c), z[0], z)
    grown = lax.while_loop(lambda it: abs(it) < 9, lambda it: it * (1 + 1j), z[0, 0])
    return last, rows, grown, lax.cond(z[0, 0].real > 0, jnp.conj, jnp.exp, z)


def triangular_solves(a):
    names = "left_side", "lower", "transpose_a", "conjugate_a", "unit_diagonal"
    choices = [[bool(it >> bit & 1) for bit in range(5)] for it in (0, 5, 11, 12, 22, 31)]
    return [
        lax.linalg.triangular_solve(a, a * a, **dict(zip(names, it, strict=True))) for it in choices
    ]


def decomposed(x):
    u, values, vh = jnp.linalg.svd(x, full_matrices=False)
    return values, (u * values) @ vh, jnp.linalg.svd(x, compute_uv=False), jnp.linalg.pinv(x)


CASES |= {
    "complex functions": (lambda z: each(COMPLEX_FUNCTIONS, z), Z),
    "complex arithmetic": (
        lambda z, x: [
            *(z + x, z - 2j, z * z, z / (x + 1j), z**3, z**x, z == z[0], z != 1, z @ z.T.conj()),
            *(lax.complex(x, -x), z.sum(0), z.prod(1), z.cumsum(0), z.astype(bool), jnp.angle(z)),
            lax.cumprod(z, 1, reverse=True),
        ],
        Z,
        X,
    ),
    "complex moves": (
        lambda z, i: [
            *(z.T[::-1, 1:], jnp.pad(z, 1, constant_values=2j), jnp.stack([z, 2 * z]), z[i[0] % 6]),
            *(jnp.where(i > 0, z, 1j), z.at[i[0] % 6].add(1j), z.at[2].set(z[0]), jnp.split(z, 2)),
            z.at[i[0]].get(mode="fill", fill_value=2 + 3j),
        ],
        Z,
        I,
    ),
    "complex loops": (complex_loops, Z),
    "complex gradient": (jax.grad(lambda z: abs(jnp.fft.fft(z * z)).sum()), Z / 4),
    "fft": (
        lambda z, x: [
            jnp.fft.fft2(z),
            jnp.fft.ifft(z, axis=0),
            jnp.fft.rfft2(x),
            jnp.fft.irfft(z, 13),
        ],
        Z,
        X,
    ),
    "qr": (
        lambda x: [
            abs(it)
            for mode in ("reduced", "complete")
            for it in (jnp.linalg.qr(x.T, mode)[1], jnp.linalg.qr(x.T, mode)[0][:, :6])
        ],
        X,
    ),
    "eigh": (
        lambda x: jax.tree.map(abs, jnp.linalg.eigh(jnp.stack([x @ x.T, x[:, 1:] + x[:, 1:].T]))),
        X,
    ),
    "cholesky": (lambda a: jnp.linalg.cholesky(a @ a.mT.conj() + jnp.eye(6)), SQUARES),
    "lu": (
        lambda a, x: [
            *(lax.linalg.lu(a), lax.linalg.lu(x), lax.linalg.lu(x.T), jnp.linalg.slogdet(a)),
            lax.linalg.lu_pivots_to_permutation(lax.linalg.lu(a)[1], 6),
        ],
        SQUARES,
        X,
    ),
    "solve": (
        lambda a: jax.value_and_grad(lambda it: jnp.linalg.solve(it + 9 * jnp.eye(6), it[0]).sum())(
            a
        ),
        SQUARE,
    ),
    "triangular_solve": (lambda a: triangular_solves(a / 4 + jnp.eye(6)), SQUARES),
    "svd": (lambda x, z: [decomposed(x), decomposed(z.T)], X, Z),
}


def recurrence(x):
    return lax.scan(lambda c, row: (jnp.sin(c * row), None), x[0], x)[0]


@pytest.fixture(autouse=True)
def jax_defaults():
    with jax.enable_x64(False):
        yield


def assert_same(results, expected):
    assert jax.tree.structure(results) == jax.tree.structure(expected)
    for at, (actual, wanted) in enumerate(
        zip(*map(jax.tree.leaves, (results, expected)), strict=True)
    ):
        actual, wanted = np.asarray(actual), np.asarray(wanted)
        assert (actual.shape, actual.dtype) == (wanted.shape, wanted.dtype), at
        if wanted.dtype in (np.float32, np.complex64):
            np.testing.assert_allclose(actual, wanted, rtol=5e-5, atol=2e-5, err_msg=f"result {at}")
        else:
            np.testing.assert_array_equal(actual, wanted, err_msg=f"result {at}")


@functools.cache
def by_jax(name, shift=0):
    function, *operands = CASES[name]
    return jax.jit(function)(*(np.roll(it, shift) for it in operands))


@pytest.mark.parametrize("host", [False, True], ids=["device", "mirror"])
@pytest.mark.parametrize("name", CASES)
def test_on_whole_arrays(name, host):
    function, *operands = CASES[name]
    with tl.Device(tiles=12, host=host):
        assert_same(tilery.jax.jit(function)(*operands), by_jax(name))


@pytest.mark.parametrize("name", CASES)
def test_on_each_member_of_a_mesh(name, device):
    """The members have different data, so their loops and branches differ too."""
    function, *operands = CASES[name]

    def member(*blocks):
        return jax.tree.map(lambda it: jnp.asarray(it)[None], function(*(it[0] for it in blocks)))

    mapped = jax.shard_map(
        member, mesh=AbstractMesh((2,), ("x",)), in_specs=P("x"), out_specs=P("x"), check_vma=False
    )
    results = tilery.jax.jit(mapped)(*(np.stack([it, np.roll(it, 1)]) for it in operands))
    assert_same(results, jax.tree.map(lambda *both: np.stack(both), by_jax(name), by_jax(name, 1)))


def test_x64_is_respected(device):
    x = np.linspace(0, 1, 5)
    function = tilery.jax.jit(lambda x: (jnp.exp(x), jnp.arange(2), jax.random.bits(SEED, (2,))))
    assert [it.dtype for it in function(x)] == [np.float32, np.int32, np.uint32]
    with jax.enable_x64(True):
        powers, counted, drawn = function(x)
        np.testing.assert_array_equal(drawn, jax.random.bits(SEED, (2,)), strict=True)
    assert counted.dtype == np.int64
    np.testing.assert_allclose(powers, [math.exp(it) for it in x], rtol=1e-15)


def test_every_rule_is_covered():
    def primitives(jaxpr):
        for equation in jaxpr.eqns:
            yield equation.primitive.name
            for inner in jax.extend.core.jaxprs_in_params(equation.params):
                yield from primitives(inner)

    cases = CASES.values()
    used = {it for f, *xs in cases for it in primitives(jax.make_jaxpr(f)(*xs).jaxpr)}
    used |= IN_TEST_JAX_SHARDING | {"threefry2x32", "iota_2x32_shape"}  # Within jax.random.
    rules = {
        it: f for it, f in (RULES | DEFINITIONS).items() if not it.startswith(("tile_", "ipu_"))
    }
    exercised = {rules[it] for it in used}
    assert [it for it, function in rules.items() if function not in exercised] == []


IN_TEST_JAX_SHARDING = {
    *("shard_map", "psum", "psum_invariant", "pmax", "pmin", "pvary", "pbroadcast", "ppermute"),
    *("all_gather", "reduce_scatter", "all_to_all", "axis_index", "sharding_constraint", "reshard"),
}
