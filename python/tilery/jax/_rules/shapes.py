"""The primitives that make arrays, or only move their elements."""

import itertools
from typing import Any

from .._translate import Translator, rule
from .._values import Columns, Iota, Splat


@rule(
    *("copy", "name", "stop_gradient", "optimization_barrier", "layout_constraint"),
    *("random_clone", "random_wrap", "random_unwrap", "pvary"),
    takes_keys=True,
)
def identity(t: Translator, *operands: Any, **_: Any) -> list[Any]:
    return list(operands)


@rule("empty", "empty2", "zeros_like")
def zeros(t: Translator, *operands: Any, **_: Any) -> Any:
    return t.space.broadcast(t.result.dtype.type(0), t.result.shape)


@rule("iota")
def iota(t: Translator, *, dimension: int, **_: Any) -> Any:
    return Iota(t.result.shape, int(dimension), t.result.dtype)


@rule("broadcast_in_dim")
def broadcast_in_dim(t: Translator, x: Any, *, broadcast_dimensions: Any, **_: Any) -> Any:
    space, shape = t.space, t.result.shape
    lengths = dict(zip(broadcast_dimensions, space.shape(x), strict=True))
    ordered = space.transpose(x, [broadcast_dimensions.index(it) for it in sorted(lengths)])
    lined_up = space.reshape(ordered, [lengths.get(axis, 1) for axis in range(len(shape))])
    return space.broadcast(lined_up, shape)


@rule("reshape", "squeeze")
def reshape(t: Translator, x: Any, *, dimensions: Any, **_: Any) -> Any:
    if dimensions is not None and t.equation.primitive.name == "reshape":
        x = t.space.transpose(x, dimensions)
    return t.space.reshape(x, t.result.shape)


@rule("transpose")
def transpose(t: Translator, x: Any, *, permutation: Any) -> Any:
    return t.space.transpose(x, permutation)


@rule("rev")
def rev(t: Translator, x: Any, *, dimensions: Any) -> Any:
    return (
        x if isinstance(x, Splat) or not dimensions else t.space.op("rev", x, dimensions=dimensions)
    )


@rule("slice")
def slice_(t: Translator, x: Any, **params: Any) -> Any:
    if isinstance(x, Splat) or set(params["strides"] or ()) <= {1}:
        return t.space.slice(x, params["start_indices"], t.result.shape)
    return t.space.op("slice", x, **params)


@rule("pad")
def pad(t: Translator, x: Any, fill: Any, *, padding_config: Any) -> Any:
    return t.space.pad(x, fill, padding_config)


@rule("concatenate")
def concatenate(t: Translator, *parts: Any, dimension: int) -> Any:
    parts = tuple(it for it in parts if t.space.size(it))
    shape = t.result.shape
    if len(parts) == 1:
        return parts[0]
    is_index = t.result.dtype.kind == "i" and dimension == len(shape) - 1
    if is_index and len(parts) == shape[-1]:
        return Columns(parts, shape)
    return t.space.op("concatenate", *parts, dimension=dimension)


@rule("stack")
def stack(t: Translator, *parts: Any, axis: int) -> Any:
    shape = [1 if at == axis else it for at, it in enumerate(t.result.shape)]
    return concatenate(t, *(t.space.reshape(it, shape) for it in parts), dimension=axis)


@rule("split")
def split(t: Translator, x: Any, *, sizes: Any, axis: int) -> list[Any]:
    starts = itertools.accumulate(sizes, initial=0)
    return [t.space.narrow(x, axis, at, int(it)) for at, it in zip(starts, sizes, strict=False)]


@rule("unstack")
def unstack(t: Translator, x: Any, *, axis: int) -> list[Any]:
    parts = split(t, x, sizes=[1] * t.space.shape(x)[axis], axis=axis)
    return [t.space.reshape(it, t.result.shape) for it in parts]


@rule("tile")
def tile(t: Translator, x: Any, *, reps: Any) -> Any:
    space, shape = t.space, t.space.shape(x)
    apart = space.reshape(x, [it for length in shape for it in (1, length)])
    repeated = tuple(int(it) for pair in zip(reps, shape, strict=True) for it in pair)
    return space.reshape(space.broadcast(apart, repeated), t.result.shape)
