"""Gradients. The rules are in Rust, and this module only takes containers apart."""

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from . import _checks, _native, _tree
from ._array import Value, as_argument, device_of, wrap
from ._device import Device
from ._errors import ArgumentError, KindError, failure
from ._pickling import Decorated

_Natives = list[_native.Value]


class _Flat:
    """Arrays in containers, as a list of native values."""

    def __init__(self, tree: object, device: Device | None = None, others: object = ()) -> None:
        leaves, self.structure = _tree.flatten(tree)
        self.device = device or device_of([*leaves, *_tree.flatten(others)[0]])
        self.natives = [as_argument(self.device, leaf) for leaf in leaves]

    def rebuild(self, natives: Iterable[_native.Value]) -> Any:
        return self.structure.rebuild([wrap(self.device, native) for native in natives])


class _Function:
    """A function of containers, as one of lists. It remembers how its results nest."""

    def __init__(self, function: Callable[[Any], object], arguments: _Flat) -> None:
        self._function, self._arguments = function, arguments

    def __call__(self, natives: _Natives) -> _Natives:
        device = self._arguments.device
        with device:
            self.results = _Flat(self._function(self._arguments.rebuild(natives)), device)
        natives, self.results.natives = self.results.natives, []
        return natives


def value_and_grad(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """Like ``grad``, but the new function returns what ``f`` does, and then the gradient."""
    _checks.function(f, "what grad differentiates")
    is_one = not isinstance(argnums, Iterable)
    listed = [argnums] if is_one else _checks.items(argnums, "argnums")
    wanted = [_checks.integer(position, "each of argnums") for position in listed]

    @functools.wraps(f, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        positions = _resolved("grad", wanted, len(args))
        arguments = _Flat(tuple(args[it] for it in positions), others=(args, kwargs))

        def loss(chosen: tuple[Any, ...]) -> object:
            result = f(*_replaced(args, positions, chosen), **kwargs)
            value = _pair("grad", result)[0] if has_aux else result
            if _tree.flatten(value)[1].without_handles() != _tree.flatten(0)[1]:
                message = f"grad: the function returns {type(value).__name__}, not one array"
                raise failure(KindError, message, "return the loss, or a pair with has_aux=True")
            return result

        function, native = _Function(loss, arguments), arguments.device._native
        results, gradients = _native.value_and_grad(native, function, arguments.natives)
        rebuilt = arguments.rebuild(gradients)
        return function.results.rebuild(results), rebuilt[0] if is_one else rebuilt

    return differentiated


def grad(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """A function that gives the gradient of ``f`` to the arguments at ``argnums``, as in JAX.

    Those are arrays of floats, in containers as for ``jit``. A gradient has its argument's layout
    or tiles. ``f`` is traced, as by ``jit``, and returns one element. With ``has_aux`` it returns
    that and more arrays, which come back after the gradient.

    >>> import numpy as np, tilery as tl
    >>> tl.grad(lambda x: (x * x).sum())(np.float32([1, 2, 3])).tolist()
    [2.0, 4.0, 6.0]
    """
    both = value_and_grad(f, argnums, has_aux)

    @functools.wraps(f, updated=())
    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, gradients = both(*args, **kwargs)
        return (gradients, value[1]) if has_aux else gradients

    return gradient


def vjp(f: Callable[..., Any], *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """Returns ``f(*primals)``, and a function from gradients to that to gradients to each primal.

    With ``has_aux``, ``f`` returns a pair, whose second item comes back third.
    """
    _checks.function(f, "what vjp differentiates")
    arguments = _Flat(primals)
    device = arguments.device
    function = _Function(
        lambda args: _pair("vjp", f(*args)) if has_aux else (f(*args), None), arguments
    )

    def counted(natives: _Natives) -> tuple[_Natives, int]:
        results = function(natives)
        return results, len(_tree.flatten(function.results.rebuild(results)[0])[0])

    results, backward = _native.BackwardPass.of(device._native, counted, arguments.natives)
    value, aux = function.results.rebuild(results)
    structure, arguments.natives = _tree.flatten(value)[1], []

    def pullback(cotangent: Any) -> Any:
        leaves = _tree.leaves_like(cotangent, structure, ("vjp: the result", "the cotangent"))
        natives = [as_argument(device, leaf) for leaf in leaves]
        return arguments.rebuild(backward.run(device._native, natives))

    return (value, pullback, aux) if has_aux else (value, pullback)


def stop_gradient(x: Any) -> Any:
    """The same arrays, which a gradient treats as constants."""
    leaves, structure = _tree.flatten(x)

    def stopped(leaf: Value) -> Any:
        return wrap(leaf._device, _native.stop_gradient(leaf._device._native, [leaf._native])[0])

    return structure.rebuild([stopped(it) if isinstance(it, Value) else it for it in leaves])


def checkpoint(f: Callable[..., Any]) -> Callable[..., Any]:
    """``f``, of which a gradient keeps only the arguments, and computes the rest a second time."""
    _checks.function(f, "what checkpoint wraps")

    @functools.wraps(f, updated=())
    def checkpointed(*args: Any, **kwargs: Any) -> Any:
        device = device_of(_tree.flatten((args, kwargs))[0])
        if not device._native.is_differentiating:
            return f(*args, **kwargs)
        # The trace captures the arguments that are arrays, so the others may be anything.
        function = _Function(lambda _: f(*args, **kwargs), _Flat((), device))
        results = _native.checkpoint(device._native, function, [])
        return function.results.rebuild(results)

    return checkpointed


class custom_vjp(Decorated):
    """A function or a vertex with a derivative of your own, which ``defvjp`` gives, as in JAX.

    The arguments at ``nondiff_argnums`` may be anything, and ``backward`` gets them first.
    """

    def __init__(self, f: Callable[..., Any], nondiff_argnums: Sequence[int] = ()) -> None:
        _checks.function(f, "what custom_vjp wraps")
        functools.update_wrapper(self, f, updated=())
        listed = _checks.items(nondiff_argnums, "nondiff_argnums")
        self._fixed = [_checks.integer(it, "each of nondiff_argnums") for it in listed]
        self._function = f
        self._rules: tuple[Callable[..., Any], Callable[..., Any]] | None = None

    def defvjp(self, forward: Callable[..., Any], backward: Callable[..., Any]) -> None:
        """``forward(*args)`` returns the result, and anything that ``backward`` will need.

        ``backward(that, cotangent)`` returns a tuple with a gradient or ``None`` for each argument.
        """
        _checks.function(forward, "forward")
        _checks.function(backward, "backward")
        self._rules = forward, backward

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        device = device_of(_tree.flatten((args, kwargs))[0])
        if not device._native.is_differentiating:
            return self._function(*args, **kwargs)
        if inspect.isfunction(self._function):
            bound = inspect.signature(self._function).bind(*args, **kwargs)
            bound.apply_defaults()
            args, kwargs = bound.args, bound.kwargs
        fixed = _resolved("custom_vjp", self._fixed, len(args))
        positions = [it for it in range(len(args)) if it not in fixed]
        arguments = _Flat(tuple(args[it] for it in positions), device)

        def call(f: Callable[..., Any], chosen: tuple[Any, ...]) -> Any:
            return f(*_replaced(args, positions, chosen), **kwargs)

        function = _Function(functools.partial(call, self._function), arguments)

        def run_forward(natives: _Natives) -> tuple[_Natives, Callable[[_Natives], Any]]:
            if self._rules is None:
                raise failure(ArgumentError, "custom_vjp: there is no rule", "call defvjp first")
            forward, backward = self._rules
            with device:
                result, residuals = _pair("custom_vjp", call(forward, arguments.rebuild(natives)))
            names = ("custom_vjp: the function's result", "the forward function's")
            leaves = _tree.leaves_like(result, function.results.structure, names)

            def run_backward(cotangents: _Natives) -> list[_native.Value | None]:
                given = function.results.rebuild(cotangents)
                with device:
                    gradients = backward(*(args[it] for it in fixed), residuals, given)
                return _gradient_leaves(device, gradients, [args[it] for it in positions])

            return [as_argument(device, leaf) for leaf in leaves], run_backward

        results = _native.custom_vjp(device._native, function, run_forward, arguments.natives)
        return function.results.rebuild(results)


def _gradient_leaves(
    device: Device, gradients: object, arguments: list[Any]
) -> list[_native.Value | None]:
    if not isinstance(gradients, tuple | list) or len(gradients) != len(arguments):
        message = f"custom_vjp: the backward function must return a tuple of {len(arguments)}"
        raise failure(KindError, message, "give a gradient or None for each argument")
    natives: list[_native.Value | None] = []
    for gradient, argument in zip(gradients, arguments, strict=True):
        leaves, structure = _tree.flatten(argument)
        if gradient is None:
            natives += [None] * len(leaves)
        else:
            names = ("custom_vjp: an argument", "its gradient")
            given = _tree.leaves_like(gradient, structure, names)
            natives += [as_argument(device, leaf) for leaf in given]
    return natives


def _resolved(operation: str, positions: list[int], count: int) -> list[int]:
    for position in positions:
        if not -count <= position < count:
            message = f"{operation}: there is no argument {position} among {count}"
            raise failure(ArgumentError, message, "pass that argument by position")
    resolved = [position % count for position in positions]
    if len(set(resolved)) < len(resolved):
        raise failure(ArgumentError, f"{operation}: an argument is named twice", "name each once")
    return resolved


def _replaced(args: tuple[Any, ...], positions: list[int], new: tuple[Any, ...]) -> list[Any]:
    replacements = dict(zip(positions, new, strict=True))
    return [replacements.get(position, argument) for position, argument in enumerate(args)]


def _pair(operation: str, result: object) -> tuple[Any, Any]:
    if not isinstance(result, tuple | list) or len(result) != 2:
        message = f"{operation}: the function must return a pair"
        raise failure(KindError, message, "return the result, and then whatever goes with it")
    return result[0], result[1]
