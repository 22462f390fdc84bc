"""All that Tilery takes from JAX's private modules, which is what ties it to a version."""

import functools
import importlib
import os
from collections.abc import Callable, Hashable
from typing import Any

import jax
import numpy as np
from jax._src import config, core, dtypes, source_info_util

source_info_util.register_exclusion(os.path.dirname(os.path.dirname(__file__)))


def user_line(equation: Any) -> tuple[str, int] | None:
    """An equation within one of JAX's own functions has none."""
    frame = source_info_util.user_frame(equation.source_info.traceback)
    return frame and (frame.file_name, frame.start_line)


def settings() -> Hashable:
    """Those of JAX's settings that change a trace, such as x64 and the current mesh."""
    current: Hashable = config.trace_context()
    return current


def is_tracing() -> bool:
    return not core.trace_state_clean()


def stored(aval: Any) -> Any:
    """The type of the numbers behind a value. A random key is a few of them."""
    return core.physical_aval(aval)


def key_kind(aval: Any) -> Any:
    """The generator that an array of random keys is for."""
    return aval.dtype._impl


def accept_arrays(kind: type) -> None:
    """Lets JAX's own functions take this class. They read it to the host."""

    def aval(array: Any) -> Any:
        return core.ShapedArray(array.shape, dtypes.canonicalize_dtype(array.dtype))

    core.pytype_aval_mappings[kind] = aval
    dtypes.register_canonicalize_value_handler(
        kind, lambda it: dtypes.canonicalize_value(np.asarray(it))
    )
    kind.__jax_array__ = lambda self: jax.numpy.asarray(np.asarray(self))  # type: ignore[attr-defined]


def _special(name: str) -> Callable[..., Any]:
    def function(*operands: Any) -> Any:
        special = importlib.import_module("jax._src.lax.special")
        return special._up_and_broadcast(getattr(special, f"{name}_impl"))(*operands)

    return function


def _from(module: str, name: str) -> Callable[..., Any]:
    return lambda *args, **params: getattr(importlib.import_module(module), name)(*args, **params)


DEFINITIONS: dict[str, Callable[..., Any]] = {
    **{it: _special(it) for it in ("igamma", "igammac", "igamma_grad_a")},
    "regularized_incomplete_beta": _special("regularized_incomplete_beta"),
    "bessel_i0e": _from("jax._src.lax.special", "bessel_i0e_impl"),
    "random_gamma": functools.partial(_from("jax._src.random.core", "_gamma_impl"), use_vmap=True),
}
"""The primitives that JAX itself writes with simpler ones."""
