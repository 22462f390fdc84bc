"""The description of an array without its data."""

import math
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _checks, _native
from ._errors import ArgumentError, KindError, failure
from ._host import dtype_name, numpy_dtype
from ._mesh import Layout, from_native, native_layout


class TensorType:
    """A shape and a dtype. With ``tiles``, it describes a tile array: one row for each tile.

    With a ``layout``, it describes a global array that lies so. Pass one to ``jit(f).compile`` in
    place of an array, or return one from a vertex's ``outputs``.
    """

    __slots__ = ("_layout", "_native")

    def __init__(
        self,
        shape: _checks.Shape,
        dtype: npt.DTypeLike,
        tiles: _checks.Integers | Layout | None = None,
        *,
        layout: Layout | None = None,
    ) -> None:
        if isinstance(tiles, Layout):
            tiles, layout = None, tiles
        if layout is not None and tiles is not None:
            message = "TensorType: it has both tiles and a layout"
            raise failure(
                ArgumentError, message, "a tile array has tiles, and a global one a layout"
            )
        self._layout = None if layout is None else _checked(layout)
        placed = None if tiles is None else _checks.integers(tiles, "tiles")
        self._native = _native.Type(dtype_name(dtype), _checks.shape(shape), placed)

    @classmethod
    def _wrap(cls, native: _native.Type) -> "TensorType":
        self = cls.__new__(cls)
        self._native, self._layout = native, None
        return self

    def _on(self, device: _native.Device) -> _native.Type:
        layout = self._layout
        return self._native.in_layout(device, native_layout(*layout)) if layout else self._native

    @property
    def layout(self) -> Layout | None:
        """The layout that it was given, if it describes a global array."""
        return self._layout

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
        return (
            isinstance(other, TensorType)
            and self._native == other._native
            and self._layout == other._layout
        )

    def __hash__(self) -> int:
        return hash(self._native)

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorType, (self.shape, self._native.dtype, self._layout or self.tiles)

    def __repr__(self) -> str:
        layout = f", layout={self._layout}" if self._layout else ""
        return f"TensorType({describe(self._native)}{layout})"


def _checked(layout: object) -> Layout:
    if not isinstance(layout, tuple) or len(layout) != 2:
        message = f"TensorType: the layout is {layout!r}"
        raise failure(KindError, message, "give tl.Layout(mesh, spec), or an array's layout")
    return from_native(*native_layout(*layout))


def describe(native: _native.Type) -> str:
    """The fields of a type, with its tiles as ranges."""
    tiles = "" if native.tiles_text is None else f", tiles={native.tiles_text}"
    return f"shape={tuple(native.shape)}, dtype={native.dtype}{tiles}"
