"""Primitives that have no built-in op, as JAX functions of those that have."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import ClosedJaxpr, jaxpr_as_fun

from .._translate import definition

# B(2k) / (2k)!, where B are the Bernoulli numbers.
_EULER_MACLAURIN = (1 / 12, -1 / 720, 1 / 30240, -1 / 1209600, 1 / 47900160, -691 / 1307674368000)
_ZETA_TERMS = 16


def _bits_of(dtype: Any, kind: str) -> np.dtype[Any]:
    return np.dtype(f"{kind}{dtype.itemsize}")


def _folded(
    combine: Callable[..., Any], operands: Sequence[Any], init: Sequence[Any], axes: Any
) -> Any:
    """Merges the two halves of the axes until one element is left."""
    kept = [length for axis, length in enumerate(operands[0].shape) if axis not in axes]
    count, width = math.prod(operands[0].shape[it] for it in axes), math.prod(kept)
    rows = [jnp.moveaxis(it, axes, range(len(axes))).reshape(count, width) for it in operands]
    rows = [
        jnp.concatenate([jnp.full((1, width), first), it])
        for first, it in zip(init, rows, strict=True)
    ]
    while len(rows[0]) > 1:
        half = len(rows[0]) // 2
        merged = jax.vmap(jax.vmap(combine))(
            *(it[:half] for it in rows), *(it[half : 2 * half] for it in rows)
        )
        rows = [
            jnp.concatenate([new, it[2 * half :]]) for new, it in zip(merged, rows, strict=True)
        ]
    return [it.reshape(kept) for it in rows]


@definition("reduce")
def reduce(*operands: Any, jaxpr: Any, dimensions: Any, **_: Any) -> Any:
    count = len(operands) // 2
    return _folded(jaxpr_as_fun(jaxpr), operands[:count], operands[count:], dimensions)


@definition("reduce_xor")
def reduce_xor(x: Any, *, axes: Any, **_: Any) -> Any:
    return _folded(lambda a, b: [a ^ b], [x], [np.zeros((), x.dtype)], axes)


class _Sliding:
    """A *tap* is one place in the window. It reads a strided slice of the padded operand."""

    def __init__(
        self,
        shape: Sequence[int],
        window_dimensions: Any,
        window_strides: Any,
        padding: Any,
        base_dilation: Any = None,
        window_dilation: Any = None,
    ) -> None:
        ones = (1,) * len(shape)
        self._strides, steps = window_strides, np.array(window_dilation or ones)
        self._padding = [
            (*ends, it - 1) for ends, it in zip(padding, base_dilation or ones, strict=True)
        ]
        self._padded = np.array(
            [
                low + high + it + (it - 1) * holes
                for it, (low, high, holes) in zip(shape, self._padding, strict=True)
            ]
        )
        self._spans = self._padded - (np.array(window_dimensions) - 1) * steps
        self._corners = [steps * it for it in itertools.product(*map(range, window_dimensions))]

    def taps(self, x: Any, fill: Any) -> Any:
        padded = lax.pad(x, jnp.asarray(fill, x.dtype), self._padding)
        return jnp.stack(
            [lax.slice(padded, it, it + self._spans, self._strides) for it in self._corners]
        )

    def winners(self, x: Any, select_prim: Any) -> Any:
        """The first best tap of each window. Padding never wins."""
        is_max = select_prim is lax.ge_p
        taps = self.taps(x, -np.inf if is_max else np.inf)
        is_best = taps == (taps.max(0) if is_max else taps.min(0))
        return jnp.argmax(is_best & self.taps(jnp.ones(x.shape, bool), False), 0)

    def spread(self, values: Any, winners: Any) -> Any:
        """Adds each value to the place of its window's winner."""
        zero, total = np.zeros((), values.dtype), 0
        reach = (np.array(values.shape) - 1) * self._strides + 1
        for tap, corner in enumerate(self._corners):
            config = zip(
                corner, self._padded - corner - reach, np.array(self._strides) - 1, strict=True
            )
            total += lax.pad(jnp.where(winners == tap, values, zero), zero, list(config))
        return lax.pad(total, zero, [(-low, -high, 0) for low, high, _ in self._padding])


@definition("reduce_window")
def reduce_window(*operands: Any, jaxpr: Any, consts: Any, **window: Any) -> Any:
    count, sliding = len(operands) // 2, _Sliding(operands[0].shape, **window)
    taps = list(map(sliding.taps, operands[:count], operands[count:]))
    return _folded(jaxpr_as_fun(ClosedJaxpr(jaxpr, consts)), taps, operands[count:], (0,))


