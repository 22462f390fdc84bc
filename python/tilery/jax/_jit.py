"""The boundary of a JAX function: its arguments, its trace and its results."""

import contextvars
import copy
import functools
import itertools
import types
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from .. import _checks, _nesting
from .._arguments import Key, is_among
from .._array import TileShardedArray, Value, device_of
from .._errors import ArgumentError, KindError, UnsupportedError, failure
from .._global import ComplexArray, GlobalArray
from .._jit import Jitted, marked_arguments
from .._pickling import Decorated
from .._program import Program
from .._types import TensorType
from ..numpy import ndarray
from . import _internals, _rules  # noqa: F401 (importing the rules registers them)
from ._spaces import Whole
from ._translate import Translator, check_supported, is_complex, is_key, pruned
from ._values import Pair

_internals.accept_arrays(GlobalArray)
_internals.accept_arrays(ComplexArray)
_is_ours = contextvars.ContextVar("is_ours", default=False)
"""Whether the trace that JAX is making will run on tiles."""


class Resident:
    """Stands for a global array, in a class that behaves more like JAX's arrays."""

    _resident: GlobalArray


class _Call:
    """One call's arguments: the static ones as they are, and the others as JAX's leaves."""

    def __init__(self, args: Sequence[Any], kwargs: dict[str, Any], static: set[Key]) -> None:
        given: dict[Key, Any] = {**dict(enumerate(args)), **dict(sorted(kwargs.items()))}
        self.positional = len(args)
        self.static = {it: given.pop(it) for it in list(given) if is_among(it, static, len(args))}
        self.keys, self.dynamic = tuple(given), tuple(given.values())
        leaves, self.tree = jax.tree.flatten(self.dynamic)
        self.leaves = [it._resident if isinstance(it, Resident) else it for it in leaves]
        self.avals = tuple(map(_aval, self.leaves))

    def signature(self) -> tuple[Any, ...]:
        static = tuple((key, type(it), it) for key, it in self.static.items())
        try:
            hash(static)
        except TypeError as error:
            message = f"jit: a static argument isn't hashable ({error})"
            raise failure(KindError, message, "use a tuple, or make it an ordinary one") from None
        return static, self.keys, self.tree, self.avals, _internals.settings()

    def apply(self, function: Callable[..., Any], leaves: Sequence[Any]) -> Any:
        given: dict[Any, Any] = {
            **self.static,
            **dict(zip(self.keys, self.tree.unflatten(leaves), strict=True)),
        }
        return function(*[given.pop(at) for at in range(self.positional)], **given)

    def arrays(self) -> list[Any]:
        """The leaves, as Tilery takes them. A complex one is two."""
        pairs = zip(self.leaves, self.avals, strict=True)
        return [
            part
            for leaf, aval in pairs
            for part in (_parts(leaf, aval) if is_complex(aval) else [_array(leaf, aval)])
        ]


def _aval(leaf: Any) -> Any:
    if isinstance(leaf, TensorType | Value):
        return jax.core.ShapedArray(leaf.shape, jax.dtypes.canonicalize_dtype(leaf.dtype))
    try:
        return jax.typeof(leaf)
    except TypeError:
        message = f"jit: an argument holds a {type(leaf).__name__}, which is no array or number"
        remedy = "name it in static_argnums or static_argnames"
        raise failure(KindError, message, remedy) from None


def _parts(leaf: Any, aval: Any) -> list[Any]:
    if isinstance(leaf, jax.ShapeDtypeStruct):
        return [TensorType(aval.shape, np.finfo(aval.dtype).dtype)] * 2
    whole = _array(leaf, aval)
    return [whole.real, whole.imag]


def _array(leaf: Any, aval: Any) -> Any:
    if isinstance(leaf, TileShardedArray | ndarray):
        return leaf.array
    if isinstance(leaf, TensorType | Value):
        return leaf
    if isinstance(leaf, jax.ShapeDtypeStruct):
        stored = _internals.stored(aval)
        return TensorType(stored.shape, stored.dtype)
    if is_key(aval):
        return np.asarray(jax.random.key_data(leaf))
    return np.asanyarray(leaf, aval.dtype)


