"""Element-wise ops against real JAX, on every pair of corner values and every short length."""

import functools
import itertools

import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
import tilery as tl
from against_jax import (
    ALL,
    FLOATS,
    HALVES,
    INTEGERS,
    LENGTHS,
    assert_matches,
    corners,
    dtypes_of,
    widened,
)
from jax import lax
from tilery import ops

pytestmark = [
    pytest.mark.usefixtures("roomy"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]

EXACT = {
    1: "abs neg sign floor ceil round sqrt square reciprocal is_finite bitwise_not "
    "population_count clz copy trunc",
    2: "add sub mul div rem min max nextafter eq ne lt le gt ge bitwise_and bitwise_or bitwise_xor "
    "shift_left shift_right_logical shift_right_arithmetic copysign",
    3: "clamp scaled_add scaled_sub",
}
INEXACT = {
    1: "rsqrt cbrt exp exp2 expm1 log log1p logistic sin cos tan asin acos atan sinh cosh tanh "
    "asinh acosh atanh erf erfc erf_inv lgamma digamma log2 log10",
    2: "pow atan2 hypot logaddexp",
}


@pytest.fixture
def roomy():
    with tl.Device(tiles=4, tile_bytes=2**22):
        yield


def wrapping_power(x, y):
    """JAX has no integer power by an array. A negative exponent gives 0 unless ``|x|`` is 1."""

    def power(base, exponent):
        if exponent >= 0:
            return pow(base, exponent, 2**64)
        return pow(base, -exponent, 2**64) if abs(base) == 1 else 0

    return np.array(list(map(power, x.tolist(), y.tolist())), np.uint64).astype(x.dtype)


# For where lax lacks the op or a dtype.
ORACLES = {
    "abs": jnp.abs,
    "copy": jnp.copy,
    **{it: getattr(np, it) for it in ("trunc", "copysign", "log2", "log10", "hypot", "logaddexp")},
    "reciprocal": lambda x: 1 / x,
    "scaled_add": lambda x, y, s: x + s * y,
    "scaled_sub": lambda x, y, s: x - s * y,
    "clamp": lambda low, x, high: lax.min(lax.max(x, low), high),
}


def cases(table):
    pairs = ((name, arity) for arity, names in table.items() for name in names.split())
    return [
        pytest.param(name, arity, dtype, id=f"{name}-{dtype}")
        for name, arity in pairs
        for dtype in dtypes_of(name)
    ]


def combinations(dtype, arity):
    rows = list(itertools.product(corners(dtype), repeat=arity))
    return [
        np.resize(np.array(column, dtype), max(len(rows), 40)) for column in zip(*rows, strict=True)
    ]


def check(op, operands, expected, **tolerance):
    """All the values on one tile, and then two tiles of each short length."""
    expected = np.asarray(expected)
    assert_matches(
        op(*(tl.tile_put_replicated(x, [0]) for x in operands)), expected[None], **tolerance
    )
    for length in LENGTHS:
        at = np.arange(2 * length).reshape(2, length) * 7 % len(expected)
        result = op(*(tl.tile_put_sharded(x[at], (3, 1)) for x in operands))
        assert_matches(result, expected[at], **tolerance, note=f"length {length}")


def narrowed(result, dtype):
    result = np.asarray(result)
    return result.astype(dtype) if result.dtype in FLOATS else result


@pytest.mark.parametrize(("name", "arity", "dtype"), cases(EXACT))
def test_exact_ops(name, arity, dtype):
    operands = combinations(dtype, arity)
    if name == "nextafter":
        expected = lax.nextafter(*operands)
    else:
        expected = narrowed(
            (ORACLES.get(name) or getattr(lax, name))(*map(widened, operands)), dtype
        )
    check(getattr(ops, name), operands, expected)


@pytest.mark.parametrize(("name", "arity", "dtype"), cases(INEXACT))
def test_inexact_ops(name, arity, dtype):
    """JAX computes in f64, so that its own error doesn't count, except against our f64."""
    operands = combinations(dtype, arity)
    oracle = ORACLES.get(name) or getattr(lax, name)
    if dtype in INTEGERS:
        expected = wrapping_power(*operands)
    else:
        expected = narrowed(oracle(*(widened(x, np.float64) for x in operands)), dtype)
    has_roots = name in ("lgamma", "digamma", "logaddexp")
    ulps = 1 if dtype in HALVES else 4 if dtype == np.float32 else 64
    check(getattr(ops, name), operands, expected, ulps=ulps, floor=float(has_roots))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_round_to_even(dtype):
    (x,) = combinations(dtype, 1)
    method = lax.RoundingMethod.TO_NEAREST_EVEN
    check(functools.partial(ops.round, rounding_method=method), [x], lax.round(x, method))


@pytest.mark.parametrize("dtype", dtypes_of("integer_pow"), ids=str)
def test_integer_pow(dtype):
    (x,) = combinations(dtype, 1)
    for y in [0, 1, 2, 5, *([-1, -2] if dtype in FLOATS else [])]:
        expected = narrowed(lax.integer_pow(widened(x, np.float64), y), dtype)
        check(functools.partial(ops.integer_pow, y=y), [x], expected, ulps=4)


@pytest.mark.parametrize("dtype", ALL, ids=str)
def test_select(dtype):
    x, y = combinations(dtype, 2)
    which = np.arange(len(x), dtype=np.int32) % 3
    check(ops.select, [which == 1, x, y], lax.select(which == 1, x, y))
    check(ops.select_n, [which, x, y, x[::-1]], lax.select_n(which, x, y, x[::-1]))


@pytest.mark.parametrize("dtype", ALL, ids=str)
def test_conversions(dtype):
    (x,) = combinations(dtype, 1)
    for new_dtype in ALL:
        convert = functools.partial(ops.convert_element_type, new_dtype=new_dtype)
        check(convert, [x], lax.convert_element_type(x, new_dtype))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("flush", [False, True])
def test_subnormals_against_numpy(dtype, flush):
    info = ml_dtypes.finfo(dtype)
    x = np.array([1, 3, -5, 8], dtype) * info.smallest_subnormal
    y = np.array([0.5, 1, 2, 3], dtype)
    with tl.Device(tl.Spec(flush_denormals=flush)):
        a, b = (tl.tile_put_replicated(it, [0]) for it in (x, y))
    for result, expected in [(a * b, x * y), (a + a, x + x), (a / b, x / y)]:
        assert np.asarray(result).tobytes() == (expected * np.array(not flush, dtype)).tobytes()
