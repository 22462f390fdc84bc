"""One application of a vertex, as the native module sees it."""

import contextlib
import contextvars
import inspect
import math
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from .. import _checks, _native, _params
from .._device import Device
from .._errors import ArgumentError, KindError, TileryError, failure
from .._exact import exact
from .._host import NDArray, as_array, to_tensor
from .._pickling import keep_findable
from .._types import TensorType
from . import tracing
from .cache import Cache
from .context import Context

if TYPE_CHECKING:
    from .by_numba import Kernel

Rule = Callable[..., Any]
Cycles = Rule | int | Sequence[int] | NDArray | None
Compile = Literal["trace", "numba"] | None
NamedTypes = list[tuple[str, list[int]]]


CARRIED = contextvars.ContextVar["list[BoundVertex] | None"]("carried", default=None)
"""Collects the vertices of a program that is being pickled, which then needn't be saved by name."""


class Definition(NamedTuple):
    """What ``@tl.vertex`` was given."""

    name: str
    function: Callable[..., Any]
    outputs: object
    cycles: Cycles
    scratch: Rule | int | None
    inplace: Sequence[int]
    compile: Compile
    takes_context: bool


class BoundVertex:
    """The native module calls ``trace`` if it ``is_traced``, or else ``describe`` and then ``run``.

    With no ``cache``, the function stays plain Python.
    """

    def __init__(self, vertex: Definition, params: dict[str, Any], cache: Cache | None) -> None:
        self._vertex, self._cache, self.name = vertex, cache, vertex.name
        self.function, self.params = vertex.function, params
        self.is_traced = cache is not None and vertex.compile == "trace"
        self.kernel: Kernel | None = None
        self._inputs: list[TensorType] = []
        self.outputs: list[TensorType] = []
        # The operand whose memory each output takes over, and then any that are only given up.
        self._homes: list[int | None] = []
        # For a function that fills its outputs: those that follow its inputs as arguments.
        self._filled: list[int] = []

    def describe(
        self, operands: NamedTypes
    ) -> tuple[list[tuple[str, list[int], int | None]], int | list[int] | None, int]:
        self._declare(operands)
        vertex, types = self._vertex, self._all_outputs()
        self._shapes = [it.shape for it in self._inputs]
        self._dtypes = [it.dtype for it in self._inputs]
        self._output_forms = [(it.shape, it.dtype) for it in types]
        if vertex.compile == "numba":
            self._filled = self._outputs_taken()
            self.kernel = None if self._cache is None else self._compiled(self._cache)
        natives = zip((it._native for it in types), self._homes, strict=True)
        cycles, scratch = self._cycles(), self._amount(self._evaluate(vertex.scratch))
        return [(it.dtype, it.shape, home) for it, home in natives], cycles, scratch or 0

    def run(self, tile: int, shard: int, operands: list[Any]) -> list[bytes] | tuple[Any, ...]:
        """The bytes of each output. If a type may be wrong, tensors for the caller to check."""
        for position in self._vertex.inplace:
            operands[position] = bytearray(operands[position])
        wrap: Callable[..., Any] = np.ndarray
        inputs = list(map(wrap, self._shapes, self._dtypes, operands))
        outputs = self._call(inputs, tile, shard)
        if len(outputs) == 1 == len(self._output_forms):
            [only], [(shape, dtype)] = outputs, self._output_forms
            if type(only) is np.ndarray and only.dtype is dtype and only.shape == shape:
                return [only.tobytes()]
        forms = [type(it) is np.ndarray and (it.shape, it.dtype) for it in outputs]
        if forms == self._output_forms:
            return [it.tobytes() for it in outputs]
        return tuple(map(to_tensor, outputs))

    def trace(self, operands: NamedTypes) -> _native.Trace:
        self._declare(operands)
        assert self._cache is not None
        return self._cache.get((self._types_key(), exact(self.params)), self._trace_anew)

    def frozen(self) -> tuple[Definition, dict[str, Any]]:
        """What it takes to make this application again. Its rules become their answers."""
        vertex = self._vertex._replace(
            function=keep_findable(self.function),
            outputs=tuple(self.outputs),
            cycles=self._cycles(),
            scratch=self._amount(self._evaluate(self._vertex.scratch)),
        )
        return vertex, self.params

    def check_savable(self) -> None:
        """The native module asks this of each vertex in turn, as it writes a program."""
        if (carried := CARRIED.get()) is not None:
            return carried.append(self)
        for name, value in self.params.items():
            if not _survives_saving(value):
                raise failure(
                    KindError,
                    f"save: parameter {name!r} of vertex `{self._vertex.name}` is a "
                    f"{type(value).__name__} that a file can't give back",
                    "use None, numbers, strings and tuples of them; pass arrays as operands",
                )

    def _call(self, inputs: list[Any], tile: Any, shard: Any) -> list[Any]:
        """Every output, with the operands that are only given up."""
        vertex, params, homes = self._vertex, self.params, self._homes
        if vertex.takes_context:
            params = {**params, "ctx": Context(tile, shard)}
        if vertex.compile == "numba":
            return self._fill(inputs, params)
        returned = self.function(*inputs, **params)
        if type(returned) is np.ndarray and len(homes) == 1 and self.outputs:
            return [returned]
        count = len(self.outputs)
        if returned is None:
            outputs = [inputs[it] for it in homes[:count] if it is not None]
        elif isinstance(returned, tuple) or (count > 1 and isinstance(returned, list)):
            outputs = list(returned)
        else:
            outputs = [returned]
        for position, output in enumerate(outputs):
            if type(output) is not np.ndarray and position < count:
                outputs[position] = _typed(output, self.outputs[position])
        if len(homes) > count:
            outputs += [inputs[it] for it in self._only_given_up()]
        return outputs

    def _fill(self, inputs: list[Any], params: dict[str, Any]) -> list[Any]:
        pairs = zip(self._output_forms, self._homes, strict=True)
        outputs = [np.zeros(*form) if home is None else inputs[home] for form, home in pairs]
        arguments = [*inputs, *(outputs[it] for it in self._filled)]
        if self.kernel is not None:
            self.kernel.call(arguments, params.get("ctx"))
        elif self.function(*arguments, **params) is not None:
            message = f"vertex `{self.name}` returns a value, which would be lost"
            raise failure(KindError, message, 'with compile="numba", fill the outputs instead')
        return outputs

    def _outputs_taken(self) -> list[int]:
        """The function may leave out the outputs that are in place, since it has them as inputs."""
        every = list(range(len(self.outputs)))
        keywords = {**self.params, **({"ctx": None} if self._vertex.takes_context else {})}
        for taken in [it for it in every if self._homes[it] is None], every:
            with contextlib.suppress(TypeError):
                inspect.signature(self.function).bind(*self._inputs, *taken, **keywords)
                return taken
        message = (
            f"vertex `{self.name}` can't take {len(self._inputs)} inputs and {len(every)} outputs"
            + "".join(f", and {name}=" for name in self.params)
        )
        remedy = 'with compile="numba" the outputs follow the inputs as arguments: def f(x, out)'
        raise failure(KindError, message, remedy)

    def _compiled(self, cache: Cache) -> "Kernel":
        try:
            from . import by_numba
        except ImportError as error:
            message = f'vertex `{self.name}` has compile="numba", which needs Numba: {error}'
            raise failure(KindError, message, 'pip install "tilery[numba]"') from None
        # The pointers to the outputs follow those to the inputs.
        first, types = len(self._inputs), [*self._inputs, *self._all_outputs()]
        moved = {home: first + at for at, home in enumerate(self._homes) if home is not None}
        pointers = [
            *(moved.get(it, it) for it in range(first)),
            *(first + it for it in self._filled),
        ]
        arrays = [
            by_numba.Array(it, types[it].shape, types[it].dtype, it >= first) for it in pointers
        ]
        call = by_numba.Call(
            self.name, self.function, arrays, len(types), self._vertex.takes_context
        )
        return by_numba.Kernel(call, self.params, cache)

    def _trace_anew(self) -> _native.Trace:
        vertex, device = self._vertex, Device(host=True)

        def body(natives: list[_native.Value]) -> list[_native.Value]:
            *inputs, tile, shard = tracing.stand_ins(device, natives, vertex.inplace)
            with device, tracing.explaining_failures(self.name):
                outputs = tracing.values(self._call(inputs, tile, shard))
            with device:
                return tracing.checked(self.name, outputs, self._all_outputs())

        shards = [it._native for it in self._inputs]
        in_place = [(home, at) for at, home in enumerate(self._homes) if home is not None]
        cycles, scratch = self._cycles(), self._amount(self._evaluate(vertex.scratch))
        return _native.Trace(device._native, self.name, shards, body, in_place, cycles, scratch)

    def _declare(self, operands: NamedTypes) -> None:
        self._inputs = [TensorType(shape, dtype) for dtype, shape in operands]
        self.outputs = self._output_types()
        self._homes = [None] * len(self.outputs)
        for operand in self._vertex.inplace:
            self._find_home(operand)

    def _types_key(self) -> Hashable:
        return tuple((it.shape, it.dtype) for it in self._inputs)

    def _all_outputs(self) -> list[TensorType]:
        return [*self.outputs, *(self._inputs[it] for it in self._only_given_up())]

    def _evaluate(self, rule: Any) -> Any:
        return rule(*self._inputs, **self.params) if callable(rule) else rule

    def _cycles(self) -> int | list[int] | None:
        given = self._evaluate(self._vertex.cycles)
        if isinstance(given, np.ndarray):
            given = given.tolist()
        if isinstance(given, list | tuple | range):
            return [self._count(it) for it in given]
        return self._amount(given)

    def _amount(self, amount: object) -> int | None:
        return None if amount is None else self._count(amount)

    def _count(self, amount: object) -> int:
        if isinstance(amount, float | np.floating) and math.isfinite(amount):
            amount = math.ceil(amount)
        return _checks.count(amount, f"an estimate of vertex `{self.name}`")

    def _output_types(self) -> list[TensorType]:
        rule = self._vertex.outputs
        declared = (self._inputs[:1] or None) if rule is None else self._evaluate(rule)
        types: list[Any] = list(declared) if isinstance(declared, tuple | list) else [declared]
        if not all(isinstance(it, TensorType) for it in types):
            raise failure(
                KindError,
                f"the outputs of vertex `{self.name}` are {declared!r}",
                "give outputs= a function that returns a TensorType, or a tuple of them",
            )
        return types

    def _find_home(self, operand: int) -> None:
        """Gives the operand's memory to the first output of its type that has none yet."""
        if operand >= len(self._inputs):
            message = f"vertex `{self.name}` has no operand {operand} to work on in place"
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
    return output if isinstance(output, tracing.Tracer) else as_array(output)


def _survives_saving(value: object) -> bool:
    if type(value) is tuple:
        return isinstance(shown(value), list) and all(map(_survives_saving, value))
    if type(value) is int:
        return abs(value) < 2**127
    return type(value) in (type(None), bool, float, str)


def shown(value: object) -> Any:
    """A parameter for the program's text. A vertex itself can take anything."""
    with contextlib.suppress(TileryError):
        if not isinstance(value, np.ndarray):
            return _params.plain(value)
    return f"<{type(value).__name__}>"
