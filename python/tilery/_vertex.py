"""Custom vertices written in NumPy."""

import contextlib
import functools
import inspect
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _captures, _checks, _native, _params
from ._array import device_of, run_map
from ._errors import ArgumentError, KindError, TileryError, failure
from ._host import as_array, to_tensor
from ._map import Mappable
from ._types import TensorType

Rule = Callable[..., Any]


class Context(NamedTuple):
    """Where a vertex is running. A function with a ``ctx`` keyword gets one."""

    tile: int
    shard: int


class Vertex(Mappable):
    """A function of one shard, from ``@tl.vertex``. Calling it is short for ``tile_map``."""

    def __init__(
        self,
        function: Callable[..., Any],
        outputs: object = None,
        cycles: Rule | int | None = None,
        scratch: Rule | int | None = None,
        inplace: Iterable[int] | int = (),
    ) -> None:
        _checks.function(function, "a vertex")
        functools.update_wrapper(self, function, updated=())
        self.name: str = getattr(function, "__name__", type(function).__name__)
        self._function = function
        self._outputs, self._cycles, self._scratch = outputs, cycles, scratch
        self._inplace = _checks.shape(inplace)
        self._takes_context = False
        with contextlib.suppress(ValueError):  # Some built-in functions have no signature.
            self._takes_context = "ctx" in inspect.signature(function).parameters

    def _run(self, operands: Sequence[Any], params: dict[str, Any], **options: Any) -> list[Any]:
        bound = BoundVertex(self, params)
        shown = {name: _shown(value) for name, value in params.items()}
        options["given_up"] = (*options["given_up"], *self._inplace)
        results = run_map(self.name, operands, shown, vertex=bound, **options)
        captures = _captures.current.captures
        if captures is not None and device_of(operands)._native.is_tracing:
            captures.add(bound)
        return results[: len(bound.outputs)]

    def __repr__(self) -> str:
        return f"<vertex {self.name}>"


class BoundVertex:
    """One application of a vertex. The native module calls ``describe`` once, and then ``run``."""

    def __init__(self, vertex: Vertex, params: dict[str, Any]) -> None:
        self._vertex, self.name = vertex, vertex.name
        self.function, self.params = vertex._function, params
        self._inputs: list[TensorType] = []
        self.outputs: list[TensorType] = []
        # The operand whose memory each output takes over, and then any that are only given up.
        self._homes: list[int | None] = []

    def describe(
        self, operands: list[tuple[str, list[int]]]
    ) -> tuple[list[tuple[str, list[int], int | None]], int | None, int]:
        vertex = self._vertex
        self._inputs = [TensorType(shape, dtype) for dtype, shape in operands]
        self.outputs = self._output_types()
        self._homes = [None] * len(self.outputs)
        for operand in vertex._inplace:
            self._find_home(operand)

        types = [*self.outputs, *(self._inputs[it] for it in self._only_given_up())]
        natives = zip((it._native for it in types), self._homes, strict=True)
        cycles, scratch = self._amount(vertex._cycles), self._amount(vertex._scratch)
        return [(it.dtype, it.shape, home) for it, home in natives], cycles, scratch or 0

    def run(self, tile: int, shard: int, operands: list[bytearray]) -> list[_native.Tensor]:
        vertex = self._vertex
        inputs = []
        for position, (data, type_) in enumerate(zip(operands, self._inputs, strict=True)):
            view = (
                memoryview(data) if position in vertex._inplace else memoryview(data).toreadonly()
            )
            inputs.append(np.frombuffer(view, type_.dtype).reshape(type_.shape))

        context = {"ctx": Context(tile, shard)} if vertex._takes_context else {}
        returned = self.function(*inputs, **self.params, **context)
        if returned is None:
            outputs = [inputs[it] for it in self._homes[: len(self.outputs)] if it is not None]
        elif isinstance(returned, tuple) or (isinstance(returned, list) and len(self.outputs) > 1):
            outputs = list(returned)
        else:
            outputs = [returned]
        for position, type_ in enumerate(self.outputs[: len(outputs)]):
            outputs[position] = _typed(outputs[position], type_)
        return [to_tensor(it) for it in (*outputs, *(inputs[it] for it in self._only_given_up()))]

    def check_savable(self) -> None:
        for name, value in self.params.items():
            if not _survives_saving(value):
                raise failure(
                    KindError,
                    f"save: parameter {name!r} of vertex `{self._vertex.name}` is a "
                    f"{type(value).__name__} that a file can't give back",
                    "use None, numbers, strings and tuples of them; pass arrays as operands",
                )

    def _evaluate(self, rule: Any) -> Any:
        return rule(*self._inputs, **self.params) if callable(rule) else rule

    def _amount(self, rule: object) -> int | None:
        if rule is None:
            return None
        amount = self._evaluate(rule)
        if isinstance(amount, float) and math.isfinite(amount):
            amount = math.ceil(amount)
        return _checks.count(amount, f"an estimate of vertex `{self._vertex.name}`")

    def _output_types(self) -> list[TensorType]:
        rule = self._vertex._outputs
        declared = (self._inputs[:1] or None) if rule is None else self._evaluate(rule)
        types: list[Any] = list(declared) if isinstance(declared, tuple | list) else [declared]
        if not all(isinstance(it, TensorType) for it in types):
            raise failure(
                KindError,
                f"the outputs of vertex `{self._vertex.name}` are {declared!r}",
                "give outputs= a function that returns a TensorType, or a tuple of them",
            )
        return types

    def _find_home(self, operand: int) -> None:
        """Gives the operand's memory to the first output of its type that has none yet."""
        if operand >= len(self._inputs):
            message = f"vertex `{self._vertex.name}` has no operand {operand} to work on in place"
            raise failure(ArgumentError, message, f"it was given {len(self._inputs)}")
        for position, output in enumerate(self.outputs):
            if self._homes[position] is None and output == self._inputs[operand]:
                self._homes[position] = operand
                return
        self._homes.append(operand)

    def _only_given_up(self) -> list[int]:
        return [it for it in self._homes[len(self.outputs) :] if it is not None]


