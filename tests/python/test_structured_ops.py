"""The other ops against ``jax.vmap`` of real JAX, with one call of JAX for each op and dtype."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import test_elementwise_ops
import tilery as tl
from against_jax import BOOL, FLOATS, HALVES, LENGTHS, assert_matches, corners, dtypes_of, widened
from jax import lax
from tilery import ops

pytestmark = [
    pytest.mark.usefixtures("device"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]

TILES = (5, 0, 5)


class Draw:
    """Makes one shard of an operand for each tile."""

    def __init__(self, dtype):
        self.dtype, self.rng = dtype, np.random.default_rng(4)

    def __call__(self, *shape):
        """Corner values."""
        return self.rng.choice(corners(self.dtype), (len(TILES), *shape))

    def tame(self, *shape):
        """Floats whose sums and products are exact in any order. The last shard isn't finite."""
        if self.dtype not in FLOATS:
            return self(*shape)
        x = self.rng.choice([0.0, -0.0, 1, -1, 2, -2, 0.5], (len(TILES), *shape))
        wild = self.rng.choice([np.nan, np.inf, -np.inf], shape)
        x[-1] = np.where(self.rng.random(shape) < 0.2, wild, x[-1])
        return x.astype(self.dtype)

    def indices(self, end, *shape, start=0):
        return self.rng.integers(start, end, (len(TILES), *shape), np.int32)

    def distinct(self, end, count):
        return np.stack([self.rng.permutation(end)[:count] for _ in TILES])


def reductions(draw):
    axes = [(), (0,), (1,), (0, 2), (0, 1, 2)]
    return [([draw.tame(n)], {"axes": (0,)}) for n in LENGTHS] + [
        ([draw.tame(2, 3, 2)], {"axes": it}) for it in axes
    ]


def arg_reductions(draw):
    shapes = [*(((n,), 0) for n in LENGTHS[1:]), ((3, 4), 0), ((3, 4), 1)]
    return [([draw(*shape)], {"axis": axis, "index_dtype": np.int32}) for shape, axis in shapes]


def scans(draw):
    along = [([draw.tame(n)], {"reverse": n % 2 == 1}) for n in LENGTHS]
    return along + [([draw.tame(3, 4)], {"axis": axis, "reverse": axis == 0}) for axis in (0, 1)]


def windows(draw):
    pool = {"window_dimensions": (2, 3), "window_strides": (2, 1)}
    dilated = {"padding": ((1, 0), (2, 1)), "base_dilation": (2, 1), "window_dilation": (1, 2)}
    return [
        ([draw.tame(5, 6)], pool | more)
        for more in ({"padding": "VALID"}, {"padding": "SAME"}, dilated)
    ]


def scatters(draw):
    repeated = [draw.tame(3, 4), draw.indices(4, 6, start=-4), draw.tame(3, 6)]
    return [(repeated, {"axis": 1}), ([draw.tame(5), draw.indices(5, 0), draw.tame(0)], {})]


def products(draw):
    def product(left, right, contracting, batch=((), ())):
        return [draw.tame(*left), draw.tame(*right)], {"dimension_numbers": (contracting, batch)}

    return [
        *(product((n,), (n,), ((0,), (0,))) for n in LENGTHS),
        product((5, 17), (17, 19), ((1,), (0,))),
        product((2, 3), (4,), ((), ())),
        product((2, 3, 4, 5), (5, 3, 6, 2), ((3, 0), (0, 3)), ((1,), (1,))),
    ]


def convolutions(draw):
    def conv(left, right, strides, padding, **more):
        finite = [
            np.resize(draw.tame(*shape)[:-1], (len(TILES), *shape)) for shape in (left, right)
        ]
        return finite, {"window_strides": strides, "padding": padding, **more}

    return [
        conv((2, 3, 9), (4, 3, 3), (2,), "SAME"),
        conv(
            (1, 6, 5, 4),
            (2, 3, 2, 6),
            (1, 2),
            "VALID",
            feature_group_count=2,
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
        ),
        conv(
            (1, 2, 3, 4, 3),
            (2, 2, 2, 2, 1),
            (1, 1, 2),
            ((1, 0), (-1, 2), (0, 0)),
            lhs_dilation=(2, 1, 1),
            rhs_dilation=(1, 2, 1),
        ),
    ]


def pooled(identity, combine):
    def pool(x, **params):
        names = (
            "window_dimensions",
            "window_strides",
            "padding",
            "base_dilation",
            "window_dilation",
        )
        return lax.reduce_window(
            x, np.array(identity(x.dtype), x.dtype), combine, *map(params.get, names)
        )

    return pool


