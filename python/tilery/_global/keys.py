"""NumPy's index keys, in the form that the native module takes."""

from typing import Any

import numpy as np

from .. import _checks
from .._array import Value, as_native
from .._device import Device


def native_keys(device: Device, index: object) -> list[Any]:
    return [_key(device, key) for key in (index if isinstance(index, tuple) else [index])]


def _key(device: Device, key: object) -> Any:
    if key is None or key is Ellipsis:
        return key
    if isinstance(key, slice):
        return _slice(key)
    if isinstance(key, list | tuple | range) and not key:
        return as_native(device, np.zeros(0, int))
    is_array = isinstance(key, np.ndarray) and (key.ndim > 0 or key.dtype == bool)
    if is_array or isinstance(key, Value | list | tuple | range | bool | np.bool_):
        return as_native(device, key)
    return _checks.integer(key, "a key")


def _slice(key: slice) -> tuple[Any, Any, int]:
    """A slice between two computed bounds has a fixed length. With one, it is read."""
    step = 1 if key.step is None else _fixed(key.step)
    if isinstance(key.start, Value) and isinstance(key.stop, Value):
        return key.start._native, key.stop._native, step
    start, stop = (None if bound is None else _fixed(bound) for bound in (key.start, key.stop))
    return start, stop, step


def _fixed(bound: object) -> int:
    return _checks.integer(np.asarray(bound) if isinstance(bound, Value) else bound, "a key")
