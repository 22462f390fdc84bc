"""Scatter-reduce and its gradient."""

from typing import Literal

from . import _checks, _native
from ._global import GlobalArray, lift


def scatter_reduce(
    src: object,
    index: object,
    axis_size: int | None = None,
    *,
    axis: int = -1,
    reduction: Literal["sum", "mean", "mul", "max", "min", "none"] = "sum",
    initial: object = None,
    group_size: int = 1,
    broadcast_index: bool = True,
    out_of_range: Literal["error", "skip"] = "error",
    tiles: _checks.Integers | None = None,
) -> GlobalArray:
    """Folds each element of ``src`` into the slot at its own place, but its index on ``axis``.

    The output has ``axis_size`` entries on that axis, or those of ``initial``, or else the largest
    index plus one if the index is host data. ``initial`` counts as one more element of each slot.
    Without it an untouched slot is 0, or 1 for ``"mul"``. ``"none"`` keeps the last write.

    With ``broadcast_index`` a 1-D index lies along the axis, any other gets trailing axes, and axes
    of length 1 repeat. Without it the index picks the leading corner of ``src``. With a
    ``group_size`` above 1, every operand has a leading axis of that many independent scatters.

    >>> import numpy as np
    >>> import tilery as tl
    >>> np.asarray(tl.scatter_reduce([-4, -2, -7], [0, 0, 2], 4, reduction="max")).tolist()
    [-2, 0, -7, 0]
    """
    sizes = axis, axis_size, group_size
    scatter = _scatter(reduction, out_of_range, sizes, broadcast_index, tiles)
    (source, indices), start = _lift(initial, src, index)
    return source._like(scatter.forward(source._native, indices._native, start))


def scatter_reduce_backward(
    grad: object,
    src: object,
    index: object,
    axis_size: int | None = None,
    *,
    axis: int = -1,
    reduction: Literal["sum", "mean", "mul", "max", "min", "none"] = "sum",
    initial: object = None,
    group_size: int = 1,
    broadcast_index: bool = True,
    out_of_range: Literal["error", "skip"] = "error",
    tiles: _checks.Integers | None = None,
) -> tuple[GlobalArray, GlobalArray | None]:
    """The gradients to ``src`` and to ``initial``, given that to the output of ``scatter_reduce``.

    It takes the same options, and floats. Ties share a gradient evenly, and a product's is exact at
    zeros. The second result is ``None`` if there is no ``initial``.

    >>> import numpy as np
    >>> import tilery as tl
    >>> d_src, _ = tl.scatter_reduce_backward([6.0], [5.0, 5.0, 2.0], [0, 0, 0], reduction="max")
    >>> np.asarray(d_src).tolist()
    [3.0, 3.0, 0.0]
    """
    sizes = axis, axis_size, group_size
    scatter = _scatter(reduction, out_of_range, sizes, broadcast_index, tiles)
    (d_out, source, indices), start = _lift(initial, grad, src, index)
    results = scatter.backward(d_out._native, source._native, indices._native, start)
    d_src, *d_initial = map(source._like, results)
    return d_src, d_initial[0] if d_initial else None


def _scatter(
    reduction: str,
    out_of_range: str,
    sizes: tuple[int, int | None, int],
    broadcast_index: bool,
    tiles: _checks.Integers | None,
) -> _native.Scatter:
    axis, axis_size, group_size = sizes
    return _native.Scatter(
        (str(reduction), str(out_of_range)),
        (
            _checks.integer(axis, "axis"),
            None if axis_size is None else _checks.count(axis_size, "axis_size"),
            _checks.count(group_size, "group_size"),
        ),
        bool(broadcast_index),
        None if tiles is None else _checks.integers(tiles, "tiles"),
    )


def _lift(initial: object, *operands: object) -> tuple[list[GlobalArray], _native.Value | None]:
    if initial is None:
        return lift(*operands), None
    *arrays, start = lift(*operands, initial)
    return arrays, start._native
