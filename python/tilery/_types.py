"""The description of an array without its data."""

import math
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _checks, _native
from ._host import dtype_name, numpy_dtype


class TensorType:
    """A shape and a dtype. With ``tiles``, it describes a tile array: one row for each tile.

    Pass one to ``jit(f).compile`` in place of an array, or return one from a vertex's ``outputs``.
    """

    __slots__ = ("_native",)

    def __init__(
        self, shape: _checks.Shape, dtype: npt.DTypeLike, tiles: _checks.Integers | None = None
    ) -> None:
        placed = None if tiles is None else _checks.integers(tiles, "tiles")
        self._native = _native.Type(dtype_name(dtype), _checks.shape(shape), placed)

    @classmethod
    def _wrap(cls, native: _native.Type) -> "TensorType":
        self = cls.__new__(cls)
        self._native = native
        return self

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return tuple(self._native.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the elements."""
        return numpy_dtype(self._native.dtype)

    @property
    def tiles(self) -> tuple[int, ...] | None:
        """The tile of each row, or ``None`` for host data and for one shard."""
        tiles = self._native.tiles
        return None if tiles is None else tuple(tiles)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The bytes that the elements take."""
        return self.size * self.dtype.itemsize

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorType) and self._native == other._native

    def __hash__(self) -> int:
        return hash(self._native)

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorType, (self.shape, self._native.dtype, self.tiles)

    def __repr__(self) -> str:
        return f"TensorType({describe(self._native)})"


def describe(native: _native.Type) -> str:
    """The fields of a type, with its tiles as ranges."""
    tiles = "" if native.tiles_text is None else f", tiles={native.tiles_text}"
    return f"shape={tuple(native.shape)}, dtype={native.dtype}{tiles}"