@definition("select_and_scatter_add")
def select_and_scatter_add(values: Any, x: Any, *, select_prim: Any, **window: Any) -> Any:
    sliding = _Sliding(x.shape, **window)
    return sliding.spread(values, sliding.winners(x, select_prim))


@definition("select_and_gather_add")
def select_and_gather_add(values: Any, x: Any, *, select_prim: Any, **window: Any) -> Any:
    sliding = _Sliding(x.shape, **window)
    return lax.select_n(sliding.winners(x, select_prim).astype(np.int32), *sliding.taps(values, 0))


@definition("cumlogsumexp")
def cumlogsumexp(x: Any, *, axis: int, reverse: bool) -> Any:
    return lax.associative_scan(jnp.logaddexp, x, reverse, axis)


@definition("approx_top_k")
def approx_top_k(x: Any, *, k: int, reduction_dimension: int, is_max_k: bool, **_: Any) -> Any:
    values, positions = lax.top_k(x if is_max_k else -x, k, axis=reduction_dimension % x.ndim)
    return values if is_max_k else -values, positions


def _in_total_order(compare: Callable[..., Any], *operands: Any) -> Any:
    """Floats compare as their bits do, once the order of the negative ones is reversed."""

    def ordered(x: Any) -> Any:
        if not jnp.issubdtype(x.dtype, jnp.floating):
            return x
        bits = lax.bitcast_convert_type(x, _bits_of(x.dtype, "i"))
        return jnp.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)

    return compare(*map(ordered, operands))


for _name in ("eq", "le", "lt"):
    definition(f"{_name}_to")(functools.partial(_in_total_order, getattr(lax, _name)))


@definition("reduce_precision")
def reduce_precision(x: Any, *, exponent_bits: int, mantissa_bits: int) -> Any:
    info, rounded = jnp.finfo(x.dtype), x
    if mantissa_bits < info.nmant:
        bits = lax.bitcast_convert_type(x, _bits_of(x.dtype, "u"))
        lost = info.nmant - mantissa_bits
        to_even = bits + ((1 << (lost - 1)) - 1) + ((bits >> lost) & 1)
        rounded = lax.bitcast_convert_type(to_even >> lost << lost, x.dtype)
    if exponent_bits < info.nexp:
        bias, size = 2 ** (exponent_bits - 1) - 1, abs(rounded)
        size = jnp.where(
            size >= 2.0 ** (bias + 1), np.inf, jnp.where(size < 2.0 ** (1 - bias), 0, size)
        )
        rounded = jnp.copysign(size, x)
    return x if rounded is x else jnp.where(jnp.isnan(x), x, rounded)


@definition("mulhi")
def mulhi(x: Any, y: Any) -> Any:
    """Long multiplication, with digits of half the width."""
    a, b = (it.astype(_bits_of(x.dtype, "u")) for it in (x, y))
    half = 4 * x.dtype.itemsize
    mask = a.dtype.type((1 << half) - 1)
    first = (a >> half) * (b & mask) + ((a & mask) * (b & mask) >> half)
    second = (a & mask) * (b >> half) + (first & mask)
    high = ((a >> half) * (b >> half) + (first >> half) + (second >> half)).astype(x.dtype)
    return high - jnp.where(x < 0, y, 0) - jnp.where(y < 0, x, 0)


@definition("zeta")
def zeta(s: Any, q: Any) -> Any:
    """The first terms of the series, and the Euler-Maclaurin formula for the rest."""
    rest = q + _ZETA_TERMS
    total = sum((q + it) ** -s for it in range(_ZETA_TERMS)) + rest**-s * (rest / (s - 1) + 0.5)
    term = s * rest ** (-s - 1)
    for order, coefficient in enumerate(_EULER_MACLAURIN):
        total += coefficient * term
        term *= (s + 2 * order + 1) * (s + 2 * order + 2) / rest**2
    return jnp.where(s < 1, np.nan, total)


@definition("polygamma")
def polygamma(order: Any, x: Any) -> Any:
    factor = jnp.where(order % 2 == 1, 1, -1) * jnp.exp(lax.lgamma(order + 1))
    return jnp.where(order == 0, lax.digamma(x), factor * zeta(order + 1, x))
