"""Compiled programs: running, estimating, timing, saving and loading them."""

import copy
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable
from typing import Any, Self

from . import _checks, _classes, _native, _nesting, _tree
from ._arguments import Arguments, Key, type_of
from ._array import Value, as_argument, wrap
from ._captures import Captures
from ._device import Device, current_device
from ._errors import ArgumentError, KindError, failure
from ._exact import exact
from ._profile import Profile
from ._spec import Spec
from ._types import TensorType
from ._vertex import Vertex
from ._vertex.bound import CARRIED, BoundVertex, Definition
from ._vertex.cache import Cache


@dataclasses.dataclass(frozen=True)
class Benchmark:
    """The host's seconds for a run, beside the simulated time. ``str()`` is a report."""

    iterations: int
    min: float
    median: float
    mean: float
    cycles: int
    simulated_seconds: float
    _text: str = dataclasses.field(repr=False)

    def __str__(self) -> str:
        return self._text


class Program:
    """A compiled function, from ``jit(f).compile(*args)``. It runs many times, from any thread.

    It pickles, with its Python vertices if the pickler can carry their functions.
    """

    _loaded: _native.Portable | None = None
    """Moves the arguments of a loaded program to where it takes them."""
    _ignores_classes = False
    """A file doesn't keep the classes of the arguments' containers."""

    def __init__(
        self,
        function: Callable[..., Any],
        device: Device,
        arguments: Arguments,
        donated: list[bool],
        plan: str,
    ) -> None:
        self._device, self._arguments = device, arguments.structure
        self._static, self._static_keys = arguments.static, arguments.static_keys()
        self._types = [type_of(leaf) for leaf in arguments.leaves]

        def trace(inputs: list[_native.Value]) -> list[_native.Value]:
            values = (wrap(device, native) for native in inputs)
            leaves, self._results = _tree.flatten(arguments.call(function, values))
            # Whatever isn't an array was fixed when the function was traced.
            self._constants = {
                at: copy.copy(it) for at, it in enumerate(leaves) if not isinstance(it, Value)
            }
            return [leaf._native for leaf in leaves if isinstance(leaf, Value)]

        with device, Captures().tracing(arguments.static) as self._captures:
            self._native = _native.Compiled(device._native, self._types, donated, plan, trace)
        self._input_names = _nesting.argument_names(function, self._arguments)
        names = enumerate(_nesting.result_names(self._results))
        self._output_names = [name for at, name in names if at not in self._constants]

    @classmethod
    def _flat(
        cls, device: Device, native: _native.Compiled, inputs: list[str], outputs: list[str]
    ) -> Self:
        """A program that no Python function made. It takes arrays by position, and gives a list."""
        program = object.__new__(cls)
        program._device, program._native, program._static = device, native, {}
        program._captures = Captures()
        program._input_names, program._output_names = inputs, _nesting.unique(outputs)
        program._types = native.argument_types
        array = _nesting.ARRAY
        program._nest(dict.fromkeys(range(len(inputs)), array), [array] * len(outputs))
        return program

    def _nest(self, arguments: Any, results: Any) -> bool:
        """Takes on the structure of two trees, and says whether they suit its arrays."""
        taken, self._arguments = _tree.flatten(arguments)
        given, self._results = _tree.flatten(results)
        self._constants = {at: it for at, it in enumerate(given) if it is not _nesting.ARRAY}
        counts = len(taken), len(given) - len(self._constants)
        return counts == (len(self._input_names), len(self._output_names))

    @classmethod
    def load(
        cls,
        path: _checks.FilePath,
        vertices: Iterable[Vertex] = (),
        *,
        device: Device | None = None,
    ) -> Self:
        """Reads and verifies a ``.tilery`` file. ``vertices`` are the custom ones that it names.

        It goes on ``device``, or on the current device if that has the file's spec, or else on a
        new one that has. It takes an array of any kind for each input.
        """
        _checks.instance(vertices, Iterable, "vertices")
        supplied, chosen = list(vertices), device or current_device()
        _checks.instance(chosen, Device, "device")
        for vertex in supplied:
            _checks.instance(vertex, Vertex, "each of vertices")

        def choose(spec: _native.Spec) -> _native.Device:
            nonlocal chosen
            if device is None and spec != chosen.spec._native:
                chosen = Device(Spec._wrap(spec), threads=chosen.threads, host=chosen.is_host)
            return chosen._native

        def bind(vertex: Vertex, params: dict[str, Any]) -> object:
            return vertex._bind(params, chosen.is_host)

        binders = [(it.name, functools.partial(bind, it)) for it in supplied]
        loaded = _native.Portable.load(_checks.path(path), choose, binders)
        program = cls._flat(chosen, loaded.compiled, loaded.inputs, loaded.outputs)
        program._loaded, program._ignores_classes = loaded, True
        if loaded.nesting is not None:
            trees = _nesting.loads(loaded.nesting)
            if trees is None or not program._nest(*trees):
                message = f"load: {path}: it doesn't describe a valid program: its nesting is wrong"
                raise failure(ArgumentError, message, "save the program again")
        return program

    def save(self, path: _checks.FilePath) -> None:
        """Writes one self-contained ``.tilery`` file, whole or not at all.

        Custom vertices are saved by name and parameters. Static arguments are built in.
        """
        arrays, positions = itertools.repeat(_nesting.ARRAY), itertools.count()
        arguments = {
            next(positions) if isinstance(key, int) else key: argument
            for key, argument in self._arguments.rebuild(arrays).items()
        }
        results = self._results.rebuild(map(self._constants.get, itertools.count(), arrays))
        self._captures.check_savable()
        self._portable().save(_checks.path(path), _nesting.dumps(arguments, results))

    def __copy__(self) -> Self:
        program = object.__new__(type(self))
        vars(program).update(vars(self))
        return program

    def __reduce__(self) -> tuple[Any, ...]:
        carried: list[BoundVertex] = []
        token = CARRIED.set(carried)
        try:
            with self._captures.running():
                contents, vertices = self._portable().to_bytes(), [it.frozen() for it in carried]
        finally:
            CARRIED.reset(token)
        kept = "_arguments", "_results", "_constants", "_static", "_ignores_classes"
        state = {name: getattr(self, name) for name in kept}
        return _unpickled, (contents, vertices, self._device.spec, self._device._options, state)

    def benchmark(
        self, iterations: int = 5, *, evict_caches: bool = False, seed: int = 0
    ) -> Benchmark:
        """Warms up, and then times runs on seeded random inputs.

        ``evict_caches`` overwrites the host's caches before each run, outside the timed part.
        """
        iterations, seed = _checks.count(iterations, "iterations"), _checks.count(seed, "seed")
        with self._captures.running():
            times = self._portable().benchmark(iterations, bool(evict_caches), seed)
        least, median, mean = times[0]
        return Benchmark(iterations, least, median, mean, *times[1:])

    @property
    def device(self) -> Device:
        """The device that it runs on."""
        return self._device

    @property
    def input_names(self) -> list[str]:
        """The name of each array that it takes: at first, the function's own, as in ``layer.w``."""
        return list(self._input_names)

    @property
    def output_names(self) -> list[str]:
        """The name of each array that it gives: a dict's keys, or else ``output0`` and so on."""
        return list(self._output_names)

    def with_names(
        self, inputs: Iterable[str] | None = None, outputs: Iterable[str] | None = None
    ) -> Self:
        """The same program with other names for its arrays, for its file and its runners."""
        program = copy.copy(self)
        if inputs is not None:
            program._input_names = _checks.names(inputs, "inputs")
        if outputs is not None:
            program._output_names = _checks.names(outputs, "outputs")
        portable = program._portable()
        program._loaded = self._loaded and portable
        return program

    def _portable(self) -> _native.Portable:
        return _native.Portable(self._native, self._input_names, self._output_names)

    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        """Runs the program, and returns what the function returns. Results stay on the device.

        The arguments must have the types and tiles that it was compiled for, but a global array
        is resharded to the layout that it was compiled for. Static arguments may be left out.
        The arrays may also be given by their ``input_names``.
        """
        if not args and kwargs and kwargs.keys() == set(self._input_names):
            return self._run([kwargs[name] for name in self._input_names])
        positions = [key for key in self._arguments.keys if isinstance(key, int)]
        if len(args) != len(positions):
            positions = list(range(len(args)))
        given: dict[Key, Any] = dict([*zip(positions, args, strict=True), *kwargs.items()])
        for key in self._static:
            if key in given:
                self._check_static(key, given.pop(key))
        if self._ignores_classes:
            leaves, structure = _tree.flatten(given)
            given = _classes.without_classes(structure).rebuild(leaves)
        return self._run(_tree.leaves_like(given, self._arguments, ("the program", "this call")))

    __call__ = run

    def _check_static(self, key: Key, value: object) -> None:
        is_same = exact(value) == self._static_keys[key]
        if is_same and not (value is self._static[key] and self._captures.has_changed(key)):
            return
        if value is self._static[key]:
            message = f"run: static argument {key}, {value!r}, has changed since it was compiled"
        else:
            message = f"run: static argument {key} was compiled as {self._static[key]!r}"
            message += f", not {value!r}"
        raise failure(ArgumentError, message, "compile the function again for this value")

    def _run(self, leaves: list[Any]) -> Any:
        if any(isinstance(leaf, TensorType) for leaf in leaves):
            message = "run: a TensorType has no data to run on"
            raise failure(KindError, message, "pass an array, or call compile(...).estimate()")
        device = self._device
        arguments = [as_argument(device, leaf) for leaf in leaves]
        if self._loaded:
            arguments = self._loaded.accept(arguments)
        else:
            arguments = [_made_like(*pair) for pair in zip(arguments, self._types, strict=True)]
        self._captures.begin()
        try:
            natives = self._native.run(arguments)
        finally:
            self._captures.end()
        results = [wrap(device, native) for native in natives]
        for position, constant in self._constants.items():
            results.insert(position, copy.copy(constant))
        return self._results.rebuild(results)

    def estimate(
        self, *, trips: Iterable[int] | int = (), branches: Iterable[bool] | bool = ()
    ) -> Profile:
        """The profile of a run on a device that holds only the arguments, with no data.

        ``trips`` has the trips of each ``while_loop`` that depends on data, and ``branches`` the
        predicate of each ``cond``, in the order in which the run would meet them; the last entry
        repeats. Without them, the profile says what it assumed.
        """
        flags = (
            _checks.items(branches, "branches") if isinstance(branches, Iterable) else [branches]
        )
        return Profile(self._native.estimate(_checks.shape(trips), [bool(it) for it in flags]))

    def schedule(self) -> str:
        """The supersteps in order with their costs, and the addresses on the fullest tile."""
        return self._native.schedule()

    def explain(self) -> str:
        """Each global op's layout and the reason, and each reshard's bytes, cause and line."""
        return self._native.explain()

    def lowered(self, after: str | None = None) -> str:
        """The graph of tile nodes, one node a line.

        ``after`` names an earlier stage: ``"trace"``, which shows the global ops, or one of the
        passes ``"lower"``, ``"hoist"``, ``"share"``, ``"fuse"`` and ``"prune"``.
        """
        return self._native.lowered(None if after is None else _checks.text(after, "after"))


