"""Exceptions. Each is a ``TileryError``, and also the built-in that a user would catch."""

import contextvars
import os
import sys
from types import FrameType
from typing import Any, TypeVar

import numpy as np

# NumPy's own functions call ours, to read an array or to run on a global one.
_LIBRARIES = tuple(os.path.dirname(file) + os.sep for file in (__file__, np.__file__))


class TileryError(Exception):
    """Any failure in Tilery. It names the call, the user's line and a remedy."""

    __module__ = "tilery"

    def __reduce__(self) -> tuple[Any, ...]:
        # Without this, Dask calls ``__new__``, which fails for our kinds of ``MemoryError``.
        return type(self), self.args, vars(self)


class TileMemoryError(TileryError, MemoryError):
    """A tile is out of memory."""

    __module__ = "tilery"

    tile: int
    """The lowest tile that is out of memory."""
    requested: int
    """The bytes that the call asked of it."""
    available: int
    """The bytes that were free there."""


class HostMemoryError(TileryError, MemoryError):
    """The host can't hold the data."""


class ArgumentError(TileryError, ValueError):
    """A shape, a tile, a file or another argument has a value that can't be used."""


class KindError(TileryError, TypeError):
    """A dtype, or the kind of an argument, is wrong."""


class ComplexError(KindError):
    """Something that takes only real numbers got complex ones."""


class ListError(ArgumentError, KindError):
    """A list of integers holds something else."""


class MaskedError(ArgumentError, KindError):
    """Host data has masked elements."""


class UnsupportedError(ArgumentError, NotImplementedError):
    """A model uses an operator, an option or a dtype that Tilery lacks."""


class RangeError(TileryError, IndexError):
    """An index is out of range."""


class TraceError(KindError):
    """A traced value was read, or used outside its trace."""


class RunError(TileryError, RuntimeError):
    """A run failed."""


class WaitError(TileryError, TimeoutError):
    """A wait ran out of time."""


class CheckError(TileryError, AssertionError):
    """Check mode or ``tilery.testing`` found a fault."""


_BY_KIND: dict[str, type[TileryError]] = {
    "Check": CheckError,
    "HostMemory": HostMemoryError,
    "Index": RangeError,
    "Interrupted": RunError,
    "Timeout": WaitError,
    "Trace": TraceError,
    "Type": KindError,
    "Unsupported": UnsupportedError,
    "Vertex": RunError,
}


def from_native(kind: str, text: str, shortfall: tuple[int, int, int] | None) -> TileryError:
    """The exception for an error of the native module, which calls this."""
    if shortfall is None:
        return _BY_KIND.get(kind, ArgumentError)(text)
    error = TileMemoryError(text)
    error.tile, error.requested, error.available = shortfall
    return error


TRANSLATED_LINE = contextvars.ContextVar[tuple[str, int] | None]("line", default=None)
"""The line that another library traced, while a front end translates it."""


def user_line() -> tuple[str, int]:
    """The innermost line on the stack that is neither Tilery's nor NumPy's."""
    if translated := TRANSLATED_LINE.get():
        return translated
    frame: FrameType | None = sys._getframe(0)
    while frame is not None:
        if not frame.f_code.co_filename.startswith(_LIBRARIES):
            return frame.f_code.co_filename, frame.f_lineno or 0
        frame = frame.f_back
    return "<unknown>", 0


E = TypeVar("E", bound=TileryError)


def failure(kind: type[E], message: str, remedy: str) -> E:
    """An exception that reads like those of the native module."""
    file, line = user_line()
    return kind(f"{message}\n  at {file}:{line}\n  help: {remedy}")
