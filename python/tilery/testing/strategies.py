"""Hypothesis strategies for the parts of a tile program.

Each shrinks towards the plainest case: few tiles in ascending order, short axes, zeros.
"""

import importlib.util
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import numpy.typing as npt

from .._errors import ArgumentError, failure
from .._host import _NAMES, NDArray, dtype_name, numpy_dtype
from .._spec import Spec

try:
    from hypothesis import strategies as st
    from hypothesis.extra import numpy as hnp
except ImportError as _missing:
    raise ImportError(
        "tilery.testing.strategies needs Hypothesis: pip install hypothesis"
    ) from _missing

__all__ = [
    "distinct_tiles",
    "dtypes",
    "gathers",
    "overlapping_tiles",
    "shapes",
    "slices",
    "specs",
    "tensors",
    "tile_lists",
]

Integers = tuple[int, ...]


def specs(min_tiles: int = 1, max_tiles: int = 16) -> st.SearchStrategy[Spec]:
    """Specs of any preset, with 1 to 3 chips of this many tiles, that flush denormals or not."""
    return st.builds(
        Spec,
        st.sampled_from(["mk2", "mk1", "bow", "c600"]),
        tiles=st.integers(min_tiles, max_tiles),
        chips=st.integers(1, 3),
        flush_denormals=st.booleans(),
    )


def tile_lists(num_tiles: int, min_size: int = 0, max_size: int = 8) -> st.SearchStrategy[Integers]:
    """Tuples of tiles below ``num_tiles``, in any order, with repeats."""

    def placed(shards: list[tuple[int, bool]]) -> Integers:
        # Tiles are drawn from the shard's own number on, so that the plainest list is 0, 1, 2.
        tiles: list[int] = []
        for shard, (offset, repeats) in enumerate(shards):
            tiles.append(tiles[-1] if repeats and tiles else (shard + offset) % num_tiles)
        return tuple(tiles)

    shard = st.tuples(st.integers(0, num_tiles - 1), st.sampled_from([False, False, False, True]))
    return st.lists(shard, min_size=min_size, max_size=max_size).map(placed)


def distinct_tiles(
    num_tiles: int, min_size: int = 0, max_size: int = 8
) -> st.SearchStrategy[Integers]:
    """Tuples of different tiles below ``num_tiles``, in any order."""
    tiles = st.integers(0, num_tiles - 1)
    return st.lists(tiles, min_size=min_size, max_size=max_size, unique=True).map(tuple)


@st.composite
def overlapping_tiles(
    draw: st.DrawFn, num_tiles: int, min_size: int = 1, max_size: int = 8
) -> tuple[Integers, Integers]:
    """Pairs of ``tile_lists`` that share a tile, unless one is empty."""
    lists = tile_lists(num_tiles, min_size, max_size)
    first, second = draw(lists), list(draw(lists))
    if first and second:
        second[draw(st.integers(0, len(second) - 1))] = draw(st.sampled_from(first))
    return first, tuple(second)


def shapes(
    min_dims: int = 0, max_dims: int = 3, min_side: int = 0, max_side: int = 5
) -> st.SearchStrategy[Integers]:
    """Shapes, scalar and empty ones included."""
    sides = st.integers(min_side, max_side)
    return st.lists(sides, min_size=min_dims, max_size=max_dims).map(tuple)


def dtypes() -> st.SearchStrategy[np.dtype[Any]]:
    """Every dtype, with ``bfloat16`` if ``ml_dtypes`` is installed. It shrinks to ``int32``."""
    optional = ["bfloat16"] if importlib.util.find_spec("ml_dtypes") else []
    names = dict.fromkeys(["int32", "float32", *_NAMES, *optional])
    return st.sampled_from([numpy_dtype(name) for name in names])


@st.composite
def tensors(
    draw: st.DrawFn,
    dtype: npt.DTypeLike | st.SearchStrategy[npt.DTypeLike],
    shape: Sequence[int] | st.SearchStrategy[Sequence[int]],
    values: Literal["small", "extreme", "non_finite"] = "small",
) -> NDArray:
    """NumPy arrays. The dtype and the shape may each be fixed, or a strategy.

    ``"small"`` values are integers up to 100 in size, and for floats, eighths up to 12.5.
    ``"extreme"`` adds the dtype's least and greatest, subnormals and negative zero.
    ``"non_finite"`` adds NaN and the infinities too.
    """
    name = dtype_name(draw(dtype) if isinstance(dtype, st.SearchStrategy) else dtype)
    lengths = tuple(draw(shape) if isinstance(shape, st.SearchStrategy) else shape)
    # Hypothesis doesn't know bfloat16, all of whose values are float32s.
    drawn_as = "float32" if name == "bfloat16" else name
    array: NDArray = draw(hnp.arrays(drawn_as, lengths, elements=_elements(name, values)))
    return array.astype(numpy_dtype(name))


def _elements(name: str, values: str) -> st.SearchStrategy[Any]:
    if values not in ("small", "extreme", "non_finite"):
        message = f"there are no values {values!r}"
        raise failure(ArgumentError, message, 'choose "small", "extreme" or "non_finite"')
    if name == "bool":
        return st.booleans()
    small: st.SearchStrategy[float] = st.integers(0 if name.startswith("u") else -100, 100)
    special: list[float]
    if "int" in name:
        special = [np.iinfo(np.dtype(name)).max, np.iinfo(np.dtype(name)).min]
    else:
        small = small.map(lambda eighths: eighths / 8)
        finfo = importlib.import_module("ml_dtypes" if name == "bfloat16" else "numpy").finfo(name)
        sizes = [0.0, finfo.smallest_subnormal, finfo.smallest_normal, finfo.max]
        special = [sign * float(size) for size in sizes for sign in (1, -1)]
        special += [np.inf, -np.inf, np.nan] if values == "non_finite" else []
    return small if values == "small" else small | st.sampled_from(special)


@st.composite
def slices(draw: st.DrawFn, shape: Sequence[int]) -> tuple[int | slice, ...]:
    """Keys that index a tile array of ``shape``. They shrink towards keeping everything."""
    count = draw(st.integers(0, len(shape)))
    keys: list[int | slice] = []
    for axis, length in enumerate(shape[:count]):
        # Only the tile axis and the last key can be ranges, or a shard wouldn't be contiguous.
        may_be_range = axis in (0, count - 1)
        if length > 0 and (not may_be_range or draw(st.booleans())):
            keys.append(draw(st.integers(-length, length - 1)))
        elif axis == 0:
            keys.append(draw(st.just(slice(None)) | st.slices(length)))
        else:
            start = draw(st.integers(0, length))
            keys.append(slice(start, length - draw(st.integers(0, length - start))))
    return tuple(keys)


@st.composite
def gathers(
    draw: st.DrawFn, rows: int, num_tiles: int, min_size: int = 0, max_size: int = 8
) -> tuple[Integers, Integers]:
    """The indices and the tiles for a ``tile_gather`` from an array of ``rows``."""
    indices = draw(tile_lists(rows, min_size, max_size)) if rows else ()
    return indices, draw(tile_lists(num_tiles, len(indices), len(indices)))
