"""Checks for your own tile programs. ``strategies`` has Hypothesis strategies for their inputs.

>>> import numpy as np
>>> import tilery as tl
>>> def doubled(a):
...     return tl.tile_put_sharded(a, tiles=(4, 0)) * 2
>>> tl.testing.assert_mirrors(doubled, np.float32([[1, 2], [3, 4]]))
"""

import importlib
from types import ModuleType

from ._budget import assert_within_budget, budget, moves_nothing
from ._functions import assert_matches_reference, assert_mirrors, assert_same_on_any_placement
from ._gradients import check_grads
from ._soak import soak

__all__ = [
    "assert_matches_reference",
    "assert_mirrors",
    "assert_same_on_any_placement",
    "assert_within_budget",
    "budget",
    "check_grads",
    "moves_nothing",
    "soak",
]


def __getattr__(name: str) -> ModuleType:
    # Hypothesis is optional, and slow to import.
    if name == "strategies":
        return importlib.import_module(".strategies", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