def extreme(dtype, highest):
    values = corners(dtype)
    return np.nanmax(values) if highest else np.nanmin(values)


def scattered(method):
    def scatter(x, indices, updates, axis=0):
        return getattr(x.at[(slice(None),) * axis + (indices,)], method)(updates)

    return scatter


def in_integers(function):
    """For ops that JAX refuses on bool."""

    def converted(*xs, **params):
        is_bool = xs[0].dtype == bool
        result = function(*(x.astype(np.uint8) if x.dtype == bool else x for x in xs), **params)
        return jax.tree.map(lambda x: x != 0 if is_bool and x.dtype == np.uint8 else x, result)

    return converted


# For each op, its calls; and its oracle, unless that is the function of its name in lax.
CALLS = {
    **dict.fromkeys(
        ["reduce_sum", "reduce_prod", "reduce_max", "reduce_min", "reduce_and", "reduce_or"],
        reductions,
    ),
    **dict.fromkeys(["argmax", "argmin"], arg_reductions),
    **dict.fromkeys(["cumsum", "cumprod", "cummax", "cummin"], scans),
    **dict.fromkeys(["reduce_window_sum", "reduce_window_max", "reduce_window_min"], windows),
    **dict.fromkeys(["scatter_add", "scatter_mul", "scatter_min", "scatter_max"], scatters),
    "scatter": lambda d: [([d(5, 2), d.distinct(5, 3), d(3, 2)], {})],
    "dot_general": products,
    "conv_general_dilated": convolutions,
    "rotation2d": lambda d: [([d.tame(2), d.tame(n), d.tame(n)], {}) for n in LENGTHS],
    "bitcast_convert_type": lambda d: [
        ([d(3)], {"new_dtype": it}) for it in (np.uint8, f"int{8 * d.dtype.itemsize}")
    ],
    "reshape": lambda d: [
        ([d(2, 3)], {"new_sizes": (3, 1, 2), "dimensions": it}) for it in (None, (1, 0))
    ],
    "transpose": lambda d: [([d(2, n, 3)], {"permutation": (2, 0, 1)}) for n in LENGTHS],
    "broadcast_in_dim": lambda d: [
        ([d(1, 3)], {"shape": (2, 4, 3), "broadcast_dimensions": (0, 2)})
    ],
    "rev": lambda d: [([d(2, n)], {"dimensions": (1,)}) for n in LENGTHS],
    "pad": lambda d: [([d(3, 4), d()], {"padding_config": ((1, 2, 1), (-1, 0, 2))})],
    "slice": lambda d: [
        ([d(4, n)], {"start_indices": (1, 0), "limit_indices": (4, n), "strides": (2, 3)})
        for n in LENGTHS
    ],
    "dynamic_slice": lambda d: [
        ([d(5, 6), d.indices(9), d.indices(6, start=-6)], {"slice_sizes": (2, 3)})
    ],
    "dynamic_update_slice": lambda d: [
        ([d(5, 6), d(2, 3), d.indices(9), d.indices(6, start=-6)], {})
    ],
    "concatenate": lambda d: [([d(2, n), d(2, 1), d(2, 3)], {"dimension": 1}) for n in LENGTHS],
    "take": lambda d: [([d(3, 4), d.indices(4, 2, n, start=-4)], {"axis": 1}) for n in LENGTHS],
    "take_along_axis": lambda d: [([d(3, 4), d.indices(3, n, 4)], {"axis": 0}) for n in LENGTHS],
    "sort": lambda d: [
        *(([d(n)], {}) for n in LENGTHS),
        ([d(9, 2), d(9, 2), d.indices(99, 9, 2)], {"dimension": 0, "num_keys": 2}),
    ],
    "sort_key_val": lambda d: [([d(n), d.indices(99, n)], {}) for n in LENGTHS],
    "top_k": lambda d: [([d(2, n)], {"k": (n + 1) // 2}) for n in LENGTHS],
}
ORACLES = {
    "reduce_max": in_integers(lax.reduce_max),
    "reduce_min": in_integers(lax.reduce_min),
    "cummax": in_integers(lax.cummax),
    "cummin": in_integers(lax.cummin),
    "reduce_window_sum": pooled(lambda dtype: 0, lax.add),
    "reduce_window_max": in_integers(pooled(lambda dtype: extreme(dtype, highest=False), lax.max)),
    "reduce_window_min": in_integers(pooled(lambda dtype: extreme(dtype, highest=True), lax.min)),
    "scatter": scattered("set"),
    **{
        f"scatter_{name}": scattered(name.replace("mul", "multiply"))
        for name in ("add", "mul", "min", "max")
    },
    "rotation2d": lambda cs, x, y: (cs[0] * x - cs[1] * y, cs[1] * x + cs[0] * y),
    "dynamic_slice": lambda x, *starts, slice_sizes: lax.dynamic_slice(x, starts, slice_sizes),
    "dynamic_update_slice": lambda x, update, *starts: lax.dynamic_update_slice(x, update, starts),
    "concatenate": lambda *xs, dimension: lax.concatenate(xs, dimension),
    "take": jnp.take,
    "take_along_axis": jnp.take_along_axis,
    "sort": lambda *xs, **params: lax.sort(xs, **params),
}
SUMS = {"reduce_sum", "cumsum", "reduce_window_sum", "dot_general", "conv_general_dilated"}
ROUNDED_ONCE = SUMS | {"reduce_prod", "cumprod", "scatter_add", "scatter_mul", "rotation2d"}


@pytest.mark.parametrize(
    ("name", "dtype"), [(name, dtype) for name in CALLS for dtype in dtypes_of(name)], ids=str
)
def test_op(name, dtype):
    calls = CALLS[name](Draw(dtype))
    oracle = ORACLES.get(name) or getattr(lax, name)
    is_widened = name in ROUNDED_ONCE and dtype in HALVES

    def all_calls(inputs):
        pairs = zip(inputs, calls, strict=True)
        return [jax.vmap(functools.partial(oracle, **params))(*xs) for xs, (_, params) in pairs]

    answers = jax.jit(all_calls)([[widened(x) if is_widened else x for x in xs] for xs, _ in calls])
    for (operands, params), answer in zip(calls, answers, strict=True):
        result = tl.tile_map(
            getattr(ops, name), *(tl.tile_put_sharded(x, TILES) for x in operands), **params
        )
        for actual, expected in zip(jax.tree.leaves(result), jax.tree.leaves(answer), strict=True):
            expected = np.asarray(expected).astype(dtype) if is_widened else expected
            if name in SUMS:
                # Every sum starts from +0, but XLA drops that step from a sum of one term.
                expected = np.asarray(expected) + np.zeros((), expected.dtype)
            assert_matches(actual, expected, note=f"{[x.shape for x in operands]} {params}")


@pytest.mark.parametrize("name", CALLS)
def test_op_on_global_arrays_means_what_it_does_on_a_shard(name):
    op, mesh = getattr(ops, name), tl.Mesh(range(3), x=3)
    for dtype in {np.dtype(it) for it in "?if"} & set(dtypes_of(name)):
        for operands, params in CALLS[name](Draw(dtype)):
            whole = [x[0] for x in operands]
            expected = op(*(tl.tile_put_replicated(x, [0]) for x in whole), **params)
            result = op(*(tl.shard(x, mesh, ["x"][: x.ndim]) for x in whole), **params)
            pairs = zip(jax.tree.leaves(result), jax.tree.leaves(expected), strict=True)
            for actual, on_shard in pairs:
                assert isinstance(actual, tl.GlobalArray)
                note = f"{[x.shape for x in whole]} {dtype} {params}"
                assert_matches(actual, np.asarray(on_shard)[0], note=note)


@pytest.mark.parametrize("dtype", dtypes_of("full"), ids=str)
def test_ops_without_operands(dtype):
    value = corners(dtype)[-1]
    full, counted = lax.full((2, 17, 3), value, dtype), lax.iota(np.int32, 17).astype(dtype)
    for n in LENGTHS:
        assert_matches(ops.full((n, 3), value, dtype, tiles=(0, 1)), np.asarray(full)[:, :n])
        if dtype not in BOOL:
            assert_matches(ops.iota(dtype, n, tiles=[0]), np.asarray(counted)[None, :n])


def test_every_op_in_the_table_is_covered():
    tables = (test_elementwise_ops.EXACT, test_elementwise_ops.INEXACT)
    elementwise = " ".join(names for table in tables for names in table.values()).split()
    tested_by_name = ["integer_pow", "select", "select_n", "convert_element_type", "iota", "full"]
    tested_by_name += ["floor_divide", "remainder"]  # In test_against_numpy.py.
    # JAX has other generators. See test_control.py.
    random = ["get_seeds", "set_seeds", "random_uniform", "random_normal", "stochastic_round"]
    assert sorted([*CALLS, *elementwise, *tested_by_name, *random]) == dir(ops)
