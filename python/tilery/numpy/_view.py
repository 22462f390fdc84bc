"""Which elements of its memory a view sees.

A view is described as NumPy describes one, by a start and a stride for each axis. The description
is itself a NumPy array, the *stencil*, whose elements have no bytes. So NumPy works out each new
view, and decides whether a reshape can be one.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .._global import GlobalArray

Shape: TypeAlias = tuple[int, ...]
Stencil: TypeAlias = np.ndarray[Any, Any]

_ORIGIN = np.empty((), np.dtype([]))
_ORIGIN_ADDRESS = _ORIGIN.__array_interface__["data"][0]


@functools.lru_cache(256)
def whole_stencil(shape: Shape) -> Stencil:
    return as_strided(_ORIGIN, shape, _row_major(shape))


class View(NamedTuple):
    """Element ``i`` is element ``start + sum(i * strides)`` of the memory, in row-major order."""

    start: int
    shape: Shape
    strides: Shape
    root: Shape
    """A shape of the whole memory that the view was probably cut from."""

    @classmethod
    def of(cls, stencil: Stencil, root: Shape) -> "View":
        start = stencil.__array_interface__["data"][0] - _ORIGIN_ADDRESS
        return cls(start, stencil.shape, stencil.strides, root)

    def positions(self, like: GlobalArray) -> Any:
        """The position of each element, for a view that no key can express."""
        with like.device:
            terms = [
                GlobalArray.arange(it) * stride
                for it, stride in zip(self.shape, self.strides, strict=True)
            ]
        return functools.reduce(lambda total, term: total[..., None] + term, terms) + self.start


class Cut(NamedTuple):
    """A view as steps: reshape to ``root``, index by ``key``, transpose, reshape and broadcast."""

    root: Shape
    key: tuple[int | slice, ...]
    order: Shape
    lengths: Shape
    """The shape after transposing."""
    unstretched: Shape

    def read(self, whole: GlobalArray, shape: Shape) -> Any:
        part = (whole if whole.shape == self.root else whole.reshape(self.root))[self.key]
        if not _is_ascending(self.order):
            part = part.transpose(self.order)
        if self.lengths != self.unstretched:
            part = part.reshape(self.unstretched)
        return part if shape == self.unstretched else np.broadcast_to(part, shape)

    def to_key(self, value: Any) -> Any:
        """An array that broadcasts to the view, in the shape that ``key`` selects."""
        if not value.shape or (_is_ascending(self.order) and self.lengths == self.unstretched):
            return value
        spread = np.broadcast_to(value, self.unstretched).reshape(self.lengths)
        return spread.transpose(np.argsort(self.order).tolist())

    @property
    def has_gaps(self) -> bool:
        return any(isinstance(it, slice) and abs(it.step) > 1 for it in self.key)


@functools.lru_cache(4096)
def cut(view: View, stored: Shape) -> Cut | None:
    """The best way to see memory that now has the shape ``stored``. The view isn't empty."""
    axes = [it for it in zip(view.shape, view.strides, strict=True) if it[0] > 1 and it[1]]
    unstretched = tuple(
        it if stride else 1 for it, stride in zip(view.shape, view.strides, strict=True)
    )
    roots = dict.fromkeys([stored, view.root, (math.prod(stored),)])
    ways = (
        _cut_from(root, view.start, it, unstretched)
        for root in roots
        for it in (axes, _merged(axes))
    )
    with_gaps = None
    for way in filter(None, ways):
        if not way.has_gaps:
            return way
        with_gaps = with_gaps or way
    return with_gaps


def _cut_from(
    root: Shape, start: int, axes: Sequence[tuple[int, int]], unstretched: Shape
) -> Cut | None:
    """Each axis of the view must run along an axis of ``root`` that it has to itself."""
    units = _row_major(root)
    firsts = [start // unit % length for unit, length in zip(units, root, strict=True)]
    key: list[int | slice] = list(firsts)
    homes: list[int] = []
    for length, stride in axes:
        for home, (unit, first) in enumerate(zip(units, firsts, strict=True)):
            step = stride // unit
            last = first + (length - 1) * step
            if stride % unit == 0 and home not in homes and 0 <= last < root[home]:
                key[home] = slice(first, last + 1 if step > 0 else last - 1 if last else None, step)
                homes.append(home)
                break
        else:
            return None
    order = tuple(map(sorted(homes).index, homes))
    return Cut(root, tuple(key), order, tuple(it for it, _ in axes), unstretched)


def _merged(axes: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """With neighbouring axes that step evenly as one."""
    merged: list[tuple[int, int]] = []
    for length, stride in axes:
        is_even = bool(merged) and merged[-1][1] == length * stride
        merged.append((merged.pop()[0] * length if is_even else length, stride))
    return merged


def _row_major(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _is_ascending(order: Shape) -> bool:
    return order == tuple(range(len(order)))
