"""Compiling Python functions."""

import functools
import inspect
import types
from collections.abc import Callable, Iterable
from typing import Any, overload

from . import _checks, _tree
from ._arguments import Arguments, Key, is_among, type_of
from ._array import as_argument, device_of, wrap
from ._device import Device
from ._errors import ArgumentError, failure
from ._pickling import Decorated
from ._program import Program


class Jitted(Decorated):
    """A function that is compiled once for each device, static values and argument types."""

    def __init__(
        self,
        function: Callable[..., Any],
        static_argnums: Iterable[int] | int | None,
        static_argnames: Iterable[str] | str | None,
        donate_argnums: Iterable[int] | int | None,
        plan: str,
    ) -> None:
        _checks.function(function, "what jit compiles")
        functools.update_wrapper(self, function, updated=())
        self._function, self._plan = function, _checks.plan(plan)
        self._static, self._donated = marked_arguments(
            function, static_argnums, static_argnames, donate_argnums
        )

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        arguments = Arguments(args, kwargs, self._static)
        device = device_of(arguments.leaves)
        if arguments.has_handles:
            return self._writing_back(device, arguments, args, kwargs)
        if device._native.is_tracing:
            inputs = (wrap(device, as_argument(device, leaf)) for leaf in arguments.leaves)
            return arguments.call(self._function, (value._alias("jit") for value in inputs))
        return self._program(device, arguments, args)._run(arguments.leaves)

    def compile(self, /, *args: Any, **kwargs: Any) -> Program:
        """The program for these arguments, any of which may be a ``TensorType``."""
        arguments = Arguments(args, kwargs, self._static)
        return self._program(device_of(arguments.leaves), arguments, args)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def _writing_back(
        self, device: Device, arguments: Arguments, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        """The caller's arrays get what the function wrote to its arguments."""
        if device._native.is_tracing:
            return self._function(*args, **kwargs)
        handles = list(_tree.handles(arguments.dynamic))
        result, written = self._program(device, arguments, args, True)._run(arguments.leaves)
        for at in written:
            if sum(it._memory is handles[at]._memory for it in handles) > 1:
                message = "jit: the function writes to an argument that shares memory with another"
                raise failure(ArgumentError, message, "pass a copy, or the whole array once")
        del arguments.leaves[:]
        for at, array in written.items():
            handles[at][...] = array
        return result

    def _with_writes(self, /, *args: Any, **kwargs: Any) -> tuple[Any, dict[int, Any]]:
        handles = list(_tree.handles(Arguments(args, kwargs, self._static).dynamic))
        result = self._function(*args, **kwargs)
        return result, {at: it.array for at, it in enumerate(handles) if it._memory.was_written}

    def _program(
        self,
        device: Device,
        arguments: Arguments,
        args: tuple[Any, ...],
        gives_writes: bool = False,
    ) -> Program:
        programs = device._programs.setdefault(self, {})
        keywords = arguments.keywords
        order = keywords if len(keywords) > 1 and self._sees_keyword_order else ()
        static = tuple(arguments.static_keys().items())
        leaves = (type_of(leaf).jit_key for leaf in arguments.leaves)
        key = (gives_writes, static, order, arguments.structure, *leaves)
        program: Program | None = programs.get(key)
        if program is None or program._captures.is_stale():
            donated = [
                is_among(name, self._donated, len(args))
                for name, argument in arguments.dynamic.items()
                for _ in _tree.flatten(argument)[0]
            ]
            function = self._with_writes if gives_writes else self._function
            program = Program(function, device, arguments, donated, self._plan)
            programs[key] = program
        return program

    @functools.cached_property
    def _sees_keyword_order(self) -> bool:
        try:
            parameters = inspect.signature(self._function, follow_wrapped=False).parameters
        except ValueError:  # Some built-in functions have no signature.
            return True
        return any(it.kind is it.VAR_KEYWORD for it in parameters.values())


def marked_arguments(
    function: Callable[..., Any],
    static_argnums: Iterable[int] | int | None,
    static_argnames: Iterable[str] | str | None,
    donate_argnums: Iterable[int] | int | None,
) -> tuple[set[Key], set[Key]]:
    """The static arguments and the donated ones, by position and by name."""
    names = [] if static_argnames is None else _checks.names(static_argnames, "static_argnames")
    static: list[Key] = [*_positions(static_argnums, "static_argnums"), *names]
    donated = _positions(donate_argnums, "donate_argnums")
    return _both_spellings(function, static), _both_spellings(function, donated)


def _positions(given: object, name: str) -> list[int]:
    if given is None:
        return []
    listed = _checks.items(given, name) if isinstance(given, Iterable) else [given]
    return [_checks.integer(position, f"each of {name}") for position in listed]


def _both_spellings(function: Callable[..., Any], keys: Iterable[Key]) -> set[Key]:
    """Adds the name of each position and the position of each name, since a call may use either."""
    chosen = set(keys)
    if not chosen:
        return chosen
    parameters = list(inspect.signature(function).parameters.values())
    positional = [it.name for it in parameters if it.kind <= it.POSITIONAL_OR_KEYWORD]
    kinds = {parameter.kind for parameter in parameters}
    for key in list(chosen):
        if isinstance(key, str):
            exists = inspect.Parameter.VAR_KEYWORD in kinds or any(
                it.name == key for it in parameters
            )
            chosen.update(at for at, name in enumerate(positional) if name == key)
        else:
            exists = inspect.Parameter.VAR_POSITIONAL in kinds or -len(positional) <= key < len(
                positional
            )
            chosen.update(positional[key : key + 1 or None])
        if not exists:
            raise failure(ArgumentError, f"jit: the function has no argument {key!r}", "check it")
    return chosen


@overload
def jit(
    f: Callable[..., Any],
    static_argnums: Iterable[int] | int | None = (),
    static_argnames: Iterable[str] | str | None = (),
    donate_argnums: Iterable[int] | int | None = (),
    *,
    plan: str = "op",
) -> Jitted: ...
@overload
def jit(
    f: None = None,
    static_argnums: Iterable[int] | int | None = (),
    static_argnames: Iterable[str] | str | None = (),
    donate_argnums: Iterable[int] | int | None = (),
    *,
    plan: str = "op",
) -> Callable[[Callable[..., Any]], Jitted]: ...
def jit(
    f: Callable[..., Any] | None = None,
    static_argnums: Iterable[int] | int | None = (),
    static_argnames: Iterable[str] | str | None = (),
    donate_argnums: Iterable[int] | int | None = (),
    *,
    plan: str = "op",
) -> Any:
    """Traces ``f`` once for each device, set of static values and set of argument types.

    Arguments may be nested in tuples, lists, dicts and dataclasses, which keep their classes. Host
    arrays and numbers arrive in ``f`` as ``GlobalArray``s with no place yet, and a number still
    takes the dtype of an array that it meets. Inputs are consumed only if they are donated. Results
    stay on the device.

    What ``f`` closes over is fixed when it is traced. It is traced again if a static argument is
    changed in place, or if something changes that one of its vertices closes over.

    With ``plan="op"`` each global op is split as it would be eagerly, and gives the same bits.
    ``"program"`` chooses all the layouts together, loads closed-over NumPy arrays onto the tiles,
    and drops unused work.
    """

    def decorate(function: Callable[..., Any]) -> Jitted:
        return Jitted(function, static_argnums, static_argnames, donate_argnums, plan)

    return decorate if f is None else decorate(f)
