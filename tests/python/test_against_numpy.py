"""Every NumPy function and operator that global arrays have, against NumPy itself.

The inputs are seeded. ``TILERY_SEEDS=20`` tries twenty times as many.
"""

import itertools
import operator
import os
import re
import warnings
import zlib

import numpy as np
import pytest
import tilery as tl
from tilery._dispatch import IMPLEMENTED

SEEDS = range(int(os.environ.get("TILERY_SEEDS", "1")))
DTYPES = [np.dtype(code) for code in "?bhilBHILefd"]
NUMBERS = [True, 0, 1, 2, -1, -3, 200, 70_000, 2**40, 0.5, -0.0, 2.0, -1.5, 1e30, np.nan, np.inf]
MESH = tl.Mesh(range(1, 7), x=2, y=3)
REFUSALS = (TypeError, ValueError, IndexError, OverflowError, ZeroDivisionError)

UFUNCS = {key[0].__name__: key[0] for key in IMPLEMENTED if type(key) is tuple}
del UFUNCS["matmul"]
OPERATORS = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift eq ne lt le gt ge"
BINARY = {
    **{name: ufunc for name, ufunc in UFUNCS.items() if ufunc.nin == 2},
    **{f"operator.{name}": getattr(operator, name) for name in OPERATORS.split()},
    "builtins.divmod": divmod,
}
UNARY = {
    **{name: ufunc for name, ufunc in UFUNCS.items() if ufunc.nin == 1},
    **{f"operator.{name}": getattr(operator, name) for name in ("neg", "pos", "abs", "invert")},
}
# These may differ from NumPy's library in the last places. All the others must be exact.
INEXACT_NAMES = """
    cbrt hypot exp exp2 expm1 log log2 log10 log1p logaddexp logaddexp2 sin cos tan
    arcsin arccos arctan arctan2 sinh cosh tanh arcsinh arccosh arctanh
    deg2rad rad2deg radians degrees power float_power operator.pow
"""
INEXACT = set(INEXACT_NAMES.split())
# Near their roots these lose digits, in NumPy too.
CANCELLING = {"logaddexp", "logaddexp2"}
# NumPy lets these mistakes pass: a negative count or an index out of range where the result is
# empty anyway, and any negative length in place of -1.
STRICTER = re.compile(r"np.(tile|repeat)\(s, \(-1\)|\(-2, 3\)|\(\[\]\), .*\(\[|\]\), .*\(\[\]\)")
# NumPy gives either of two zeros, by the instructions that the machine has.
EITHER_ZERO = {"maximum", "minimum", "fmax", "fmin", "max", "min", "amax", "amin", "clip"}


def generator(*key):
    return np.random.default_rng(zlib.crc32(repr(key).encode()))


