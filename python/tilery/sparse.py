"""Sparse matrices whose pattern is fixed.

>>> import numpy as np
>>> import tilery as tl
>>> m = tl.sparse.Matrix(([1.0, 2.0, 3.0], [0, 2, 1], [0, 2, 3], (2, 3)))
>>> np.asarray(m @ [1, 10, 100]).tolist(), np.asarray(m.T @ [1, 10]).tolist()
([201.0, 30.0], [1.0, 30.0, 2.0])
"""

import dataclasses
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _checks, _native
from ._errors import KindError, failure
from ._global import GlobalArray, lift
from ._global.array import parts_of
from ._global.complex import of_parts
from ._host import to_tensor

__all__ = ["Matrix"]

_transposes: "weakref.WeakKeyDictionary[Matrix, Matrix]" = weakref.WeakKeyDictionary()


# As a dataclass it is a tree with one array, so ``jit`` and ``grad`` take it as an argument.
@dataclasses.dataclass(init=False, eq=False, repr=False, frozen=True, match_args=False)
class Matrix:
    """A sparse matrix on the tiles. ``m @ x`` and ``m.T @ x`` take a dense vector or matrix.

    ``a`` is a SciPy sparse matrix or array of any format, or compressed sparse rows as
    ``(data, indices, indptr, shape)``. Rows may be empty or unsorted, and entries that repeat a
    column add up. Each of ``tiles`` gets the same number of entries, however long the rows are. By
    default they are one chip's, or fewer for a small matrix.
    """

    data: GlobalArray
    """The value of each entry, in the order of the compressed rows."""

    if TYPE_CHECKING:
        _pattern: _native.Pattern

    # Makes arrays leave ``x @ m`` to this class.
    __array_ufunc__ = None

    def __init__(self, a: Any, tiles: _checks.Integers | None = None) -> None:
        data, indices, indptr, shape = _compressed_rows(a)
        (values,) = lift(data)
        rows, columns = (_checks.count(it, "a length") for it in _checks.pair(shape, "the shape"))
        placed = None if tiles is None else _checks.integers(tiles, "tiles")
        lists = to_tensor(indices), to_tensor(indptr)
        pattern = _native.Pattern(values._device._native, *lists, (rows, columns), placed)
        vars(self).update(_pattern=pattern, data=_by_parts(pattern.place, values))

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return self._pattern.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the values."""
        return self.data.dtype

    @property
    def nnz(self) -> int:
        """The number of stored entries."""
        return self.data.size

    @property
    def tiles(self) -> tuple[int, ...]:
        """The tiles that hold the entries."""
        return tuple(self._pattern.tiles)

    @property
    def T(self) -> "Matrix":
        """The transpose. Its entries are dealt out anew by one exchange, and then kept."""
        if (known := _transposes.get(self)) is not None:
            return known
        values = _by_parts(self._pattern.transposed_values, self.data)
        transpose = _assembled(self._pattern.transposed(), values)
        if not self.data._device._native.is_tracing:
            _transposes[self] = transpose
        return transpose

    def with_data(self, data: object) -> "Matrix":
        """The same pattern with other values, which may be traced."""
        _, values = lift(self.data, data)
        return _assembled(self._pattern, _by_parts(self._pattern.place, values))

    def __matmul__(self, x: object) -> GlobalArray:
        if isinstance(x, Matrix) or hasattr(x, "tocsr"):
            message = "a sparse matrix only multiplies a dense vector or matrix"
            raise failure(KindError, message, "multiply by one and then the other: a @ (b @ x)")
        values, dense = lift(self.data, x)

        def times(part: GlobalArray) -> GlobalArray:
            return _by_parts(lambda it: self._pattern.product(part._native, it), dense)

        real, *imag = map(times, parts_of(values))
        if not imag:
            return real
        if dense.dtype.kind != "c":
            return of_parts([real, imag[0]])
        return of_parts([real.real - imag[0].imag, real.imag + imag[0].real])

    def __rmatmul__(self, x: object) -> GlobalArray:
        _, dense = lift(self.data, x)
        return (self.T @ dense.T).T

    def __reduce__(self) -> Any:
        message = "a sparse matrix is on its device, and can't be pickled"
        raise failure(KindError, message, "pass the SciPy matrix, and make another from that")

    def __repr__(self) -> str:
        where = f"{self.nnz} entries on {len(self.tiles)} tiles"
        return f"<sparse {self.dtype} matrix of shape {self.shape}, with {where}>"


def _assembled(pattern: _native.Pattern, data: GlobalArray) -> Matrix:
    matrix = object.__new__(Matrix)
    vars(matrix).update(_pattern=pattern, data=data)
    return matrix


def _by_parts(work: Callable[[_native.Value], _native.Value], array: GlobalArray) -> GlobalArray:
    """Linear work on an array that may be complex."""
    return of_parts([part._like(work(part._native)) for part in parts_of(array)])


def _compressed_rows(a: Any) -> tuple[Any, ...]:
    if hasattr(a, "tocsr"):
        csr = a.tocsr()
        # SciPy may keep room for more entries.
        count = csr.indptr[-1]
        return csr.data[:count], csr.indices[:count], csr.indptr, csr.shape
    if isinstance(a, tuple | list) and len(a) == 4:
        return tuple(a)
    raise failure(
        KindError,
        f"a sparse matrix can't be made from a {type(a).__name__}",
        "give a SciPy sparse matrix, or (data, indices, indptr, shape); "
        "for a dense array, scipy.sparse.csr_array(a)",
    )
