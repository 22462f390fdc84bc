"""NumPy's rules for what may be written where, and its errors as Tilery's."""

import warnings
from typing import Any

import numpy as np

from .._errors import ArgumentError, KindError, RangeError, TileryError, failure
from .._global import GlobalArray
from ._view import Shape


def fitted(value: Any, shape: Shape) -> Any:
    """Without leading axes of length 1 that the target lacks."""
    own = value.shape
    extra, kept = own[: max(len(own) - len(shape), 0)], own[max(len(own) - len(shape), 0) :]
    if set(extra) - {1} or any(
        it not in (1, length) for it, length in zip(kept[::-1], shape[::-1], strict=False)
    ):
        message = f"could not broadcast input array from shape {own} into shape {shape}"
        raise failure(
            ArgumentError, message, "counting from the last axis, each length must be the same or 1"
        )
    return value.reshape(kept) if extra else value


def converted(array: GlobalArray, dtype: np.dtype[Any]) -> GlobalArray:
    if array.dtype.kind == "c" and dtype.kind not in "cb":
        message = "Casting complex values to real discards the imaginary part"
        warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=4)
    return array.astype(dtype)


def check_cast(source: np.dtype[Any], target: np.dtype[Any], casting: Any) -> None:
    if source != target and not np.can_cast(source, target, casting):
        message = f"{source} can't be written to {target} under the rule {casting!r}"
        raise failure(KindError, message, "convert it with astype")


class _AxisError(ArgumentError, np.exceptions.AxisError):
    """An axis is out of range."""


class _OverflowError(ArgumentError, OverflowError):
    """A number doesn't fit a dtype."""


def as_ours(error: Exception) -> Exception:
    """NumPy's complaint about a key, a shape or a number, with the user's line."""
    kinds: dict[type, type[TileryError]] = {
        np.exceptions.AxisError: _AxisError,
        IndexError: RangeError,
        TypeError: KindError,
        OverflowError: _OverflowError,
    }
    kind = next(
        (ours for theirs, ours in kinds.items() if isinstance(error, theirs)), ArgumentError
    )
    return (
        error
        if isinstance(error, TileryError)
        else failure(kind, str(error), "NumPy refuses this too")
    )
