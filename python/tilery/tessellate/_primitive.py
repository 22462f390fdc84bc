"""How a tile call becomes a JAX primitive."""

import contextvars
import functools
from collections.abc import Callable
from typing import Any

import jax
from jax.extend.core import Primitive
from jax.interpreters import mlir

from ..jax._translate import RULES
from ._device import eagerly

wants_tiles = contextvars.ContextVar("wants_tiles", default=False)
"""Whether a function that has tile calls should go to Tilery, and not to XLA."""


class HasTileCalls(Exception):
    """Stops XLA's compiling, when ``wants_tiles`` is set."""


def tile_primitive(
    name: str,
    meaning: Callable[..., list[Any]],
    on_tiles: Callable[..., Any],
    types: Callable[..., list[Any]] | None = None,
) -> Primitive:
    """``meaning`` is a JAX function, for other backends. ``on_tiles`` is the rule for Tilery."""
    primitive = Primitive(name)
    primitive.multiple_results = True

    def abstract(*avals: Any, **params: Any) -> list[Any]:
        if types is None:
            results = jax.eval_shape(functools.partial(meaning, **params), *avals)
        else:
            results = types(*avals, **params)
        return [jax.core.ShapedArray(it.shape, it.dtype) for it in results]

    def lowering(context: Any, *operands: Any, **params: Any) -> Any:
        if wants_tiles.get():
            raise HasTileCalls
        return mlir.lower_fun(meaning)(context, *operands, **params)

    primitive.def_abstract_eval(abstract)
    primitive.def_impl(
        lambda *arrays, **params: eagerly(functools.partial(primitive.bind, **params), *arrays)
    )
    mlir.register_lowering(primitive, lowering)
    RULES[name] = on_tiles
    return primitive
