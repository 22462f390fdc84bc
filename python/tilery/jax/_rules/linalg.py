"""Factorisations, which run as the loops of ``tilery.linalg``."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ... import linalg
from ..._errors import UnsupportedError, failure
from ..._global.complex import numeric
from ..._native import Numeric
from .._translate import Translator, definition, rule
from .complex import on_pairs


def factorisation(name: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Registers a function of global arrays, which may be complex, and of the parameters."""

    def register(function: Any) -> Any:
        def translate(t: Translator, *operands: Any, **params: Any) -> Any:
            return t.space.on_whole(lambda *it: function(*it, **params), *operands)

        return on_pairs(name)(rule(name)(translate))

    return register


@factorisation("qr")
def qr(x: Any, *, pivoting: bool, full_matrices: bool, **_: Any) -> list[Any]:
    if pivoting:
        raise failure(UnsupportedError, "qr: Tilery's has no pivoting", "leave that option out")
    return numeric(Numeric.qr, [x], full_matrices)


@factorisation("eigh")
def eigh(x: Any, *, lower: bool, subset_by_index: Any, **_: Any) -> list[Any]:
    wanted = slice(*subset_by_index or [None])
    values, vectors = numeric(Numeric.eigh, [x if lower else x.mT.conj()])
    return [vectors[..., wanted], values[..., wanted]]


@factorisation("cholesky")
def cholesky(x: Any) -> Any:
    return linalg.cholesky(x)


@factorisation("lu")
def lu(x: Any) -> list[Any]:
    factors, rows, swaps = numeric(Numeric.lu, [x])
    return [factors, swaps, rows]


@factorisation("triangular_solve")
def triangular_solve(
    a: Any,
    b: Any,
    *,
    left_side: bool,
    lower: bool,
    transpose_a: bool,
    conjugate_a: bool,
    unit_diagonal: bool,
) -> Any:
    # A system on the right is the transpose of one on the left.
    is_turned = transpose_a == left_side
    matrix = a.conj() if conjugate_a else a
    x = linalg.solve_triangular(
        matrix.mT if is_turned else matrix,
        b if left_side else b.mT,
        lower != is_turned,
        unit_diagonal,
    )
    return x if left_side else x.mT


@factorisation("svd")
def svd(
    x: Any, *, full_matrices: bool, compute_uv: bool, subset_by_index: Any, **_: Any
) -> list[Any]:
    wanted = slice(*subset_by_index or [None])
    if not compute_uv:
        return [linalg.svd(x, compute_uv=False)[..., wanted]]
    u, values, vh = linalg.svd(x, full_matrices)
    return [values[..., wanted], u[..., wanted], vh[..., wanted, :]]


@definition("lu_pivots_to_permutation")
def permutation(swaps: Any, *, permutation_size: int) -> Any:
    rows = np.arange(permutation_size, dtype=swaps.dtype)

    def swap(order: Any, step: Any) -> Any:
        row, other = step[0], step[1][..., None]
        at_row, at_other = (
            jnp.where(rows == it, order, 0).sum(-1, keepdims=True) for it in (row, other)
        )
        return jnp.where(rows == row, at_other, jnp.where(rows == other, at_row, order)).astype(
            rows.dtype
        ), None

    start = jnp.broadcast_to(rows, (*swaps.shape[:-1], permutation_size))
    return jax.lax.scan(swap, start, (rows[: swaps.shape[-1]], jnp.moveaxis(swaps, -1, 0)))[0]
