"""Pickling of decorated functions, and of work for other processes."""

import pickle
import sys
from typing import Any, SupportsIndex

_MOST_DECORATORS = 16


class Decorated:
    """What a decorator made of a function, whose name in its module it has often taken."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        # Another process has no way to import the main module, so that goes by value if it can.
        if _named(self) is self and self.__module__ != "__main__":
            return self.__qualname__
        keep_findable(vars(self).get("__wrapped__"))
        return super().__reduce_ex__(protocol)

    def __copy__(self) -> Any:
        copy = object.__new__(type(self))
        vars(copy).update(vars(self))
        return copy


def keep_findable(function: Any) -> Any:
    """Picklers look a function up by its name. If a decorator's result has that, it gets the name
    that leads to it from there."""
    found = _named(function)
    for depth in range(_MOST_DECORATORS):
        if found is function and depth:
            function.__qualname__ += ".__wrapped__" * depth
        if found is function or found is None:
            break
        found = getattr(found, "__wrapped__", None)
    return function


def _named(function: Any) -> Any:
    found: Any = sys.modules.get(getattr(function, "__module__", ""))
    for name in getattr(function, "__qualname__", "").split("."):
        found = getattr(found, name, None)
    return found


def dumps(value: object) -> bytes:
    """cloudpickle, which comes with Dask, can also carry lambdas and a notebook's functions."""
    try:
        import cloudpickle as pickler
    except ImportError:
        pickler = pickle
    contents: bytes = pickler.dumps(value)
    return contents
