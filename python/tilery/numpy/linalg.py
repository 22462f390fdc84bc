"""NumPy's linear algebra, on the tiles.

Outside ``jit``, a matrix that is singular or not positive definite is a ``LinAlgError``, for which
one flag is read back. Within it, the result has infinities or NaNs.
"""

import functools
import operator
from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from .. import linalg
from .._dispatch import IMPLEMENTED
from .._errors import ArgumentError, failure
from .._global import GlobalArray
from .._global.array import given_axes
from .._global.complex import numeric
from .._native import Global, Numeric
from ._arranging import NAMES
from ._array import as_global
from ._creation import eye
from ._functions import floating, function, lacking, taking
from ._numerics import cross, vecdot
from ._ufuncs import BY_NAME

__all__ = [
    "LinAlgError",
    "cholesky",
    "cond",
    "cross",
    "det",
    "diagonal",
    "eigh",
    "eigvalsh",
    "inv",
    "lstsq",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "multi_dot",
    "norm",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]

matmul, matrix_transpose, outer, tensordot = (
    BY_NAME["matmul"],
    NAMES["matrix_transpose"],
    NAMES["outer"],
    NAMES["tensordot"],
)


class EighResult(NamedTuple):
    eigenvalues: Any
    eigenvectors: Any


class QRResult(NamedTuple):
    Q: Any
    R: Any


class SlogdetResult(NamedTuple):
    sign: Any
    logabsdet: Any


class SVDResult(NamedTuple):
    U: Any
    S: Any
    Vh: Any


class _LinAlgError(ArgumentError, LinAlgError):
    """A matrix has no such factor or solution."""


def _matrices(a: Any, are_square: bool = False) -> Any:
    if a.ndim < 2 or (are_square and a.shape[-1] != a.shape[-2]):
        message = f"an array of shape {a.shape} holds no {'square ' * are_square}matrices"
        raise failure(_LinAlgError, message, "they are its last two axes")
    return floating(a)


def _checked(result: Any, complaint: str, *operands: Any) -> Any:
    """A result that isn't finite is the matrix's fault, unless an operand isn't finite either."""
    if result.device._native.is_tracing or np.isfinite(result).all():
        return result
    if all(np.isfinite(it).all() for it in operands):
        raise failure(_LinAlgError, complaint, "pinv, lstsq and eigh take any matrix")
    return result


@function
def cholesky(a: Any, /, *, upper: bool = False) -> Any:
    matrix = _matrices(a, True)
    lower = linalg.cholesky(matrix.mT.conj() if upper else matrix)
    return _checked(lower.mT.conj() if upper else lower, "Matrix is not positive definite")


@taking(2)
def solve(a: Any, b: Any) -> Any:
    return _checked(linalg.solve(_matrices(a, True), floating(b)), "Singular matrix", a, b)


@function
def inv(a: Any) -> Any:
    return _checked(linalg.inv(_matrices(a, True)), "Singular matrix", a)


@function
def det(a: Any) -> Any:
    return linalg.det(_matrices(a, True))


@function
def slogdet(a: Any) -> Any:
    return SlogdetResult(*numeric(Numeric.slogdet, [_matrices(a, True)]))


@function
def qr(a: Any, mode: str = "reduced") -> Any:
    if mode not in ("reduced", "complete", "r"):
        raise failure(
            ArgumentError, f"qr: the mode is {mode!r}", 'give "reduced", "complete" or "r"'
        )
    q, r = numeric(Numeric.qr, [_matrices(a)], mode == "complete")
    return r if mode == "r" else QRResult(q, r)


@function
def eigh(a: Any, UPLO: str = "L") -> Any:
    matrix = _matrices(a, True)
    return EighResult(*numeric(Numeric.eigh, [matrix if UPLO.upper() == "L" else matrix.mT.conj()]))


@function
def eigvalsh(a: Any, UPLO: str = "L") -> Any:
    return eigh(a, UPLO)[0].array


