"""Values to try, and the comparison, for the tests that hold the ops against real JAX."""

import jax
import ml_dtypes
import numpy as np
from tilery import ops

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_disable_most_optimizations", True)

BOOL = [np.dtype(bool)]
INTEGERS = [np.dtype(code) for code in "bhilBHIL"]
HALVES = [np.dtype(np.float16), np.dtype(ml_dtypes.bfloat16)]
FLOATS = [*HALVES, np.dtype(np.float32), np.dtype(np.float64)]
NUMBERS, BITS = INTEGERS + FLOATS, BOOL + INTEGERS
ALL = BOOL + NUMBERS
LENGTHS = range(18)

_BY_WORDS = {
    "any dtype": ALL,
    "floats": FLOATS,
    "integers": INTEGERS,
    "integers and floats": NUMBERS,
    "bool and integers": BITS,
}


def dtypes_of(name):
    """The dtypes that the op table says an op takes."""
    return _BY_WORDS[getattr(ops, name).__doc__.rpartition("Dtypes: ")[2].rstrip(".")]


def corners(dtype):
    """No subnormals, which JAX flushes."""
    if dtype in BOOL:
        return np.array([False, True])
    if dtype in INTEGERS:
        low, high, bits = np.iinfo(dtype).min, np.iinfo(dtype).max, 8 * dtype.itemsize
        small = [0, 1, 2, 3, 7, bits - 1, bits, bits + 1, -1, -2, -7]
        return np.array([low, low + 1, high - 1, high, *(n for n in small if n >= low)], dtype)
    info = ml_dtypes.finfo(dtype)
    sizes = [
        np.nan,
        0,
        4 * float(info.tiny),
        0.3,
        0.5,
        0.99,
        1,
        1.5,
        2,
        2.5,
        3,
        9.7,
        50,
        float(info.max),
        np.inf,
    ]
    return np.array([*sizes, *(-float(size) for size in sizes)]).astype(dtype)


def widened(x, to=np.float32):
    """Halves are computed in f32 and rounded once, whatever JAX would do with them."""
    return x.astype(to) if x.dtype in FLOATS and x.dtype.itemsize < np.dtype(to).itemsize else x


def assert_matches(actual, expected, *, ulps=0, floor=0.0, note=""):
    """``ulps`` are those of ``max(|expected|, floor)``. A subnormal matches a flushed zero."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), note
    if actual.dtype not in FLOATS:
        np.testing.assert_array_equal(actual, expected, err_msg=note)
        return
    info = ml_dtypes.finfo(actual.dtype)
    a, e = actual.astype(np.float64), expected.astype(np.float64)
    with np.errstate(all="ignore"):
        unit = 2.0 ** np.floor(np.log2(np.maximum(np.abs(e), floor))) * float(info.eps)
        near = np.isfinite(e) & (np.abs(a - e) <= ulps * unit)
    flushed = (np.abs(a) < float(info.tiny)) & (np.abs(e) < float(info.tiny))
    good = (a == e) | near | flushed | (np.isnan(a) & np.isnan(e))
    good &= (a != 0) | (e != 0) | (np.signbit(a) == np.signbit(e))
    assert good.all(), (
        f"{note} at {np.argwhere(~good)[:5].tolist()}: {a[~good][:5]} != {e[~good][:5]}"
    )