def special_values(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "f":
        info = np.finfo(dtype)
        sizes = [0.0, 0.5, 1, 1.5, 2, 2.5, 7, 1000, info.smallest_subnormal, info.max, np.inf]
        return np.array([*sizes, *(-it for it in sizes), np.nan], dtype)
    info = np.iinfo(dtype)
    values = [0, 1, 2, 3, 7, 64, info.max, info.max - 1, -1, -2, -7, info.min]
    return np.array([it for it in values if it >= info.min], dtype)


def ordinary_values(rng, dtype, shape):
    """Small, so that sums and products are exact in any order."""
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    return rng.integers(0 if dtype.kind == "u" else -3, 4, shape).astype(dtype)


def operand(rng, dtype):
    drawn = rng.standard_normal(6) * 30
    drawn = drawn.astype(dtype) if dtype.kind == "f" else drawn.astype(np.int64).astype(dtype)
    return np.concatenate([special_values(dtype), drawn])


def placed(rng, array):
    """In the planner's layout, in uneven blocks, or as a view."""
    match rng.integers(3) if array.ndim else 0:
        case 0:
            return tl.shard(array)
        case 1:
            spec = [("x", "y"), ("y", None), (None, ("y", "x"))][rng.integers(3)]
            return tl.shard(array, MESH, (*spec, None, None)[: array.ndim])
        case _:
            return tl.shard(array[::-1].T, MESH, ("y",)).T[::-1]


def outcome(function, *arguments):
    """A list of arrays, or the error."""
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            result = function(*arguments)
            results = result if isinstance(result, tuple | list) else [result]
            return [np.asarray(it) for it in results]
    except REFUSALS as error:
        return error


def difference(actual, expected, name, is_exact):
    """Says how two outcomes differ, if they do."""
    if isinstance(expected, Exception):
        is_refused = isinstance(actual, tl.TileryError)
        return None if is_refused else f"NumPy refuses it ({expected}), but we give {actual!r}"
    if isinstance(actual, Exception) or len(actual) != len(expected):
        return f"we give {actual!r}, for {expected!r}"
    for ours, theirs in zip(actual, expected, strict=True):
        if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
            return f"we give {ours.dtype}{ours.shape}, for {theirs.dtype}{theirs.shape}"
        agrees = ours == theirs
        if theirs.dtype.kind == "f":
            info = np.finfo(theirs.dtype)
            if not is_exact:
                floor = 8 * info.eps if name in CANCELLING else 2 * info.smallest_subnormal
                with np.errstate(all="ignore"):
                    agrees = np.isclose(ours, theirs, 8 * info.eps, floor)
            if name not in EITHER_ZERO:
                agrees &= np.signbit(ours) == np.signbit(theirs)
            agrees |= np.isnan(ours) & np.isnan(theirs)
        if not agrees.all():
            at = tuple(np.argwhere(~agrees)[0].tolist())
            return f"at {at} we give {ours[at]!r}, for {theirs[at]!r}"
    return None


class Differences(list):
    def check(self, name, function, arguments, rng, is_exact, label=None):
        given = [placed(rng, it) if isinstance(it, np.ndarray) else it for it in arguments]
        expected = outcome(function, *arguments)
        actual = outcome(function, *given)
        found = difference(actual, expected, name, is_exact)
        if found and not (isinstance(actual, tl.TileryError) and STRICTER.search(label or "")):
            types = [f"{it.dtype}{it.shape}" if hasattr(it, "shape") else it for it in arguments]
            self.append(f"{label or name} of {types}: {found}")

    def report(self):
        assert not self, f"{len(self)} differences:\n" + "\n".join(self[:12])


@pytest.fixture(params=["mirror", "device"])
def differences(request):
    with tl.Device(tiles=8, host=request.param == "mirror"):
        yield Differences()


@pytest.mark.parametrize("name", UNARY)
def test_functions_of_one_array(differences, name):
    for seed, dtype in itertools.product(SEEDS, DTYPES):
        rng = generator(seed, name, dtype)
        x = operand(rng, dtype)
        if name == "reciprocal" and dtype.kind != "f":
            x = x[x != 0]  # NumPy converts an infinity to an integer, which C leaves undefined.
        differences.check(name, UNARY[name], [x], rng, name not in INEXACT)
    differences.report()


@pytest.mark.parametrize("name", BINARY)
def test_functions_of_two_arrays(differences, name):
    for seed, left, right in itertools.product(SEEDS, DTYPES, DTYPES):
        rng = generator(seed, name, left, right)
        x, y = operand(rng, left)[:, None], operand(rng, right)
        differences.check(name, BINARY[name], [x, y], rng, name not in INEXACT)
        if name in ("power", "operator.pow"):
            differences.check(name, BINARY[name], [x, y[y >= 0]], rng, is_exact=False)
    differences.report()


@pytest.mark.parametrize("name", BINARY)
def test_functions_of_an_array_and_a_plain_number(differences, name):
    for seed, dtype, number in itertools.product(SEEDS, DTYPES, NUMBERS):
        rng = generator(seed, name, dtype, number)
        x = operand(rng, dtype)
        for pair in ([x, number], [number, x]):
            differences.check(name, BINARY[name], pair, rng, name not in INEXACT)
    differences.report()


AXES = [None, 0, 1, -1, -2, 2, -4, 3, (), (0,), (1, 0), (0, 0), (0, -1), (0, 1, 2), (1, 5)]
AXIS = [0, 1, -1, -2, 2, 3, -4]
COUNTS = [0, 1, 2, 3, 5, -1, -2, -7, 100]
SHAPES = [(), (1,), (7,), (0,), (4, 5), (3, 3), (1, 6), (5, 0), (2, 3, 4), (3, 1, 2), (2, 0, 3)]
INDICES = [0, -1, 2, 9, -9, [], [0, 0], [1, -1, 0], [[0, 1], [1, 1]], [0, 7], [-8]]
WIDTHS = [0, 1, 9, (2, 0), (0, 11), ((1, 2), (3, 0)), -1, (1, 2, 3)]
CHOICES = {
    "AXES": AXES,
    "AXIS": AXIS,
    "AXIS_OR_ALL": [None, *AXIS],
    "COUNT": COUNTS,
    "FLAG": [False, True],
    "SHAPE": [*SHAPES, -1, (-1, 2), (-1, -1), (2, -1, 1), 20, (6, 4), (2, 4, 5), (-2, 3)],
    "INDICES": INDICES,
    "WIDTHS": WIDTHS,
    "NUMBER": [0, 1, 3, -2, 0.5, -2.5, 300, np.inf],
    "DTYPE": [None, "float32", "float64", "int64"],
    "FLOATS": [None, "float32", "float64"],
    "ORDER": [None, 1, 2, np.inf, -np.inf, 0, 3, -1, "fro"],
    "MODE": ["constant", "edge", "reflect", "symmetric", "wrap"],
    "REPEATS": [0, 1, 2, -1, (2,), (1, 2), (2, 0, 1), (1, 2, 3, 1), ()],
    "CUTS": [1, 2, 3, 0, -1, [], [1], [1, 3], [3, 1], [-1, 9], [0, 0]],
    "PERMUTATION": [None, (0,), (1, 0), (0, 1), (0, 0), (2, 0, 1), (-1, 0, 1), (0, 1, 3)],
}
# Each word in capitals is drawn from its choices. `a` and `b` have one shape, `c` is `a`'s
# transpose's, and `d` has any. `s` has special values, and `i` is integers.
CALLS = {
    **{
        name: [f"np.{name}(a, AXES, keepdims=FLAG)", f"a.{name}(AXES, DTYPE)", f"np.{name}(a=a)"]
        for name in ("sum", "prod")
    },
    "mean": ["np.mean(a, AXES, keepdims=FLAG)", "a.mean(AXES, FLOATS)", "np.mean(a=a)"],
    **{name: [f"np.{name}(a, AXES, ddof=FLAG + 0, keepdims=FLAG)"] for name in ("var", "std")},
    **{
        name: [f"np.{name}(s, AXES, keepdims=FLAG)"]
        for name in ("min", "max", "amin", "amax", "all", "any")
    },
    **{name: [f"np.{name}(s, AXIS_OR_ALL, keepdims=FLAG)"] for name in ("argmax", "argmin")},
    **{name: [f"np.{name}(a + a.dtype.type(0), AXIS_OR_ALL)"] for name in ("cumsum", "cumprod")},
    **{name: [f"np.{name}(s, AXIS_OR_ALL, kind='stable')"] for name in ("sort", "argsort")},
    **{name: [f"np.{name}(s)", f"np.{name}(a / 8, COUNT % 3)"] for name in ("round", "around")},
    **{name: [f"np.{name}(s, COUNT)"] for name in ("diag", "tril", "triu")},
    **{name: [f"np.{name}(s)"] for name in ("ravel", "copy", "shape", "ndim", "flatnonzero")},
    **{name: [f"np.{name}(s)"] for name in ("real", "imag", "iscomplexobj")},
    **{name: [f"np.{name}(s, DTYPE)"] for name in ("zeros_like", "ones_like")},
    **{name: [f"np.{name}([s, b])", f"np.{name}([s, d, a])"] for name in ("vstack", "hstack")},
    "column_stack": ["np.column_stack([s, b])", "np.column_stack([s, d, a])"],
    "empty_like": ["np.zeros_like(np.empty_like(s, DTYPE))"],
    **{name: [f"np.{name}(s)"] for name in ("fliplr", "flipud")},
    **{name: [f"np.{name}([s, b], AXIS)", f"np.{name}([a, d])"] for name in ("stack",)},
    **{name: [f"np.{name}(a, c)", f"np.{name}(a, d)"] for name in ("dot", "outer", "matmul")},
    **{
        name: [f"np.{name}(s, b, equal_nan=FLAG)", f"np.{name}(s, s, 0.5)", f"np.{name}(a, NUMBER)"]
        for name in ("isclose", "allclose")
    },
    **{
        name: [f"np.{name}.reduce(a, AXES, keepdims=FLAG)"]
        for name in ("add", "multiply", "maximum", "minimum", "logical_and", "logical_or")
    },
    "accumulate": ["np.add.accumulate(a, AXIS)", "np.multiply.accumulate(a, AXIS)"],
    "array_equal": ["np.array_equal(s, s)", "np.array_equal(a, b)", "np.array_equal(a, d)"],
    "broadcast_to": ["np.broadcast_to(s, SHAPE)"],
    "clip": ["np.clip(s, NUMBER, NUMBER)", "np.clip(s, b, None)", "s.clip(max=NUMBER)"],
    "concatenate": ["np.concatenate([s, b], AXIS_OR_ALL)", "np.concatenate([a, d, a], AXIS)"],
    "diagonal": ["np.diagonal(s, COUNT)", "np.diagonal(s, COUNT, AXIS, AXIS)"],
    "diff": ["np.diff(s)", "np.diff(a, COUNT, AXIS)"],
    "einsum": [
        "np.einsum('...i,i...->...', a, c)",
        "np.einsum('ij,jk', a, c)",
        "np.einsum('ii->i', a)",
        "np.einsum('i...->', a)",
        "np.einsum('ij,ij,ji->j', a, b, c)",
    ],
    "expand_dims": ["np.expand_dims(s, AXIS)", "np.expand_dims(s, (AXIS, AXIS))"],
    "flip": ["np.flip(s, AXES)"],
    "full_like": ["np.full_like(a, FLAG, DTYPE)", "np.full_like(a, 3)"],
    "moveaxis": ["np.moveaxis(s, AXIS, AXIS)", "np.moveaxis(s, (0, AXIS), (AXIS, 1))"],
    "norm": ["np.linalg.norm(a, ORDER, AXIS, FLAG)", "np.linalg.norm(a)"],
    "pad": ["np.pad(s, WIDTHS, MODE)", "np.pad(s, WIDTHS, constant_values=(1, 0))"],
    "repeat": ["np.repeat(s, REPEATS, AXIS_OR_ALL)"],
    "reshape": ["np.reshape(s, SHAPE)", "np.reshape(s, -1, order='F')"],
    "result_type": ["str(np.result_type(a, b, NUMBER))"],
    "roll": ["np.roll(s, COUNT, AXIS_OR_ALL)", "np.roll(s, (COUNT, COUNT), (AXIS, AXIS))"],
    "size": ["np.size(a, AXIS_OR_ALL)"],
    "split": ["np.split(s, CUTS, AXIS)"],
    "squeeze": ["np.squeeze(s, AXES)"],
    "swapaxes": ["np.swapaxes(s, AXIS, AXIS)"],
    "take": ["np.take(s, INDICES, AXIS_OR_ALL)", "np.take(s, i, AXIS)"],
    "take_along_axis": ["np.take_along_axis(s, i, AXIS)", "np.take_along_axis(s, i[:1], AXIS)"],
    "tensordot": ["np.tensordot(a, c, FLAG + 0)", "np.tensordot(a, b, (AXIS, AXIS))"],
    "tile": ["np.tile(s, REPEATS)"],
    "trace": ["np.trace(a, COUNT)", "np.trace(a, COUNT, AXIS, AXIS, DTYPE)"],
    "transpose": ["np.transpose(s, PERMUTATION)"],
    "where": ["np.where(a, s, b)", "np.where(s, a, NUMBER % 3)", "np.where(a, d, 0.5)"],
    "indexing": [
        "s[COUNT]",
        "s[COUNT:COUNT:COUNT]",
        "s[..., COUNT:, None]",
        "s[INDICES, ...]",
        "s[INDICES, INDICES]",
        "s[INDICES, :, INDICES]",
        "s[:, INDICES, None, COUNT]",
        "s[i]",
        "s[i, ..., i]",
        "s[a > 0]",
        "s[:, b[0] > 0]",
        "s[FLAG]",
    ],
    "at": [
        "at(s, (INDICES,), 'set', 1)",
        "at(s, np.s_[COUNT:COUNT:COUNT], 'set', 0)",
        "at(s, np.s_[..., ::-2], 'set', s[..., ::2])",
        "at(a, i, 'add', a[i])",
        "at(a, (INDICES, INDICES), 'add', True)",
        "at(a, np.s_[:, INDICES], 'multiply', a.dtype.type(2))",
        "at(a, (i, ..., i), 'min', True)",
        "at(a, b > 0, 'max', True)",
        "at(s, a > 0, 'set', s[a > 0][::-1])",
    ],
}
ROUNDED = {"mean", "var", "std", "norm", "prod", "cumprod", "multiply"}


def at(x, key, method, value):
    """JAX's ``x.at[key]``, by NumPy's unbuffered updates."""
    if isinstance(x, tl.GlobalArray):
        return getattr(x.at[key], method)(value)
    changed = np.array(x)
    if method == "set":
        changed[key] = value
    else:
        ufuncs = {"add": np.add, "multiply": np.multiply, "min": np.minimum, "max": np.maximum}
        ufuncs[method].at(changed, key, value)
    return changed


def drawn_call(rng, template):
    def choose(word):
        choices = CHOICES[word[0]]
        return f"({choices[rng.integers(len(choices))]!r})"

    return re.sub(r"\b[A-Z_]{4,}\b", choose, template)


def drawn_arrays(rng, dtype):
    shape, other = (SHAPES[it] for it in rng.integers(len(SHAPES), size=2))
    second = DTYPES[rng.integers(len(DTYPES))] if rng.random() < 0.5 else dtype
    return {
        "a": ordinary_values(rng, dtype, shape),
        "b": ordinary_values(rng, second, shape),
        "c": ordinary_values(rng, second, shape[::-1]),
        "d": ordinary_values(rng, second, other),
        "s": rng.choice(special_values(dtype), shape),
        "i": rng.integers(-2, 2, shape).astype(["i1", "i4", "i8"][rng.integers(3)]),
    }


@pytest.mark.parametrize("name", CALLS)
def test_functions_with_axes_shapes_and_indices(differences, name):
    for seed, template, dtype, trial in itertools.product(SEEDS, CALLS[name], DTYPES, range(8)):
        rng = generator(seed, template, dtype, trial)
        call = drawn_call(rng, template)
        arrays = drawn_arrays(rng, dtype)
        used = [it for it in arrays if it in compile(call, "call", "eval").co_names]
        function = eval(f"lambda {', '.join(used)}: {call}", {"np": np, "at": at, "inf": np.inf})
        arguments = [np.asarray(arrays[it]) for it in used]
        differences.check(name, function, arguments, rng, name not in ROUNDED, call)
    differences.report()


def test_every_function_has_calls_to_try():
    functions = {key.__name__ for key in IMPLEMENTED if type(key) is not tuple}
    assert functions <= set(CALLS)
