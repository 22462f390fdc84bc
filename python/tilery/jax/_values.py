"""What a jaxpr's variables hold, beside arrays.

A *literal* is one of NumPy's scalars, and a *known* scalar is a literal or a ``LoopIndex``. The
classes here are arrays that aren't made until an op needs their elements. JAX spells out each
broadcast and each index vector, and most of those need never take memory or an exchange.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from .._array import LoopIndex

Shape: TypeAlias = tuple[int, ...]
Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True, eq=False)
class Splat:
    """One 0-d value throughout."""

    scalar: Any
    shape: Shape

    @property
    def dtype(self) -> Any:
        return self.scalar.dtype


@dataclass(frozen=True, eq=False)
class Iota:
    """``start``, plus ``step`` times the position along one axis."""

    shape: Shape
    axis: int
    dtype: Any
    start: int = 0
    step: int = 1

    @property
    def values(self) -> range:
        return range(self.start, self.start + self.step * self.shape[self.axis], self.step)

    def reshaped(self, shape: Shape) -> "Iota | None":
        """If the new shape has an axis in the same place and of the same length."""
        wanted = math.prod(self.shape[: self.axis]), self.shape[self.axis]
        axes = (at for at, it in enumerate(shape) if (math.prod(shape[:at]), it) == wanted)
        return next((replace(self, shape=shape, axis=it) for it in axes), None)

    def folded(self, name: str, number: int) -> Any:
        """An op of this and a number, if it gives an ``Iota`` or one bool throughout."""
        ends = self.values[0], self.values[-1]
        if name == "lt" and (ends[0] < number) == (ends[1] < number):
            return np.bool_(ends[0] < number)
        factor, offset = {"add": (1, number), "mul": (number, 0)}.get(name, (0, 0))
        if factor and all(abs(it * factor + offset) <= np.iinfo(self.dtype).max for it in ends):
            return replace(self, start=self.start * factor + offset, step=self.step * factor)
        return None


@dataclass(frozen=True, eq=False)
class Columns:
    """Arrays whose last axis has length 1, joined along it: the coordinates of an index."""

    parts: tuple[Any, ...]
    shape: Shape

    @property
    def dtype(self) -> Any:
        return self.parts[0].dtype


@dataclass(frozen=True, eq=False)
class Deferred:
    """What ``make`` gives, at each place that needs it."""

    make: Callable[[], Any]
    shape: Shape
    dtype: Any


@dataclass(frozen=True, eq=False)
class Pair:
    """Complex numbers. Each part is any of the other values."""

    real: Any
    imag: Any

    @property
    def dtype(self) -> Any:
        return np.promote_types(self.real.dtype, np.complex64)


def by_parts(linear: Function) -> Function:
    """The function, which now takes pairs too. Both parts get the same other arguments."""

    @functools.wraps(linear)
    def function(*args: Any, **kwargs: Any) -> Any:
        if not any(isinstance(it, Pair) for it in args):
            return linear(*args, **kwargs)
        real, imag = (
            [getattr(it, part) if isinstance(it, Pair) else it for it in args]
            for part in ("real", "imag")
        )
        return Pair(linear(*real, **kwargs), linear(*imag, **kwargs))

    return cast(Function, function)


def zeros(dtype: Any, shape: Shape) -> Any:
    if dtype.kind == "c":
        return Pair(*[zeros(np.finfo(dtype).dtype, shape)] * 2)
    return Splat(dtype.type(0), shape) if shape else dtype.type(0)


def is_literal(value: object) -> bool:
    return isinstance(value, np.generic)


def is_known(value: object) -> bool:
    return isinstance(value, np.generic | LoopIndex)


_INDEX_ARITHMETIC: dict[str, Any] = {
    **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "neg": np.negative},
    **{"lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal},
    **{"eq": np.equal, "ne": np.not_equal, "min": np.minimum, "max": np.maximum},
    **{"bitwise_and": np.bitwise_and, "bitwise_or": np.bitwise_or},
}


def folded(name: str, operands: list[Any], params: dict[str, Any]) -> Any:
    """The result of an op on integer literals, or else ``None``. So a fixed index stays fixed."""
    if name == "select_n" and is_literal(operands[0]):
        return operands[1 + min(max(int(operands[0]), 0), len(operands) - 2)]
    if len(operands) == 2:
        iota, number = operands if name == "lt" else sorted(operands, key=is_literal)
        if isinstance(iota, Iota) and is_literal(number) and iota.dtype.kind == "i":
            return iota.folded(name, int(number))
    if not all(isinstance(it, int | np.integer | np.bool_) for it in operands):
        return None
    if name == "convert_element_type" and np.dtype(params["new_dtype"]).kind in "iu":
        return operands[0].astype(params["new_dtype"])
    with np.errstate(over="ignore"):
        return _INDEX_ARITHMETIC[name](*operands) if name in _INDEX_ARITHMETIC else None
