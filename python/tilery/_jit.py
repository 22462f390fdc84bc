"""Compiling Python functions."""

import functools
import inspect
import types
from collections.abc import Callable, Iterable
from typing import Any, overload

from . import _checks, _tree
from ._arguments import Arguments, Key, is_among, type_of
from ._array import as_parts, device_of, wrap
from ._device import Device
from ._errors import ArgumentError, failure
from ._program import Program


class Jitted:
    """A function that is compiled once for each device, static values and argument types."""

    def __init__(
        self,
        function: Callable[..., Any],
        static_argnums: Iterable[int] | int,
        static_argnames: Iterable[str] | str,
        donate_argnums: Iterable[int] | int,
    ) -> None:
        _checks.function(function, "what jit compiles")
        functools.update_wrapper(self, function, updated=())
        self._function = function
        names = [static_argnames] if isinstance(static_argnames, str) else list(static_argnames)
        self._static = _both_spellings(function, [*_checks.lengths(static_argnums), *names])
        self._donated = _both_spellings(function, _checks.lengths(donate_argnums))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        arguments = Arguments(args, kwargs, self._static)
        device = device_of(arguments.leaves)
        if device._native.is_tracing:
            inputs = (wrap(device, *as_parts(device, leaf)) for leaf in arguments.leaves)
            return arguments.call(self._function, (value._alias("jit") for value in inputs))
        return self._program(device, arguments, args)._run(arguments.leaves)

    def compile(self, /, *args: Any, **kwargs: Any) -> Program:
        """The program for these arguments, any of which may be a ``TensorType``."""
        arguments = Arguments(args, kwargs, self._static)
        return self._program(device_of(arguments.leaves), arguments, args)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def _program(self, device: Device, arguments: Arguments, args: tuple[Any, ...]) -> Program:
        programs = device._programs.setdefault(self, {})
        key = (arguments.static_key(), arguments.structure, *map(type_of, arguments.leaves))
        program: Program | None = programs.get(key)
        if program is None:
            donated = [
                is_among(name, self._donated, len(args))
                for name, argument in arguments.dynamic.items()
                for _ in _tree.flatten(argument)[0]
            ]
            program = programs[key] = Program(self._function, device, arguments, donated)
        return program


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
    static_argnums: Iterable[int] | int = (),
    static_argnames: Iterable[str] | str = (),
    donate_argnums: Iterable[int] | int = (),
) -> Jitted: ...
@overload
def jit(
    f: None = None,
    static_argnums: Iterable[int] | int = (),
    static_argnames: Iterable[str] | str = (),
    donate_argnums: Iterable[int] | int = (),
) -> Callable[[Callable[..., Any]], Jitted]: ...
def jit(
    f: Callable[..., Any] | None = None,
    static_argnums: Iterable[int] | int = (),
    static_argnames: Iterable[str] | str = (),
    donate_argnums: Iterable[int] | int = (),
) -> Any:
    """Traces ``f`` once for each device, set of static values and set of argument types.

    Arguments may be nested in tuples, lists and dicts. Host arrays and numbers arrive in ``f`` as
    ``GlobalArray``s with no place yet. Inputs are consumed only if they are donated. Results stay
    on the device.
    """

    def decorate(function: Callable[..., Any]) -> Jitted:
        return Jitted(function, static_argnums, static_argnames, donate_argnums)

    return decorate if f is None else decorate(f)
