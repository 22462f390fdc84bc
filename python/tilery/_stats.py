"""What an array's values are like."""

import dataclasses
from typing import Self

import numpy.typing as npt

from . import _checks, _native
from ._array import as_tensor


class Histogram(str):
    """Ten equal bins drawn as text, with their figures as attributes."""

    edges: tuple[float, ...]
    """Bin ``i`` holds ``edges[i] <= value < edges[i + 1]``, and the last its upper edge too."""
    counts: tuple[int, ...]
    outside: int
    """The finite values that are in no bin."""

    def __repr__(self) -> str:
        return str(self)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Stats:
    """The figures of an array, from ``stats``. It prints as a table and a histogram.

    NaN and infinities are counted, and the rest describes the finite values, in float64. If there
    are none, the figures are NaN and the coordinates ``None``.
    """

    mean: float
    std: float
    """The population standard deviation."""
    var: float
    median: float
    min: float
    max: float
    argmin: tuple[int, ...] | None
    """The coordinates of the first least value."""
    argmax: tuple[int, ...] | None
    avg_magnitude: float
    """The mean of the absolute values."""
    p90: float | None
    """The percentiles are interpolated linearly, and are ``None`` for bool."""
    p95: float | None
    p99: float | None
    nan_count: int
    inf_count: int
    _source: _native.Stats

    @classmethod
    def _wrap(cls, source: _native.Stats) -> Self:
        return cls(**source.figures(), _source=source)

    def histogram(self, range: tuple[float, float] | None = None) -> Histogram:
        """Counts the finite values in ten bins, over ``range`` or from ``min`` to ``max``."""
        if range is not None:
            low, high = (_checks.real(end, "an end") for end in _checks.pair(range, "range"))
            range = (low, high)
        text, edges, counts, outside = self._source.histogram(range)
        histogram = Histogram(text)
        histogram.edges, histogram.counts, histogram.outside = tuple(edges), tuple(counts), outside
        return histogram

    def __repr__(self) -> str:
        return self._source.report()


def stats(a: npt.ArrayLike) -> Stats:
    """Describes the values of host data or of a tile array.

    >>> figures = stats([[1.0, float("nan")], [5.0, 3.0]])
    >>> figures.mean, figures.argmax, figures.nan_count
    (3.0, (1, 0), 1)
    """
    return Stats._wrap(_native.Stats(as_tensor(a)))