class _Trace:
    """What JAX made of a function for one signature, as a function of flat lists of arrays."""

    def __init__(self, function: Callable[..., Any], call: _Call, donated: set[Key]) -> None:
        def flat(*leaves: Any) -> Any:
            results, self.tree = jax.tree.flatten(call.apply(function, leaves))
            return results

        flat.__name__ = getattr(function, "__name__", "function")
        shapes = (
            jax.ShapeDtypeStruct(it.shape, it.dtype, weak_type=it.weak_type)
            if isinstance(leaf, TensorType | Value)
            else leaf
            for leaf, it in zip(call.leaves, call.avals, strict=True)
        )
        token = _is_ours.set(True)
        try:
            self._jaxpr = pruned(jax.make_jaxpr(flat)(*shapes))
        finally:
            _is_ours.reset(token)
        check_supported(self._jaxpr.jaxpr)
        self.avals = self._jaxpr.out_avals
        owners = zip(call.keys, call.tree.children(), strict=True)
        keys = [key for key, tree in owners for _ in range(tree.num_leaves)]
        keys = [
            key
            for key, aval in zip(keys, call.avals, strict=True)
            for _ in range(1 + is_complex(aval))
        ]
        given_up = [at for at, key in enumerate(keys) if is_among(key, donated, call.positional)]
        self.jitted = Jitted(_translation(self._jaxpr), (), (), given_up, "program")

    def results(self, arrays: Sequence[GlobalArray]) -> Any:
        avals = self.avals
        return self.tree.unflatten(map(_result, _grouped(arrays, avals, ComplexArray), avals))


def _translation(jaxpr: Any) -> Callable[..., list[GlobalArray]]:
    def translation(*arrays: GlobalArray) -> list[GlobalArray]:
        space = Whole(device_of(arrays))
        if space.device._native.is_differentiating:
            message = "jit: tl.grad doesn't know JAX's rules for derivatives"
            raise failure(UnsupportedError, message, "use jax.grad within the function")
        dtypes = (_internals.stored(it).dtype for it in jaxpr.in_avals)
        operands = map(space.convert, _grouped(arrays, jaxpr.in_avals, Pair), dtypes)
        results = Translator(space).call(jaxpr, list(operands))
        parts = (
            part
            for it in results
            for part in ((it.real, it.imag) if isinstance(it, Pair) else [it])
        )
        return [space.array(it).astype(it.dtype) for it in parts]

    return translation


def _grouped(parts: Iterable[Any], avals: Sequence[Any], pair: Callable[..., Any]) -> Iterator[Any]:
    """One value for each type."""
    rest = iter(parts)
    return (pair(next(rest), next(rest)) if is_complex(it) else next(rest) for it in avals)


def _result(array: GlobalArray, aval: Any) -> Any:
    """Two of JAX's dtypes have no global arrays."""
    if is_key(aval):
        return jax.random.wrap_key_data(np.asarray(array), impl=_internals.key_kind(aval))
    return np.zeros(aval.shape, aval.dtype) if aval.dtype == jax.dtypes.float0 else array


