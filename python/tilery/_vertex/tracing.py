"""The edges of a vertex's trace: its inputs, its outputs, and what it says when it fails."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from .. import _native
from .._array import wrap
from .._device import Device
from .._errors import (
    ArgumentError,
    KindError,
    TraceError,
    UnsupportedError,
    failure,
)
from .._global.array import lift
from .._types import TensorType
from .tracer import Tracer as Tracer

_REMEDY = "return exactly the declared types, or say what they are with outputs="


def stand_ins(
    device: Device, natives: Sequence[_native.Value], inplace: Sequence[int]
) -> list[Any]:
    return [Tracer.operand(wrap(device, it), at in inplace) for at, it in enumerate(natives)]


def checked(name: str, outputs: list[Any], declared: list[TensorType]) -> list[_native.Value]:
    """What the function returned, which must have the declared types."""
    if len(outputs) != len(declared):
        message = f"vertex `{name}` returned {len(outputs)} outputs, not {len(declared)}"
        raise failure(ArgumentError, message, _REMEDY)
    natives = []
    for position, (output, type_) in enumerate(zip(outputs, declared, strict=True)):
        [array] = lift(output)
        if array._native.is_weak:
            array = array.astype(type_.dtype)
        if (array.shape, array.dtype) != (type_.shape, type_.dtype):
            message = (
                f"vertex `{name}`: output {position} is {array.dtype} of shape {array.shape}, "
                f"not {type_.dtype} of shape {type_.shape}"
            )
            kind = KindError if array.shape == type_.shape else ArgumentError
            raise failure(kind, message, _REMEDY)
        natives.append(array._native)
    return natives


def values(outputs: list[Any]) -> list[Any]:
    return [it.value if isinstance(it, Tracer) else it for it in outputs]


@contextlib.contextmanager
def explaining_failures(name: str) -> Iterator[None]:
    """Adds the other ways to run a vertex to an error that only tracing has."""
    try:
        yield
    except (TypeError, ValueError) as error:
        # NumPy wraps the error of an element that it can't read in one of its own.
        cause = error if error.__cause__ is None else error.__cause__
        if not isinstance(cause, KindError | UnsupportedError):
            raise
        reason = str(cause)
        if not isinstance(cause, TraceError):
            reason = reason.partition("\n  help: to run it on the host")[0]
        choices = (
            'give compile="numba" for loops and branches, or leave compile out for plain Python'
        )
        message = f"vertex `{name}` can't be traced: {reason}\n  help: or {choices}"
        raise TraceError(message).with_traceback(error.__traceback__) from None
