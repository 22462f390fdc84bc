"""NumPy's own generators. They draw on the host, and the arrays are then put on the device.

So a seed gives NumPy's numbers, and the cost is that of a transfer. ``tilery.random`` draws on the
tiles.
"""

from typing import Any

import numpy as np

from ._array import ndarray
from ._creation import reading
from ._functions import lacking


class _Generator:
    def __init__(self, source: Any) -> None:
        self._source = source

    def shuffle(self, x: Any) -> None:
        """Reorders the rows of an array in place."""
        if isinstance(x, ndarray):
            x[...] = x[self._source.permutation(len(x))]
        else:
            self._source.shuffle(x)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self._source, name):
            raise lacking(np.random, name)
        found = getattr(self._source, name)
        return reading(found) if callable(found) and not isinstance(found, type) else found


def default_rng(seed: Any = None) -> Any:
    """NumPy's default generator."""
    return seed if isinstance(seed, _Generator) else _Generator(np.random.default_rng(seed))


def RandomState(seed: Any = None) -> Any:
    """NumPy's older generator."""
    return _Generator(np.random.RandomState(seed))


def __getattr__(name: str) -> Any:
    return getattr(_Generator(np.random), name)