def _typed(output: Any, declared: TensorType) -> Any:
    """A plain Python number takes the declared dtype if that keeps its kind, and it fits."""
    kinds = {bool: "b", int: "iufV", float: "fV"}.get(type(output), "")
    if declared.dtype.kind in kinds:
        with contextlib.suppress(OverflowError):
            return np.array(output, declared.dtype)
    return as_array(output)


def _survives_saving(value: object) -> bool:
    if type(value) is tuple:
        return isinstance(_shown(value), list) and all(map(_survives_saving, value))
    if type(value) is int:
        return abs(value) < 2**127
    return type(value) in (type(None), bool, float, str)


def _shown(value: object) -> Any:
    """A parameter for the program's text. A vertex itself can take anything."""
    with contextlib.suppress(TileryError):
        if not isinstance(value, np.ndarray):
            return _params.plain(value)
    return f"<{type(value).__name__}>"


def vertex(
    outputs: object = None,
    cycles: Rule | int | None = None,
    scratch: Rule | int | None = None,
    inplace: Iterable[int] | int = (),
) -> Any:
    """Decorates a function of one shard's NumPy inputs that returns that shard's outputs.

    ``outputs``, ``cycles`` and ``scratch`` (bytes) are functions of the input shards'
    ``TensorType``s, or fixed values. ``outputs`` gives one type or a tuple, and defaults to the
    first input's. The ``**params`` of ``tile_map`` reach all four functions.

    The inputs are read-only, except those listed in ``inplace``, which the caller gives up. A
    function that only changes those may return nothing. One with a ``ctx`` keyword gets
    ``ctx.tile`` and ``ctx.shard``. The shards run in order on the calling thread, so ``print`` and
    ``pdb`` work. Under ``jit``, each call sees the parameters and the variables as they were when
    it was traced.

    >>> import numpy as np, tilery as tl
    >>> @tl.vertex(cycles=lambda x, by: 2 * x.size)
    ... def roll(x, by):
    ...     return np.roll(x, by)
    >>> np.asarray(roll(tl.tile_put_sharded([[1, 2, 3]], [0]), by=1)).tolist()
    [[3, 1, 2]]
    """
    first: Any = outputs
    if callable(first) and cycles is scratch is None and not _checks.shape(inplace):
        return _VertexOrDecorator(first)
    return functools.partial(
        Vertex, outputs=outputs, cycles=cycles, scratch=scratch, inplace=inplace
    )


class _VertexOrDecorator(Vertex):
    """``vertex(f)``: a bare decorator, unless it is next given a function. Then ``f`` is a rule."""

    def __call__(self, /, *xs: Any, **params: Any) -> Any:
        if len(xs) == 1 and callable(xs[0]):
            return Vertex(xs[0], outputs=self._function)
        return super().__call__(*xs, **params)
