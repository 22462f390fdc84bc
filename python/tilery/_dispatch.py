"""Sends NumPy's functions and ufuncs to their versions on the device."""

import functools
import importlib
import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from ._errors import KindError, failure

F = TypeVar("F", bound=Callable[..., Any])

IMPLEMENTED: dict[object, Callable[..., Any]] = {}
"""By NumPy's function, or by a ufunc and the name of one of its methods."""

_signature = functools.cache(inspect.signature)


def implements(*functions: object) -> Callable[[F], F]:
    """Registers a function, whose parameters have NumPy's names."""

    def register(implementation: F) -> F:
        IMPLEMENTED.update(dict.fromkeys(functions, implementation))
        return implementation

    return register


def dispatch(key: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
    remedy = "to run it on the host, read the array with np.asarray first"
    function = IMPLEMENTED.get(key)
    if function is None and getattr(key, "__module__", None) in ("numpy.fft", "numpy.linalg"):
        # Those of tilery.numpy are written on global arrays, and only wrap their results.
        ours = getattr(importlib.import_module(f"tilery.{key.__module__}"), key.__name__, None)
        function = getattr(ours, "__wrapped__", None)
    if function is None:
        raise failure(KindError, f"np.{_name(key)} doesn't run on the device", remedy)
    if kwargs or not isinstance(key, tuple):
        kwargs = {name: it for name, it in kwargs.items() if name != "out" or it is not None}
        try:
            _signature(function).bind(*args, **kwargs)
        except TypeError as error:
            raise failure(KindError, f"np.{_name(key)} on the device: {error}", remedy) from None
    return function(*args, **kwargs)


def _name(key: Callable[..., Any] | tuple[np.ufunc, str]) -> str:
    if not isinstance(key, tuple):
        return key.__name__
    ufunc, method = key
    return ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
