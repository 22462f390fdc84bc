"""How a function of global arrays becomes one of this module."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from .._array import Value, device_of
from .._errors import KindError, UnsupportedError, failure
from .._tree import flatten
from ._array import as_global, listed, ndarray, stored, wrapped


class LackingError(UnsupportedError, AttributeError):
    """NumPy has a name that this module lacks."""


def lacking(module: Any, name: str) -> Exception:
    """The error for a missing attribute of our version of one of NumPy's modules."""
    if name.startswith("_") or not hasattr(module, name):
        return AttributeError(f"module 'tilery.{module.__name__}' has no attribute {name!r}")
    message = f"{module.__name__}.{name} doesn't run on the tiles"
    return failure(
        LackingError, message, "to run it on the host, read the arrays with numpy.asarray"
    )


def function(
    implementation: Callable[..., Any], name: str | None = None, arrays: int = 1
) -> Callable[..., Any]:
    """The first ``arrays`` parameters get global arrays, whatever the caller gave.

    Any other array of this module becomes one too. The result is wrapped, or written to ``out``.
    """
    name, signature = name or implementation.__name__.rstrip("_"), inspect.signature(implementation)
    leading = list(signature.parameters)[:arrays]

    @functools.wraps(implementation)
    def public(*args: Any, **kwargs: Any) -> Any:
        out = kwargs.pop("out", None)
        device = device_of(
            args if args and isinstance(args[0], Value) else _arrays([args, *kwargs.values()])
        )
        with device:
            given = [as_global(it) if at < arrays else _unwrapped(it) for at, it in enumerate(args)]
            options = {
                key: as_global(it) if key in leading else _unwrapped(it)
                for key, it in kwargs.items()
            }
            try:
                result = wrapped(implementation(*given, **options))
            except TypeError:
                _explain(name, signature, given, options)
                raise
        return result if out is None else stored(result, out)

    public.__name__ = public.__qualname__ = name
    public.__doc__ = implementation.__doc__ or f"NumPy's ``{name}``, on the tiles."
    return public


def taking(arrays: int) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """``function``, as a decorator."""
    return functools.partial(function, arrays=arrays)


def viewing(of_numpy: Callable[..., Any], name: str | None = None) -> Callable[..., Any]:
    """One of NumPy's functions that only make views."""

    def public(a: Any, *args: Any, **kwargs: Any) -> Any:
        array = a if isinstance(a, ndarray) else wrapped(as_global(a))
        return array._viewed(of_numpy, *map(listed, args), **kwargs)

    public.__name__ = public.__qualname__ = name or of_numpy.__name__
    public.__doc__ = f"NumPy's ``{public.__name__}``. It makes a view."
    signature = inspect.signature(of_numpy)
    public.__dict__["__signature__"] = signature
    return public


def floating(x: Any) -> Any:
    """Integers and bools as ``float64``."""
    return x.astype(np.float64) if x.dtype.kind in "biu" else x


def _unwrapped(given: Any) -> Any:
    if type(given) in (list, tuple):
        return type(given)(map(_unwrapped, given))
    return given.array if isinstance(given, ndarray) else given


def _arrays(given: list[Any]) -> list[Any]:
    return flatten([it for it in given if isinstance(it, Value | list | tuple)])[0]


def _explain(name: str, signature: inspect.Signature, args: Any, kwargs: Any) -> None:
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        raise failure(
            KindError, f"{name}: {error}", f"on the tiles it is {name}{signature}"
        ) from None
