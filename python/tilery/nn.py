"""Convolution and pooling, on global arrays whose axes are batch, channel and then space.

A window, a stride or a dilation is one integer, or one for each of the 1 to 3 spatial axes.
``padding`` is ``"valid"``, ``"same"``, ``"same_lower"``, an amount for every side, or for each axis
an amount or a pair ``(before, after)``.
"""

from collections.abc import Sequence
from typing import TypeAlias

from . import _checks
from ._checks import Shape
from ._global import GlobalArray, lift

__all__ = ["avg_pool", "conv", "max_pool"]

_Padding: TypeAlias = str | int | Sequence[int | tuple[int, int]]
_Sliding: TypeAlias = tuple[Sequence[int] | None, str | list[tuple[int, int]], Sequence[int]]


def conv(
    x: object,
    filters: object,
    stride: Shape = 1,
    padding: _Padding = "valid",
    dilation: Shape = 1,
    groups: int = 1,
) -> GlobalArray:
    """The cross-correlation of ``x`` with ``filters``, of shape ``(outputs, inputs, *window)``.

    Each of ``groups`` blocks of output channels reads its own block of input channels.
    """
    image, weights = lift(x, filters)
    sliding, count = _sliding(stride, padding, dilation), _checks.count(groups, "groups")
    return image._like(image._global.conv(weights._global, sliding, count))


def max_pool(
    x: object,
    window: Shape,
    stride: Shape | None = None,
    padding: _Padding = "valid",
    dilation: Shape = 1,
) -> GlobalArray:
    """The greatest element of each window. The default stride is the window."""
    (image,), sliding = lift(x), _sliding(stride, padding, dilation)
    return image._like(image._global.max_pool(_checks.shape(window), sliding))


def avg_pool(
    x: object,
    window: Shape,
    stride: Shape | None = None,
    padding: _Padding = "valid",
    dilation: Shape = 1,
    count_padding: bool = False,
) -> GlobalArray:
    """The mean of each window of floats. With ``count_padding``, padding counts as zeros."""
    (image,), sliding = lift(x), _sliding(stride, padding, dilation)
    return image._like(image._global.avg_pool(_checks.shape(window), sliding, bool(count_padding)))


def _sliding(stride: Shape | None, padding: _Padding, dilation: Shape) -> _Sliding:
    def sides(amount: object) -> tuple[int, int]:
        is_pair = isinstance(amount, tuple | list)
        before, after = _checks.pair(amount, "padding") if is_pair else (amount, amount)
        return _checks.integer(before, "padding"), _checks.integer(after, "padding")

    listed = padding if isinstance(padding, tuple | list) else [padding]
    amounts = padding if isinstance(padding, str) else [sides(amount) for amount in listed]
    return None if stride is None else _checks.shape(stride), amounts, _checks.shape(dilation)
