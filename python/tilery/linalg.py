"""Matrix factorisations and products, as loops on the tiles.

A factorisation takes one matrix of ``float32`` or ``float64``, as host data or a global array.
``tiles`` limits the tiles that it may use.

>>> import numpy as np
>>> import tilery as tl
>>> values, vectors = tl.linalg.eigh([[2.0, 1.0], [1.0, 2.0]])
>>> np.asarray(values).round(9).tolist()
[1.0, 3.0]
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias, overload

from . import _checks, _native
from ._errors import ArgumentError, failure
from ._global import GlobalArray, lift

__all__ = ["EighInfo", "eigh", "hessenberg", "matmul", "qr"]

_Pair: TypeAlias = tuple[GlobalArray, GlobalArray]
_Tiles: TypeAlias = _checks.Integers | None


class EighInfo(NamedTuple):
    """The sweeps that ``eigh`` ran, and whether they were enough. Both are 0-d global arrays."""

    sweeps: GlobalArray
    converged: GlobalArray


def qr(a: object, *, tiles: _Tiles = None) -> _Pair:
    """``(q, r)`` with ``a = q @ r``, as NumPy's reduced ``qr``, by Householder reflections."""
    return _factor(_native.Factorisation.QR, a, tiles)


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
    results = _native.eigh(matrix._native, limit, bool(return_info), _tiles(tiles))
    values, vectors, *info = map(matrix._like, results)
    return (values, vectors, EighInfo(*info)) if info else (values, vectors)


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


def _factor(kind: _native.Factorisation, a: object, tiles: _Tiles) -> _Pair:
    (matrix,) = lift(a)
    first, second = map(matrix._like, _native.factor(kind, matrix._native, _tiles(tiles)))
    return first, second


def _tiles(tiles: _Tiles) -> Sequence[int] | None:
    return None if tiles is None else _checks.integers(tiles, "tiles")