@function
def svd(
    a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    found = linalg.svd(_matrices(a), full_matrices, compute_uv)
    return SVDResult(*found) if compute_uv else found


@function
def svdvals(x: Any, /) -> Any:
    return linalg.svd(_matrices(x), compute_uv=False)


def _cutoff(a: Any, given: Any) -> Any:
    return as_global(
        max(a.shape[-2:]) * np.finfo(a.dtype).eps if given is None else given, a.device
    )


@function
def pinv(a: Any, rcond: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Any:
    matrix = _matrices(a)
    return numeric(Numeric.pinv, [matrix, _cutoff(matrix, rtol if rcond is None else rcond)])[0]


@function
def matrix_rank(A: Any, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Any:
    if A.ndim < 2:
        return A.any().astype(np.int64)
    values = linalg.svd(floating(A), compute_uv=False)
    least = (
        values[..., :1] * _cutoff(floating(A), rtol)[..., None]
        if tol is None
        else as_global(tol, A.device)[..., None]
    )
    return (values > least).sum(-1)


@taking(2)
def lstsq(a: Any, b: Any, rcond: Any = None) -> Any:
    """NumPy's ``lstsq``. Within ``jit`` the residuals are given even if the rank is short."""
    matrix = _matrices(a)
    u, values, vh = linalg.svd(matrix, full_matrices=False)
    counts = values > values[:1] * _cutoff(matrix, None if rcond == -1 else rcond).astype(
        values.dtype
    )
    x = (vh.conj().T * np.where(counts, 1 / values, 0)) @ (u.conj().T @ b)
    residuals, rank = (abs(matrix @ x - b) ** 2).sum(0).reshape(-1), counts.sum().astype(np.int32)
    is_exact = a.shape[0] <= a.shape[1] or (not a.device._native.is_tracing and rank < a.shape[1])
    return x, residuals[:0] if is_exact else residuals, rank, values


@function
def matrix_power(a: Any, n: int) -> Any:
    _matrices(a, True)
    base, factors = inv(a).array if n < 0 else a, []
    for at, bit in enumerate(reversed(f"{abs(operator.index(n)):b}")):
        base = base @ base if at else base
        factors += [base] * int(bit)
    if not factors:
        return np.broadcast_to(eye(a.shape[-1], dtype=a.dtype).array, a.shape)
    return functools.reduce(operator.matmul, factors)


@taking(0)
def multi_dot(arrays: Any) -> Any:
    """The product, taken from the left."""
    return functools.reduce(GlobalArray.dot, map(as_global, arrays))


@function
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    axes = tuple(range(x.ndim)) if axis is None else tuple(np.atleast_1d(axis).tolist())
    if len(axes) != 2 or ord not in (2, -2, "nuc"):
        return IMPLEMENTED[np.linalg.norm](x, ord, axis, keepdims)
    values = linalg.svd(np.moveaxis(floating(x), axes, (-2, -1)), compute_uv=False)
    result = (
        values.sum(-1)
        if ord == "nuc" or not values.shape[-1]
        else values[..., 0 if ord == 2 else -1]
    )
    return np.expand_dims(result, axes) if keepdims else result


def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Any:
    """``norm`` over the last two axes."""
    return norm(x, ord, (-2, -1), keepdims)


@function
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    sizes = abs(x) if x.dtype.kind == "c" else x
    return sizes._call(Global.norm, float(ord), given_axes(axis, keepdims))


@function
def cond(x: Any, p: Any = None) -> Any:
    if p not in (None, 2, -2):
        return (
            matrix_norm(x, ord=p).array * matrix_norm(linalg.inv(_matrices(x, True)), ord=p).array
        )
    values = linalg.svd(_matrices(x), compute_uv=False)
    return values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]


def diagonal(x: Any, /, *, offset: int = 0) -> Any:
    """A diagonal of the last two axes."""
    return NAMES["diagonal"](x, offset, -2, -1)


def trace(x: Any, /, *, offset: int = 0, dtype: Any = None) -> Any:
    """The sum of such a diagonal."""
    return NAMES["sum"](diagonal(x, offset=offset), -1, dtype)


def __getattr__(name: str) -> Any:
    raise lacking(np.linalg, name)
