"""Primitives on complex numbers, each of which is a ``Pair`` of real values."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._array import apply_ufunc
from ...numpy import fft
from .._translate import ON_PAIRS, RULES, Translator, rule
from .._values import Pair, by_parts

_PASSING = """
    call closed_call composite cond copy custom_jvp_call custom_linear_solve custom_vjp_call
    custom_vmap_call device_put eval_jaxpr jit layout_constraint name optimization_barrier pvary
    remat2 reshard scan shard_map sharding_constraint stop_gradient while
"""
_LINEAR = """
    add add_any all_gather all_gather_invariant all_to_all broadcast_in_dim concatenate cumsum
    dynamic_slice dynamic_update_slice empty empty2 gather neg pad pbroadcast ppermute psum
    psum_invariant reduce_scatter reduce_sum reduce_window_sum reshape rev scatter scatter-add
    scatter-sub select_n slice split squeeze stack sub tile transpose unstack zeros_like
"""
_ELEMENTWISE = """
    abs acos acosh asin asinh atan atanh cos cosh exp exp2 expm1 log log1p sign sin sinh sqrt square
    tan tanh
"""
_RENAMED = {
    **{"div": "divide", "pow": "power", "eq": "equal", "ne": "not_equal"},
    **{it: getattr(np, it).__name__.replace("absolute", "abs") for it in _ELEMENTWISE.split()},
}
_COMPOSED: dict[str, Callable[..., Any]] = {
    "integer_pow": lambda x, y: x**y,
    "rsqrt": lambda x, **_: 1 / np.sqrt(x),
    "logistic": lambda x, **_: 1 / (1 + np.exp(-x)),
}


def on_pairs(*names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        ON_PAIRS.update(dict.fromkeys(names, function))
        return function

    return register


def _own_rule(t: Translator, *operands: Any, **params: Any) -> Any:
    return RULES[t.equation.primitive.name](t, *operands, **params)


on_pairs(*_PASSING.split())(_own_rule)


@on_pairs(*_LINEAR.split())
def linear(t: Translator, *operands: Any, **params: Any) -> Any:
    def of_part(name: str) -> list[Any]:
        fill = (
            {"fill_value": getattr(np, name)(params["fill_value"] or 0)}
            if "fill_value" in params
            else {}
        )
        parts = (getattr(it, name) if isinstance(it, Pair) else it for it in operands)
        results = _own_rule(t.for_parts(), *parts, **params | fill)
        return results if isinstance(results, list) else [results]

    return list(map(Pair, of_part("real"), of_part("imag")))


@on_pairs("mul", "dot_general", "conv_general_dilated")
def bilinear(t: Translator, lhs: Any, rhs: Any, **params: Any) -> Any:
    times = functools.partial(_own_rule, t.for_parts(), **params)
    if not (isinstance(lhs, Pair) and isinstance(rhs, Pair)):
        return t.space.convert(by_parts(times)(lhs, rhs), t.result.dtype)
    return Pair(
        t.space.map("sub", times(lhs.real, rhs.real), times(lhs.imag, rhs.imag)),
        t.space.map("add", times(lhs.real, rhs.imag), times(lhs.imag, rhs.real)),
    )


@on_pairs(*_RENAMED, *_COMPOSED)
def elementwise(t: Translator, *operands: Any, **params: Any) -> Any:
    name, space = t.equation.primitive.name, t.space
    if name in _COMPOSED:
        return space.on_whole(functools.partial(_COMPOSED[name], **params), *operands)
    spread = (space.broadcast(it, t.result.shape) for it in operands)
    return space.on_whole(lambda *it: apply_ufunc(space.device, _RENAMED[name], it), *spread)


@on_pairs("reduce_prod")
def product(t: Translator, x: Any, *, axes: Any, **_: Any) -> Any:
    from_end = tuple(it - len(t.space.shape(x)) for it in axes)
    return t.space.on_whole(lambda it: it.prod(from_end), x)


@on_pairs("cumprod")
def running_product(t: Translator, x: Any, *, axis: int, reverse: bool) -> Any:
    at = axis - len(t.space.shape(x))
    flipped: Any = functools.partial(np.flip, axis=at if reverse else ())
    return t.space.on_whole(lambda it: flipped(flipped(it).cumprod(at)), x)


@on_pairs("convert_element_type")
def convert(t: Translator, x: Any, **_: Any) -> Any:
    return t.space.convert(x, t.result.dtype)


@rule("complex", "real", "imag", "conj")
@on_pairs("complex", "real", "imag", "conj")
def parts(t: Translator, x: Any, *more: Any, **_: Any) -> Any:
    name, space = t.equation.primitive.name, t.space
    if name == "complex":
        return Pair(*(space.broadcast(it, t.result.shape) for it in (x, *more)))
    if name == "conj":
        pair = space.convert(x, t.result.dtype)
        return Pair(pair.real, space.map("neg", pair.imag))
    return getattr(x, name)


@rule("fft")
@on_pairs("fft")
def transform(t: Translator, x: Any, *, fft_type: Any, fft_lengths: Any) -> Any:
    function = getattr(fft, f"{fft_type.name.lower()}n")
    return t.space.on_whole(lambda it: function(it, fft_lengths).array, x)