class JaxJitted(Decorated):
    """A JAX function that is compiled once for each device, static values and argument types."""

    def __init__(self, function: Callable[..., Any], static: set[Key], donated: set[Key]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._static, self._donated = function, static, donated
        self._traces: dict[Hashable, _Trace] = {}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if _is_ours.get() and _internals.is_tracing():
            return self._function(*args, **kwargs)
        call = _Call(args, kwargs, self._static)
        trace = self._trace(call)
        return trace.results(trace.jitted(*call.arrays()))

    def compile(self, /, *args: Any, **kwargs: Any) -> Program:
        """The program for these arguments, any of which may be a type in place of an array."""
        call = _Call(args, kwargs, self._static)
        trace = self._trace(call)
        return _JaxProgram(trace, call, _argument_names(self._function, call))

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_traces": {}}

    def _trace(self, call: _Call) -> _Trace:
        if any(isinstance(leaf, jax.core.Tracer) for leaf in call.leaves):
            message = "jit: JAX is transforming the function from outside, and would run it on XLA"
            raise failure(KindError, message, "put Tilery's jit outermost, as in jit(jax.grad(f))")
        signature = call.signature()
        if signature not in self._traces:
            self._traces[signature] = _Trace(self._function, call, self._donated)
        return self._traces[signature]


class _JaxProgram(Program):
    """It takes and gives JAX's trees. A file or a pickle has tuples, lists and dicts."""

    _ignores_classes = True

    def __init__(self, trace: _Trace, call: _Call, names: list[str]) -> None:
        self._flat_program = trace.jitted.compile(*call.arrays())
        vars(self).update(vars(self._flat_program))
        self._trace, self._call = trace, copy.copy(call)
        self._call.leaves, self._call.dynamic = [], ()
        arguments = dict(zip(call.keys, _plain(call.tree, _slots(call.avals)), strict=True))
        self._nest(arguments, _plain(trace.tree, _slots(trace.avals)))
        self._leaf_names = names
        names = [
            name + part
            for name, aval in zip(names, call.avals, strict=True)
            for part in ((".real", ".imag") if is_complex(aval) else [""])
        ]
        self._input_names, self._output_names = names, _nesting.result_names(self._results)

    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        compiled = self._call
        if not args and kwargs and kwargs.keys() == set(self._leaf_names):
            args, kwargs = compiled.tree.unflatten([kwargs[it] for it in self._leaf_names]), {}
        is_whole = len(args) == compiled.positional
        call = _Call(args, kwargs, set(compiled.static) if is_whole else set())
        if any(compiled.static[key] != value for key, value in call.static.items()):
            message = f"run: the static arguments were compiled as {compiled.static}"
            raise failure(ArgumentError, message, "compile the function again for these values")
        if call.tree != compiled.tree:
            message = f"run: the program takes {compiled.tree}, and this call has {call.tree}"
            raise failure(ArgumentError, message, "compile the function again for these arguments")
        return self._trace.results(self._flat_program._run(call.arrays()))

    __call__ = run


def _slots(avals: Sequence[Any]) -> Iterator[Any]:
    return _grouped(
        itertools.repeat(_nesting.ARRAY), avals, lambda real, imag: {"real": real, "imag": imag}
    )


def _plain(tree: Any, leaves: Iterator[Any]) -> Any:
    if tree.node_data() is None:
        return next(leaves)
    (kind, keys), children = tree.node_data(), [_plain(it, leaves) for it in tree.children()]
    if kind is dict:
        return dict(zip(keys, children, strict=True))
    return None if kind is type(None) else children if kind is list else tuple(children)


def _argument_names(function: Callable[..., Any], call: _Call) -> list[str]:
    known = dict(enumerate(_nesting.positional_names(function)))
    roots = [known.get(it, f"input{it}") if isinstance(it, int) else it for it in call.keys]
    paths = (path for path, _ in jax.tree.flatten_with_path(call.dynamic)[0])
    return _nesting.unique(
        jax.tree_util.keystr((roots[first.idx], *rest), simple=True, separator=".")
        for first, *rest in paths
    )


def jit(
    f: Callable[..., Any] | None = None,
    static_argnums: Iterable[int] | int | None = None,
    static_argnames: Iterable[str] | str | None = None,
    donate_argnums: Iterable[int] | int | None = None,
    backend: str | None = None,
) -> Any:
    """``jax.jit``, for the current Tilery device. ``backend`` is ``None`` or ``"ipu"``.

    The function takes JAX's trees of arrays, and returns such trees of global arrays. Its
    ``compile(*args)`` gives the ``Program``, whose layouts are planned together.

    One ``NotImplementedError`` lists all the primitives and dtypes that Tilery lacks.
    """
    if backend not in (None, "ipu"):
        message = f"jit: the backend is {backend!r}, and Tilery's jit runs on tiles"
        raise failure(ArgumentError, message, "leave the backend out, or use jax.jit")

    def decorate(function: Callable[..., Any]) -> JaxJitted:
        _checks.function(function, "what jit compiles")
        marked = marked_arguments(function, static_argnums, static_argnames, donate_argnums)
        return JaxJitted(function, *marked)

    return decorate if f is None else decorate(f)
