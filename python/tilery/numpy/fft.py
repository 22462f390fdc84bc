"""NumPy's Fourier transforms, on the tiles."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _checks
from .._global.complex import numeric
from .._native import Numeric
from ._creation import arange
from ._functions import function, lacking

__all__ = [
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
]

_OPPOSITE = {None: "forward", "backward": "forward", "forward": "backward"}


def _transform(native: Any, a: Any, s: Any, axes: Any, norm: str | None) -> Any:
    lengths = None if s is None else list(_checks.lengths(s))
    chosen = list(_checks.lengths(range(-len(lengths or a.shape), 0) if axes is None else axes))
    if lengths is not None:
        whole = dict(enumerate(a.shape)) | dict(enumerate(a.shape, -a.ndim))
        lengths = [
            whole.get(axis, 0) if it == -1 else _checks.count(it, "a length")
            for it, axis in zip(lengths, chosen, strict=True)
        ]
    return numeric(native, [a], (chosen, lengths, _checks.text(norm or "backward", "norm")))[0]


def _along_one(native: Any, a: Any, n: Any, axis: int, norm: str | None) -> Any:
    return _transform(native, a, None if n is None else [_checks.count(n, "n")], [axis], norm)


def _family(name: str) -> list[Callable[..., Any]]:
    native = getattr(Numeric, name)

    def one(a: Any, n: Any = None, axis: int = -1, norm: str | None = None) -> Any:
        return _along_one(native, a, n, axis, norm)

    def two(a: Any, s: Any = None, axes: Any = (-2, -1), norm: str | None = None) -> Any:
        return _transform(native, a, s, axes, norm)

    def many(a: Any, s: Any = None, axes: Any = None, norm: str | None = None) -> Any:
        return _transform(native, a, s, axes, norm)

    return [function(one, name), function(two, f"{name}2"), function(many, f"{name}n")]


fft, fft2, fftn = _family("fft")
ifft, ifft2, ifftn = _family("ifft")
rfft, rfft2, rfftn = _family("rfft")
irfft, irfft2, irfftn = _family("irfft")


@function
def hfft(a: Any, n: Any = None, axis: int = -1, norm: str | None = None) -> Any:
    return _along_one(Numeric.irfft, a.conj(), n, axis, _OPPOSITE.get(norm, norm))


@function
def ihfft(a: Any, n: Any = None, axis: int = -1, norm: str | None = None) -> Any:
    return _along_one(Numeric.rfft, a, n, axis, _OPPOSITE.get(norm, norm)).conj()


def fftfreq(n: int, d: Any = 1.0, *, dtype: Any = None, device: Any = None) -> Any:
    """The frequency of each point of a transform."""
    cycles = (arange(n, device=device) + n // 2) % n - n // 2
    return (cycles * (1.0 / (n * d))).astype(dtype or float, copy=False)


def rfftfreq(n: int, d: Any = 1.0, *, dtype: Any = None, device: Any = None) -> Any:
    """The frequency of each point of a transform of real numbers."""
    return (arange(n // 2 + 1, device=device) * (1.0 / (n * d))).astype(dtype or float, copy=False)


def _shifted(x: Any, axes: Any, sign: int) -> Any:
    chosen = list(_checks.lengths(range(x.ndim) if axes is None else axes))
    return np.roll(x, [sign * (np.size(x, it) // 2) for it in chosen], chosen) if chosen else x


@function
def fftshift(x: Any, axes: Any = None) -> Any:
    return _shifted(x, axes, 1)


@function
def ifftshift(x: Any, axes: Any = None) -> Any:
    return _shifted(x, axes, -1)


def __getattr__(name: str) -> Any:
    raise lacking(np.fft, name)
