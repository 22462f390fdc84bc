"""Holds gradients against finite differences."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _checks, _tree
from .._array import TileShardedArray, as_argument, device_of, wrap
from .._errors import KindError, failure
from .._grad import vjp
from .._placement import tile_put_sharded

# By the bytes of the narrowest float: the step, and the tolerance that rounding then leaves.
_DEFAULTS = {2: (5e-2, 1e-1), 4: (2e-3, 1e-2), 8: (1e-6, 1e-6)}


def check_grads(
    f: Callable[..., Any],
    args: Sequence[Any],
    order: int = 1,
    *,
    eps: float | None = None,
    tolerance: float | None = None,
) -> None:
    """Fails with an ``AssertionError`` unless the gradient of ``f(*args)`` is its slope.

    Each array in ``args`` is moved by ``eps`` along a seeded random direction, and the change in
    the results must be what the gradient predicts, within a relative ``tolerance``. The defaults
    suit the dtypes, and ``float64`` is by far the sharpest. ``order=2`` checks the gradient of the
    gradient too. Keep the arguments away from kinks and jumps.
    """
    _checks.function(f, "what check_grads checks")
    if not isinstance(args, tuple | list):
        raise failure(KindError, "check_grads: args is not a tuple", "for one array, give (x,)")
    generator = np.random.default_rng(0)
    leaves, structure = _tree.flatten(tuple(args))
    device = device_of(leaves)
    value, pullback = vjp(f, *args)
    results, result_structure = _tree.flatten(value)
    weights = [_draw(generator, np.asarray(it)) for it in results]
    cotangent = result_structure.rebuild(weights)
    gradients = _tree.flatten(pullback(cotangent))[0]

    floats = [np.asarray(it).dtype for it in (*leaves, *results) if _is_float(np.asarray(it))]
    step, limit = _DEFAULTS[min((it.itemsize for it in floats), default=8)]
    step, limit = eps or step, tolerance or limit

    def weighted(position: int, change: np.ndarray) -> float:
        moved = [_moved(it, change) if at == position else it for at, it in enumerate(leaves)]
        arguments = structure.rebuild([wrap(device, as_argument(device, it)) for it in moved])
        with device:
            return sum(map(_dot, _tree.flatten(f(*arguments))[0], weights))

    for position, (leaf, gradient) in enumerate(zip(leaves, gradients, strict=True)):
        direction = _draw(generator, np.asarray(leaf))
        change = (direction * step).astype(direction.dtype)
        measured = (weighted(position, change) - weighted(position, -change)) / (2 * step)
        predicted = _dot(gradient, direction)
        scale = 1 + np.linalg.norm(np.asarray(gradient).astype(np.float64).ravel())
        if not abs(measured - predicted) <= limit * scale:
            raise AssertionError(
                f"along a random direction of array {position}, the gradient gives a slope of "
                f"{predicted:.9g}, but finite differences give {measured:.9g}"
            )
    if _checks.count(order, "order") > 1:
        check_grads(
            lambda *args: vjp(f, *args)[1](cotangent), args, order - 1, eps=eps, tolerance=tolerance
        )


def _is_float(array: np.ndarray) -> bool:
    return array.dtype.kind not in "biu"


def _draw(generator: np.random.Generator, like: np.ndarray) -> np.ndarray:
    if not _is_float(like):
        return np.zeros_like(like)
    return np.asarray(generator.standard_normal(like.shape)).astype(like.dtype)


def _moved(leaf: Any, change: np.ndarray) -> Any:
    if isinstance(leaf, TileShardedArray):
        with leaf.device:
            return leaf + tile_put_sharded(change, leaf.tiles)
    return leaf + change


def _dot(a: object, b: np.ndarray) -> float:
    return float((np.asarray(a).astype(np.float64) * b.astype(np.float64)).sum())
