"""NumPy's ufuncs, on global arrays and loop indices."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._array import UFUNCS, TileShardedArray, Value
from .._dispatch import IMPLEMENTED
from .._errors import KindError, failure
from .._native import Global
from .array import Axes, DType, combine, lift

# NumPy has these under a second name, as ufuncs of their own.
_ALIASES = {"radians": "deg2rad", "degrees": "rad2deg"}
_REDUCTIONS: dict[np.ufunc, str] = {
    np.add: "sum",
    np.multiply: "prod",
    np.maximum: "max",
    np.minimum: "min",
    np.logical_and: "all",
    np.logical_or: "any",
}


def apply(name: str, *operands: Any) -> Any:
    """A tile array counts as a global one, unless the other operands are plain numbers."""
    values = (it for it in operands if isinstance(it, Value))
    leader = min(
        values,
        key=lambda it: (
            isinstance(it, TileShardedArray),
            it.dtype.kind != "c" and it._native.is_weak,
        ),
    )
    return leader._apply(name, *operands)


def _call(name: str) -> Callable[..., Any]:
    return lambda *operands: apply(name, *operands)


def _reduce(name: str) -> Callable[..., Any]:
    def reduce(array: Any, axis: Axes = 0, dtype: DType = None, keepdims: bool = False) -> Any:
        options = {} if dtype is None else {"dtype": dtype}
        return getattr(array, name)(axis, keepdims=keepdims, **options)

    return reduce


def _accumulate(name: str) -> Callable[..., Any]:
    def accumulate(array: Any, axis: int = 0) -> Any:
        if array.ndim == 0:
            raise failure(KindError, "a 0-d array has nothing to accumulate", "give it an axis")
        return getattr(array, name)(axis)

    return accumulate


for _public, _name in {**{name: name for name in UFUNCS}, **_ALIASES}.items():
    if isinstance(getattr(np, _public), np.ufunc):
        IMPLEMENTED[getattr(np, _public), "__call__"] = _call(_name)
for _ufunc, _name in _REDUCTIONS.items():
    IMPLEMENTED[_ufunc, "reduce"] = _reduce(_name)
IMPLEMENTED.update(
    {
        (np.matmul, "__call__"): lambda x, y: combine(Global.matmul, (x, y)),
        (np.divmod, "__call__"): lambda *it: (apply("floor_divide", *it), apply("remainder", *it)),
        (np.add, "accumulate"): _accumulate("cumsum"),
        (np.multiply, "accumulate"): _accumulate("cumprod"),
    }
)


def _conjugate(x: Any) -> Any:
    """NumPy's ufunc has no loop for bools."""
    (array,) = lift(x)
    return array.astype(np.int8) if array.dtype == bool else array.conj()


IMPLEMENTED[np.conjugate, "__call__"] = _conjugate