def _unpickled(
    contents: bytes,
    vertices: list[tuple[Definition, dict[str, Any]]],
    spec: Spec,
    options: dict[str, Any],
    state: dict[str, Any],
) -> Program:
    """It goes on the current device if that is like the original's, and otherwise on a new one."""
    device = current_device()
    if spec != device.spec or not options.items() <= device._options.items():
        device = Device(spec, threads=device.threads, **options)
    # A program's vertices are read in the order in which they were written.
    uses, caches = iter(vertices), dict[int, Cache]()

    def bind(_: dict[str, Any]) -> BoundVertex:
        vertex, params = next(uses)
        cache = caches.setdefault(id(vertex.function), Cache(vertex.function))
        return BoundVertex(vertex, params, None if device.is_host else cache)

    binders = [(name, bind) for name in {vertex.name for vertex, _ in vertices}]
    loaded = _native.Portable.load(contents, lambda _: device._native, binders)
    program = Program._flat(device, loaded.compiled, loaded.inputs, loaded.outputs)
    vars(program).update(state, _loaded=loaded)
    program._static_keys = {key: exact(value) for key, value in program._static.items()}
    return program


def _made_like(argument: _native.Value, model: _native.Type) -> _native.Value:
    """An argument that needn't move stays the same object, so that it can be donated."""
    if argument.argument_type == model or not model.takes(argument):
        return argument
    return _native.Global.made_like(argument, model)
