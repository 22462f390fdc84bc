"""Custom vertices. Their C++ can't run here, so each has a Python body in its place."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from .._array import device_of
from .._errors import ArgumentError, UnsupportedError, failure
from .._types import TensorType
from .._vertex import Vertex
from .._vertex.tracer import Tracer
from ..jax._spaces import Shards, Whole
from ..jax._translate import Translator
from ._map import ShardPrimitive

Body = Callable[..., Any]


class _Declared(NamedTuple):
    """What a declaration says of a vertex, for some types of shards."""

    outputs: Mapping[str, Any]
    constants: Mapping[str, Any] | None
    temporaries: Mapping[str, Any] | None
    cycles: int | None


class _CustomPrimitive(ShardPrimitive):
    """It runs as one vertex, with the cycles and the memory that its declaration gives."""

    def __init__(
        self, name: str, inputs: Sequence[str], declare: Callable[..., _Declared], body: Body | None
    ) -> None:
        super().__init__(name)
        self._inputs, self._declare, self._body = list(inputs), declare, body

    def types(self, avals: Sequence[Any], params: dict[str, Any]) -> list[Any]:
        if self._body is None and inspect.ismethod(self.impl):
            arguments = ", ".join(self._inputs)
            message = f"tile_map: {self.name}_p is a C++ vertex, which Tilery can't run"
            remedy = (
                f"give it a Python body: add body=lambda {arguments}: ... in NumPy to its "
                f"declaration, or call {self.name}_p.def_impl(lambda {arguments}: ...) in jax.numpy"
            )
            raise failure(UnsupportedError, message, remedy)
        if len(avals) != len(self._inputs):
            message = f"tile_map: {self.name}_p takes {self._inputs}, and got {len(avals)} arrays"
            raise failure(ArgumentError, message, "give one array for each")
        return list(self._declare(avals, params).outputs.values())

    def impl(self, *operands: Any, **params: Any) -> Any:
        """On another backend, JAX calls the NumPy body. ``def_impl`` replaces this."""
        avals = list(map(jax.typeof, operands))
        body = self._with_constants(self._declare(avals, params), params)
        types = self.types(avals, params)
        return jax.pure_callback(
            lambda *shards: jax.tree.leaves(body(*map(np.array, shards))),
            types,
            *operands,
            vmap_method="sequential",
        )

    def on_tiles(self, space: Shards, operands: Sequence[Any], params: dict[str, Any]) -> list[Any]:
        declared = self._declare(
            [jax.core.ShapedArray(it.tile_shape, it.dtype) for it in operands], params
        )
        held = [*(declared.constants or {}).values(), *(declared.temporaries or {}).values()]
        in_place = [at for at, name in enumerate(self._inputs) if name in declared.outputs]
        if self._body is None:
            body = _translated(functools.partial(self.impl, **params), space)
        else:
            body = self._with_constants(declared, params)

        def function(*shards: Any) -> Any:
            return body(*shards)

        function.__name__ = self.name
        vertex = Vertex(
            function,
            tuple(TensorType(it.shape, it.dtype) for it in declared.outputs.values()),
            declared.cycles or None,
            sum(it.size * it.dtype.itemsize for it in held),
            in_place,
            "trace" if self._body is None else None,
        )
        with space.device:
            return vertex._run(
                [it._alias(self.name) for it in operands], {}, tiles=space.tiles, given_up=()
            )

    def _with_constants(self, declared: _Declared, params: dict[str, Any]) -> Body:
        assert self._body is not None
        named = inspect.signature(self._body).parameters
        constants = {it: data for it, data in (declared.constants or {}).items() if it in named}
        return functools.partial(self._body, **constants, **params)


def _translated(function: Body, space: Shards) -> Body:
    """A JAX function as the body of a traced vertex. The mirror leaves it to JAX."""

    def body(*shards: Any) -> Any:
        if space.device.is_host:
            return tuple(map(np.asarray, jax.tree.leaves(function(*shards))))
        operands = [it.value for it in shards]
        whole = Whole(device_of(operands))
        return tuple(
            Tracer.of(whole.array(it)) for it in Translator(whole).inline(function, operands)
        )

    return body


def create_ipu_tile_primitive_v2(
    pname: str,
    vname: str,
    initializer_fn: Body,
    gp_filename: str | None = None,
    *,
    body: Body | None = None,
) -> ShardPrimitive:
    """``declare_ipu_tile_primitive``, as a function."""
    inputs = list(inspect.signature(initializer_fn).parameters)
    return _CustomPrimitive(
        pname, inputs, lambda avals, _: _Declared(*initializer_fn(*avals)), body
    )


def declare_ipu_tile_primitive(
    vname: str, gp_filename: str | None = None, *, body: Body | None = None
) -> Callable[[Body], ShardPrimitive]:
    """Decorates a function from the shards' types to ``(outputs, constants, temporaries, cycles)``.

    The first three are dicts by name. An output that has an input's name takes over its memory.

    ``vname`` and ``gp_filename`` name C++, which isn't read. ``body`` stands in for it: a NumPy
    function of the shards, of the map's parameters, and of any constants that it names. Or else
    give the primitive's ``def_impl`` a ``jax.numpy`` function with no loops, which is much faster.
    """
    return lambda declare: create_ipu_tile_primitive_v2(
        declare.__name__.removesuffix("_p"), vname, declare, gp_filename, body=body
    )


def create_ipu_tile_primitive(
    pname: str,
    vname: str,
    inputs: Sequence[str],
    outputs: Mapping[str, Any],
    constants: Mapping[str, Body] | None = None,
    tmp_space: Any = None,
    gp_filename: str | None = None,
    perf_estimate: int = 0,
    *,
    body: Body | None = None,
) -> ShardPrimitive:
    """A custom vertex, with a ``body`` as for ``declare_ipu_tile_primitive``.

    Each of ``outputs``, and ``tmp_space``, is a type or the position of an input that has it. Each
    of ``constants`` is a function of the inputs' types, the outputs' and the parameters.
    """

    def declare(avals: Sequence[Any], params: dict[str, Any]) -> _Declared:
        def typed(given: Mapping[str, Any]) -> dict[str, Any]:
            return {name: avals[it] if isinstance(it, int) else it for name, it in given.items()}

        results = typed(outputs)
        data = {
            it: make(avals, list(results.values()), params)
            for it, make in (constants or {}).items()
        }
        return _Declared(
            results, data, None if tmp_space is None else typed({"tmp": tmp_space}), perf_estimate
        )

    return _CustomPrimitive(pname, inputs, declare, body)


def register_ipu_tile_primitive(primitive: Any, translation: Body) -> None:
    """The translation only describes C++, so it isn't kept. ``tile_map`` runs the ``def_impl``."""
