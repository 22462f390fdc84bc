"""NumPy's indexing: lazy views, and at most one array of integers."""

from typing import TYPE_CHECKING

import numpy as np

from .. import _keys
from .._array import Value
from .._errors import KindError, failure

if TYPE_CHECKING:
    from .array import GlobalArray


def index(array: "GlobalArray", key: object) -> "GlobalArray":
    keys = list(key) if isinstance(key, tuple) else [key]
    picks = [at for at, it in enumerate(keys) if _is_array(it)]
    if len(picks) > 1:
        message = "indexing: there is more than one array among the keys"
        raise failure(KindError, message, "index by one at a time, or ravel the array and use take")

    basic = tuple(slice(None) if at in picks else it for at, it in enumerate(keys))
    view = array._like(array._global.slice(_keys.resolve(basic, array.shape)))
    if not picks:
        return view

    (at,) = picks
    spanned = array.ndim - sum(it is not None and it is not Ellipsis for it in keys)
    axis = sum(spanned if it is Ellipsis else int(not _is_integer(it)) for it in basic[:at])
    taken = view.take(keys[at], axis)
    # NumPy moves the picked axes to the front unless the integers stand right beside the array.
    together = [position for position, it in enumerate(basic) if position == at or _is_integer(it)]
    if together[-1] - together[0] < len(together):
        return taken
    picked = range(axis, axis + taken.ndim - view.ndim + 1)
    return taken.transpose([*picked, *(it for it in range(taken.ndim) if it not in picked)])


def _is_array(key: object) -> bool:
    return isinstance(key, Value | list | tuple | range) or (
        isinstance(key, np.ndarray) and key.ndim > 0
    )


def _is_integer(key: object) -> bool:
    return not (key is None or key is Ellipsis or isinstance(key, slice))
