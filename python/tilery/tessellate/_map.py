"""``tile_map``, and what it can run on a shard."""

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import partial_eval

from .. import _control
from .._errors import ArgumentError, KindError, UnsupportedError, failure
from ..jax._spaces import Shards
from ..jax._translate import Translator
from ._array import Tiles, TileShardedArray, as_tiles, shards, unpacked
from ._primitive import tile_primitive


class CppName(type):
    """A name that only describes TessellateIPU's C++. It can be imported, and fails when used."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        message = f"{cls.__name__} is a part of TessellateIPU's C++ side, or unknown to Tilery"
        remedy = "use tile_map, with a Python body for each custom vertex"
        raise failure(UnsupportedError, message, remedy)

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return CppName(f"{cls.__name__}.{name}", (), {})


class ShardPrimitive(Primitive):  # type: ignore[misc]
    """A primitive of one shard that ``jax.lax`` doesn't have. Its ``impl`` is a JAX function."""

    def types(self, avals: Sequence[Any], params: dict[str, Any]) -> Any:
        """Those of its results."""
        return jax.tree.leaves(jax.eval_shape(functools.partial(self.impl, **params), *avals))

    def on_tiles(self, space: Shards, operands: Sequence[Any], params: dict[str, Any]) -> list[Any]:
        """Its results, from Tilery's tile arrays."""
        return Translator(space).inline(functools.partial(self.impl, **params), operands)

    def bind(self, *operands: Any, **params: Any) -> Any:
        """Outside a map, it is its meaning."""
        return self.impl(*operands, **params)


def shard_primitive(
    name: str, meaning: Callable[..., Any], on_tiles: Callable[..., Any] | None = None
) -> ShardPrimitive:
    """``on_tiles`` takes the space, the operands and the parameters."""
    primitive = ShardPrimitive(name)
    primitive.def_impl(meaning)
    if on_tiles is not None:
        primitive.__dict__["on_tiles"] = lambda space, operands, params: on_tiles(
            space, *operands, **params
        )
    return primitive


# A primitive's parameters change between versions of JAX, and those of its function don't.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{it: getattr(lax, f"bitwise_{it}") for it in ("and", "or", "xor", "not")},
    # The IPU's vertex takes the case for true first, which is the reverse of JAX's order.
    "select_n": lambda which, *cases: lax.select_n(
        which, *cases[:: -1 if which.dtype == bool else 1]
    ),
    "iota": lax.broadcasted_iota,
    "concatenate": lambda *parts, dimension: lax.concatenate(parts, dimension),
    "sort": lambda *operands, **params: lax.sort(operands, **params),
    "argmax": lambda x, axes, index_dtype: lax.argmax(x, axes[0], index_dtype),
    "argmin": lambda x, axes, index_dtype: lax.argmin(x, axes[0], index_dtype),
    "dynamic_slice": lambda x, *starts, slice_sizes: lax.dynamic_slice(x, starts, slice_sizes),
    "dynamic_update_slice": lambda x, block, *starts: lax.dynamic_update_slice(x, block, starts),
}
_WITHOUT_EFFECT = {"weak_type", "update_jaxpr", "update_consts", "ipu_vertex_type"}


def _of_one_shard(primitive: Primitive) -> ShardPrimitive:
    if isinstance(primitive, ShardPrimitive):
        return primitive
    name = primitive.name.replace("-", "_")
    if vars(lax).get(f"{name}_p") == primitive:
        function = _FUNCTIONS.get(name, getattr(lax, name, None)) or primitive.bind

        def meaning(*operands: Any, **params: Any) -> Any:
            return function(*operands, **{it: params[it] for it in params.keys() - _WITHOUT_EFFECT})

        return shard_primitive(name, meaning)
    if inspect.ismethod(primitive.impl):
        message = f"tile_map: the primitive {primitive.name} has no Python body, and C++ can't run"
        remedy = f"give it one in jax.numpy: {primitive.name}_p.def_impl(lambda x: ...)"
        raise failure(UnsupportedError, message, remedy)
    return shard_primitive(name, primitive.impl)


class _Work:
    """What a map runs. It is the parameter of an equation, so it is hashable."""

    def __init__(self, primitive: ShardPrimitive, params: dict[str, Any], types: list[Any]) -> None:
        self.primitive, self.params, self.types = primitive, params, types

    def __repr__(self) -> str:
        return str(self.primitive.name)


def tile_map(
    primitive: Primitive | None,
    *args: TileShardedArray,
    tiles: Iterable[int] | None = None,
    sync: bool = False,
    **params: Any,
) -> Any:
    """Runs a primitive on each shard, where it lies. Several results come as a tuple.

    ``tiles`` is for a primitive with no operands, and ``sync`` first aligns the tiles' clocks.
    """
    arrays, placed = unpacked("tile_map", args)
    if primitive is None:
        return args
    if isinstance(primitive, CppName):
        primitive()
    if not isinstance(primitive, Primitive):
        message = f"tile_map: expected a JAX primitive, and got {primitive!r}"
        raise failure(KindError, message, "give one such as jax.lax.add_p")
    distinct = {*placed, *([] if tiles is None else [as_tiles(tiles)])}
    if len(distinct) != 1:
        message = f"tile_map: it needs one list of tiles, and has {sorted(distinct)}"
        raise failure(ArgumentError, message, "put the operands on the same tiles, or give tiles=")
    own, (where,) = _of_one_shard(primitive), distinct
    work = _Work(
        own,
        params,
        own.types(
            [
                jax.core.ShapedArray(it.tile_shape, jax.dtypes.canonicalize_dtype(it.dtype))
                for it in args
            ],
            params,
        ),
    )
    results = [
        TileShardedArray(it, where)
        for it in _map_p.bind(*arrays, work=work, tiles=where, sync=bool(sync))
    ]
    return results[0] if len(results) == 1 and not primitive.multiple_results else tuple(results)


def _meaning(*arrays: Any, work: _Work, tiles: Tiles, sync: bool) -> Any:
    of_one = functools.partial(work.primitive.impl, **work.params)
    return jax.tree.leaves(jax.vmap(lambda its: of_one(*its), axis_size=len(tiles))(arrays))


def _on_tiles(t: Translator, *arrays: Any, work: _Work, tiles: Tiles, sync: bool) -> list[Any]:
    space, operands = Shards(t.space.device, tiles), [shards(t, it, tiles) for it in arrays]
    if sync and operands:
        _control.tile_data_barrier(operands[0])
    return [space.array(it).array for it in work.primitive.on_tiles(space, operands, work.params)]


def _types(*avals: Any, work: _Work, tiles: Tiles, sync: bool) -> list[Any]:
    return [jax.ShapeDtypeStruct((len(tiles), *it.shape), it.dtype) for it in work.types]


_map_p = tile_primitive("tile_map", _meaning, _on_tiles, _types)
# A map that nothing uses stays, since it may have set seeds, or be there to be timed.
partial_eval.dce_rules[_map_p] = lambda used, equation: ([True] * len(equation.invars), equation)
