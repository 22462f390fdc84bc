"""Custom vertices written in Python."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .. import _captures, _checks
from .._array import device_of, run_map
from .._errors import ArgumentError, failure
from .._map import Mappable
from .._pickling import Decorated
from .bound import BoundVertex, Compile, Cycles, Definition, Rule, shown
from .cache import Cache


class Vertex(Mappable, Decorated):
    """A function of one shard, from ``@tl.vertex``. Calling it is short for ``tile_map``."""

    def __init__(
        self,
        function: Callable[..., Any],
        outputs: object = None,
        cycles: Cycles = None,
        scratch: Rule | int | None = None,
        inplace: Iterable[int] | int = (),
        compile: Compile = None,
    ) -> None:
        _checks.function(function, "a vertex")
        _check_compile(compile)
        if compile == "numba":
            function = getattr(function, "py_func", function)
        functools.update_wrapper(self, function, updated=())
        self.name: str = getattr(function, "__name__", type(function).__name__)
        takes_context = False
        with contextlib.suppress(ValueError):  # Some built-in functions have no signature.
            takes_context = "ctx" in inspect.signature(function).parameters
        rules = outputs, cycles, scratch, _checks.shape(inplace)
        self._definition = Definition(self.name, function, *rules, compile, takes_context)
        self._cache = Cache(function, outputs, cycles, scratch)

    def _bind(self, params: dict[str, Any], is_host: bool) -> BoundVertex:
        """The mirror compiles nothing, so that it checks what the tiles do."""
        return BoundVertex(self._definition, params, None if is_host else self._cache)

    def _run(self, operands: Sequence[Any], params: dict[str, Any], **options: Any) -> list[Any]:
        device = device_of(operands)
        # A gradient needs the ops of a traced vertex, even on the mirror.
        bound = self._bind(params, device.is_host and not device._native.is_differentiating)
        texts = {name: shown(value) for name, value in params.items()}
        options["given_up"] = (*options["given_up"], *self._definition.inplace)
        results = run_map(self.name, operands, texts, vertex=bound, **options)
        captures = _captures.current.captures
        if captures is not None and device._native.is_tracing:
            if bound.is_traced:
                captures.watch(bound.function)
            else:
                captures.add(bound)
        return results[: len(bound.outputs)]

    def __repr__(self) -> str:
        return f"<vertex {self.name}>"


def _check_compile(compile: object) -> None:
    if compile is not None and not (isinstance(compile, str) and compile in ("trace", "numba")):
        remedy = 'give "trace" for NumPy code, "numba" for loops, or None for plain Python'
        raise failure(ArgumentError, f"vertex: compile is {compile!r}", remedy)


def vertex(
    outputs: object = None,
    cycles: Cycles = None,
    scratch: Rule | int | None = None,
    inplace: Iterable[int] | int = (),
    *,
    compile: Compile = None,
) -> Any:
    """Decorates a function of one shard's NumPy inputs that returns that shard's outputs.

    ``outputs``, ``cycles`` and ``scratch`` (bytes) are functions of the input shards'
    ``TensorType``s, or fixed values. ``outputs`` gives one type or a tuple, and defaults to the
    first input's. The ``**params`` of ``tile_map`` reach all four functions. ``cycles`` may also
    give one number for each shard, so that uneven work shows as waiting.

    The inputs are read-only, except those listed in ``inplace``, which the caller gives up. A
    function that only changes those may return nothing. One with a ``ctx`` keyword gets
    ``ctx.tile`` and ``ctx.shard``. The shards run in order on the calling thread, so ``print`` and
    ``pdb`` work. Under ``jit``, each call sees the parameters and the variables as they were when
    it was traced.

    ``compile`` runs it at native speed, everywhere but on the mirror. ``"trace"`` turns the same
    NumPy code into built-in ops, once for each set of types and parameters. ``"numba"`` is for
    loops and branches: the outputs then follow the inputs as arguments, for the function to fill.

    >>> import numpy as np, tilery as tl
    >>> @tl.vertex(cycles=lambda x, by: 2 * x.size)
    ... def roll(x, by):
    ...     return np.roll(x, by)
    >>> np.asarray(roll(tl.tile_put_sharded([[1, 2, 3]], [0]), by=1)).tolist()
    [[3, 1, 2]]
    """
    first: Any = outputs
    _check_compile(compile)
    if callable(first) and cycles is scratch is None and not _checks.shape(inplace):
        return _VertexOrDecorator(first, compile=compile)
    return functools.partial(
        Vertex, outputs=outputs, cycles=cycles, scratch=scratch, inplace=inplace, compile=compile
    )


class _VertexOrDecorator(Vertex):
    """``vertex(f)``: a bare decorator, unless it is next given a function. Then ``f`` is a rule."""

    def __call__(self, /, *xs: Any, **params: Any) -> Any:
        if len(xs) == 1 and callable(xs[0]):
            return Vertex(xs[0], self._definition.function, compile=self._definition.compile)
        return super().__call__(*xs, **params)
