"""Layers of neural networks, on global arrays. Halves are computed in ``float32``.

Convolution and pooling take arrays whose axes are batch, channel and then space. A window, a
stride or a dilation is one integer, or one for each of the 1 to 3 spatial axes. ``padding`` is
``"valid"``, ``"same"``, ``"same_lower"``, an amount for every side, or for each axis an amount or a
pair ``(before, after)``.
"""

from collections.abc import Sequence
from typing import TypeAlias

from . import _checks
from ._checks import Shape
from ._global import GlobalArray, lift
from ._global.array import Axes, combine, given_axes
from ._native import Global

__all__ = [
    "avg_pool",
    "conv",
    "conv_transpose",
    "gelu",
    "layer_norm",
    "log_softmax",
    "logsumexp",
    "max_pool",
    "softmax",
    "top_k",
]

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
    sliding, count = _sliding(stride, padding, dilation), _checks.count(groups, "groups")
    return combine(Global.conv, (x, filters), sliding, count)


def conv_transpose(
    x: object,
    filters: object,
    stride: Shape = 1,
    padding: _Padding = "valid",
    dilation: Shape = 1,
    groups: int = 1,
    output_padding: Shape = 0,
) -> GlobalArray:
    """The transpose of ``conv``. As in PyTorch, ``filters`` is ``(inputs, outputs, *window)``.

    The padding is cut off the result, and ``output_padding`` is then added to the end of each
    spatial axis. ``"same"`` makes an axis ``stride`` times as long.
    """
    sliding, count = _sliding(stride, padding, dilation), _checks.count(groups, "groups")
    extra = _checks.shape(output_padding)
    return combine(Global.conv_transpose, (x, filters), sliding, count, extra)


def max_pool(
    x: object,
    window: Shape,
    stride: Shape | None = None,
    padding: _Padding = "valid",
    dilation: Shape = 1,
) -> GlobalArray:
    """The greatest element of each window. The default stride is the window."""
    (image,), sliding = lift(x), _sliding(stride, padding, dilation)
    return image._call(Global.max_pool, _checks.shape(window), sliding)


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
    return image._call(Global.avg_pool, _checks.shape(window), sliding, bool(count_padding))


def softmax(x: object, axis: Axes = -1) -> GlobalArray:
    """``exp(x)``, divided by its sum over ``axis``."""
    return lift(x)[0]._call(Global.softmax, given_axes(axis))


def log_softmax(x: object, axis: Axes = -1) -> GlobalArray:
    """The logarithm of ``softmax``, which stays accurate where that underflows."""
    return lift(x)[0]._call(Global.log_softmax, given_axes(axis))


def logsumexp(x: object, axis: Axes = None, *, keepdims: bool = False) -> GlobalArray:
    """``log(sum(exp(x)))`` over ``axis``, without overflow on the way."""
    return lift(x)[0]._call(Global.logsumexp, given_axes(axis, keepdims))


def gelu(x: object, approximate: bool = False) -> GlobalArray:
    """``x`` times the probability that a standard normal variable is below it.

    ``approximate`` uses the usual formula with ``tanh``, which is JAX's default.
    """
    return lift(x)[0]._call(Global.gelu, bool(approximate))


def layer_norm(
    x: object, scale: object = None, bias: object = None, axis: Axes = -1, epsilon: float = 1e-5
) -> GlobalArray:
    """``(x - mean) / sqrt(variance + epsilon) * scale + bias``, with statistics over ``axis``."""
    array = lift(x, *(it for it in (scale, bias) if it is not None))[0]
    natives = [None if it is None else lift(array, it)[1]._native for it in (scale, bias)]
    return array._call(Global.layer_norm, *natives, given_axes(axis), float(epsilon))


def top_k(x: object, k: int, axis: int = -1) -> tuple[GlobalArray, GlobalArray]:
    """The ``k`` largest elements along ``axis``, largest first, and their ``int32`` positions."""
    (array,) = lift(x)
    natives = Global.top_k(array._native, _checks.count(k, "k"), _checks.integer(axis, "axis"))
    return array._like(natives[0]), array._like(natives[1])


def _sliding(stride: Shape | None, padding: _Padding, dilation: Shape) -> _Sliding:
    def sides(amount: object) -> tuple[int, int]:
        is_pair = isinstance(amount, tuple | list)
        before, after = _checks.pair(amount, "padding") if is_pair else (amount, amount)
        return _checks.integer(before, "padding"), _checks.integer(after, "padding")

    listed = padding if isinstance(padding, tuple | list) else [padding]
    amounts = padding if isinstance(padding, str) else [sides(amount) for amount in listed]
    return None if stride is None else _checks.shape(stride), amounts, _checks.shape(dilation)
