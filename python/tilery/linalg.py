"""Matrix factorisations and products, as loops on the tiles.

A matrix is host data or a global array, of ``float32``, ``float64`` or a complex dtype. Axes before
the last two are a batch. ``hessenberg`` takes one real matrix, as does any call with ``tiles``,
which limits the tiles that it may use.

>>> import numpy as np
>>> import tilery as tl
>>> values, vectors = tl.linalg.eigh([[2.0, 1.0], [1.0, 2.0]])
>>> np.asarray(values).round(9).tolist()
[1.0, 3.0]
"""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, overload

import numpy as np

from . import _checks, _native
from ._errors import ArgumentError, failure
from ._global import GlobalArray, lift
from ._global.complex import numeric, promoted
from ._native import Numeric

__all__ = [
    "EighInfo",
    "cholesky",
    "det",
    "eigh",
    "hessenberg",
    "inv",
    "lu",
    "matmul",
    "qr",
    "solve",
    "solve_triangular",
    "svd",
]

_Pair: TypeAlias = tuple[GlobalArray, GlobalArray]
_Tiles: TypeAlias = _checks.Integers | None


class EighInfo(NamedTuple):
    """The sweeps that ``eigh`` ran, and whether they were enough. Both are 0-d global arrays."""

    sweeps: GlobalArray
    converged: GlobalArray


def qr(a: object, *, tiles: _Tiles = None) -> _Pair:
    """``(q, r)`` with ``a = q @ r``, as NumPy's reduced ``qr``, by Householder reflections."""
    (matrix,) = lift(a)
    if tiles is None and _is_general(matrix):
        q, r = numeric(Numeric.qr, [matrix], False)
        return q, r
    return _factor(_native.Factorisation.QR, matrix, tiles)


def hessenberg(a: object, *, tiles: _Tiles = None) -> _Pair:
    """``(h, q)`` with ``a = q @ h @ q.T``, where ``h`` is zero below its first subdiagonal."""
    return _factor(_native.Factorisation.HESSENBERG, a, tiles)


@overload
def eigh(
    a: object, max_sweeps: int = 60, return_info: Literal[False] = False, *, tiles: _Tiles = None
) -> _Pair: ...
@overload
def eigh(
    a: object, max_sweeps: int = 60, *, return_info: Literal[True], tiles: _Tiles = None
) -> tuple[GlobalArray, GlobalArray, EighInfo]: ...
def eigh(
    a: object, max_sweeps: int = 60, return_info: bool = False, *, tiles: _Tiles = None
) -> _Pair | tuple[GlobalArray, GlobalArray, EighInfo]:
    """The ascending eigenvalues, and the eigenvectors as columns, by Jacobi rotations.

    Only the lower triangle is read, and it must be finite. Reaching ``max_sweeps`` is an error,
    unless ``return_info`` asks for an ``EighInfo`` as a third result.
    """
    (matrix,), limit = lift(a), _checks.count(max_sweeps, "max_sweeps")
    if tiles is None and not return_info and _is_general(matrix):
        values, vectors = numeric(Numeric.eigh, [matrix])
        return values, vectors
    results = _native.eigh(matrix._native, limit, bool(return_info), _tiles(tiles))
    values, vectors, *info = map(matrix._like, results)
    return (values, vectors, EighInfo(*info)) if info else (values, vectors)


def cholesky(a: object) -> GlobalArray:
    """The lower triangular ``l`` with ``a = l @ l.conj().mT``, from the lower triangle of ``a``.

    It has NaNs unless the matrix is positive definite.
    """
    return _one(Numeric.cholesky, lift(a))


def lu(a: object) -> tuple[GlobalArray, GlobalArray, GlobalArray]:
    """``(p, l, u)`` with ``a = p @ l @ u``, as SciPy's: a permutation, and two triangles."""
    factors, rows, _ = numeric(Numeric.lu, lift(a))
    (height, width), dtype = factors.shape[-2:], factors.real.dtype
    with factors.device:
        positions = GlobalArray.arange(height, np.int32)[:, None]
    steps = min(height, width)
    lower = np.tril(factors[..., :steps], -1) + (positions == positions[:steps].T)
    return (positions == rows[..., None, :]).astype(dtype), lower, np.triu(factors[..., :steps, :])


def solve(a: object, b: object) -> GlobalArray:
    """``x`` with ``a @ x = b``, where ``b`` is one vector, or matrices.

    A singular matrix gives infinities or NaNs.
    """
    return _solved(Numeric.solve, a, b)


def solve_triangular(
    a: object, b: object, lower: bool = False, unit_diagonal: bool = False
) -> GlobalArray:
    """Like ``solve``, but only one triangle of ``a`` is read. Its diagonal may be taken as ones."""
    return _solved(Numeric.solve_triangular, a, b, bool(lower), bool(unit_diagonal))


def inv(a: object) -> GlobalArray:
    """The inverse, as ``solve`` finds it."""
    return _one(Numeric.inv, lift(a))


def det(a: object) -> GlobalArray:
    """The determinant."""
    return _one(Numeric.det, lift(a))


def svd(a: object, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    """``(u, values, vh)`` as NumPy's, or only the singular values, by Jacobi rotations."""
    if not compute_uv:
        return _one(Numeric.singular_values, lift(a))
    return tuple(numeric(Numeric.svd, lift(a), bool(full_matrices)))


def matmul(
    a: object,
    b: object,
    *,
    method: Literal["cannon", "summa"] | None = None,
    tiles: _Tiles = None,
) -> GlobalArray:
    """``a @ b`` as the planner finds best, or of two matrices by ``method`` on a square grid."""
    left, right = lift(a, b)
    if method is not None:
        return left._like(
            _native.matmul_by(str(method), left._native, right._native, _tiles(tiles))
        )
    if tiles is not None:
        remedy = "name a method, or shard the operands on those tiles"
        raise failure(ArgumentError, "the planner's product takes no tiles", remedy)
    return left @ right


def _is_general(matrix: GlobalArray) -> bool:
    return matrix.ndim > 2 or matrix.dtype.kind == "c"


def _one(function: Any, arrays: Sequence[GlobalArray], *options: object) -> GlobalArray:
    result: GlobalArray = numeric(function, arrays, *options)[0]
    return result


def _solved(function: Any, a: object, b: object, *options: object) -> GlobalArray:
    matrix, sides = promoted(lift(a, b))
    if sides.ndim == 1:
        return _one(function, [matrix, sides[:, None]], *options)[..., 0]
    return _one(function, [matrix, sides], *options)


def _factor(kind: _native.Factorisation, a: object, tiles: _Tiles) -> _Pair:
    (matrix,) = lift(a)
    first, second = map(matrix._like, _native.factor(kind, matrix._native, _tiles(tiles)))
    return first, second


def _tiles(tiles: _Tiles) -> Sequence[int] | None:
    return None if tiles is None else _checks.integers(tiles, "tiles")
