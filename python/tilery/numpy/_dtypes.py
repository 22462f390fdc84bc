"""Questions about types and shapes, which need no data."""

from typing import Any

import numpy as np

from .._array import Value
from .._device import Device, current_device
from .._errors import ArgumentError, failure

__all__ = [
    "__array_namespace_info__",
    "can_cast",
    "finfo",
    "iinfo",
    "iscomplexobj",
    "isrealobj",
    "isscalar",
    "ndim",
    "result_type",
    "shape",
    "size",
]

_STANDARD = """
    bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64 complex64 complex128
"""


def _stand_in(given: Any) -> Any:
    """Host data with the same shape and dtype, and one element."""
    return (
        np.broadcast_to(np.zeros((), given.dtype), given.shape)
        if isinstance(given, Value)
        else given
    )


def _asking(of_numpy: Any) -> Any:
    def public(*args: Any, **kwargs: Any) -> Any:
        return of_numpy(*map(_stand_in, args), **kwargs)

    public.__name__ = public.__qualname__ = of_numpy.__name__
    public.__doc__ = f"NumPy's ``{of_numpy.__name__}``. It reads no data."
    return public


can_cast, iscomplexobj, isrealobj = map(_asking, (np.can_cast, np.iscomplexobj, np.isrealobj))
ndim, result_type, shape, size = map(_asking, (np.ndim, np.result_type, np.shape, np.size))


def finfo(type: Any, /) -> Any:
    """The limits of a float dtype, or of an array's."""
    return np.finfo(type.dtype if isinstance(type, Value) else type)


def iinfo(type: Any, /) -> Any:
    """The limits of an integer dtype, or of an array's."""
    return np.iinfo(type.dtype if isinstance(type, Value) else type)


def isscalar(element: Any) -> bool:
    """Whether it is a number, or stands for one of NumPy's scalars."""
    return bool(getattr(element, "_is_scalar", False)) or np.isscalar(element)


class __array_namespace_info__:
    """What the array API standard lets a library ask of this module."""

    def capabilities(self) -> dict[str, Any]:
        """Shapes that depend on data work, outside ``jit``."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> Device:
        """The current device."""
        return current_device()

    def devices(self) -> list[Device]:
        """The current device. Any other that you make works too."""
        return [current_device()]

    def default_dtypes(self, *, device: Any = None) -> dict[str, Any]:
        """NumPy's."""
        names = {
            "real floating": float,
            "complex floating": complex,
            "integral": int,
            "indexing": int,
        }
        return {kind: np.dtype(it) for kind, it in names.items()}

    def dtypes(self, *, device: Any = None, kind: Any = None) -> dict[str, Any]:
        """Those of the standard, or of some kinds."""
        if device is not None and not isinstance(device, Device):
            raise failure(ArgumentError, f"dtypes: the device is {device!r}", "give a tl.Device")
        named = {it: np.dtype(it) for it in _STANDARD.split()}
        return {name: it for name, it in named.items() if kind is None or np.isdtype(it, kind)}
